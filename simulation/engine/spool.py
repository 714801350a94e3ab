"""Tables that grow through a run, kept on disk once they are large."""

import os
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator
from hashlib import blake2b
from typing import IO, Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

_BYTES_IN_MEMORY = 1_000_000


class Part(NamedTuple):
    """Some rows of a table, as Parquet in the spool's file."""

    table: str
    digest: str
    start: int
    size: int


def digest_of(parquet: bytes) -> str:
    return blake2b(parquet, digest_size=16).hexdigest()


class Spool:
    """Rows wait in memory, and then move to a temporary file that goes when the run does, however it ends."""

    def __init__(self) -> None:
        self.parts: list[Part] = []
        self._waiting: dict[str, list[pa.Table]] = defaultdict(list)
        self._waiting_bytes = 0
        self._file: IO[bytes] | None = None

    def add(self, name: str, rows: pa.Table) -> None:
        """Append rows to the table of that name."""
        self._waiting[name].append(rows)
        self._waiting_bytes += rows.nbytes
        if self._waiting_bytes > _BYTES_IN_MEMORY:
            self.flush()

    def flush(self) -> None:
        """Turn all waiting rows into parts."""
        for name, tables in self._waiting.items():
            sink = pa.BufferOutputStream()  # dictionaries and statistics would take two thirds of the time
            pq.write_table(_joined(tables), sink, use_dictionary=False, write_statistics=False)
            self.add_part(name, sink.getvalue().to_pybytes())
        self._waiting, self._waiting_bytes = defaultdict(list), 0

    def add_part(self, name: str, parquet: bytes) -> None:
        if self._file is None:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._file.close)
        self.parts.append(Part(name, digest_of(parquet), self._file.seek(0, os.SEEK_END), len(parquet)))
        self._file.write(parquet)

    def read(self, part: Part) -> bytes:
        assert self._file is not None
        self._file.seek(part.start)
        return self._file.read(part.size)

    def pieces(self, name: str) -> Iterator[pa.Table]:
        """A table's rows a few megabytes at a time, all under one schema."""
        parts, waiting = [part for part in self.parts if part.table == name], self._waiting.get(name, [])
        schemas = {pq.read_schema(pa.BufferReader(self.read(part))): None for part in parts}
        empty = _joined([schema.empty_table() for schema in schemas] + [rows[:0] for rows in waiting])
        for part in parts:
            yield _joined([empty, pq.ParquetFile(pa.BufferReader(self.read(part))).read()])
        if waiting:
            yield _joined([empty, *waiting])

    def names(self) -> list[str]:
        return sorted({part.table for part in self.parts} | self._waiting.keys())

    def tables(self) -> Iterator[tuple[str, pa.Table]]:
        """Each table's name, and all its rows."""
        return ((name, pa.concat_tables(self.pieces(name))) for name in self.names())

    def __getstate__(self) -> dict[str, Any]:
        return {"tables": list(self.tables())}

    def __setstate__(self, stored: dict[str, Any]) -> None:
        Spool.__init__(self)
        for name, rows in stored["tables"]:
            self.add(name, rows)


def _joined(tables: list[pa.Table]) -> pa.Table:
    return pa.concat_tables(tables, promote_options="permissive")
