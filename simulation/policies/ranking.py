"""From a policy's keys to the top of each ranking."""

from typing import Any

import numpy as np

from exposim.simulation.core.arrays import NOBODY, Array, Bools, Ints, kernel, read_only
from exposim.simulation.core.block import Block
from exposim.simulation.policies.base import Policy

_DEEPEST_SELECTION = 128
"""Past this many slots, sorting a set is faster than picking its best again and again."""
_LARGEST: dict[int, Any] = {4: np.int32(2**31 - 1), 8: np.int64(2**63 - 1)}
_INFINITE = {4: 0xFF << 23, 8: 0x7FF << 52}
"""The bits of infinity. Only a NaN's are more."""


def rank(policy: Policy, block: Block, depths: Ints, slots: int) -> Ints:
    """Each set's best positions in order, shaped (consumers, slots), with NOBODY past its depth."""
    keys = policy.keys(block)
    if not policy.is_built_in:
        policy.checked("keys", keys, block.scores.shape)
    keys = np.ascontiguousarray(keys, np.float32 if keys.dtype == np.float32 else np.float64)
    depths, largest = np.minimum(depths, block.lengths).astype(np.int32, copy=False), _LARGEST[keys.itemsize]
    positions, to_sort = np.empty((len(keys), slots), np.int32), np.zeros(len(keys), np.bool_)
    bits = read_only(keys).view(largest.dtype)
    if _select(bits, largest, block.lengths, depths, positions, to_sort) > _INFINITE[keys.itemsize]:
        policy.checked("keys", keys, keys.shape)  # refuses the NaN
    if len(rows := to_sort.nonzero()[0]):
        luck = block.stream("ties").bits(block.consumers[rows], block.items[rows])
        order = np.lexsort((luck, -keys[rows], ~block.mask[rows]))[:, :slots]
        positions[rows] = np.where(np.arange(slots) < depths[rows, None], order, NOBODY)
    return positions


@kernel
def _select(bits: Array, largest: int, lengths: Ints, depths: Ints, positions: Ints, to_sort: Bools) -> int:
    """Pick each row's best keys in turn, and return the bits of the largest magnitude among all keys.

    Deep rows, and those with a tie, are marked to be sorted.
    Keys are compared as integers in the floats' order, in whole vectors, so the loops have no branches.
    """
    width = (bits.shape[1] + 31) // 32 * 32
    row = np.empty(width, bits.dtype)
    number, u64 = row.dtype.type, np.uint64
    nothing, magnitude = number(-largest - 1), number(0)
    for i in range(len(bits)):
        depth, best = min(depths[i], positions.shape[1]), nothing
        for j in range(lengths[i]):
            size = number(bits[i, j] & largest)
            key = size if bits[i, j] >= 0 else number(-size)
            row[j], best, magnitude = key, max(best, key), max(magnitude, size)
        for slot in range(positions.shape[1]):
            positions[i, slot] = NOBODY
        if depth > _DEEPEST_SELECTION:
            to_sort[i] = True
            continue
        for j in range(lengths[i], width):
            row[np.uint64(j)] = nothing
        for slot in range(depth):
            # Counted down from just below the best, with wrapping, the next best is the nearest. Only
            # unsigned sums may wrap: the compiler takes it that signed ones never do.
            found, count, nearest, base = number(0), number(0), largest, u64(best) + u64(largest)
            for j in range(width):
                found = number(found + (number(j) if row[j] == best else number(0)))
                count = number(count + number(row[j] == best))
                nearest = min(nearest, number(base - u64(row[j])))
            if count > 1:
                to_sort[i] = True
                break
            positions[i, slot], best = found, number(base - u64(nearest))
    return int(magnitude)
