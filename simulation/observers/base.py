"""The base class of what measures a run."""

import math
from typing import Any, ClassVar, NamedTuple

import numpy as np

from exposim.simulation.config.component import Component
from exposim.simulation.core.outcome import Outcome
from exposim.simulation.core.state import State
from exposim.simulation.core.views import Served, Watcher
from exposim.simulation.metrics.inequality import ratio

Rows = dict[str, Any]
"""Rows of a table, as arrays or lists of one length by column."""


class Label(NamedTuple):
    """A column's name in words, and how its values are read."""

    words: str
    is_share: bool = False
    more_is_better: bool = False


class Observer(Component):
    """Watches a run, and can change nothing in it but its own columns and values."""

    columns: ClassVar[dict[str, Label]] = {}
    """Its columns of `rounds` and `runs`."""
    tables: ClassVar[dict[str, str]] = {}
    """Its own tables, each with what a scenario needs in order to have it."""

    def setup(self, state: State) -> None:
        """Declare the columns in which it keeps count."""

    def watcher(self, state: State) -> Watcher | None:
        """What is to be shown this round's blocks as they are served, if anything."""
        return None

    def inspect(self, state: State, served: Served, outcome: Outcome) -> dict[str, float]:
        """Its part of the round's row in `rounds`, taken before the feedback rules run."""
        return {}

    def measure(self, state: State, outcome: Outcome) -> dict[str, float]:
        """Its part of the round's row in `rounds`, taken after the feedback rules have run."""
        return {}

    def row(self, state: State, outcome: Outcome) -> dict[str, float]:
        """What `measure` gives, as the recorder takes it."""
        return self.measure(state, outcome)

    def new_rows(self, state: State, outcome: Outcome) -> dict[str, Rows]:
        """What the round adds to its tables."""
        return {}

    def summary(self, state: State) -> dict[str, Any]:
        """Its part of the run's row in `runs`."""
        return {}

    def whole_tables(self, state: State) -> dict[str, Rows]:
        """Tables as of now, or further columns of another observer's."""
        return {}


def declared_tables() -> dict[str, str]:
    """Every table that a run can have, with what a scenario needs in order to have it."""
    declared = [observer.tables for observer in Observer.built_in.values() if issubclass(observer, Observer)]
    return {"runs": "", "rounds": ""} | {name: needs for tables in declared for name, needs in tables.items()}


def declared_columns() -> dict[str, Label]:
    """The label of every built-in column of `rounds` and `runs`."""
    declared = [observer.columns for observer in Observer.built_in.values() if issubclass(observer, Observer)]
    return {name: label for columns in declared for name, label in columns.items()}


def counted(state: State, side: str = "producers") -> int:
    """How many have been in the world. Later rows are still to take part."""
    entered, now = getattr(state, side)["entered"], state.round or 1
    return len(entered) if entered.item(-1) <= now else int(entered.searchsorted(np.int32(now), "right"))


def add_to_mean(state: State, name: str, value: float) -> None:
    """Count a round's value toward the run's mean, unless it is undefined."""
    if not math.isnan(value):
        key = f"{name} sum and count"
        total, count = state.values[key].tolist() if key in state.values else (0.0, 0.0)
        state.values[key] = np.array([total + value, count + 1])


def mean_of(state: State, name: str, summed: bool = False) -> float:
    """The mean of the values counted so far, or their sum."""
    total, count = state.values.get(f"{name} sum and count", np.zeros(2)).tolist()
    return ratio(total, min(count, 1) if summed else count)
