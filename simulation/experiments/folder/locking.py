"""Choosing a job's results folder, and keeping other commands out of it."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from exposim.simulation.errors import InputError
from exposim.simulation.experiments.folder.manifest import SCENARIO_FILE
from exposim.simulation.experiments.folder.own_files import REPORT, SUMMARY, OwnFiles
from exposim.simulation.experiments.folder.reading import FORMAT, MANIFEST, found_manifest, tabled_runs
from exposim.simulation.experiments.folder.store import STORE, Store
from exposim.simulation.experiments.planning.identity import MODEL_VERSION
from exposim.simulation.files import explaining_disk_errors
from exposim.simulation.observers.base import declared_tables

_WRITTEN = (MANIFEST, SCENARIO_FILE, SUMMARY, REPORT, "figures", *declared_tables())


@contextmanager
def locked_folder(
    out: Path | None,
    manifest: dict[str, Any],
    runs: set[str],
    waiting: Callable[[Path], None],
    staleness: Callable[[Path], str | None],
) -> Iterator[Path]:
    """A locked folder that holds no results but of these runs. After an error with none, it is removed.

    `waiting` is told when another command holds it, and `staleness` says why its runs cannot be reused.
    """
    for folder in _numbered(manifest["name"]) if out is None else [out]:
        with explaining_disk_errors(folder):
            if obstacle := _obstacle(folder, runs):
                continue
            created = [path for path in [folder, *folder.parents] if not path.exists()]
            Store(folder).root.mkdir(parents=True, exist_ok=True)
            lock = FileLock(Store(folder).root / "lock")
            try:
                held = lock.acquire(timeout=0)
            except Timeout:
                if out is None and found_manifest(folder).get("job") != manifest["job"]:
                    continue
                waiting(folder)
                held = lock.acquire()
            with held:
                # Another command may have written here since the first look.
                if obstacle := _obstacle(folder, runs) or staleness(folder):
                    continue
                try:
                    yield folder
                except (InputError, OSError):
                    _remove_if_empty(folder, created)
                    raise
                return
    raise InputError(f"{out}: {obstacle}. Nothing was changed. Choose another folder with --out.")


def folder_name(name: str) -> str:
    """A scenario's name as one that any file system takes."""
    return re.sub(r"[^\w.=+ -]+", "-", name)[:60].strip(". -") or "scenario"


def _numbered(name: str) -> Iterator[Path]:
    """The default folders that exist, and then free ones."""
    stem = folder_name(name)
    outputs = Path.cwd() / "outputs"
    matches = [re.fullmatch(rf"{re.escape(stem)}(?:-(\d+))?", path.name) for path in outputs.glob("*")]
    taken = sorted((int(match[1] or 1), match[0]) for match in matches if match)
    # A scenario called `study-2` has a folder that only looks like the second of `study`.
    yield from (
        outputs / each
        for _, each in taken
        if each == stem or found_manifest(outputs / each).get("name") == name
    )
    for number in count(1):
        if not (folder := outputs / (stem if number == 1 else f"{stem}-{number}")).exists():
            yield folder


def _obstacle(folder: Path, runs: set[str]) -> str | None:
    """Why the job cannot use this folder, if it cannot."""
    if folder.exists() and not folder.is_dir():
        return "this is a file"
    store, manifest = Store(folder), found_manifest(folder)
    if manifest.get("format", FORMAT) > FORMAT:
        return "its results are from a newer exposim"
    clashes = [name for name in _WRITTEN if (folder / name).exists()]
    if clashes and "job" not in manifest and not store.plan.exists():
        return f"it holds '{clashes[0]}', which a run would overwrite"
    if tabled_runs(folder) is None and not store.committed():
        return f"its table of runs is damaged, and it has no {STORE} to tell which they were"
    if not (others := _held(folder) - runs):
        return None
    with suppress(KeyError, TypeError, ValueError):
        if (model := int(manifest["versions"]["model"])) != MODEL_VERSION:
            return (
                f"its runs were made by {'an earlier' if model < MODEL_VERSION else 'a later'} version of "
                f"the model ({model}, and this is {MODEL_VERSION}), so new runs would not compare with them. "
                "They still open with `exposim report` and load_results()"
            )
    return (
        f"it holds {len(others):,} run(s) that this job does not have, as the scenario, an input file or "
        "a plug-in differs"
    )


def _held(folder: Path) -> set[str]:
    """The runs of which a folder has results or a checkpoint."""
    return Store(folder).committed() | Store(folder).half_finished() | (tabled_runs(folder) or set())


def _remove_if_empty(folder: Path, created: list[Path]) -> None:
    if not _held(folder):
        (folder / MANIFEST).unlink(missing_ok=True)
        OwnFiles(folder).remove(SCENARIO_FILE)
        if not any((folder / name).exists() for name in _WRITTEN):
            shutil.rmtree(Store(folder).root, ignore_errors=True)
        for path in created:
            with suppress(OSError):
                path.rmdir()
