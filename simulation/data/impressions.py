"""A log of impressions: who was shown. Consumers, clicks, positions, times and groups are all optional."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exposim.simulation.data.files import Input
from exposim.simulation.data.groups import GROUP_NAMES, Groups, groups_in, no_match
from exposim.simulation.data.ids import Codes, Ids, locate, look_alikes
from exposim.simulation.data.logs import clicks_in, log_table
from exposim.simulation.data.reading import read_placed
from exposim.simulation.data.roles import CLICKS, CONSUMERS, ITEMS, POSITIONS, PRODUCERS, TIMES, Roles
from exposim.simulation.data.table import Table
from exposim.simulation.data.times import Times, read_times
from exposim.simulation.errors import InputError

_SHOWN = {
    "producer": f"{PRODUCERS}; {ITEMS} ad",
    "consumer": f"user uid; {CONSUMERS.replace('query qid request session', '')}",
    "time": TIMES,
    "position": POSITIONS,
    "click": CLICKS,
    "weight": "impressions; count views plays playcount",
    "group": "producergroup itemgroup",
}
_CATALOGUE = {"producer": f"{PRODUCERS}; {ITEMS}; id", "group": GROUP_NAMES}
Numbers = NDArray[np.float64]


class _ProducersOnly(Roles):
    """One column of ids is all that such a table needs."""

    @property
    def pair(self) -> list[str]:
        return ["producer"]


@dataclass(frozen=True)
class ImpressionLog:
    """Arrays with an entry for each row, where the log has the column."""

    producer_ids: Ids
    producers: Codes
    impressions: Numbers
    """1, unless the row gives a count."""
    clicks: Numbers | None
    positions: Numbers | None
    times: Times | None
    consumers: int | None
    groups: Groups | None
    notes: dict[str, Any]


def read_impressions(given: Input, catalogue: Input | None, day_first: bool | None) -> ImpressionLog:
    """The log. With a catalogue, its producers are those of the catalogue, shown or not."""
    table = _table_of(_ProducersOnly(_SHOWN, given))
    if table.header is None and table.width > 1 and "producer" not in given.columns:
        table = log_table(given)  # the consumer comes first, as in any log without a header
    ids, codes = table.ids("producer")
    notes, groups = table.notes() | look_alikes(ids), None
    if catalogue:
        listing = _table_of(_ProducersOnly(_CATALOGUE, catalogue))
        listed, rows = listing.ids("producer")
        if ((places := locate(ids, listed)) < 0).all():
            raise no_match(listing, listed[-1], ids[0])
        if (missing := ids[places < 0]).size:
            raise InputError(
                f"{listing.name} lacks {len(missing):,} of the log's producers, such as '{missing[0]}'. "
                "Add a row for each, with its id as in the log."
            )
        if listing.width == 2 and listing.header is None and "group" not in catalogue.columns:
            listing.places["group"] = 1
        ids, codes, notes["catalogue"] = listed, places[codes], listing.notes()
        groups = groups_in(listing, ids, rows) if "group" in listing.places else None
    has = table.places.__contains__
    impressions = table.numbers("weight") if has("weight") else np.ones(table.rows)
    if (bad := (impressions < 0) | (impressions % 1 != 0)).any() or not impressions.any():
        remedy = f"If the column is something else, add {given.key} = {{ weight = 0 }}."
        raise table.error(bad.argmax(), f"the weight is no count of impressions. {remedy}")
    # A run whose relevance is no chance of a click leaves the whole column null.
    has_clicks = has("click") and table.cells(table.places["click"]).null_count < table.rows
    clicks = clicks_in(table).clip(0) if has_clicks else None
    return ImpressionLog(
        producer_ids=ids,
        producers=codes,
        impressions=impressions,
        clicks=clicks if clicks is None or has("weight") else (clicks > 0).astype(float),
        positions=table.numbers("position") if has("position") else None,
        times=read_times(table, day_first) if has("time") else None,
        consumers=int((table.ids("consumer", may_be_empty=True)[0] != "").sum()) if has("consumer") else None,
        groups=groups or (groups_in(table, ids, codes) if has("group") else None),
        notes=notes,
    )


def _table_of(roles: Roles) -> Table:
    if "producer" not in (table := read_placed(roles)).places:
        remedy = "Add --column producer=NAME." if roles.names is _SHOWN else "Call its column producer."
        if roles.given.key == "log_columns":
            remedy = "Name it, as in log_columns = { producer = 2 }."
        raise table.question(f"no column is recognised as the producer. {remedy}")
    return table
