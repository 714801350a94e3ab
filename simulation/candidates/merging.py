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
    posts: tuple[Ints, Ints, int, int, Ints, Ints] | None,
    rows: Ints,
    sets: Ints,
    ends: Ints,
    counts: Ints,
) -> Bools:
    """Fill these `rows` of `sets` from each proposer's offers, which lie end to end.

    `plan` has a line per proposer: the shape of its offers, its quota, and the number of offers at which it
    may have more. A row is *short* if it used that many up with the quota unmet. It is then taken out of
    `counts`, to be tried again. `barred` lists producers for each row. With `posts`, a producer takes a
    place for each live post that is not in the row's list of seen ones, up to `per_producer`.

    A producer is taken if their stamp is below the row's. Stamps are bytes, to stay in the cache, and start
    again from `closed` when they run out. Arrays by producer start from NOBODY. Unsigned indices spare
    Numba its check for negative ones.
    """
    u64, one = np.uint64, np.uint64(1)
    stamps, short, width = closed.copy(), np.zeros(len(rows), np.bool_), u64(sets.shape[1])
    if posts is not None:
        unseen, owners, first_post, per_producer, seen_offsets, seen = posts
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
            _add_seen(unseen, -1, owners, first_post, seen, seen_offsets[i], seen_offsets[i + 1])
        size, first = u64(0), 0
        for source in range(len(plan)):
            lines, length, quota, deeper_at = (
                plan[source, 0],
                plan[source, 1],
                plan[source, 2],
                plan[source, 3],
            )
            start = place = u64(first + (i * length if lines > 1 else 0))
            last, full = place + u64(length), min(size + u64(quota), width)
            while last > place and offers[last - one] < 0:
                last -= one
            while place < last and size < full:
                # So many offers cannot pass the quota, and a loop with one test is faster.
                stop = min(last, place + (full - size if posts is None else one))
                while place < stop:
                    offered, at = offers[place], u64(offers[place] + 1)
                    stamp, sets[row, size] = stamps[at], offered
                    taken = u64(stamp < now)
                    if posts is not None:
                        taken *= min(u64(unseen[at]), u64(per_producer), full - size)
                        sets[row, min(size + one, width - one)] = offered  # the usual second place
                        for further in range(size + u64(2), size + taken):
                            sets[row, further] = offered
                    stamps[at] = stamp & CLOSED | now
                    counts[source, at] += taken > 0
                    size, place = size + taken, place + one
            short[i] |= size < full and np.int64(last - start) >= deeper_at
            ends[row, source] = size
            first += lines * length
        if posts is not None:
            _add_seen(unseen, 1, owners, first_post, seen, seen_offsets[i], seen_offsets[i + 1])
        if short[i]:
            source, previous = 0, -1
            for k in range(ends[row, len(plan) - 1]):  # a producer's places lie side by side
                while k >= ends[row, source]:
                    source += 1
                counts[source, sets[row, k] + 1] -= sets[row, k] != previous
                previous = sets[row, k]
    return short


@kernel
def _add_seen(unseen: Ints, amount: int, owners: Ints, first: int, seen: Ints, start: int, end: int) -> None:
    for k in range(np.uint64(start), np.uint64(end)):
        if seen[k] >= first:
            unseen[np.uint32(owners[np.uint32(seen[k] - first)] + 1)] += amount


@kernel
def choose_posts(
    by_producer: tuple[Ints, Ints],
    first: int,
    seen: tuple[Ints, Ints],
    rows: Ints,
    sets: Ints,
    ends: Ints,
    items: Ints,
) -> None:
    """Fill each producer's places in these `rows` with their newest posts that the row has not `seen`."""
    (starts, live), u64 = by_producer, np.uint64
    seen_by = np.full(len(live), -1, np.int32)
    for i in range(len(rows)):
        for k in range(u64(seen[0][i]), u64(seen[0][i + 1])):
            if seen[1][k] >= first:
                seen_by[np.uint32(seen[1][k] - first)] = i
        row, previous, post = u64(rows[i]), -1, u64(0)
        for k in range(ends[row, ends.shape[1] - 1]):
            producer = sets[row, k]
            newest = u64(starts[np.uint32(producer)])
            post, previous = post + u64(1) if producer == previous else newest, producer
            while seen_by[np.uint32(live[post])] == i:
                post += u64(1)
            items[row, k] = live[post] + first
