"""How unequal exposure is in a log of impressions, by the simulator's own metrics."""

import json
from typing import Any

import numpy as np
import pandas as pd

from exposim.simulation.core.arrays import Array, Ints
from exposim.simulation.data.impressions import ImpressionLog
from exposim.simulation.data.times import DAY, Times
from exposim.simulation.errors import InputError
from exposim.simulation.metrics.inequality import Distribution, gini, gini_noise_floor, ratio

_UNITS = {"hour": "h", "day": "D", "week": "D", "month": "M", "year": "Y"}
_USUAL_PERIODS, _MOST_PERIODS, _MOST_POSITIONS = 60, 10_000, 50


class Audit:
    """The figures of one log. A table is empty if the log lacks its column."""

    def __init__(self, name: str, log: ImpressionLog, period: str | float | None = None) -> None:
        self.name, self.notes, self._log, size = name, log.notes, log, len(log.producer_ids)
        shown = np.bincount(log.producers, log.impressions, size).astype(np.int64)
        clicks = np.full(size, np.nan) if log.clicks is None else np.bincount(log.producers, log.clicks, size)
        self.producers = pd.DataFrame({"producer": log.producer_ids, "impressions": shown, "clicks": clicks})
        """One row per producer, with their totals."""
        totals = Distribution(shown)
        self.summary: dict[str, Any] = {
            "impressions": int(shown.sum()),
            "producers": size,
            "consumers": log.consumers,
            "clicks": None if log.clicks is None else int(clicks.sum()),
            "click_rate": ratio(clicks.sum(), shown.sum()),
            "gini": totals.gini(),
            "gini_noise_floor": gini_noise_floor(totals.total, size),
            "top1_share": totals.top_share(0.01),
            "max_share": totals.max_share(),
            "atkinson": totals.atkinson(),
            "coverage": totals.coverage(),
            "click_gini": gini(clicks),
        }
        """The whole log's metrics, under the names that a run's have."""
        self.period: str | float | None = None
        """The length of a period."""
        self.periods, self.positions, self.groups = pd.DataFrame(), pd.DataFrame(), pd.DataFrame()
        if log.times:
            self.period, codes, names = _periods(log.times, period)
            self.periods = self._by("period", codes, names)
        elif period is not None:
            raise InputError("The log has no times, so it has no periods. Name them: --column time=NAME.")
        if log.positions is not None:
            codes, values = pd.factorize(log.positions, sort=True)
            names = [f"{value:.15g}" for value in values[:_MOST_POSITIONS]]
            names[-1] += "+" * (len(values) > _MOST_POSITIONS)
            self.positions = self._by("position", codes.clip(max=len(names) - 1), names)
        if log.groups and len(log.groups.names) > 1:
            members = np.bincount(log.groups.codes)
            self.producers.insert(1, "group", log.groups.names[log.groups.codes])
            self.groups = self._by("group", log.groups.codes[log.producers], list(log.groups.names), members)
            self.groups.insert(1, "producer_share", members / size)
            self.groups.insert(1, "producers", members)
            gaps = self.groups["exposure_share"] - self.groups["producer_share"]
            self.summary["group_gap"] = float(gaps.abs().sum() / 2)

    def _by(self, column: str, codes: Ints, names: list[Any], sizes: Ints | None = None) -> pd.DataFrame:
        """A row for each part of the log. Its inequality is over all producers, or over `sizes` of them."""
        from scipy.sparse import csr_array

        log, size = self._log, len(self._log.producer_ids)
        counts = csr_array((log.impressions, (codes, log.producers)), shape=(len(names), size))
        clicks = (
            np.full(len(names), np.nan) if log.clicks is None else np.bincount(codes, log.clicks, len(names))
        )
        rows = []
        for place, name in enumerate(names):
            # Those who were not shown are only counted, so that many periods of many producers cost little.
            shown = Distribution(counts.data[counts.indptr[place] : counts.indptr[place + 1]])
            among, total = size if sizes is None else int(sizes[place]), int(shown.ascending.sum())
            rows.append(
                {
                    column: name,
                    "impressions": total,
                    "exposure_share": total / self.summary["impressions"],
                    "click_rate": ratio(clicks[place], total),
                    "gini": shown.gini(among_last=among),
                    "gini_noise_floor": gini_noise_floor(total, among),
                    "top1_share": shown.top_share(0.01 * among / max(shown.size, 1)),
                    "coverage": shown.holders() / among,
                }
            )
        return pd.DataFrame(rows)

    def as_json(self) -> dict[str, Any]:
        """The summary, the tables but `producers`, and what was read. What is undefined is None."""
        tables = {name: getattr(self, name).to_dict("records") for name in ("periods", "groups", "positions")}
        figures = json.dumps(self.summary | {"period": self.period} | tables | {"notes": self.notes})
        return dict(json.loads(figures, parse_constant=lambda _: None))


def _periods(times: Times, length: str | float | None) -> tuple[str | float, Ints, list[Any]]:
    """The length of a period, each row's period, and the periods' names. Those with no row are left out."""
    ends = np.array([times.values.min(), times.values.max()])
    choices: list[Any] = (
        [*_UNITS] if times.dated else [step * 10**power for power in range(9) for step in (1, 2, 5)]
    )
    if length is None:
        short_enough = (each for each in choices if np.ptp(_numbered(ends, each, ends[0])) < _USUAL_PERIODS)
        length = next(short_enough, choices[-1])
    elif times.dated and (length := str(length).lower()) not in _UNITS:
        raise InputError(f"period: '{length}' is unknown. Give one of {', '.join(_UNITS)}.")
    elif not times.dated and not 0 < (length := float(pd.to_numeric(length, errors="coerce"))) < np.inf:
        raise InputError("period: the log's times are plain numbers, so give a number above 0.")
    codes, numbers = pd.factorize(_numbered(times.values, length, ends[0]), sort=True)
    if len(numbers) > _MOST_PERIODS:
        raise InputError(
            f"That is {len(numbers):,} periods, and the limit is {_MOST_PERIODS:,}. Give a longer one."
        )
    if isinstance(length, str):
        starts = (numbers * 7 - 3 if length == "week" else numbers).astype(f"datetime64[{_UNITS[length]}]")
        return length, codes, [str(start).replace("T", " ") + ":00" * (length == "hour") for start in starts]
    return length, codes, [f"{ends[0] + number * length:.15g}" for number in numbers]


def _numbered(values: Array, length: str | float, first: float) -> Ints:
    """Each time's period. Weeks start on Monday, which was three days before 1970."""
    if not isinstance(length, str):
        nudge = 1e-9 * length if length % 1 else 0  # as 0.3 // 0.1 is 2
        return np.asarray((values - first + nudge) // length, np.int64)
    if length == "week":
        return np.asarray((values // DAY + 3) // 7, np.int64)
    return np.floor(values).astype("datetime64[s]").astype(f"datetime64[{_UNITS[length]}]").astype(np.int64)
