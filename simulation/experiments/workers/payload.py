"""Getting a job's settings, inputs and plug-ins to a worker, and running them there."""

import json
import os
import pickle
import sys
import tempfile
from functools import cache, partial
from pathlib import Path
from typing import Any

import cloudpickle
from filelock import FileLock
from numba.core import event
from numba.core.registry import cpu_target
from threadpoolctl import threadpool_limits

from exposim.simulation.config.component import Component
from exposim.simulation.config.nested import mapped
from exposim.simulation.config.plugins import FILE_MODULE_PREFIX, split_file
from exposim.simulation.errors import InputError
from exposim.simulation.experiments.planning.identity import MODEL_VERSION, Inputs
from exposim.simulation.experiments.workers.executor import Failure, Result, Rows, RunExecutor, RunOrder
from exposim.simulation.experiments.workers.variables import Setter, is_loose, own_variables
from exposim.simulation.scenario import Scenario

_MOST_JOBS = 4
"""How many jobs a worker of a shared cluster keeps unpacked."""


def payload_of(inputs: Inputs, folder: Path, shares_disk: bool) -> bytes:
    """All that a job's runs need beside their settings."""
    classes = {
        kind: each
        for kind, each in inputs.classes.items()
        if not each.__module__.startswith(FILE_MODULE_PREFIX)
    }
    objects = {inputs.as_json(value): value for value, _ in inputs.objects.values()}
    variables = own_variables(inputs.classes.values() if shares_disk else [])
    files, by_value = None, set()
    if not shares_disk:
        files = {path.as_posix(): path.read_bytes() for path in inputs.files if path.is_file()}
        modules = (sys.modules.get(each.__module__) for each in classes.values())
        by_value = {module for module in modules if module and is_loose(module)}
    for module in by_value:
        cloudpickle.register_pickle_by_value(module)
    try:
        return bytes(
            cloudpickle.dumps((MODEL_VERSION, folder.as_posix(), files, objects, classes, variables))
        )
    except Exception as error:  # an object may refuse with any
        raise InputError(
            f"a component or an input cannot be sent to workers ({error}). Move the component to a file of "
            "its own, or use workers=1."
        ) from None
    finally:
        for module in by_value:
            cloudpickle.unregister_pickle_by_value(module)


class _Unpacked:
    """A job on a worker. Files that were sent lie in a temporary copy of the sender's tree."""

    def __init__(self, payload: bytes) -> None:
        version, folder, self.files, self.objects, self.classes, variables = pickle.loads(payload)
        if version != MODEL_VERSION:
            raise InputError("a worker has another version of exposim. Install the same one everywhere.")
        self.executor, self.folder, self.variables = RunExecutor(), Path(folder), Setter(*variables)
        if self.files is not None:
            self._copy = tempfile.TemporaryDirectory(prefix="exposim-")
            self.folder = self._copied(folder)
            for name, content in self.files.items():
                self._copied(name).parent.mkdir(parents=True, exist_ok=True)
                self._copied(name).write_bytes(content)

    def _copied(self, path: str) -> Path:
        return Path(self._copy.name, path.replace(":", "").lstrip("/"))

    def _here(self, _: str, value: Any) -> Any:
        """What a value that came as JSON stands for on this worker."""
        if not isinstance(value, str):
            return value
        file, ending = split_file(value)
        if file and any(f"{each}/".startswith(f"{file}/") for each in self.files or ()):
            return f"{self._copied(file)}{ending}"
        return self.objects.get(value, value)

    def scenario(self, data: dict[str, Any]) -> Scenario:
        Component._defined.update(self.classes)
        self.variables.set_imported()
        while True:  # parsing imports plug-in files, whose defaults and checks may read the variables
            scenario = Scenario.parse(mapped(data, self._here), self.folder)
            if not self.variables.set_imported():
                return scenario


_jobs: dict[str, _Unpacked] = {}


def work(
    job: str, payload: bytes | None, data: dict[str, Any], order: RunOrder, live: Path | None
) -> Result | None:
    """Carry out a run in a worker, adding rows to the file `live`. None asks for the job's payload."""
    _prepare_process()
    try:
        if job not in _jobs:
            if payload is None:
                return None
            is_local = order.archive is not None  # so its earlier jobs are over
            for old in list(_jobs)[: None if is_local else 1 - _MOST_JOBS]:
                _jobs.pop(old, None)
            _jobs[job] = _Unpacked(payload)
        unpacked = _jobs[job]
        scenario = unpacked.scenario(data)
    except Exception as error:
        return Failure.of(error)
    return unpacked.executor.carry_out(scenario, order, partial(_append, live) if live else None)


def _append(live: Path, rows: Rows) -> None:
    with live.open("a", encoding="utf-8") as file:
        file.write(json.dumps(rows, default=float) + "\n")


class _TakeTurns(event.Listener):
    """Extends Numba's compiler lock over processes: one compiles a loop, and the rest load it."""

    def __init__(self) -> None:
        user = os.getuid() if hasattr(os, "getuid") else 0  # Windows has a temporary folder for each user
        self._lock = FileLock(Path(tempfile.gettempdir()) / f"exposim-compiling-{user}.lock")

    def on_start(self, _: event.Event) -> None:
        self._lock.acquire(poll_interval=0.005)

    def on_end(self, _: event.Event) -> None:
        self._lock.release()


@cache
def _prepare_process() -> None:
    threadpool_limits(1)
    cpu_target.target_context.refresh()  # slow, and needs no turn
    event.register("numba:compiler_lock", _TakeTurns())
