"""Checkpoints: a run's state as plain arrays and JSON, and its tables so far as Parquet."""

import json
import os
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from simulation.core.arrays import Array, Ragged
from simulation.core.graph import FollowGraph
from simulation.core.state import State
from simulation.engine.recorder import Recorder
from simulation.errors import InputError

FORMAT = 1
FILE = "state.npz"


def save(folder: Path, state: State, recorder: Recorder, settings: str) -> None:
    """Store the run as it stands between rounds. One rename replaces the last checkpoint."""
    folder.mkdir(parents=True, exist_ok=True)
    recorder.spill(folder)
    follows, marks = state.follows.lists()
    groups: dict[str, dict[str, Array]] = {
        "consumers": {name: state.consumers[name] for name in state.consumers},
        "producers": {name: state.producers[name] for name in state.producers},
        "values": state.values,
        "follows": {"offsets": follows.offsets, "targets": follows.values, "marks": marks},
    }
    header = {
        "format": FORMAT,
        "settings": settings,
        "round": state.round,
        "latest": recorder.latest,
        "arrays": {group: list(arrays) for group, arrays in groups.items()},
        "parts": {name: [Path(part).name for part in parts] for name, parts in recorder.parts.items()},
    }
    arrays = {
        f"{group}_{place}": array for group in groups for place, array in enumerate(groups[group].values())
    }
    unfinished = folder / f"{FILE}.unfinished"
    with unfinished.open("wb") as file:
        np.savez(file, allow_pickle=False, header=np.array(json.dumps(header)), **arrays)
        file.flush()
        os.fsync(file.fileno())
    unfinished.replace(folder / FILE)


def load(
    folder: Path, state: State, recorder: Recorder, settings: str, set_up_to: Callable[[int], None]
) -> None:
    """Put a stored run in place of one that has not started. `set_up_to` readies a round's components."""
    try:
        with np.load(folder / FILE, allow_pickle=False) as stored:
            header = json.loads(stored["header"].item())
            if header["format"] > FORMAT:
                raise InputError(
                    f"{folder}: this checkpoint has format {header['format']}, and this exposim reads up to "
                    f"{FORMAT}. Upgrade exposim."
                )
            groups = {
                group: {name: stored[f"{group}_{place}"] for place, name in enumerate(names)}
                for group, names in header["arrays"].items()
            }
    except (OSError, EOFError, KeyError, zipfile.BadZipFile) as error:
        raise InputError(
            f"{folder}: no checkpoint can be read here ({error}). Delete it to start anew."
        ) from None
    if header["settings"] != settings:
        raise InputError(
            f"{folder}: this checkpoint is of another scenario or replicate. Use the one that made it."
        )
    set_up_to(header["round"])
    state.round, state.upcoming = header["round"], header["round"] + 1
    state.consumers.load(groups["consumers"])
    state.producers.load(groups["producers"])
    state.values = groups["values"]
    follows = groups["follows"]
    state.follows = FollowGraph(Ragged(follows["offsets"], follows["targets"]), follows["marks"])
    recorder.latest = header["latest"]
    for name, files in header["parts"].items():
        recorder.parts[name] = [folder / file for file in files]
