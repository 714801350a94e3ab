"""Committed runs: one archive of Arrow tables each, from which a folder's tables are built."""

import io
import json
import os
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

STORE = ".exposim"
"""The part of a results folder that is not for reading by hand."""
_COMPRESS_FROM = 200_000
_BATCH_BYTES = 32_000_000
_BATCH_RUNS = 256


def pack(tables: Mapping[str, pa.Table], notes: dict[str, Any]) -> bytes:
    """A run's tables and its world's notes, as they are stored."""
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("notes.json", json.dumps(notes, default=str))
        for name, table in tables.items():
            options = pa.ipc.IpcWriteOptions(compression="zstd" if table.nbytes > _COMPRESS_FROM else None)
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema, options=options) as writer:
                writer.write_table(table)
            archive.writestr(f"{name}.arrow", memoryview(sink.getvalue()))
    return packed.getvalue()


class Store:
    """The files from which a results folder resumes."""

    def __init__(self, folder: Path) -> None:
        self.root = folder / STORE
        self.plan = self.root / "plan.parquet"
        self.runs = self.root / "committed"
        self.failures = self.root / "failed"
        self.checkpoints = self.root / "checkpoints"
        self.scratch = self.root / "scratch"

    @contextmanager
    def replacing(self, path: Path, sync: bool = True) -> Iterator[IO[bytes]]:
        """A file that takes the place of `path` by one rename, once all of it is written."""
        unfinished = self.scratch / path.name
        try:
            with unfinished.open("wb") as file:
                yield file
                if sync:
                    file.flush()
                    os.fsync(file.fileno())
            path.parent.mkdir(exist_ok=True)
            unfinished.replace(path)
        finally:
            unfinished.unlink(missing_ok=True)

    def write(self, path: Path, content: bytes, sync: bool = True) -> None:
        with self.replacing(path, sync) as file:
            file.write(content)

    def archive(self, run: str) -> Path:
        return self.runs / f"{run}.zip"

    def committed(self) -> set[str]:
        return {path.stem for path in self.runs.glob("*.zip")}

    def is_sound(self, run: str) -> bool:
        """Whether a committed run still matches its checksums."""
        try:
            with zipfile.ZipFile(self.archive(run)) as archive:
                return archive.testzip() is None
        except zipfile.BadZipFile:
            return False

    def notes(self, run: str) -> Any:
        with zipfile.ZipFile(self.archive(run)) as archive:
            return json.loads(archive.read("notes.json"))

    def finished(self) -> pa.Table:
        """The plan's rows of the committed runs."""
        planned, done = pq.ParquetFile(self.plan).read(), self.committed()
        return planned.filter(pa.array([run in done for run in planned["run"].to_pylist()], pa.bool_()))

    def schemas(self, runs: Iterable[str]) -> dict[str, pa.Schema]:
        """For each table, the one schema that holds the columns of all these runs."""
        found: dict[str, list[pa.Schema]] = {"runs": [], "rounds": [], "producers": []}
        for run in runs:
            with zipfile.ZipFile(self.archive(run)) as archive:
                for member in archive.namelist():
                    if member.endswith(".arrow"):
                        with archive.open(member) as file:
                            schema = pa.ipc.open_stream(file).schema
                        if schema not in (known := found.setdefault(member.removesuffix(".arrow"), [])):
                            known.append(schema)
        first = pa.schema({"run": pa.string()})
        return {
            name: pa.unify_schemas([first, *each], promote_options="permissive")
            for name, each in found.items()
        }

    def batches(self, runs: Iterable[str], name: str, schema: pa.Schema) -> Iterator[pa.Table]:
        """These runs' rows of a table, a bounded part at a time. There is at least one part."""
        parts, size = [], 0
        for run in runs:
            with zipfile.ZipFile(self.archive(run)) as archive:
                if f"{name}.arrow" not in archive.namelist():
                    continue
                content = archive.read(f"{name}.arrow")
            table = pa.ipc.open_stream(content).read_all()
            parts.append(table.add_column(0, "run", pa.repeat(pa.scalar(run, pa.string()), len(table))))
            size += len(content) if len(content) < _COMPRESS_FROM / 10 else table.nbytes
            if size > _BATCH_BYTES or len(parts) == _BATCH_RUNS:
                yield _conformed(parts, schema)
                parts, size = [], 0
        yield _conformed(parts, schema)

    def tables(self, finished: pa.Table, name: str, schema: pa.Schema) -> Iterator[pa.Table]:
        """A whole table in parts. That of `runs` gets the plan's columns."""
        start = 0
        for part in self.batches(finished["run"].to_pylist(), name, schema):
            if name == "runs":
                planned = finished.slice(start, len(part))
                start += len(part)
                own = {key: part[key] for key in part.column_names if key not in planned.column_names}
                part = pa.table(dict(zip(planned.column_names, planned.columns, strict=True)) | own)
            yield part


def _conformed(parts: list[pa.Table], schema: pa.Schema) -> pa.Table:
    return pa.concat_tables([schema.empty_table(), *parts], promote_options="permissive").combine_chunks()
