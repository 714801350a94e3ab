"""Ranking given lists, and keeping count of them until the policy next learns."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from exposim.simulation.core.arrays import Floats, Ints, kernel
from exposim.simulation.core.block import Block, Wave
from exposim.simulation.core.candidates import Candidates
from exposim.simulation.core.columns import Table
from exposim.simulation.core.draws import Clock, Draws, Stream
from exposim.simulation.core.platform import Platform
from exposim.simulation.core.scopes import MODEL, Values
from exposim.simulation.core.threads import Threads
from exposim.simulation.policies.base import SamplingPolicy
from exposim.simulation.policies.ranker import Ranker
from exposim.simulation.policies.slates import propensities
from exposim.simulation.reranking.options import Options

_NONE, _NO_CHANCES = np.zeros((0, 0), np.int32), np.zeros(0)


class Ranking(NamedTuple):
    """One entry per ranked candidate. Each request's entries come together, in order of slot."""

    requests: Ints
    entries: Ints
    """The candidate's place in the lists, laid end to end."""
    slots: Ints
    propensities: Floats
    """Empty unless they were asked for."""

    @classmethod
    def join(cls, parts: list["Ranking"]) -> "Ranking":
        return parts[0] if len(parts) == 1 else cls(*map(np.concatenate, zip(*parts, strict=True)))


class _Given(Candidates):
    def __post_init__(self) -> None:
        """No plug-in is shown these, so a call is spared making their arrays read-only."""


def as_candidates(
    luck: Ints, offsets: Ints, producers: Ints, items: Ints | None, scores: Floats
) -> Candidates:
    """Lists as the second stage takes them. Draws are keyed by each request's `luck`, and by `items`."""
    lengths = (offsets[1:] - offsets[:-1]).astype(np.int32)
    return _Given(
        consumers=luck,
        starts=offsets[:-1],
        lengths=lengths,
        producers=producers,
        posts=items,
        scores=scores,
        sources=(),
        source_ends=_NONE,
        counts=_NONE,
    )


def item_keys(producers: Ints, items: Ints | None) -> Ints:
    """What draws are keyed by, from numbers for each entry's producer and for its item."""
    return producers if items is None else items ^ (producers * np.int32(40_503))


class _Timeless(Clock):
    """A request's luck is its own, whichever round it falls in."""

    def stream(self, name: str) -> Stream:
        return self.draws.stream(name, 1)


