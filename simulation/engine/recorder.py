"""Collects the observers' rows into a run's tables."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from simulation.core.outcome import Outcome
from simulation.core.state import State
from simulation.engine.exposure import Groups, Inequality, Sources, Traffic
from simulation.engine.observer import Columns, Observer
from simulation.engine.round import Round
from simulation.engine.sampled import Sampled
from simulation.scenario import Scenario

OBSERVERS: list[type[Observer]] = [Traffic, Inequality, Sampled, Sources, Groups]
_ROWS_PER_PART = 256


class Recorder:
    """Tables that grow each round are kept in parts, which `spill` moves to disk."""

    def __init__(self, config: Scenario, state: State) -> None:
        self.state = state
        self.observers = [observer(config, state) for observer in OBSERVERS]
        self.latest: dict[str, float] = {}
        """The last round's row."""
        self.parts: dict[str, list[pa.Table | Path]] = defaultdict(list)
        self._rows: list[dict[str, float]] = []

    def inspect(self, served: Round, outcome: Outcome) -> None:
        """Look at a round before the world reacts to it."""
        self._inspected: dict[str, float] = {}
        for observer in self.observers:
            self._inspected |= observer.inspect(served, outcome)
            for name, columns in observer.stream(served, outcome).items():
                self.parts[name].append(pa.table(columns))

    def record(self, served: Round, outcome: Outcome) -> None:
        """Finish the round's row."""
        row: dict[str, float] = {"round": self.state.round}
        for observer in self.observers:
            row |= observer.measure(served, outcome)
        self.latest = row | self._inspected
        self._rows.append(self.latest)
        if len(self._rows) == _ROWS_PER_PART:
            self._pack()

    def spill(self, folder: Path) -> None:
        """Write the parts that are in memory into the folder, and keep only their paths."""
        self._pack()
        for name, parts in self.parts.items():
            stored = [part for part in parts if isinstance(part, Path)]
            if len(stored) < len(parts):
                path = folder / f"{name}-{len(stored):06}.parquet"
                pq.write_table(_joined(parts[len(stored) :]), path)
                parts[:] = [*stored, path]

    def tables(self, **facts: Any) -> dict[str, pa.Table]:
        """Every table so far. `runs` has one row, which starts with these facts."""
        self._pack()
        whole: dict[str, Columns] = defaultdict(dict)
        for observer in self.observers:
            facts |= observer.summary()
            for name, columns in observer.tables().items():
                whole[name] |= columns
        whole["runs"] = {name: [value] for name, value in facts.items()}
        tables = {name: pa.table(columns) for name, columns in whole.items()}
        return tables | {name: _joined(parts) for name, parts in self.parts.items() if parts}

    def _pack(self) -> None:
        if self._rows:
            names = dict.fromkeys(name for row in self._rows for name in row)
            self.parts["rounds"].append(
                pa.table({name: [row.get(name) for row in self._rows] for name in names})
            )
            self._rows = []


def _joined(parts: list[pa.Table | Path]) -> pa.Table:
    tables = [pq.read_table(part) if isinstance(part, Path) else part for part in parts]
    return pa.concat_tables(tables, promote_options="permissive")
