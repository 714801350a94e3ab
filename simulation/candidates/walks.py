"""Random samples of lists, and random walks over them. Graphs are given as an `Adjacency`."""

import math
from typing import Any

import numpy as np

from exposim.simulation.core.arrays import NOBODY, Array, Bools, Ints, kernel


@kernel
def _scaled(bits: np.uint32, size: int) -> np.uint64:
    """A uniform 32-bit integer as a position below `size`."""
    return (np.uint64(bits) * np.uint64(size)) >> np.uint64(32)


@kernel
def _sample_into(out: Ints, i: int, pool: Ints, start: Any, size: Any, bits: Array) -> None:
    """Distinct entries from a random place in random strides, so that every prefix is a fair sample."""
    place, stride = np.int64(_scaled(bits[i, 0], size)), 1
    if size > out.shape[1] > 0:
        stride = 1 + int(np.int64(_scaled(bits[i, 1], size - 1)))
        while math.gcd(stride, size) != 1:
            stride += 1
    for j in range(out.shape[1]):
        out[i, j] = NOBODY
    for j in range(min(size, out.shape[1])):
        out[i, j] = pool[np.uint64(start + place)]
        place += stride
        place -= size if place >= size else 0


@kernel
def sample_pool(pool: Ints, bits: Array, count: int) -> Ints:
    """Up to `count` distinct entries of one pool for each row of `bits`, which is shaped (rows, 2)."""
    out = np.empty((len(bits), min(count, len(pool))), np.int32)
    for i in range(len(bits)):
        _sample_into(out, i, pool, np.int64(0), len(pool), bits)
    return out


@kernel
def sample_rows(
    starts: Ints, degrees: Ints, targets: Ints, rows: Ints, allowed: Bools, bits: Array, count: int
) -> Ints:
    """Up to `count` distinct allowed entries of each row. `bits` is shaped (rows, 2)."""
    longest, follows = 0, 0
    for row in rows:
        longest, follows = max(longest, degrees[row]), follows + degrees[row]
    out = np.empty((len(rows), min(count, longest)), np.int32)
    # Rows are filtered through `pool`, unless it is cheaper to find out first that everyone is allowed.
    pool, filters = np.empty(longest + 1, np.int32), follows < len(allowed)
    for target in range(0 if filters else len(allowed)):
        filters |= not allowed[target]
    for i in range(len(rows)):
        size, start = np.int64(0), np.int64(starts[rows[i]])
        for place in range(start, start + degrees[rows[i]] if filters else start):
            target = targets[np.uint64(place)]
            pool[np.uint64(size)] = target
            size += allowed[np.uint32(target)]
        if filters:
            _sample_into(out, i, pool, np.int64(0), size, bits)
        else:
            _sample_into(out, i, targets, start, np.int64(degrees[rows[i]]), bits)
    return out


@kernel
def step(starts: Ints, degrees: Ints, targets: Ints, rows: Ints, bits: Array) -> Ints:
    """A random neighbour for each draw in `bits`, or NOBODY at a dead end.

    `rows` holds where each walk stands: it is shaped like `bits`, or has one column for all of a line.
    """
    out = np.empty(bits.shape, np.int32)
    for i in range(bits.shape[0]):
        if rows.shape[1] == 1:
            start, degree = _row(starts, degrees, rows[i, 0])
            for j in range(bits.shape[1]):
                out[i, j] = targets[start + _scaled(bits[i, j], degree)] if degree else NOBODY
        else:
            for j in range(bits.shape[1]):
                start, degree = _row(starts, degrees, rows[i, j])
                out[i, j] = targets[start + _scaled(bits[i, j], degree)] if degree else NOBODY
    return out


@kernel
def _row(starts: Ints, degrees: Ints, row: int) -> tuple[np.uint64, Any]:
    """A row's start and degree. NOBODY, and a row that the graph lacks, are empty."""
    place = np.uint32(row)
    return (np.uint64(starts[place]), degrees[place]) if place < len(degrees) else (np.uint64(0), np.int32(0))
