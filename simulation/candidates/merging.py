"""The loop that turns what sources and backfill offer into candidate sets."""

import numpy as np

from exposim.simulation.core.arrays import Array, Bools, Ints, kernel

CLOSED = 128
"""The stamp of a producer who is not available."""


@kernel
def merge(
    offers: Ints,
    plan: Ints,
    closed: Array,
    twins: Ints,
    barred: tuple[Ints, Ints] | None,
    posts: tuple[Ints, Ints, int, int, Ints, Ints, Ints] | None,
    rows: Ints,
    sets: Ints,
    ends: Ints,
    counts: Ints,
) -> Bools:
    """Fill these `rows` of `sets` from each proposer's offers, which lie end to end.

    `plan` has a line per proposer: the shape of its offers, its quota, and the number of offers at which it
    may have more. A row is *short* if it used that many up with the quota unmet. It is then taken out of
    `counts`, which start from NOBODY as `closed` does, to be tried again. `barred` lists producers for each
    row. With `posts`, a producer brings their newest live posts that are not in the row's list of seen ones.

    A producer is taken if their stamp is below the row's. Stamps are bytes, to stay in the cache, and start
    again from `closed` when they run out. Unsigned indices spare Numba its check for negative ones.
    """
    u64, one = np.uint64, np.uint64(1)
    stamps, short = closed.copy(), np.zeros(len(rows), np.bool_)
    if posts is not None:
        starts, live, first_post, per_producer, seen_offsets, seen, items = posts
        seen_by = np.full(len(live), -1, np.int32)
    for i in range(len(rows)):
        row, now = u64(rows[i]), np.uint8(i % (CLOSED - 1) + 1)
        if now == 1:
            for producer in range(len(stamps)):
                stamps[producer] = closed[producer]
        stamps[twins[i] + 1] = stamps[twins[i] + 1] & CLOSED | now
        if barred is not None:
            for k in range(barred[0][i], barred[0][i + 1]):
                at = u64(barred[1][u64(k)]) + one
                stamps[at] = stamps[at] & CLOSED | now
        if posts is not None:
            for k in range(seen_offsets[i], seen_offsets[i + 1]):
                if seen[u64(k)] >= first_post:
                    seen_by[u64(seen[u64(k)] - first_post)] = i
        size, first = u64(0), 0
        for source in range(len(plan)):
            lines, width, quota, deeper_at = (
                plan[source, 0],
                plan[source, 1],
                plan[source, 2],
                plan[source, 3],
            )
            start = place = u64(first + (i * width if lines > 1 else 0))
            last, full = place + u64(width), min(size + u64(quota), u64(sets.shape[1]))
            while last > place and offers[last - one] < 0:
                last -= one
            while place < last and size < full:
                # So many offers cannot pass the quota, and a loop with one test is faster.
                stop = min(last, place + (full - size if posts is None else one))
                while place < stop:
                    offered, before = offers[place], size
                    at = u64(offered + 1)
                    stamp = stamps[at]
                    if posts is None:
                        sets[row, size] = offered
                        size += u64(stamp < now)
                    elif stamp < now:
                        post, enough = u64(starts[at - one]), min(size + u64(per_producer), full)
                        while post < u64(starts[at]) and size < enough:
                            sets[row, size], items[row, size] = offered, live[post] + first_post
                            size += u64(seen_by[u64(live[post])] != i)
                            post += one
                    stamps[at] = stamp & CLOSED | now
                    counts[source, at] += stamp < now if posts is None else size > before
                    place += one
            short[i] |= size < full and np.int64(last - start) >= deeper_at
            ends[row, source] = size
            first += lines * width
        if short[i]:
            source, previous = 0, -1
            for k in range(ends[row, len(plan) - 1]):  # a producer's posts lie side by side
                while k >= ends[row, source]:
                    source += 1
                counts[source, sets[row, k] + 1] -= sets[row, k] != previous
                previous = sets[row, k]
    return short
