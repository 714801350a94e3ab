"""Writing a job's results into the folder that it has locked."""

import json
import shutil
import time
from collections.abc import Iterable
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from exposim.simulation.errors import InputError
from exposim.simulation.experiments.folder.archive import Packed, discard, is_sound, notes_of, opened
from exposim.simulation.experiments.folder.manifest import SCENARIO_FILE, scenario_text
from exposim.simulation.experiments.folder.own_files import OwnFiles
from exposim.simulation.experiments.folder.reading import MANIFEST, read_manifest, table_file, tabled_runs
from exposim.simulation.experiments.folder.store import Store
from exposim.simulation.experiments.planning.plan import Plan, PlannedRun
from exposim.simulation.files import file_hash, replacing


class Writer:
    """Every file appears by one rename, so the folder can be read and resumed at any moment."""

    def __init__(self, folder: Path, plan: Plan, manifest: dict[str, Any]) -> None:
        self.folder, self.plan, self.manifest = folder, plan, manifest
        self.store = store = Store(folder)
        for stale in (store.scratch, store.failures):
            shutil.rmtree(stale, ignore_errors=True)
        store.scratch.mkdir(exist_ok=True)
        self._synced = time.monotonic()
        self.done = {run for run in store.committed() if is_sound(store.archive(run))}
        for run in store.committed() - self.done:
            store.archive(run).unlink()
        # Users' code may have changed since a checkpoint. Only a finished run can show that it has not.
        proven = {run.setting.id for run in plan if run.id in self.done or not run.setting.has_users_code}
        resumable = {run.id for run in plan if run.setting.id in proven} - self.done
        for run in store.half_finished() - resumable:
            shutil.rmtree(store.checkpoints / run)
        self._is_current, self._started = self._is_merged_already(), False
        self._tabled = tabled_runs(folder) or set()
        self._start()

    def _is_merged_already(self) -> bool:
        with suppress(InputError):
            old = read_manifest(self.folder)
            same = all(old[key] == self.manifest[key] for key in ("job", "name", "description"))
            whole = old["merged"] and len(self.done) == len(self.plan) and self.store.plan.exists()
            return same and whole and old.get("checksums") == self._checksums(old["tables"])
        return False

    def _checksums(self, tables: Iterable[str]) -> dict[str, str]:
        return {name: file_hash(table_file(self.folder, name)) for name in tables}

    def _start(self) -> None:
        """Put this job in the place of the folder's last, but not while the tables hold a run's only copy."""
        if self._started or self._is_current or not self._tabled <= self.done:
            return
        self._started = True
        with replacing(self.store.plan, self.store.scratch) as file:
            pq.write_table(self.plan.table, file)
        self._write_manifest()
        own, text, path = OwnFiles(self.folder), scenario_text(self.plan), self.folder / SCENARIO_FILE
        if path.exists() and not own.holds(path):
            if path.read_bytes() != (text or "").encode():
                self.store.write(
                    path.with_stem(f"scenario-edited-{time.strftime('%Y%m%d-%H%M%S')}"), path.read_bytes()
                )
            path.unlink()
        if text:
            own.write(SCENARIO_FILE, text.encode())
        else:
            own.remove(SCENARIO_FILE)

    def commit(self, run: PlannedRun, packed: Packed) -> None:
        # Waiting for the disk can cost more than a small run. One that a power cut tears is found and redone.
        if sync := time.monotonic() - self._synced > 1:
            self._synced = time.monotonic()
        with (
            opened(packed) as source,
            replacing(self.store.archive(run.id), self.store.scratch, sync) as file,
        ):
            shutil.copyfileobj(source, file)
        discard(packed)
        self.done.add(run.id)
        self.drop_checkpoint(run)
        if self._started and len(self.done) == 1:
            self._write_manifest()

    def drop_checkpoint(self, run: PlannedRun) -> None:
        shutil.rmtree(self.store.checkpoints / run.id, ignore_errors=True)

    def fail(self, run: PlannedRun, error: str, traceback: str) -> None:
        record = {"run": run.id, "setting": run.setting.id, "replicate": run.replicate}
        record |= {"label": self.plan.labels[run.setting.id], "error": error, "traceback": traceback}
        self.store.write(self.store.failures / f"{run.id}.json", json.dumps(record, indent=1).encode())

    def merge(self) -> None:
        """Build each table from the committed runs, under one schema."""
        self._start()
        if not self._started:
            return
        finished = self.store.finished()
        schemas = self.store.schemas(finished["run"].to_pylist())
        for name, schema in schemas.items():
            parts = self.store.tables(finished, name, schema)
            first = next(parts)
            with (
                replacing(table_file(self.folder, name), self.store.scratch) as file,
                pq.ParquetWriter(
                    file, first.schema, write_page_checksum=True, use_dictionary=False
                ) as writer,
            ):
                for part in filter(len, chain([first], parts)):
                    writer.write_table(part)
        self.manifest |= {"merged": True, "tables": list(schemas), "checksums": self._checksums(schemas)}
        self._write_manifest()

    def _write_manifest(self) -> None:
        first_runs: dict[str, PlannedRun] = {}
        for run in self.plan if self.done else ():
            if run.id in self.done:
                first_runs.setdefault(run.setting.world, run)
        notes = {run.setting.id: notes_of(self.store.archive(run.id)) for run in first_runs.values()}
        first: Any = next(iter(notes.values()), {})
        self.manifest["notes"] = first
        self.manifest["other_notes"] = {setting: each for setting, each in notes.items() if each != first}
        self.store.write(self.folder / MANIFEST, json.dumps(self.manifest, indent=1).encode())
