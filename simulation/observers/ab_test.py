"""What the analyst of an A/B test would find, from the test's own data."""

import math
from typing import ClassVar

import numpy as np
import pyarrow as pa

from exposim.simulation.config.component import Footprint
from exposim.simulation.core.arrays import Array, Bools
from exposim.simulation.core.outcome import Outcome
from exposim.simulation.core.split import ARMS, Split
from exposim.simulation.core.state import State
from exposim.simulation.metrics.estimators import Estimate, extrapolated_gini, jackknife, paired, welch
from exposim.simulation.metrics.inequality import gini, ratio
from exposim.simulation.observers.base import Label, Observer, Rows, counted

ESTIMATED = {
    "clicks_per_request": Label("clicks per request", more_is_better=True),
    "small_producer_share": Label("small producers' share of exposure", is_share=True),
    "gini": Label("Gini of exposure"),
    "producer_exit_share": Label("producers who leave", is_share=True),
}
_TOTALS = ("requests", "clicks", "impressions", "small")
_FOLDS = 16
_LEAST_SHARE, _LEAST_UNITS = 0.05, 32
"""Of an arm whose Gini can be estimated."""


class Analyst(Observer):
    """Keeps totals over the test's rounds, by the unit that the design assigns."""

    kind: str = "analyst"
    columns: ClassVar = {"treated_share": Label("treatment's share of impressions", is_share=True)}
    tables: ClassVar = {"estimates": "Add an [ab_test] table to the scenario."}
    split: Split = Split()
    with_exit: bool = False
    """Producers can leave."""

    def footprint(self, rounds: int) -> Footprint:
        return Footprint(per_consumer=80, per_producer=400, per_impression=20)

    def setup(self, state: State) -> None:
        for name in _TOTALS:
            state.consumers.declare(name, 0, np.int32)
        state.producers.declare("small", False, np.bool_)
        state.producers.declare("test clicks", 0, np.int64)
        state.producers.declare("by fold", 0, np.int64, 2 * _FOLDS)
        state.producers.declare("this pair", 0, np.int64, 2)
        state.values["by pair"] = np.zeros((0, 2, len(_TOTALS)))

    def measure(self, state: State, outcome: Outcome) -> dict[str, float]:
        if state.round == self.split.start - 1:
            present = np.flatnonzero(state.producers["active"]).astype(np.int32)
            luck = state.stream("small producers").bits(present)
            order = np.lexsort((luck, state.producers["impressions"][present]))
            state.producers["small"][present[order[: len(present) // 2]]] = True
        if state.round < self.split.start:
            return {"treated_share": 0.0}
        seen, design = outcome.impressions, self.split.design
        small = state.producers["small"].take(seen.producers)
        treated = self.split.treats_shown(state.clock, seen)
        each = (
            outcome.candidates.consumers,
            seen.consumers[seen.clicked],
            seen.consumers,
            seen.consumers[small],
        )
        for name, consumers in zip(_TOTALS, each, strict=True):
            state.consumers[name] += np.bincount(consumers, minlength=len(state.consumers)).astype(np.int32)
        state.producers["test clicks"][: len(outcome.clicks)] += outcome.clicks
        if design == "switchback":
            self._count_round(state, outcome, list(map(len, each)))
        else:
            folds = self._folds(state, "consumers").take(seen.consumers) if design == "consumers" else 0
            cells = seen.producers.astype(np.int64) * (2 * _FOLDS) + (treated * np.int8(_FOLDS) + folds)
            np.add.at(state.producers["by fold"].reshape(-1), cells, 1)
        return {"treated_share": ratio(int(np.count_nonzero(treated)), len(treated))}

    def _count_round(self, state: State, outcome: Outcome, totals: list[int]) -> None:
        """A pair of blocks counts only once it is whole, so that the arms have equally many rounds."""
        pair = self.split.pair(state.round)
        arm = int(self.split.treats(state.clock, np.zeros(1, np.int32))[0])
        if pair >= len(pairs := state.values["by pair"]):
            state.values["by pair"] = pairs = np.pad(pairs, ((0, pair + 1), (0, 0), (0, 0)))
        pairs[pair, arm] += totals
        waiting = state.producers["this pair"]
        waiting[: len(outcome.exposure), arm] += outcome.exposure
        if self.split.pair(state.round + 1) > pair:
            state.producers["by fold"][:, pair % _FOLDS :: _FOLDS] += waiting
            waiting[:] = 0

    def _arms(self, state: State, side: str) -> Bools:
        return self.split.treats(state.clock, np.arange(len(getattr(state, side)), dtype=np.int32))

    def _folds(self, state: State, side: str) -> Array:
        rows = np.arange(len(getattr(state, side)), dtype=np.int32)
        return (state.draws.stream("folds").bits(rows) % _FOLDS).astype(np.int8)

    def whole_tables(self, state: State) -> dict[str, Rows]:
        found = self._estimates(state)
        control, treatment, margin = np.array([each[:3] for each in found.values()]).T
        estimate = treatment - control
        rows = {
            "metric": list(found),
            "estimate": estimate,
            "low": estimate - margin,
            "high": estimate + margin,
            "truth": np.full(len(found), np.nan),
            "control": control,
            "treatment": treatment,
            "reason": pa.array([each.reason for each in found.values()], pa.string()),
        }
        if self.split.design != "interleaved":
            return {"estimates": rows}
        arms = np.array(ARMS)[self._arms(state, "producers")[: counted(state)].astype(int)]
        return {"estimates": rows, "producers": {"arm": arms}}

    def _estimates(self, state: State) -> dict[str, Estimate]:
        by = {"consumers": self._by_consumer, "interleaved": self._by_producer, "switchback": self._by_round}
        found = {"producer_exit_share": Estimate(reason="both arms reach every producer")}
        found |= dict(zip(ESTIMATED, by[self.split.design](state), strict=False))
        if not state.has_clicks:
            found["clicks_per_request"] = Estimate(reason="this world has no clicks")
        if self.split.start == 1:
            found["small_producer_share"] = Estimate(reason="no round before the test tells who is small")
        lack = "the test is too short" if self.split.design == "switchback" else "an arm is too small"
        lack = "the test has not started" if state.round < self.split.start else lack
        return {
            name: each._replace(reason=each.reason or lack) if math.isnan(each.margin) else each
            for name in ESTIMATED
            for each in [found[name]]
            if self.with_exit or name != "producer_exit_share"
        }

    def _in_test(self, state: State) -> Bools:
        """The producers who have been in the world during the test."""
        left = state.producers["left"]
        there: Bools = (state.producers["entered"] <= state.round) & ((left < 0) | (left >= self.split.start))
        return there

    def _by_fold(self, state: State) -> Array:
        """Impressions, shaped (arms, folds, producers in the test)."""
        return np.ascontiguousarray(state.producers["by fold"][self._in_test(state)].T).reshape(2, _FOLDS, -1)

    def _by_consumer(self, state: State) -> list[Estimate]:
        asked = state.consumers["requests"] > 0
        requests, clicks, impressions, small = (state.consumers[name][asked] for name in _TOTALS)
        treated, counts = self._arms(state, "consumers")[asked], self._by_fold(state)
        sizes = _sizes(treated, self._folds(state, "consumers")[asked])

        def level(arm: int, folds: Array) -> float:
            return extrapolated_gini(
                lambda part: counts[arm, part].sum(axis=0), sizes[arm], folds, len(treated)
            )

        inequality = jackknife(level, np.arange(_FOLDS)) if self._suffice(sizes) else Estimate()
        return [welch(clicks, requests, treated), welch(small, impressions, treated), inequality]

    def _by_producer(self, state: State) -> list[Estimate]:
        """A total is estimated as if every producer had fared as the arm's did."""
        there, producers = self._in_test(state), state.producers
        treated, small = self._arms(state, "producers")[there], producers["small"][there]
        shown, folds = producers["by fold"][there].sum(axis=1), self._folds(state, "producers")[there]
        sizes, first = _sizes(treated, folds), producers["entered"][there] <= self.split.start

        def total(amounts: Array, among: Bools, whole: float) -> Estimate:
            return welch(amounts[among], np.full(among.sum(), ratio(whole, among.sum())), treated[among])

        def level(arm: int, kept: Array) -> float:
            own, its_folds = shown[treated == arm], folds[treated == arm]
            if not self.split.is_mixed:
                return gini(own)
            return extrapolated_gini(lambda part: own[np.isin(its_folds, part)], sizes[arm], kept, len(shown))

        leaving = total(producers["left"][there] >= 0, first, first.sum())
        if leaving.margin == 0:
            leaving = leaving._replace(margin=math.nan, reason="in each arm nobody left, or everyone did")
        return [
            total(producers["test clicks"][there], there[there], state.consumers["requests"].sum()),
            total(shown, small, shown.sum()),
            jackknife(level, np.arange(_FOLDS))
            if self._suffice(sizes) or not self.split.is_mixed
            else Estimate(),
            leaving,
        ]

    def _by_round(self, state: State) -> list[Estimate]:
        whole = max(self.split.pair(state.round + 1), 0)
        requests, clicks, impressions, small = state.values["by pair"][:whole].transpose(2, 0, 1)
        counts, folds = self._by_fold(state), np.arange(min(whole, _FOLDS))
        inequality = jackknife(lambda arm, kept: gini(counts[arm, kept].sum(axis=0)), folds)
        return [paired(clicks, requests), paired(small, impressions), inequality]

    def _suffice(self, sizes: Array) -> bool:
        share = self.split.share
        return bool(min(share, 1 - share) >= _LEAST_SHARE - 1e-9 and sizes.sum(axis=1).min() >= _LEAST_UNITS)


def _sizes(treated: Bools, folds: Array) -> Array:
    """How many units each arm has in each fold."""
    return np.bincount(treated * _FOLDS + folds, minlength=2 * _FOLDS).reshape(2, _FOLDS)
