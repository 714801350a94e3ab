"""A round's requests in passes: everyone's first request, then the second ones, and so on."""

from typing import Any

import numpy as np

from exposim.simulation.candidates.generator import FirstStage
from exposim.simulation.core.arrays import Ints
from exposim.simulation.core.candidates import Candidates
from exposim.simulation.core.outcome import Impressions, Outcome
from exposim.simulation.core.state import State
from exposim.simulation.engine.joining import join_candidates, join_impressions


class Passes:
    """Tells who is served next, and gathers what came of each pass into one outcome.

    `wanted` is each consumer's number of requests, or None for one each. A consumer's later set is found
    after their earlier request was served, so that it can leave out what they have just seen.
    """

    def __init__(self, state: State, first_stage: FirstStage, wanted: Ints | None) -> None:
        self._clock, self._first_stage, self._wanted = state.clock, first_stage, wanted
        consumers = state.requesting()
        self.waiting: Ints | None = consumers if wanted is None else consumers[wanted[consumers] > 0]
        """The consumers of the next pass, or None after the last."""
        self.requests = len(consumers) if wanted is None else int(wanted[consumers].sum())
        """Of the whole round."""
        self._earlier = Impressions()
        """What the waiting consumers have seen in this round, where sets must leave that out."""
        self._candidates: list[Candidates] = []
        self._impressions: list[Impressions] = []
        self._producers, self._present = state.producers, state.producers["active"].nonzero()[0]
        self._before = [state.producers[name].copy() for name in ("impressions", "clicks")]
        """The totals at the start of the round."""
        self._counts: Any = 0
        """The candidacies of the passes so far."""

    def find_candidates(self) -> Candidates:
        """The sets of the next pass."""
        assert self.waiting is not None
        return self._first_stage.generate(self.waiting, self._earlier)

    def add(self, candidates: Candidates, seen: Impressions) -> None:
        """Note what came of a pass, and move on to the next."""
        self._counts += candidates.counts
        if self._candidates:  # counts for every producer in every pass would pile up
            candidates = candidates.having(counts=None, candidacies=None)
        self._candidates.append(candidates)
        self._impressions.append(seen)
        turn, consumers, wanted = len(self._candidates), candidates.consumers, self._wanted
        if wanted is None or not len(waiting := consumers[wanted[consumers] > turn]):
            self.waiting, self._clock.turn = None, 0
            return
        self.waiting, self._clock.turn = waiting, turn
        if self._first_stage.filters:
            self._earlier = join_impressions(
                part[wanted[part.consumers] > turn] for part in (self._earlier, seen)
            )

    def outcome(self) -> Outcome:
        """The whole round, ordered by consumer and then by request."""
        exposure, clicks = (
            self._producers[name][: len(before)] - before
            for name, before in zip(("impressions", "clicks"), self._before, strict=True)
        )
        candidates, seen = self._candidates[0], self._impressions[0]
        if len(self._candidates) > 1:
            candidates = join_candidates(self._candidates, self._counts)
            seen = join_impressions(
                part.having(turns=np.full(len(part), turn, np.int32))
                for turn, part in enumerate(self._impressions)
            )
        return Outcome(candidates, seen, self._present, exposure, clicks, self._wanted)
