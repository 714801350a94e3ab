"""The one table reader: a file or a DataFrame becomes columns with roles, as ids or numbers."""

from __future__ import annotations

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import Any, SupportsInt

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from simulation.data.files import extension, opened, parsed_as
from simulation.data.ids import Codes, Ids, encode
from simulation.data.roles import Columns, Layout, plain
from simulation.data.text import SPREADSHEET_ERRORS, parse_text
from simulation.errors import InputError

Source = str | os.PathLike[str] | pd.DataFrame
_POINT_NUMBER = r"^[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?$"
_SPOILT_BY_A_SPREADSHEET = rf"^([1-9][.,][0-9]+E\+[12][0-9]|#({SPREADSHEET_ERRORS}))$"


@dataclass
class Table:
    """Rows of a user's table. Errors name the file and the line, or the DataFrame's row."""

    name: str
    header: list[str] | None
    width: int
    rows: int
    cells: Callable[[int], pa.ChunkedArray]
    """The column at a place, from 0."""
    where: Callable[[int], str]
    """A row as the user would find it, such as `line 12`."""
    comments: list[str] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    roles: dict[str, int] = field(default_factory=dict)

    def error(self, row: SupportsInt, problem: str) -> InputError:
        return InputError(f"{self.name}, {self.where(int(row))}: {problem}")

    def question(self, problem: str) -> InputError:
        """An error about the columns, with the first rows, so that the user can answer it."""
        columns = [self.cells(place)[:3].to_pylist() for place in range(min(self.width, 12))]
        rows = [*([self.header[:12]] if self.header else []), *zip(*columns, strict=True)]
        shown = "\n".join("  " + " | ".join(str(cell)[:30] for cell in row) for row in rows)
        return InputError(f"{self.name}: {problem} The first rows are:\n{shown}")

    def notes(self) -> dict[str, Any]:
        """What was read, in plain values."""
        columns = {
            role: (self.header and self.header[place]) or place + 1 for role, place in self.roles.items()
        }
        return {"columns": columns, "rows": self.rows, **self.details}

    def ids(self, role: str, *, may_be_empty: bool = False) -> tuple[Ids, Codes]:
        """A column's sorted, distinct ids, and each row's code."""
        column = self.cells(self.roles[role])
        if pa.types.is_floating(column.type):
            exact = 2.0 ** (np.finfo(column.type.to_pandas_dtype()).nmant + 1)
            if (rounded := np.abs(column.to_numpy()) > exact).any():
                raise self.error(
                    rounded.argmax(), f"the {role} is a float that has lost digits. Keep ids as text."
                )
        try:
            ids, codes = encode(column)
        except (pa.ArrowNotImplementedError, pa.ArrowInvalid):
            raise self.question(
                f"the {role} column holds {column.type}. Give one id a row, as text."
            ) from None
        if ids[0] == "" and not may_be_empty:
            raise self.error(codes.argmin(), f"the {role} is empty. Fill it in or remove the row.")
        text = pa.array(ids, pa.large_string())
        for pattern, problem in (
            (_SPOILT_BY_A_SPREADSHEET, "was spoilt in a spreadsheet. Export the ids again, as text."),
            (r"\n.*\n|\n$|\n.*[,;\t]", "runs over several rows. Look for an unclosed quote."),
        ):
            if (code := pc.index(pc.match_substring_regex(text, pattern), True).as_py()) >= 0:
                raise self.error((codes == code).argmax(), f"the {role} {ids[code][:40]!r} {problem}")
        return ids, codes

    def pair(self, first: str, second: str) -> list[tuple[Ids, Codes]]:
        """Two columns of ids, coded side by side."""
        with ThreadPoolExecutor(min(2, pa.cpu_count())) as pool:
            return list(pool.map(self.ids, (first, second)))

    def numbers(self, role: str) -> NDArray[np.float64]:
        """A column of finite numbers, in full precision."""
        values = self.numbers_or_nan(self.roles[role])
        if not (finite := np.isfinite(values)).all():
            row = int(finite.argmin())
            cell = self.cells(self.roles[role])[row].as_py()
            problem = (
                "is missing" if cell is None or not str(cell).strip() else f"'{cell}' is not a finite number"
            )
            raise self.error(row, f"the {role} {problem}. Write it like 1234.5 or -0.25, or remove the row.")
        return values

    def is_constant(self, place: int) -> bool:
        """Whether every row has the same cell there."""
        return bool(pc.count_distinct(self.cells(place)).as_py() == 1)

    def starts_like_a_number(self, place: int) -> bool:
        """Whether most of a column's cells begin as numbers, dates and times do."""
        cells = self.cells(place).cast(pa.string())[:1000]
        return bool((pc.mean(pc.match_substring_regex(cells, r"^\s*[-+]?\.?[0-9]")).as_py() or 0) > 0.5)

    def numbers_or_nan(self, place: int) -> NDArray[np.float64]:
        """The column at a place, with NaN for whatever is not plainly a number."""
        column = self.cells(place)
        try:
            return np.asarray(column.cast(pa.float64(), safe=False))
        except pa.ArrowNotImplementedError:
            return np.full(self.rows, np.nan)
        except pa.ArrowInvalid:
            text = pc.utf8_trim_whitespace(column.cast(pa.string()))
        text = pc.replace_substring_regex(text, "(?i)^true$", "1")
        text = pc.replace_substring_regex(text, "(?i)^false$", "0")
        # 1,234 could be a thousand. Commas are decimal only if some cell, such as 0,5, can be nothing else.
        with_comma = text.filter(pc.match_substring(text, ","))
        thousands = pc.match_substring_regex(with_comma, r"^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+(\.[0-9]*)?$")
        if (
            not pc.all(thousands, min_count=0).as_py()
            and not pc.any(pc.match_substring_regex(text, r"^[^,]*\.[^,]*$")).as_py()
        ):
            text = pc.replace_substring(text, ",", ".")
        return np.asarray(
            pc.if_else(pc.match_substring_regex(text, _POINT_NUMBER), text, None).cast(pa.float64())
        )


