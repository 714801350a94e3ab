"""Dot products of consumers' and producers' vectors, in vector instructions."""

from functools import reduce
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from exposim.simulation.core.arrays import Floats, Ints, kernel, read_only

_LANES = 8


def affinity(vectors: Floats, embeddings: Floats, bias: Floats, producers: Ints) -> Floats:
    """`vectors[i] . embeddings[v] + bias[v]` for each producer v in row i. All floats are float32."""
    if 0 < (width := producers.shape[1]) < _LANES:
        wider = producers.take(np.arange(_LANES), axis=1, mode="clip")
        return affinity(vectors, embeddings, bias, wider)[:, :width].copy()
    rows = read_only(np.ascontiguousarray(producers, np.int32))
    # A tuple's length is part of its type, so the loop is compiled for these dimensions.
    return _affinity(vectors, read_only(embeddings), read_only(bias), rows, (0,) * vectors.shape[1])


@kernel
def _affinity(
    vectors: Floats, embeddings: Floats, bias: Floats, producers: Ints, width: tuple[int, ...]
) -> Floats:
    """Eight producers at a time. A row's last eight may overlap those before."""
    out, (rows, size) = np.empty(producers.shape, np.float32), producers.shape
    for i in range(rows):
        ahead = size if i + 1 < rows else 0
        for j in range(0, size, _LANES):
            _eight(
                vectors, i, embeddings, producers, width, bias, out, i * size + min(j, size - _LANES), ahead
            )
    return out


def row_pointer(context: Any, builder: Any, kind: Any, matrix: Any, row: Any, size: int) -> Any:
    """Points to a row of a contiguous float32 matrix, as one vector."""
    start = builder.gep(
        context.make_array(kind)(context, builder, matrix).data, [builder.mul(row, row.type(size))]
    )
    return builder.bitcast(start, ir.VectorType(ir.FloatType(), size).as_pointer())


def _define_eight(
    typing: Any,
    left: Any,
    i: Any,
    right: Any,
    rows: Any,
    width: Any,
    bias: Any,
    out: Any,
    at: Any,
    ahead: Any,
) -> Any:
    """Fill eight cells of `out` from the flat index `at`, and prefetch for the cells so far `ahead`.

    Numba leaves so short a loop scalar, which is several times slower. The order of the sums is fixed.
    """
    kinds, size, whole = (left, i, right, rows, width, bias, out, at, ahead), len(width), ir.IntType(32)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def cell(argument: int, place: Any) -> Any:
            return builder.gep(
                context.make_array(kinds[argument])(context, builder, arguments[argument]).data, [place]
            )

        def producer(place: Any) -> Any:
            return builder.zext(builder.load(cell(3, place)), place.type)

        def row(argument: int, number: Any) -> Any:
            return row_pointer(context, builder, kinds[argument], arguments[argument], number, size)

        def lanes(first: Any, second: Any, chosen: list[int]) -> Any:
            return builder.shuffle_vector(first, second, ir.VectorType(whole, _LANES)(chosen))

        own, sums = builder.load(row(0, arguments[1]), align=4), []
        biases = ir.VectorType(ir.FloatType(), _LANES)(None)
        for lane in range(_LANES):
            place = builder.add(arguments[7], arguments[7].type(lane))
            _prefetch(builder, row(2, producer(builder.add(place, arguments[8]))))
            biases = builder.insert_element(biases, builder.load(cell(5, producer(place))), whole(lane))
            products = builder.fmul(own, builder.load(row(2, producer(place)), align=4))
            parts = [[min(k, size) for k in range(first, first + _LANES)] for first in range(0, size, _LANES)]
            sums.append(reduce(builder.fadd, [lanes(products, products.type(None), part) for part in parts]))
        for group in (8, 4, 2):  # add the two halves of each producer's lanes, and put two vectors in one
            lower = [k for k in range(2 * _LANES) if k % group < group // 2]
            halves = lower, [k + group // 2 for k in lower]
            sums = [
                builder.fadd(*(lanes(sums[k], sums[k + 1], half) for half in halves))
                for k in range(0, group, 2)
            ]
        target = builder.bitcast(cell(6, arguments[7]), biases.type.as_pointer())
        builder.store(builder.fadd(sums[0], biases), target, align=4)

    if all(each.dtype == types.float32 and each.layout == "C" for each in (left, right, bias)):
        return types.void(*kinds), emit
    return None


def _prefetch(builder: Any, address: Any) -> None:
    """Start loading it into the cache, without waiting."""
    whole, pointer = ir.IntType(32), cgutils.voidptr_t
    kind = ir.FunctionType(ir.VoidType(), [pointer, whole, whole, whole])
    prefetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind)
    options = whole(0), whole(3), whole(1)  # for reading, to be kept, and data
    builder.call(prefetch, [builder.bitcast(address, pointer), *options])


_eight: Any = intrinsic(_define_eight)