class ListServer:
    """A `Ranker` with its records. `producers` is what the policy sees, and `books` is the wave so far."""

    def __init__(
        self, options: Options, draws: Draws, producers: int, groups: int, threads: int | None
    ) -> None:
        self.options, self.chances, self.threads = options, options.chances(), Threads(threads)
        self.producers, self.books, self.values = Table(producers), Table(producers), Values()
        self.producers.declare("active", True, np.bool_, guarded=True)
        self.producers.declare("group", 0, np.int32, guarded=True)
        for name in ("candidacies", "impressions", "clicks", "followers", "follows_gained"):
            self.producers.declare(name, guarded=True)
        self.producers.declare("entered", 1, np.int32, guarded=True)
        for name in ("offered", "shown", "credit"):
            self.books.declare(name)
        self.clock = _Timeless(draws, 1)
        platform = Platform(self.producers, self.values, self.clock, groups, MODEL)
        self.ranker = Ranker(options.policy, platform, options.per_producer)

    def blocks(self, lists: Candidates, requests: Ints) -> list[Block]:
        """These requests as the policy sees them."""
        return [self._block(lists, each) for each in lists.blocks(requests)]

    def _block(self, lists: Candidates, requests: Ints) -> Block:
        assert lists.scores is not None
        producers, scores = lists.padded(lists.producers, requests), lists.padded(lists.scores, requests)
        items = None if lists.posts is None else lists.padded(lists.posts, requests)
        consumers, lengths = lists.consumers[requests], lists.lengths[requests]
        return Block(self.ranker.platform, consumers, producers, lengths, scores, posts=items)

    def count_candidacies(self, lists: Candidates) -> None:
        """Add to each producer the number of lists that hold them, however many of their items each has."""
        _count_lists(lists.starts, lists.lengths, lists.producers, self.books["offered"])

    def serve(self, lists: Candidates, requests: Ints) -> Iterator[Ranking]:
        """Rank these requests, and count what is served as seen."""
        for ranking, block, credit in self.threads.map(
            lambda each: self._rank(lists, each), lists.blocks(requests)
        ):
            _count_seen(lists.producers, ranking.entries, ranking.slots, self.chances, self.books["shown"])
            if credit is not None:
                np.add.at(self.books["credit"], block.producers[block.mask], credit[block.mask])
            yield ranking

    def _rank(self, lists: Candidates, requests: Ints) -> tuple[Ranking, Block, Floats | None]:
        block, options = self._block(lists, requests), self.options
        slots = min(options.slate or block.scores.shape[1], block.scores.shape[1])
        positions = self.ranker.rank(block, block.lengths, slots)
        served, entries, places, seen = _listed(positions, requests, lists.starts, self.chances)
        self.ranker.review(block, positions[:, : seen.shape[1]], seen)
        chances: Floats = _NO_CHANCES
        if options.propensities and isinstance(options.policy, SamplingPolicy):
            chances = propensities(options.policy, block, positions, options.per_producer)[positions >= 0]
        ranking = Ranking(served, entries, places, chances)
        return ranking, block, self.ranker.credit(block)

    def top(self, block: Block) -> Ints:
        """The positions in the slots that can be seen. Nothing is counted."""
        return self.ranker.rank(block, block.lengths, min(len(self.chances), block.scores.shape[1]))

    def take(self, name: str) -> Floats:
        """A column of the books, which starts again from 0."""
        column: Floats = self.books[name].copy()
        self.books[name] = 0
        return column

    def end_wave(self, requests: int, share: float) -> Floats:
        """Let the policy learn from what was served since the last wave. Returns the impressions."""
        shown = self.take("shown")
        self.learn(Wave(requests, share, shown, np.zeros(len(shown), np.int64), self.take("credit")))
        return shown

    def learn(self, wave: Wave) -> None:
        self.producers["impressions"] += wave.impressions
        self.producers["clicks"] += wave.clicks
        self.ranker.observe(wave)


@kernel
def _count_lists(starts: Ints, lengths: Ints, producers: Ints, counts: Floats) -> None:
    """A producer is marked as counted in the present list by the sign of their count."""
    for i in range(len(starts)):
        members = producers[starts[i] : starts[i] + lengths[i]]
        for producer in members:
            if counts[producer] >= 0:
                counts[producer] = -counts[producer] - 1
        for producer in members:
            counts[producer] = abs(counts[producer])


@kernel
def _listed(
    positions: Ints, requests: Ints, starts: Ints, chances: Floats
) -> tuple[Ints, Ints, Ints, Floats]:
    """The request, entry and slot of each filled slot, and the chance that each of the top slots is seen."""
    listed, count = np.empty((3, positions.size), np.int64), 0
    seen = np.zeros((len(positions), min(positions.shape[1], len(chances))))
    for i in range(len(positions)):
        for slot in range(positions.shape[1]):
            if positions[i, slot] >= 0:
                listed[0, count], listed[1, count] = requests[i], starts[requests[i]] + positions[i, slot]
                listed[2, count] = slot
                count += 1
                if slot < seen.shape[1]:
                    seen[i, slot] = chances[slot]
    return listed[0, :count], listed[1, :count], listed[2, :count], seen


@kernel
def _count_seen(producers: Ints, entries: Ints, slots: Ints, chances: Floats, shown: Floats) -> None:
    for i in range(len(entries)):
        if slots[i] < len(chances):
            shown[producers[entries[i]]] += chances[slots[i]]
