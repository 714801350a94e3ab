"""What each consumer is not to be shown: those whom they follow, and what they have clicked or seen."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from exposim.simulation.core.arrays import Ints, Ragged, kernel, offsets_of
from exposim.simulation.core.graph import Adjacency, adjacency
from exposim.simulation.core.outcome import Impressions
from exposim.simulation.core.scopes import Scope
from exposim.simulation.core.state import State

Exclusion = Literal["followed", "clicked", "seen"]
_HISTORY = Scope("the history", private=True)


class History:
    """The lists of one run. Those of producers grow, and that of posts holds only the ones still live."""

    def __init__(self, state: State, exclude: Sequence[Exclusion]) -> None:
        self._state, self._values = state, state.values.within(_HISTORY)
        self._followed = "followed" in exclude
        self._kinds = [kind for kind in ("seen", "clicked") if kind in exclude]
        if state.posts:
            self._kinds.append("posts")

    def __bool__(self) -> bool:
        return self._followed or bool(self._kinds)

    def barred(self, consumers: Ints, earlier: Impressions, of_posts: bool) -> tuple[Ints, Ints] | None:
        """For each of these consumers, the producers or the posts, with those of their `earlier` requests.

        They are given as the offsets and values of a `Ragged`.
        """
        lists = (
            [_rows_of(adjacency(self._state.follows), consumers)] if self._followed and not of_posts else []
        )
        for kind in self._kinds:
            if (kind == "posts") == of_posts:
                stored = self._stored(kind)
                known = np.minimum(consumers, len(stored))  # later rows have no list yet
                starts = stored.offsets[known]
                lists.append(
                    (starts, stored.offsets[np.minimum(known + 1, len(stored))] - starts, stored.values)
                )
                if len(earlier):
                    viewers, values = _pairs(earlier, kind)
                    starts = np.searchsorted(viewers, consumers)
                    lists.append((starts, np.searchsorted(viewers, consumers, "right") - starts, values))
        return _joined(lists) if lists else None

    def remember(self, seen: Impressions) -> None:
        """Add a round's impressions. A list that is no longer excluded is forgotten."""
        for kind in ("seen", "clicked", "posts"):
            if kind in self._kinds:
                stored, lowest = self._stored(kind), self._state.posts.first if kind == "posts" else 0
                (viewers, added), active = _pairs(seen, kind), self._state.consumers["active"]
                room = np.empty(len(stored.values) + len(added) + 1, np.int32)  # NumPy's has huge pages
                lists = _extended(stored.offsets, stored.values, viewers, added, active, lowest, room)
                self._values[f"{kind} offsets"], self._values[kind] = lists
            elif kind in self._values:
                del self._values[f"{kind} offsets"], self._values[kind]

    def _stored(self, kind: str) -> Ragged:
        if kind in self._values:
            return Ragged(self._values[f"{kind} offsets"], self._values[kind])
        world = self._state.world
        before = {"clicked": world.consumed, "seen": world.seen or world.consumed}
        return before.get(kind) or Ragged(np.zeros(1, np.int64), np.zeros(0, np.int32))


def _pairs(seen: Impressions, kind: str) -> tuple[Ints, Ints]:
    chosen = seen.clicked.nonzero()[0] if kind == "clicked" else slice(None)
    return seen.consumers[chosen], (seen.items if kind == "posts" else seen.producers)[chosen]


def _rows_of(graph: Adjacency, rows: Ints) -> Adjacency:
    return graph[0][rows], graph[1][rows], graph[2]


def _joined(lists: list[Adjacency]) -> tuple[Ints, Ints]:
    offsets = offsets_of(np.sum([lengths for _, lengths, _ in lists], axis=0))
    ends, joined = offsets[:-1].copy(), np.empty(offsets[-1], np.int32)
    for starts, lengths, values in lists:
        _append(starts, lengths.astype(np.int32, copy=False), values, ends, joined)
    return offsets, joined


@kernel
def _append(starts: Ints, lengths: Ints, values: Ints, ends: Ints, joined: Ints) -> None:
    for i in range(len(starts)):
        start, end = np.uint64(starts[i]), np.uint64(ends[i])
        for k in range(np.uint64(lengths[i])):
            joined[end + np.uint64(k)] = values[start + np.uint64(k)]
        ends[i] += lengths[i]


@kernel
def _extended(
    offsets: Ints, values: Ints, viewers: Ints, added: Ints, active: Ints, lowest: int, new: Ints
) -> tuple[Ints, Ints]:
    """The lists with the pairs added, less values below `lowest` and the lists of consumers who have left."""
    new_offsets = np.zeros(len(active) + 1, np.int64)
    size, place = np.uint64(0), 0
    for row in range(len(active)):
        start = size
        if row < len(offsets) - 1:
            first, count = np.uint64(offsets[row]), np.uint64(offsets[row + 1] - offsets[row])
            if lowest:
                for k in range(count):
                    new[size] = values[first + np.uint64(k)]
                    size += np.uint64(values[first + np.uint64(k)] >= lowest)
            else:
                for k in range(count):
                    new[size + np.uint64(k)] = values[first + np.uint64(k)]
                size += count
        while place < len(viewers) and viewers[np.uint64(place)] == row:
            new[size] = added[np.uint64(place)]
            size += np.uint64(1)
            place += 1
        size = size if active[row] else start
        new_offsets[row + 1] = size
    return new_offsets, new[:size]
