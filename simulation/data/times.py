"""A column of times, as people save them: epoch numbers, ISO 8601, and the usual spellings of dates."""

import re
from contextlib import suppress
from datetime import date, datetime
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from exposim.simulation.data.roles import plain
from exposim.simulation.data.table import Table

DAY = 86_400
LOOKS_LIKE_A_TIME = r"[0-9]{9,19}(\.[0-9]*)?$|[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{2}"
_PARTS = (
    r"(?i)^(?P<before>.*?)(?:(?:^|T|[\s:_,]+)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d(?:[.,]\d+)?))?"
    r"\s*(?P<half>[ap]\.?m\b\.?)?\s*(?P<zone>[a-z]*\s?[-+]\d\d?(?::?\d\d)?|[a-z]+)?"
    r"(?:\s*[(\[].*[)\]])?(?P<after>\s.*)?)?$"
)
_CLOCK = r"\d\d?:\d\d(:[\d.]+)?\s*([apAP][mM])?$"
_COMPACT_CLOCK = r"^(\d{8})[T _](\d\d)(\d\d)(\d\d)", r"\1 \2:\3:\4"
_ZONES = {"": 0, "Z": 0, "UTC": 0, "GMT": 0, "WET": 0, "WEST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3}
_ZONES |= {"EST": -5, "EDT": -4, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "JST": 9, "KST": 9}
_PLAIN_DATES = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%Y %b %d", "%d %b %y", "%b %d %y", "%Y %m", "%b %Y")
_ORDERS = {True: ("%d %m %Y", "%d %m %y"), False: ("%m %d %Y", "%m %d %y"), None: ("%y %m %d",)}
"""The formats in which the day comes first, the month does, or a year of two digits does."""
_PACKED = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
Numbers = NDArray[np.float64]


class Times(NamedTuple):
    values: Numbers
    dated: bool
    """They are seconds since 1970 in UTC. If not, they are the user's own numbers, such as rounds."""

    def spelt(self, value: float) -> str:
        return str(np.datetime64(int(value), "s")).replace("T", " ") if self.dated else f"{value:.15g}"


def read_times(table: Table, day_first: bool | None = None) -> Times:
    """The column with the role `time`. A time with no zone is taken as UTC."""
    column = table.cells(place := table.places["time"])
    dates = [at for at, name in enumerate(table.header or []) if plain(name) in ("date", "day")]
    if dates and table.mostly(place, _CLOCK):
        days = table.cells(dates[0])
        days = days.cast(pa.date32()) if pa.types.is_timestamp(days.type) else days
        column = pc.binary_join_element_wise(_as_text(days), _as_text(column), " ")
    elif not pa.types.is_temporal(column.type) and table.is_numeric(place):
        times, given = _of_numbers(table.numbers("time")), table.roles.given
        if not times.dated and dates and place not in dates and "time" not in given.columns:
            raise table.question(
                f"column {place + 1} may be a time of day or a duration, as column {dates[0] + 1} has the "
                f"date. Say which one orders the rows, as in {given.key} = {{ time = {dates[0] + 1} }}."
            )
        return times
    if not pa.types.is_timestamp(column.type):
        column = _as_text(column)
    for zone in ("UTC", None):
        with suppress(pa.ArrowInvalid):
            column[:100].cast(kind := pa.timestamp("ns", zone))  # spares a long column that would fail
            if not column.null_count:
                return Times(np.asarray(column.cast(kind).cast(pa.int64())) / 1e9, True)
    return Times(_of_text(table, _as_text(column), day_first), True)


def _as_text(column: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.utf8_trim_whitespace(column.cast(pa.string())).fill_null("")


def _of_numbers(values: Numbers) -> Times:
    digits = len(str(int(values.max())))
    if (
        digits in _PACKED
        and 1900 <= values.min() / 10 ** (digits - 4) <= values.max() / 10 ** (digits - 4) < 2100
    ):
        text = pa.array(values.astype(np.int64)).cast(pa.string())
        if not (stamps := pc.strptime(text, _PACKED[digits], "s", error_is_null=True)).null_count:
            return Times(np.asarray(stamps.cast(pa.int64()), float), True)
    if np.median(values) < 1e8:
        return Times(values, False)
    # Since 1973, seconds, milliseconds, microseconds and nanoseconds have each had sizes of their own.
    return Times(values / 1000.0 ** np.searchsorted([1e11, 1e14, 1e17], values, "right"), True)


def _of_text(table: Table, text: pa.ChunkedArray, day_first: bool | None) -> Numbers:
    """Arrow splits every cell, and Python reads only the distinct dates and zones."""
    spaced = pc.replace_substring_regex(text, r"[\pZ\n]", " ")
    parts = pc.extract_regex(pc.replace_substring_regex(spaced, *_COMPACT_CLOCK), _PARTS)

    def distinct(cells: pa.ChunkedArray) -> tuple[list[str], NDArray[np.int32]]:
        values = pc.unique(cells)
        return values.to_pylist(), np.asarray(pc.index_in(cells, values))

    def refuse(bad: NDArray[np.bool_], problem: str) -> None:
        if bad.any():
            raise table.error(bad.argmax(), f"the time '{text[int(bad.argmax())].as_py()[:60]}' {problem}")

    def number(name: str) -> Numbers:
        cells = pc.replace_substring(pc.utf8_lpad(pc.struct_field(parts, name), 1, "0"), ",", ".")
        return np.asarray(cells.cast(pa.float64()))

    before, after, half, zone = (pc.struct_field(parts, name) for name in ("before", "after", "half", "zone"))
    dates, of_rows = distinct(pc.binary_join_element_wise(before, after, ""))
    readings = [_days(dates, _ORDERS[order]) for order in (_ORDERS if day_first is None else [day_first])]
    days = min(readings, key=lambda reading: np.isnan(reading).sum())
    hour, minute, second = map(number, ("hour", "minute", "second"))
    ignore = f"If the column is no time, add {table.roles.given.key} = {{ time = 0 }}."
    refuse(
        np.isnan(days)[of_rows] | (hour > 24) | (minute > 59) | (second >= 61),
        f"cannot be read like the others. Write it as in 2024-03-31 14:05:00, or remove the row. {ignore}",
    )
    for other in (reading for reading in readings if not np.isnan(reading).any()):
        refuse(
            (other != days)[of_rows],
            "is ambiguous: no row shows which part is the day and which the month. Write times as in "
            "2024-03-31, or set day_first to true or false (in `audit`, --day-first or --month-first).",
        )
    is_am, is_pm = (np.asarray(pc.starts_with(half, letter, ignore_case=True)) for letter in "ap")
    hour = np.where(is_am | is_pm, hour % 12 + 12 * is_pm, hour)
    zones, zone_of_rows = distinct(zone)
    shifts = np.array([_hours_ahead(name) for name in zones])[zone_of_rows]
    refuse(np.isnan(shifts), "has a zone that is unknown or has several meanings. Write it as in +05:30.")
    if shifts.any():
        refuse(np.asarray(pc.equal(zone, "")), "has no zone, and others have one. Add it, as in +05:30.")
    seconds: Numbers = days[of_rows] * DAY + (hour - shifts) * 3600 + minute * 60 + second
    return seconds


def _days(dates: list[str], formats: tuple[str, ...]) -> Numbers:
    """Each date in days since 1970, or NaN. A column that is mostly not dates is given up early."""
    days, failures = np.full(len(dates), np.nan), 0
    for place, text in enumerate(dates):
        text = re.sub(
            r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(at|of)\b", "", text.lower()
        )
        text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text[:60])
        words = " ".join(word if word.isdigit() else word[:3] for word in re.findall(r"\d+|[^\W\d_]+", text))
        for form in (*formats, *_PLAIN_DATES):
            with suppress(ValueError):
                days[place] = (datetime.strptime(words, form).date() - date(1970, 1, 1)).days
                break
        if (failures := failures + np.isnan(days[place])) > 1000:
            break
    return days


def _hours_ahead(zone: str) -> float:
    if offset := re.fullmatch(r"(?:UTC|GMT)?\s?([-+])(\d\d?):?(\d\d)?", zone.upper()):
        return float(f"{offset[1]}1") * (int(offset[2]) + int(offset[3] or 0) / 60)
    return _ZONES.get(zone.upper(), np.nan)
