"""A round's requests in passes: everyone's first request, then the second ones, and so on."""

from typing import Any

import numpy as np

from exposim.simulation.candidates.generator import FirstStage
from exposim.simulation.core.arrays import Ints, offsets_of
from exposim.simulation.core.candidates import Candidates
from exposim.simulation.core.outcome import Impressions, Outcome
from exposim.simulation.core.state import State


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
        self._candidates: list[Candidates] = []
        self._impressions: list[Impressions] = []
        self._first: Outcome | None = None
        self._counts: list[Ints] = []
        """The passes' candidacies, impressions and clicks, each added up."""

    def find_candidates(self) -> Candidates:
        """The sets of the next pass."""
        assert self.waiting is not None
        return self._first_stage.generate(self.waiting, self._earlier)

    def add(self, served: Outcome) -> None:
        """Note what came of a pass, and move on to the next."""
        self._first, consumers, wanted = self._first or served, served.candidates.consumers, self._wanted
        turn = len(self._candidates) + 1
        waiting = consumers[:0] if wanted is None else consumers[wanted[consumers] > turn]
        self.waiting, self._clock.turn = (waiting, turn) if len(waiting) else (None, 0)
        if len(waiting) or turn > 1:
            self._keep(served)
        if wanted is not None and len(waiting) and self._first_stage.filters:
            self._earlier = Impressions.joined(
                part[wanted[part.consumers] > turn] for part in (self._earlier, served.impressions)
            )

    def _keep(self, served: Outcome) -> None:
        """Set a pass aside, less what it holds for every producer."""
        counts = served.candidates.counts, served.exposure, served.clicks
        self._counts = self._counts or [np.zeros_like(each) for each in counts]
        for total, each in zip(self._counts, counts, strict=True):
            total += each
        self._candidates.append(served.candidates.having(counts=None))
        self._impressions.append(served.impressions)

    def outcome(self) -> Outcome:
        """The whole round, ordered by consumer and then by request."""
        assert self._first is not None
        if not self._candidates:
            return self._first.having(wanted=self._wanted)
        passes, (counts, exposure, clicks) = self._candidates, self._counts
        lists = {name: _joined(passes, name) for name in ("producers", "posts", "scores", "relevance")}
        requests = {name: _joined(passes, name) for name in ("consumers", "starts", "lengths", "source_ends")}
        requests["turns"] = np.arange(len(passes), dtype=np.int32).repeat([len(part) for part in passes])
        requests["starts"] += offsets_of(np.array([len(part.producers) for part in passes]))[
            requests["turns"]
        ]
        order = requests["consumers"].argsort(kind="stable")
        candidates = passes[0].having(
            counts=counts, **lists, **{name: each[order] for name, each in requests.items()}
        )
        seen = Impressions.joined(
            part.having(turns=np.full(len(part), turn, np.int32))
            for turn, part in enumerate(self._impressions)
        )
        return Outcome(candidates, seen, self._first.present, exposure, clicks, self._wanted)


def _joined(passes: list[Candidates], name: str) -> Any:
    columns = [column for part in passes if (column := getattr(part, name)) is not None]
    return np.concatenate(columns) if columns else None
