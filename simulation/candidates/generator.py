"""The candidate generator, which merges what sources and backfill propose."""

from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from exposim.simulation.candidates.backfill import Popular
from exposim.simulation.candidates.base import MOST_CANDIDATES, Backfill, Source
from exposim.simulation.candidates.fixed import from_lists
from exposim.simulation.candidates.history import Exclusion, History
from exposim.simulation.candidates.merging import CLOSED, choose_posts, merge
from exposim.simulation.candidates.sources import Followed, TwoHop
from exposim.simulation.config.component import check_distinct
from exposim.simulation.config.settings import Settings
from exposim.simulation.core.arrays import NOBODY, Bools, Ints, read_only, shallow_copy
from exposim.simulation.core.candidates import Candidates, block_slices
from exposim.simulation.core.outcome import Impressions, Outcome
from exposim.simulation.core.scopes import Writes
from exposim.simulation.core.state import State
from exposim.simulation.core.threads import Tally, Threads
from exposim.simulation.core.views import Estimates, Retrieval
from exposim.simulation.errors import InputError

_NEVER = 2**62


class Generator(Settings):
    """Each source in turn adds up to its quota of distinct candidates, and backfill adds the rest."""

    size: int = Field(100, ge=1, le=MOST_CANDIDATES, description="The most candidates in a set.")
    sources: tuple[Source, ...] = Field(
        (Followed(), TwoHop()), max_length=100, description="In order of priority, should the set fill up."
    )
    backfill: Backfill = Field(Popular(), description="What tops the set up.")
    exclude: tuple[Exclusion, ...] | None = Field(
        None,
        description='Producers who are never candidates for a consumer: any of "followed", "clicked" and '
        '"seen". By default none or, for a log in which each item is consumed once, "clicked".',
    )

    @model_validator(mode="after")
    def _check_sources(self) -> Self:
        check_distinct("sources", self.sources)
        return self

    def proposers(self, state: State) -> list[Source | Backfill]:
        """The sources and the backfill. A world with its own lists has no use for them."""
        return [] if state.world.lists else [*self.sources, self.backfill]

    def history(self, state: State) -> History:
        """What consumers are not to be shown."""
        by_default: list[Exclusion] = ["clicked"] if state.world.consumed_once else []
        return History(state, by_default if self.exclude is None else self.exclude)

    def observe(self, state: State, outcome: Outcome) -> None:
        """Let the sources and the backfill learn from a round."""
        self.history(state).remember(outcome.impressions)
        for proposer in self.proposers(state):
            proposer.observe(state.of(proposer), outcome)


