"""The keys that say how a log is read, and what is assumed of it."""

from pathlib import Path
from typing import TYPE_CHECKING, Literal, Self

from pydantic import Field, model_validator

from exposim.simulation.config.settings import key_error
from exposim.simulation.errors import InputError
from exposim.simulation.worlds.from_data import Columns, Data, DataWorld, Layout

if TYPE_CHECKING:
    from exposim.simulation.data.logs import Log

_once_in_files: dict[str | None, bool] = {}
"""Remembered, because every setting of a sweep asks."""
_read_ahead: dict[str | None, "Log"] = {}
"""The last log that was read only to answer that, until a world is built from it."""


class LogWorld(DataWorld):
    """A world that is read from a log."""

    layout: Layout = "pairs"
    items: Data = Field(
        None, description="A table of item and producer. Without it, each item is a producer."
    )
    item_columns: Columns = Field({}, description="The columns of `item` and `producer` in that table.")
    min_score: float | None = Field(None, description="Rows with a lower score are not interactions.")
    min_per_consumer: int = Field(0, ge=0, description="Drops consumers with fewer distinct producers.")
    min_per_producer: int = Field(0, ge=0, description="Drops producers with fewer distinct consumers.")
    day_first: bool | None = Field(
        None, description="Dates such as 01/02/2024 start with the day. Unset, the dates must show it."
    )
    consumed_once: bool | None = Field(
        None,
        description="Nobody is shown a producer whom they have consumed. Unset, this holds if the log's "
        "pairs do not repeat and have no play counts.",
    )
    play_counts: bool = Field(
        True, description="Weights and repeated rows count. If not, each pair counts once."
    )
    impressions: bool = Field(
        True, description="Rows without a click are impressions. If not, they are left out."
    )
    activity: bool = Field(
        True, description="Consumers make requests in proportion to their part of the log."
    )
    activity_cap: float = Field(
        100.0, ge=1, description="Nobody's activity counts for more than this many times the mean."
    )
    popularity: Literal["recent", "all"] = Field(
        "recent", description="Whether older rows count less towards popularity, in a log with times."
    )
    half_life: float = Field(
        0.2,
        ge=0.001,
        description="A row counts half towards popularity when this share of the rows is newer.",
    )
    until: float | None = Field(
        None, gt=0, lt=1, description="Builds the world from this share of the rows, the earliest."
    )
    activity_until: float | None = Field(
        None,
        gt=0,
        le=1,
        description="Activity is each consumer's number of rows from `until` to this share, with no cap. "
        "What they chose there is not used.",
    )

    @model_validator(mode="after")
    def _check_shares(self) -> Self:
        if self.activity_until is not None and self.activity_until <= (self.until or 1):
            raise key_error("activity_until", "it needs `until`, and must be above it. Set both.")
        return self

    def rows_between(self, span: tuple[float, float] | None, filtered: bool = False) -> "Log":
        """The log, or its rows between two shares of it in order of time."""
        from exposim.simulation.data.logs import read_log

        items = None if self.items is None else self.declared(self.items, "item_columns")
        core = (self.min_per_consumer, self.min_per_producer) if filtered else (0, 0)
        return read_log(
            self.declared(self.path, layout=self.layout), items, self.min_score, core, self.day_first, span
        )

    def known_rows(self) -> "Log":
        """The part of the log that the world is built from."""
        log = _read_ahead.pop(self._reading(), None)
        _read_ahead.clear()
        return log or self.rows_between((0, self.until) if self.until else None, filtered=True)

    def is_consumed_once(self) -> bool:
        """`consumed_once` or, if it is unset, what the log shows."""
        from exposim.simulation.worlds.habits import STRAY_REPEATS, repeat_share

        if self.consumed_once is not None:
            return self.consumed_once
        if (reading := self._reading()) in _once_in_files:
            return _once_in_files[reading]
        try:
            log = self.known_rows()
        except InputError:
            return False  # reading it for the world reports the fault
        once = repeat_share(log.events) <= STRAY_REPEATS
        if reading:
            _once_in_files[reading], _read_ahead[reading] = once, log
        return once

    def remember(self, once: bool) -> None:
        """Keep what a world found of its log, so that `is_consumed_once` need not read it again."""
        if self.consumed_once is None and (reading := self._reading()):
            _once_in_files[reading] = once

    def _reading(self) -> str | None:
        """All that decides `known_rows`, or None unless they come from files."""
        sources = [source for source in (self.path, self.items) if source is not None]
        if not all(isinstance(source, Path) for source in sources):
            return None
        try:
            stamps = [(source, source.stat().st_mtime_ns, source.stat().st_size) for source in sources]
        except OSError:
            return None
        spelling = self.columns, self.item_columns, self.layout, self.encoding, self.separator, self.day_first
        filters = self.min_score, self.min_per_consumer, self.min_per_producer, self.until
        return repr((stamps, spelling, filters))