def read_table(source: Source, layout: Layout, columns: Columns | None = None) -> Table:
    """Reads delimited text, Parquet, JSON lines, xlsx or a DataFrame, and finds each role's column."""
    columns = columns or {}
    named = {plain(column) for column in columns.values() if isinstance(column, str)}
    if isinstance(source, pd.DataFrame):
        table = _from_frame(source)
    elif isinstance(source, str | os.PathLike):
        table = _from_file(Path(source), lambda cell: layout.knows(cell) or plain(cell) in named)
    else:
        raise InputError(f"Expected a file's path or a pandas DataFrame, not {type(source).__name__}.")
    if not table.rows:
        raise InputError(
            f"{table.name} has {'a header but ' if table.header else ''}no rows. Export it again."
        )
    try:
        table.roles = layout.assign(table.header, table.width, columns)
    except InputError as error:
        raise table.question(str(error)) from None
    if table.header is None and not columns and "separator" in table.details:
        _refuse_a_possible_header(table, layout)
    return table


def _refuse_a_possible_header(table: Table, layout: Layout) -> None:
    """Among ids that are words, a header of unknown names shows only by having no cell that recurs."""
    first = [table.cells(place)[0].as_py() for place in range(table.width)]
    if any(not cell.strip(" \t0123456789.,+-eE") for cell in first) or not layout.ids_recur:
        return
    counted = pa.chunked_array([*table.cells(0).chunks, *table.cells(1).chunks])
    if any(pc.sum(pc.equal(counted, cell)).as_py() > 1 for cell in first[:2]):
        return
    codes = encode(counted)[1]
    alone = (np.bincount(codes)[codes] == 1).reshape(2, -1).all(axis=0)
    if table.rows > 3 and alone[1:].mean() < 0.2:
        by_name = f'{layout.key} = {{ {layout.pair[0]} = "{first[0]}", {layout.pair[1]} = "{first[1]}" }}'
        raise table.question(
            f"is the first row a header? If so, add {by_name}. If not, add {layout.example()}."
        )


def _from_frame(frame: pd.DataFrame) -> Table:
    def cells(place: int) -> pa.ChunkedArray:
        column = frame.iloc[:, place]
        try:
            array = pa.array(column, from_pandas=True)
        except (pa.ArrowException, OverflowError):
            array = pa.array(column.astype("string"))
        return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])

    unnamed = frame.columns.equals(pd.RangeIndex(frame.shape[1]))
    header = None if unnamed else [str(name) for name in frame.columns]
    return Table(
        "The DataFrame", header, frame.shape[1], len(frame), cells, lambda row: f"row {frame.index[row]}"
    )


def _from_file(path: Path, knows: Callable[[str], bool]) -> Table:
    form = extension(path)
    if form in (".parquet", ".pq", ".jsonl", ".ndjson"):
        from pyarrow import json, parquet

        is_json = "json" in form
        with opened(path, "rb") as file, parsed_as(path, "JSON lines" if is_json else "Parquet"):
            typed = json.read_json(file) if is_json else parquet.ParquetFile(file).read()
        shape = typed.num_columns, typed.num_rows
        return Table(str(path), typed.column_names, *shape, typed.column, lambda row: f"row {row + 1}")
    if form in (".json", ".xls", ".ods", ".zip", ".npz", ".npy", ".mat", ".pkl"):
        raise InputError(f"{path}: {form} files are not read. Export the table as CSV, Parquet or xlsx.")
    if form in (".xlsx", ".xlsm"):
        with opened(path, "rb") as file, parsed_as(path, "a workbook"):
            book = pd.ExcelFile(BytesIO(file.read()), engine="openpyxl")
            sheet = pd.read_excel(book, header=None, dtype=str, keep_default_na=False)
        text = sheet.to_csv(header=False, index=False, lineterminator="\n").encode()
        cells = parse_text(text, str(path), knows, separator=",")
        cells.notes["sheet"] = book.sheet_names[0]
    else:
        with opened(path) as file:
            cells = parse_text(file.read().encode(), str(path), knows)

    columns, header = cells.columns, cells.header
    kept = np.zeros(len(columns[0]), dtype=np.bool_)
    used = []
    for place, column in enumerate(columns):
        filled = np.asarray(pc.and_not(pc.not_equal(column, ""), pc.ascii_is_space(column)))
        kept |= filled
        if filled.any() or (header and header[place]):
            used.append(place)
    width = max(used, default=0) + 1
    if header:
        # Files joined end to end repeat their header.
        repeats = np.asarray(pc.and_(pc.equal(columns[0], header[0]), pc.equal(columns[1], header[1]))) & kept
        if repeats.any():
            cells.notes["repeated_headers"] = int(repeats.sum())
            kept &= ~repeats
    if not kept.all():
        columns = [column.filter(kept) for column in columns]

    def where(row: int) -> str:
        breaks = sum(
            pc.sum(pc.count_substring(column[:row], "\n"), min_count=0).as_py() for column in columns
        )
        return f"line {cells.first_line + np.flatnonzero(kept)[row] + breaks}"

    header = header and header[:width]
    return Table(
        str(path), header, width, int(kept.sum()), columns.__getitem__, where, cells.comments, cells.notes
    )
