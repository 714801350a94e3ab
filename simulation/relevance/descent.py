"""Stochastic gradient descent over a log of impressions, on one thread so that the fit is repeatable.

A log has a column per impression: its consumer, its producer, twice its slot plus 1 for a click, and then
its places in `terms`.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from exposim.simulation.core.affinity import row_pointer
from exposim.simulation.core.arrays import Floats, Ints, Ragged, kernel
from exposim.simulation.core.views import Embeddings

_AT_ONCE = 16
"""The most steps that are taken side by side."""
_BUCKETS = 1024
"""Rows that are alike modulo this are taken to be the same, which only ends a group early."""


def descend(
    model: Embeddings, terms: Floats, intercept: float, log: Ints, steps: Floats, penalty: float
) -> None:
    """One gradient step on the log loss for each impression in turn. `steps` has a size for each slot."""
    width = (0,) * model.consumers.shape[1]  # compiles the loop for these dimensions
    _descend(*model, terms, np.float32(intercept), log, steps, np.float32(penalty), width)


def interleaved(log: Ints, model: Embeddings) -> Ints:
    """The log in an order that gives the very same fit, in which neighbours seldom wait for each other."""
    if len(log) > 3:  # every step changes a term that the next one may read
        return log
    levels = _levels(log, np.zeros(len(model.consumers), np.int32), np.zeros(len(model.producers), np.int32))
    return log.take(Ragged.from_pairs(levels, np.arange(len(levels)), 0).values, axis=1)


@kernel
def _levels(log: Ints, consumers: Ints, producers: Ints) -> Ints:
    """Each step comes after the last of its consumer and of its producer, and stays near its place."""
    levels, highest = np.empty(log.shape[1], np.int32), 0
    for i in range(log.shape[1]):
        consumer, producer = np.uint32(log[0, i]), np.uint32(log[1, i])
        levels[i] = level = max(consumers[consumer], producers[producer], highest - 16)
        consumers[consumer] = producers[producer] = level + 1
        highest = max(highest, level)
    return levels


@kernel
def _descend(
    vectors: Floats,
    embeddings: Floats,
    bias: Floats,
    terms: Floats,
    intercept: np.float32,
    log: Ints,
    steps: Floats,
    penalty: np.float32,
    width: tuple[int, ...],
) -> None:
    """Neighbours that share nothing go through each stage together, so that the processor overlaps them."""
    one, u64, most = np.float32(1), np.uint64, 1 if len(log) > 3 else _AT_ONCE
    pulls, busy = np.empty(most, np.float32), np.zeros((2, _BUCKETS), np.int64)
    end = 0
    while end < log.shape[1]:
        start = end
        while end < min(start + most, log.shape[1]):
            consumer, producer = u64(log[0, u64(end)]), u64(log[1, u64(end)])
            if max(busy[0, consumer % u64(_BUCKETS)], busy[1, producer % u64(_BUCKETS)]) > start:
                break
            logit = intercept + bias[producer]
            for k in range(3, len(log)):
                logit += terms[log[k, end]]
            pulls[u64(end - start)] = _add_products(vectors, consumer, embeddings, producer, width, logit)
            end += 1
            busy[0, consumer % u64(_BUCKETS)] = busy[1, producer % u64(_BUCKETS)] = end
        for i in range(u64(start), u64(end)):
            clicked, score = np.float32(log[2, i] & 1), one / (one + np.exp(-pulls[i - u64(start)]))
            pulls[i - u64(start)] = steps[np.uint32(log[2, i] >> 1)] * (clicked - score)
        for i in range(u64(start), u64(end)):
            consumer, producer, pull = u64(log[0, i]), u64(log[1, i]), pulls[i - u64(start)]
            kept = one / (one + steps[np.uint32(log[2, i] >> 1)] * penalty)
            for k in range(3, len(log)):
                terms[log[k, i]] += np.float32(0.1) * pull  # shared by so many that full steps would jitter
            bias[producer] = kept * (bias[producer] + pull)
            _draw_together(vectors, consumer, embeddings, producer, width, kept, pull)


def _both_rows(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    kinds = signature.args
    return [
        row_pointer(context, builder, kinds[k], arguments[k], arguments[k + 1], len(kinds[4])) for k in (0, 2)
    ]


def _define_add_products(typing: Any, left: Any, i: Any, right: Any, j: Any, width: Any, total: Any) -> Any:
    """`total + left[i] . right[j]`, added up from the first dimension to the last."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        x, y = _both_rows(context, builder, signature, arguments)
        products, result = builder.fmul(builder.load(x, align=4), builder.load(y, align=4)), arguments[5]
        for k in range(len(width)):
            result = builder.fadd(result, builder.extract_element(products, ir.IntType(32)(k)))
        return result

    return types.float32(left, i, right, j, width, total), emit


def _define_draw_together(
    typing: Any, left: Any, i: Any, right: Any, j: Any, width: Any, kept: Any, pull: Any
) -> Any:
    """Rows x and y become `kept * (x + pull * y)` and `kept * (y + pull * x)`, in vector instructions."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        rows = _both_rows(context, builder, signature, arguments)
        x, y = (builder.load(row, align=4) for row in rows)
        everywhere = ir.VectorType(ir.IntType(32), len(width))(None)
        keeps, pulls = (
            builder.shuffle_vector(builder.insert_element(x, number, ir.IntType(32)(0)), x, everywhere)
            for number in arguments[5:]
        )
        for row, own, other in zip(rows, (x, y), (y, x), strict=True):
            builder.store(builder.fmul(keeps, builder.fadd(own, builder.fmul(pulls, other))), row, align=4)

    return types.void(left, i, right, j, width, kept, pull), emit


_add_products: Any = intrinsic(_define_add_products)
_draw_together: Any = intrinsic(_define_draw_together)
