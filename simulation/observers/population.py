"""Observers of who is in the world, and of how newcomers fare."""

import math
from typing import Any, ClassVar

import numpy as np

from exposim.simulation.core.arrays import Ints, evenly_spaced
from exposim.simulation.core.outcome import Outcome
from exposim.simulation.core.state import State
from exposim.simulation.metrics.survival import kaplan_meier
from exposim.simulation.observers.base import Label, Observer, Rows, counted

AUDIENCE_WITHIN = 20
"""The age up to which a run's summary follows newcomers."""
_MOST_ROWS = 1_000_000
_MILESTONES = {"impression": "impressions", "follower": "follows_gained"}


class Population(Observer):
    """Who is there, and who has stayed. Founders are those who were there in round 1.

    - `active_producers`, `active_consumers`: how many were there during the round (in `runs`, the last).
    - `producer_survival`, `consumer_retention`: the share of founders who are still there after it.
    - `population` has a row per round and group: the producers `active` during the round, the founders
      `surviving` after it, and the newcomers who have `entered` and the producers who have `left` so far.
      Rounds are thinned evenly where that would make over a million rows.
    - `producers` gains `entered` and `left`: their first and last round, or -1 for one who has not left.
    - `groups` gains `survival`, the share of its founders who are still there.
    """

    kind: str = "population"
    columns: ClassVar = {
        "active_producers": Label("producers present", more_is_better=True),
        "producer_survival": Label(
            "share of first producers still there", is_share=True, more_is_better=True
        ),
        "active_consumers": Label("consumers present", more_is_better=True),
        "consumer_retention": Label(
            "share of first consumers still there", is_share=True, more_is_better=True
        ),
    }
    tables: ClassVar = {"population": ""}

    def measure(self, state: State, outcome: Outcome) -> dict[str, float]:
        return self.summary(state)

    def summary(self, state: State) -> dict[str, Any]:
        row: dict[str, float] = {}
        for side, stayed in (("producers", "producer_survival"), ("consumers", "consumer_retention")):
            table, founders = getattr(state, side), getattr(state.world, side)
            count = counted(state, side)
            if (present := int(np.count_nonzero(table["active"][:count]))) < count:
                present += int(np.count_nonzero(table["left"][:count] == state.round))
            row[f"active_{side}"] = present
            row[stayed] = int(np.count_nonzero(table["active"][:founders])) / founders
        return row

    def whole_tables(self, state: State) -> dict[str, Rows]:
        names, founders = state.world.group_names, state.world.producers
        group, entered, left, active = (
            state.producers[name][: counted(state)] for name in ("group", "entered", "left", "active")
        )
        rounds = state.round - evenly_spaced(state.round, max(_MOST_ROWS // len(names), 1), phase=0)[::-1]

        def so_far(when: Ints, chosen: Any) -> Ints:
            """By round and group, how many of the chosen producers' `when` has come."""
            counts = np.zeros((len(rounds) + 1, len(names)), np.int64)
            np.add.at(counts, (np.searchsorted(rounds, when[chosen]), group[chosen]), 1)
            return counts[:-1].cumsum(axis=0)

        founder, sizes = np.arange(len(group)) < founders, np.bincount(group[:founders], minlength=len(names))
        newcomers = so_far(entered, ~founder)
        population = {
            "round": rounds.repeat(len(names)),
            "group": np.tile(np.array(names, object), len(rounds)),
            "active": (sizes + newcomers - so_far(left + 1, ~active)).ravel(),
            "surviving": (sizes - so_far(left, founder & ~active)).ravel(),
            "entered": newcomers.ravel(),
            "left": so_far(left, ~active).ravel(),
        }
        survivors = np.bincount(group[founder & active], minlength=len(names))
        return {
            "population": population,
            "producers": {"entered": entered, "left": left},
            "groups": {"survival": survivors / np.where(sizes > 0, sizes, np.nan)},
        }


class Newcomers(Observer):
    """How long producers who entered after round 1 wait for their first impression and their first follower.

    - `survival` has a Kaplan-Meier curve for each `milestone`: the share still `waiting` after each `age`,
      where the round of entry is age 1. Only the end of the run censors. One who left first waits for good.
    - `newcomers`: how many there have been.
    - `newcomer_audience_share`: the share who have had a follower by age 20, read off that curve.
    - `time_to_audience`: the mean age at the first follower, where a longer wait counts as 20. A median
      would be undefined in the worst runs, and a mean over replicates would then leave those out.
    - `producers` gains `first_impression` and `first_follower`: the round of the first one gained, or -1.
    """

    kind: str = "newcomers"
    columns: ClassVar = {
        "newcomers": Label("newcomers"),
        "newcomer_audience_share": Label(
            "share of newcomers who find a follower", is_share=True, more_is_better=True
        ),
        "time_to_audience": Label("rounds until a first follower"),
    }
    tables: ClassVar = {"survival": "It needs newcomers: add the feedback rule 'entry'."}

    def setup(self, state: State) -> None:
        for milestone in _MILESTONES:
            state.producers.declare(f"first_{milestone}", -1, np.int32, guarded=True)

    def measure(self, state: State, outcome: Outcome) -> dict[str, float]:
        producers = state.producers
        for milestone, count in _MILESTONES.items():
            first = producers[f"first_{milestone}"]
            waiting = outcome.present[first[outcome.present] < 0]
            first[waiting[producers[count][waiting] > 0]] = state.round
        return {}

    def summary(self, state: State) -> dict[str, Any]:
        waiting = self._curve(state, "follower")["waiting"][:AUDIENCE_WITHIN]
        known = len(waiting) == AUDIENCE_WITHIN or not waiting.all()
        return {
            "newcomers": counted(state) - state.world.producers,
            "newcomer_audience_share": float(1 - waiting[-1]) if known else math.nan,
            "time_to_audience": float(1 + waiting[: AUDIENCE_WITHIN - 1].sum()) if known else math.nan,
        }

    def whole_tables(self, state: State) -> dict[str, Rows]:
        names = [f"first_{milestone}" for milestone in _MILESTONES]
        tables = {"producers": {name: state.producers[name][: counted(state)] for name in names}}
        if counted(state) > state.world.producers:
            curves = [self._curve(state, milestone) for milestone in _MILESTONES]
            tables["survival"] = {
                "milestone": np.repeat(list(_MILESTONES), [len(curve["age"]) for curve in curves]),
                **{name: np.concatenate([curve[name] for curve in curves]) for name in curves[0]},
            }
        return tables

    def _curve(self, state: State, milestone: str) -> Rows:
        newcomers, producers = slice(state.world.producers, counted(state)), state.producers
        first, entered = producers[f"first_{milestone}"][newcomers], producers["entered"][newcomers]
        return kaplan_meier(np.where(first < 0, state.round, first) + 1 - entered, first >= 0)
