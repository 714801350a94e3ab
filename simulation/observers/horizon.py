"""Observers of what a long run does to producers' standing and to consumers."""

import math
from typing import Any, ClassVar

import numpy as np

from exposim.simulation.core.arrays import Floats, Ints, evenly_spaced, kernel
from exposim.simulation.core.outcome import Outcome
from exposim.simulation.core.state import State
from exposim.simulation.core.views import Served
from exposim.simulation.metrics.association import mean_cosine, rank_correlation
from exposim.simulation.metrics.inequality import gini, lowest_mean
from exposim.simulation.observers.base import Label, Observer, add_to_mean, counted, mean_of

WINDOW = 10
"""The rounds over which exposure is summed before ranks are compared."""
SAMPLE = 4096
"""The most consumers who are compared with each other in a round."""
WORST_OFF = 0.1


def _keep(state: State, **figures: float) -> None:
    for name, value in figures.items():
        state.values[name] = np.array(value)


def _kept(state: State, *names: str) -> dict[str, float]:
    return {name: state.values.number(name, math.nan) for name in names}


class Standing(Observer):
    """Whether producers' places change, and whether they are earned.

    - `present_gini`: the Gini of impressions per round since entry, among those present in the round. Equal
      exposure gives 0 under any turnover. It leaves out those who left, so read it beside `tenure_gini`.
    - `rank_mobility`: 1 minus Spearman's correlation of impressions in the last two whole windows of ten
      rounds, among those present throughout. A frozen order gives 0 and a reshuffled one 1, also if by luck.
      `runs` has the mean over all such pairs of windows.
    - `round_quality_correlation`: Spearman's correlation of the round's impressions with quality.
    - `quality_correlation`: the same of impressions per round since entry, among all who have been.
    """

    kind: str = "standing"
    columns: ClassVar = {
        "present_gini": Label("Gini among those present"),
        "rank_mobility": Label("rank mobility", more_is_better=True),
        "round_quality_correlation": Label("correlation with quality in the round", more_is_better=True),
        "quality_correlation": Label("correlation of exposure with quality", more_is_better=True),
    }

    def setup(self, state: State) -> None:
        state.producers.declare("window_ends", 0, np.int64, 2)

    def inspect(self, state: State, served: Served, outcome: Outcome) -> dict[str, float]:
        producers, present, now = state.producers, outcome.present, state.round
        impressions, tenure = producers["impressions"][present], now + 1 - producers["entered"][present]
        _keep(state, present_gini=gini(impressions / tenure))
        if now % WINDOW == 0:
            earlier, later = producers["window_ends"][present].T
            whole = tenure >= 2 * WINDOW
            correlation = rank_correlation((later - earlier)[whole], (impressions - later)[whole])
            _keep(state, rank_mobility=1 - correlation)
            add_to_mean(state, "rank_mobility", 1 - correlation)
            producers["window_ends"][present] = np.column_stack([later, impressions])
        return {
            **_kept(state, "present_gini", "rank_mobility"),
            "round_quality_correlation": self._with_quality(state, outcome.exposure[present], present),
        }

    def summary(self, state: State) -> dict[str, Any]:
        producers, rows = state.producers, np.arange(counted(state))
        tenure = max(state.round, 1) + 1 - producers["entered"][rows]
        return {
            **_kept(state, "present_gini"),
            "rank_mobility": mean_of(state, "rank_mobility"),
            "quality_correlation": self._with_quality(state, producers["impressions"][rows] / tenure, rows),
        }

    def _with_quality(self, state: State, exposure: Floats | Ints, rows: Ints) -> float:
        producers = state.producers
        return rank_correlation(exposure, producers["quality"][rows]) if "quality" in producers else math.nan