class FirstStage:
    """One round's generator, with its sources and backfill prepared. It leaves the state as it is."""

    def __init__(self, generator: Generator, state: State, estimates: Estimates, threads: Threads) -> None:
        self._state, self._threads, self._history = state, threads, generator.history(state)
        self._available = available = read_only(state.available())
        self._proposers, producers = generator.proposers(state), int(np.count_nonzero(available))
        self._size = min(generator.size, producers * max(state.posts.per_producer, 1))
        self._retrieval = Retrieval(available, min(self._size, producers), estimates, bool(self._history))
        for proposer in self._proposers:
            proposer.prepare(self._view(proposer, Writes.WORLD))
        self._views = [self._view(proposer, Writes.NOTHING) for proposer in self._proposers]
        self.filters = self._retrieval.filtered
        self._labels = (*(source.label for source in generator.sources), "backfill")
        self._quotas = [*(min(source.quota, self._size) for source in generator.sources), self._size]
        self._closed = np.full(len(available) + 1, CLOSED, np.uint8)  # from NOBODY on
        self._closed[1:][available] = 0

    def _view(self, proposer: Source | Backfill, writes: Writes) -> State:
        view = shallow_copy(self._state.of(proposer, writes))
        view.retrieval = self._retrieval
        return view

    def generate(self, consumers: Ints, earlier: Impressions) -> Candidates:
        """A set for each of these consumers, who have had the `earlier` impressions in the round."""
        state, shape = self._state, (len(consumers), self._size)
        if state.world.lists:
            return from_lists(state.world.lists, self._available, consumers)
        sets, items = _room(state, "sets", shape), _room(state, "items", shape) if state.posts else None
        ends = np.empty((len(consumers), len(self._proposers)), np.int32)
        counts = Tally(len(self._proposers), len(self._closed), dtype=np.int32)  # at most one a consumer

        def fill(block: slice, rows: Ints | None = None, depth: int = 0) -> None:
            rows = np.arange(block.start, block.stop) if rows is None else rows[block]
            asking = read_only(consumers[rows])
            short = self._merge(asking, earlier, depth, rows, sets, items, ends, counts.mine())
            deeper = min(4 * max(depth, self._size + 1), len(self._available))
            for part in block_slices(int(np.count_nonzero(short)), deeper):
                fill(part, rows[short], deeper)

        list(self._threads.map(fill, block_slices(*shape)))
        return Candidates(
            consumers=consumers,
            starts=np.arange(len(consumers)) * self._size,
            lengths=ends[:, -1].copy(),
            producers=sets.reshape(-1),
            posts=None if items is None else items.reshape(-1),
            sources=self._labels,
            source_ends=ends,
            counts=counts.take()[:, 1:],
        )

    def _merge(
        self,
        consumers: Ints,
        earlier: Impressions,
        depth: int,
        rows: Ints,
        sets: Ints,
        items: Ints | None,
        ends: Ints,
        counts: Ints,
    ) -> Bools:
        """Fill these rows. Past the first try, those who can go deeper are asked for `depth` producers."""
        state, offers, plan = self._state, [], []
        for proposer, view, quota in zip(self._proposers, self._views, self._quotas, strict=True):
            deepens = quota > 0 and proposer.goes_deeper(self.filters)
            count = max(depth * deepens, quota)
            offers.append(_proposals(proposer, view, consumers, count))
            plan.append(
                [*offers[-1].shape, quota, count if deepens and depth < len(self._available) else _NEVER]
            )
        flat = np.concatenate([offer.reshape(-1) for offer in offers], dtype=np.int32)
        barred, live = self._history.barred(consumers, earlier, of_posts=False), state.posts
        given = flat, np.array(plan), self._closed, state.consumers["twin"][consumers], barred
        if items is None or (seen := self._history.barred(consumers, earlier, of_posts=True)) is None:
            return merge(*given, None, rows, sets, ends, counts)
        posts = self._live_posts.copy(), live.owners, live.first, live.per_producer, *seen
        short = merge(*given, posts, rows, sets, ends, counts)
        choose_posts(
            (live.by_producer.offsets, live.by_producer.values), live.first, seen, rows, sets, ends, items
        )
        return short

    @cached_property
    def _live_posts(self) -> Ints:
        """How many each producer has, from NOBODY on."""
        return np.bincount(self._state.posts.owners + 1, minlength=len(self._closed)).astype(np.int32)


def _room(state: State, name: str, shape: tuple[int, int]) -> Ints:
    """Memory for sets. A round's first pass reuses the last round's, as fresh memory is slow to touch."""
    cells = shape[0] * shape[1]
    if state.clock.turn:
        return np.empty(shape, np.int32)
    if name not in state.cache or len(state.cache[name]) < cells:
        state.cache[name] = np.empty(cells, np.int32)
    room: Ints = state.cache[name][:cells].reshape(shape)
    return room


def _proposals(proposer: Source | Backfill, state: State, consumers: Ints, count: int) -> Ints:
    """What is proposed. A user's proposals are checked, as the merge checks no bounds."""
    offer = proposer.propose(state, consumers, count)
    if proposer.is_built_in:
        return offer
    lines, width = offer.shape if isinstance(offer, np.ndarray) and offer.ndim == 2 else (0, count)
    proposer.checked("propose", offer, (1 if lines == 1 else len(consumers), width), "integers")
    if offer.size and (offer.min() < NOBODY or offer.max() >= len(state.retrieval.available)):
        raise InputError(
            f"{proposer.kind}: propose() returned a producer that does not exist. "
            f"Return rows from 0 to {len(state.retrieval.available) - 1}, or -1 for nobody."
        )
    return offer
