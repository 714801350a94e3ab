"""The one table reader: a file or a DataFrame becomes a `Table`, and each role gets its column."""

import csv
import json
import re
from contextlib import suppress
from io import BytesIO, StringIO
from pathlib import Path
from zipfile import ZipFile

import pandas as pd
import pyarrow as pa

from exposim.simulation.data.doubts import check_pair
from exposim.simulation.data.files import check_expansion, extension, parsed_as, read_bytes, read_text
from exposim.simulation.data.headers import table_in
from exposim.simulation.data.ids import are_default_names
from exposim.simulation.data.roles import Roles
from exposim.simulation.data.table import Table
from exposim.simulation.data.text import Text, tidy
from exposim.simulation.errors import InputError

PARQUET, WORKBOOKS, JSON = (".parquet", ".pq"), (".xlsx", ".xlsm"), (".json", ".jsonl", ".ndjson")


def read_table(roles: Roles, unnamed: dict[int, dict[str, int]] | None = None) -> Table:
    """Reads any table, and finds each role's column. `unnamed` has the places in TREC's files, by width."""
    table = read_placed(roles)
    known = None if table.header or roles.pair_is_chosen else (unnamed or {}).get(table.width)
    if known and (table.width < 6 or table.variety(1) == 1):  # a run has Q0 in every row
        table.places |= {role: place for role, place in known.items() if role not in roles.given.columns}
    else:
        check_pair(table)
    return table


def read_placed(roles: Roles) -> Table:
    """The table, with the places of the roles that it has. pandas' default names are no header."""
    table = read_cells(roles)
    if table.header and are_default_names(table.header) and not any(map(roles.is_chosen, table.header)):
        table.header, table.details = None, {}
    return table.with_places()


def read_cells(roles: Roles) -> Table:
    """The table, with no places yet. The roles' names only help to find its header."""
    source, path = roles.given.source, roles.given.path
    if isinstance(source, pd.DataFrame):
        table = Table.of_frame(source, roles, "The DataFrame")
    elif path and extension(path) in (*PARQUET, *JSON):
        frame = _read_parquet(path) if extension(path) in PARQUET else _read_json(path, roles.given.encoding)
        table = Table.of_frame(frame.set_axis(range(1, len(frame) + 1)), roles, str(path))
    else:
        table = table_in(read_delimited(roles), roles)
    if not table.rows:
        raise InputError(f"{table.name} has {'a header but ' * bool(table.header)}no rows. Export it again.")
    return table


def read_delimited(roles: Roles) -> Text:
    """A text file, or a workbook's sheet as text."""
    given, path = roles.given, roles.given.path
    if path is None or (suffix := extension(path)) in (*PARQUET, *JSON):
        raise InputError(f"{path or type(given.source).__name__}: give a text file, or a table of pairs.")
    if suffix in (".zip", ".tar", ".tgz", ".7z", ".xls", ".ods", ".npz", ".npy", ".mat", ".pkl"):
        raise InputError(f"{path}: {suffix} files are not read. Unpack it, or export CSV, Parquet or xlsx.")
    if suffix not in WORKBOOKS:
        return tidy(read_text(path, given.encoding).encode(), str(path), roles, given.separator)
    with parsed_as(path, "a workbook"):
        sheet, content = _first_table_in(path)
    text = tidy(content, str(path), roles, ",")
    text.notes["sheet"] = sheet
    return text


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import parquet

    with parsed_as(path, "Parquet"):
        file = parquet.ParquetFile(BytesIO(read_bytes(path)))
        check_expansion(path, 8 * file.metadata.num_rows)
        return pd.DataFrame(file.read().to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True))


def _read_json(path: Path, encoding: str | None) -> pd.DataFrame:
    """Records, one a line or in a list. Numbers stay text, as in CSV."""
    text = read_text(path, encoding)
    if text.startswith("{"):
        with suppress(ValueError, KeyError, RecursionError, pa.ArrowException):
            return _read_uniform_json(text)
    records = re.sub(r"\}(?=[ \t]*\n\s*\{)", "},", text).strip().removeprefix("[")
    with parsed_as(path, "JSON lines"):
        rows = json.loads(f"[{records.removesuffix(']')}]", parse_int=str, parse_float=str)
        return pd.DataFrame(rows, dtype=object)


def _read_uniform_json(text: str) -> pd.DataFrame:
    """By Arrow, which is faster. It fails unless all lines have the first one's fields of text and integers.

    Left to find the types, Arrow would make dates of ids, and lose how a decimal was written.
    """
    from pyarrow import json as arrow_json

    first = json.loads(text[: text.index("\n")])
    types = {name: {str: pa.string(), int: pa.int64()}[type(value)] for name, value in first.items()}
    options = arrow_json.ParseOptions(pa.schema(types), unexpected_field_behavior="error")
    table = arrow_json.read_json(BytesIO(text.encode()), parse_options=options)
    as_text = table.cast(pa.schema(dict.fromkeys(types, pa.string())))
    return pd.DataFrame(as_text.to_pandas(types_mapper=pd.ArrowDtype))


def _first_table_in(path: Path) -> tuple[str, bytes]:
    """The name of the first visible sheet that has several columns, and its cells as CSV."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    content = read_bytes(path)
    with ZipFile(BytesIO(content)) as archive:
        check_expansion(path, sum(part.file_size for part in archive.infolist()))
        if damaged := archive.testzip():  # this also holds each part to the size that it declares
            raise ValueError(f"{damaged} is damaged")
    book = CalamineWorkbook.from_filelike(BytesIO(content))
    for name in (each.name for each in book.sheets_metadata if each.visible == SheetVisibleEnum.Visible):
        sheet = book.get_sheet_by_name(name, load_merged_cells=False)
        if sheet.width > 1:
            check_expansion(path, 8 * sheet.total_height * sheet.total_width)
            rows, text = sheet.to_python(skip_empty_area=False, preserve_errors=True), StringIO()
            csv.writer(text, lineterminator="\n").writerows(map(_as_shown, row) for row in rows)
            return name, text.getvalue().encode()
    raise InputError(f"{path} has no visible sheet with several columns. Give each field its own column.")


def _as_shown(cell: object) -> object:
    """Excel keeps 15 digits of a number. Spelt as Excel shows it, a longer one is refused as an id."""
    if isinstance(cell, float | int) and cell % 1 == 0 and not isinstance(cell, bool):
        return int(cell) if cell < 1e15 else f"{cell:.16E}"
    return cell