class Consumption(Observer):
    """How alike consumers are, and how the worst-off fare. Beyond 4,096 requests, likeness is of a sample.

    - `homogenisation`: the mean cosine between two consumers' expected clicks in the round, by producer. It
      is 0 when no two examine the same producer, and 1 when all examine the same ones and like them alike.
      Real clicks would seem less alike merely for being rare. `runs` has the mean over rounds.
    - `taste_similarity`: the mean cosine between the tastes of two consumers who made a request.
    - `round_worst_off_utility`: the mean utility of the worst tenth of the round's requests. A request's is
      the mean true relevance of what was examined, or 0 if nothing was.
    - `worst_off_utility`: the mean over the worst tenth of all consumers who have been, of their mean
      utility per request since arrival. Those missed by being away or gone count as 0.
    """

    kind: str = "consumption"
    columns: ClassVar = {
        "homogenisation": Label("homogenisation"),
        "taste_similarity": Label("taste similarity"),
        "round_worst_off_utility": Label("utility of the worst-off in the round", more_is_better=True),
        "worst_off_utility": Label("utility of the worst-off consumers", more_is_better=True),
    }

    def setup(self, state: State) -> None:
        state.consumers.declare("total_utility")

    def inspect(self, state: State, served: Served, outcome: Outcome) -> dict[str, float]:
        consumers, seen, visits = state.consumers, outcome.impressions, outcome.visits
        # `add.at` is fast only if both arrays have the very same dtype object, and a kernel's may not.
        np.add.at(consumers["total_utility"], visits.consumers, visits.utility.astype(float))
        if outcome.wanted is not None:
            consumers.declare("possible_requests", 0, np.int64)[: len(outcome.wanted)] += outcome.wanted
        if (turns := outcome.candidates.turns) is None:
            sample = evenly_spaced(len(visits.consumers), SAMPLE)
        else:  # a heavy user must not be compared with themselves
            firsts = np.flatnonzero(turns == 0)
            sample = firsts[evenly_spaced(len(firsts), SAMPLE)]
        clicks, own = np.zeros((2, len(outcome.exposure)))
        browsers = _add_unit_vectors(clicks, own, sample, visits.offsets, seen.producers, seen.relevance)
        alike = mean_cosine(clicks, browsers) if state.has_clicks else math.nan
        add_to_mean(state, "homogenisation", alike)
        if "taste" in consumers:
            tastes = consumers["taste"].take(visits.consumers[sample], axis=0)
            _keep(state, taste_similarity=mean_cosine(tastes.sum(axis=0, dtype=float), len(sample)))
        return {
            "homogenisation": alike,
            **_kept(state, "taste_similarity"),
            "round_worst_off_utility": lowest_mean(visits.utility, WORST_OFF),
        }

    def summary(self, state: State) -> dict[str, Any]:
        consumers = state.consumers
        possible = state.round + 1 - consumers["entered"]
        if "possible_requests" in consumers:
            possible = consumers["possible_requests"]
        utility = consumers["total_utility"][possible > 0] / possible[possible > 0]
        return {
            "homogenisation": mean_of(state, "homogenisation"),
            **_kept(state, "taste_similarity"),
            "worst_off_utility": lowest_mean(utility, WORST_OFF),
        }


@kernel
def _add_unit_vectors(
    total: Floats, own: Floats, requests: Ints, offsets: Ints, producers: Ints, relevance: Floats
) -> int:
    """Add each request's expected clicks to `total` as a vector of length 1. Returns how many had any.

    `own` is room to work in, and holds zeros.
    """
    browsers = 0
    for request in requests:
        places, squares = range(np.uint64(offsets[request]), np.uint64(offsets[request + 1])), 0.0
        for place in places:
            own[np.uint32(producers[place])] += relevance[place]
        for place in places:
            squares += own[np.uint32(producers[place])] * relevance[place]
        browsers += squares > 0
        scale = 1 / math.sqrt(squares) if squares > 0 else 0.0
        for place in places:
            total[np.uint32(producers[place])] += relevance[place] * scale
            own[np.uint32(producers[place])] = 0
    return browsers
