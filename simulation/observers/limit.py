"""The limit that no ranking of one round's lists can beat, and how far the policy is from it."""

import math
from dataclasses import astuple, fields
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from exposim.simulation.core.arrays import Floats, Ints, offsets_of
from exposim.simulation.core.block import Block
from exposim.simulation.core.outcome import Outcome
from exposim.simulation.core.state import State
from exposim.simulation.core.views import Served, Watcher
from exposim.simulation.metrics.inequality import gini
from exposim.simulation.metrics.limit import Frontier, Point, find_limit
from exposim.simulation.observers.base import Label, Observer, Rows

REPEATS = 64
"""How often each request is ranked for expected exposure, which divides the ranking's variance by as much."""


class Expectation:
    """The exposure and utility that a policy gives in a round, less the luck of ranking and browsing."""

    def __init__(self, repeats: int = REPEATS) -> None:
        self.repeats = repeats
        self._parts: dict[tuple[int, int], tuple[Ints, Floats, float]] = {}

    def watch(self, served: Served, block: Block, truth: Floats) -> None:
        """Rank the block again while its wave is served: later, the policy will have learned more."""
        weights = served.weights(block.consumers, truth.shape[1])
        if weights is None:
            return
        exposure = np.zeros((len(truth), truth.shape[1] + 1))
        for repeat in range(self.repeats):
            exposure[np.arange(len(truth))[:, None], served.rank(block.having(repeat=repeat))] += weights
        exposure = exposure[:, :-1] / self.repeats  # the last column took the empty slots
        seen = exposure > 0
        self._parts[served.turn, int(block.consumers[0])] = (
            block.producers[seen],
            exposure[seen],
            (exposure * truth).sum(),
        )

    def totals(self, served: Served) -> tuple[Floats, float]:
        """Each producer's expected impressions, and their summed relevance, once the round is served."""
        exposure, relevance = np.zeros(served.candidates.counts.shape[1]), 0.0
        for _, (producers, amounts, gain) in sorted(self._parts.items()):
            np.add.at(exposure, producers, amounts)
            relevance += gain
        return exposure, relevance


def limit_of(served: Served, present: Ints, points: int) -> Frontier | None:
    """The frontier for the round's lists by true relevance, unless attention is not fixed or is nil."""
    candidates = served.candidates
    requests = candidates.blocks(np.arange(len(candidates)))
    if not requests:
        return None
    order = np.concatenate(requests)
    weights = served.weights(candidates.consumers[order], int(candidates.lengths.max()))
    if weights is None or not weights[np.arange(weights.shape[1]) < candidates.lengths[order, None]].any():
        return None
    lists = [(block.producers[block.mask], truth[block.mask]) for block, truth in map(served.score, requests)]
    producers, relevance = map(np.concatenate, zip(*lists, strict=True))
    return find_limit(
        offsets_of(candidates.lengths[order]),
        np.searchsorted(present, producers).astype(np.int32),
        relevance,
        weights,
        len(present),
        points=points,
    )


class DistanceFromLimit(Observer):
    """The `limit` table, and that round's Gini split into a floor, the policy's part and noise."""

    kind: str = "limit"
    round: int = Field(description="The round whose candidate lists are used.")
    points: int = Field(description="How many points of the frontier are computed.")
    columns: ClassVar = {
        "limit_floor": Label("limit floor"),
        "limit_policy_part": Label("limit policy part"),
        "limit_noise_part": Label("limit noise part"),
        "limit_expected_gini": Label("Gini of expected exposure in one round"),
        "limit_expected_utility": Label("expected utility per impression", more_is_better=True),
        "limit_best_gini": Label("limit best gini"),
        "limit_best_utility": Label("limit best utility"),
    }
    tables: ClassVar = {"limit": "Add a [limit] table to the scenario."}

    def watcher(self, state: State) -> Watcher | None:
        return (
            state.cache.setdefault("expectation", Expectation()).watch if state.round == self.round else None
        )

    def inspect(self, state: State, served: Served, outcome: Outcome) -> dict[str, float]:
        expectation = state.cache.pop("expectation", None)
        if not (expectation and (limit := limit_of(served, outcome.present, self.points))):
            if expectation and served.sample and served.weights(served.candidates.consumers, 1) is None:
                state.values["attention varies"] = np.array(True)
            return {}
        exposure, relevance = expectation.totals(served)
        expected, utility = gini(exposure[outcome.present]), relevance / (exposure.sum() or math.nan)
        # Rounding can put a policy that has reached the floor a hair below it.
        floor = min(limit.floor, expected)
        state.values["points"] = np.array([astuple(point) for point in limit.points])
        state.values["figures"] = np.array(
            [
                floor,
                expected - floor,
                gini(outcome.exposure[outcome.present]) - expected,
                expected,
                utility,
                limit.gini_bound(utility),
                limit.utility_bound(max(expected, limit.floor)),
            ]
        )
        return {}

    def summary(self, state: State) -> dict[str, Any]:
        values, number = state.values, self.round
        if "figures" in values:
            note = f"It holds only for the candidate lists of round {number}."
        elif state.round < number:
            note = f"Nothing is certified: the run ended before round {number}."
        elif "attention varies" in values:
            note = "Nothing is certified: attention depends on the slate, as when a click ends a visit."
        else:
            note = f"Nothing is certified: nobody could be seen in round {number}."
        figures = values.get("figures", np.full(len(self.columns), math.nan))
        return {**dict(zip(self.columns, figures.tolist(), strict=True)), "limit_note": note}

    def whole_tables(self, state: State) -> dict[str, Rows]:
        names = [field.name for field in fields(Point)]
        points = state.values.get("points", np.zeros((0, len(names))))
        columns = dict(zip(names, points.T, strict=True))
        return {"limit": {"round": np.full(len(points), self.round), **columns}}
