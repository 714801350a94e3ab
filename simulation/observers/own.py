"""Users' own metrics."""

from abc import abstractmethod
from typing import Any, ClassVar, Literal

import numpy as np

from exposim.simulation.config.component import Component
from exposim.simulation.core.outcome import Outcome
from exposim.simulation.core.state import State
from exposim.simulation.errors import InputError, suggest
from exposim.simulation.observers.base import Observer, add_to_mean, declared_columns, mean_of

Aggregate = Literal["mean", "sum", "last"]
_AGGREGATES = ("mean", "sum", "last")
_TAKEN = {"run", "round", "setting", "label", "replicate", "replicates", "policy", "seconds", "ended"}
_TAKEN |= {"rounds_run", "consumers", "producers", "fixed_attention", "baseline"}
"""The tables' columns that no observer declares."""


class Metric(Observer, Component):
    """Numbers of your own for each round, which join the tables, comparisons, figures and report."""

    aggregate: ClassVar[Aggregate | dict[str, Aggregate]] = "mean"
    """How `runs` sums up the rounds, for all its numbers or by name. Rounds that give NaN are left out."""

    @abstractmethod
    def measure(self, state: State, outcome: Outcome) -> dict[str, float]:
        """The round's numbers by name, once the feedback rules have run."""

    def row(self, state: State, outcome: Outcome) -> dict[str, float]:
        """What `measure` gives, checked, and counted toward the run's row."""
        given = self.measure(state, outcome)
        if not isinstance(given, dict) or not all(map(_is_number, given.values())):
            raise InputError(
                f"{self.kind}: measure() must return a dict of single numbers, such as {{'reach': 0.5}}, but "
                f"returned {repr(given)[:80]}."
            )
        row = {str(name): float(value) for name, value in given.items()}
        for name, value in row.items():
            if f"{self.label}: {name}" not in state.values:
                self._check(name)
            state.values[f"{self.label}: {name}"] = np.array(value)
            add_to_mean(state, f"{self.label} {name}", value)
        return row

    def summary(self, state: State) -> dict[str, Any]:
        summary, prefix = {}, f"{self.label}: "
        for name in [key.removeprefix(prefix) for key in state.values if key.startswith(prefix)]:
            summary[name] = {
                "mean": mean_of(state, f"{self.label} {name}"),
                "sum": mean_of(state, f"{self.label} {name}", summed=True),
                "last": state.values.number(prefix + name),
            }[self._aggregate_of(name)]
        return summary

    def _aggregate_of(self, name: str) -> Aggregate:
        return self.aggregate.get(name, "mean") if isinstance(self.aggregate, dict) else self.aggregate

    def _check(self, name: str) -> None:
        if name in _TAKEN or name in declared_columns() or "." in name or name.endswith(("_low", "_high")):
            raise InputError(f"{self.kind}: the tables use the name '{name}', or its form. Choose another.")
        if (how := self._aggregate_of(name)) not in _AGGREGATES:
            raise InputError(f"{self.kind}: aggregate cannot be {how!r}. {suggest(str(how), _AGGREGATES)}")


def _is_number(value: Any) -> bool:
    return np.ndim(value) == 0 and np.asarray(value).dtype.kind in "fiub"
