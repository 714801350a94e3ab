"""Tables of vectors, such as a model's embeddings: an id, and then a number for each dimension."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from exposim.simulation.data.files import Input
from exposim.simulation.data.groups import no_match
from exposim.simulation.data.ids import Ids, are_default_names, locate
from exposim.simulation.data.reading import read_cells
from exposim.simulation.data.roles import CONSUMERS, ITEMS, PRODUCERS, Roles, plain
from exposim.simulation.data.table import Table
from exposim.simulation.errors import InputError

_IDS = f"id node {CONSUMERS} {ITEMS} {PRODUCERS}"
_BIASES = ("quality", *(f"{side}bias" for side in ["", *_IDS.split()]))


class Vectors(NamedTuple):
    """A row for each id that was asked for."""

    values: NDArray[np.float64]
    bias: NDArray[np.float64]
    notes: dict[str, Any]


def read_vectors(given: Input, wanted: Ids, needed: NDArray[np.bool_] | None = None) -> Vectors:
    """The vectors of the `wanted` ids. One that is not `needed` may be missing, and is then all zeros."""
    table = read_cells(Roles({"id": _IDS}, given))
    if table.header is None and table.width > 2 and are_default_names(table.row(0)[1:]):
        table = table.only(np.arange(table.rows) > 0)  # pandas' names for the columns of an array
    names = [plain(name) for name in table.header or [""] * table.width]
    named = [at for at, name in enumerate(names) if name in _IDS.split() and len(name) > 1]
    key = named[0] if named else 0
    # pandas and R may save row numbers before a named id.
    places = [at for at in range(table.width) if at != key and (at > 0 or names[0] not in ("", "unnamed0"))]
    columns = [_numbers(table, at) for at in places if names[at] not in _BIASES]
    if not columns:
        raise table.question("there is no vector. Give each row an id, and then a number for each dimension.")
    listed, codes = table.ids(key)
    if len(listed) < table.rows:
        row = pd.Series(codes).duplicated().to_numpy().argmax()
        raise table.error(row, f"'{listed[codes[row]]}' has a vector already. Keep one row for each id.")
    if ((found := locate(wanted, listed[codes])) < 0).all():
        raise no_match(table, listed[-1], wanted[0])
    if (missing := wanted[(found < 0) & (True if needed is None else needed)]).size:
        raise InputError(
            f"{table.name} has no vector for {len(missing):,} of the world's ids, such as '{missing[0]}'. "
            "Add a row for each. A row of zeros says that nothing is known."
        )
    bias = sum((table.numbers(at) for at in places if names[at] in _BIASES), np.zeros(table.rows))
    values, known = np.column_stack(columns)[found], found >= 0
    notes = {
        "rows": table.rows,
        "dimensions": values.shape[1],
        "ids_not_in_the_world": table.rows - int(known.sum()),
    }
    return Vectors(values * known[:, None], bias[found] * known, notes)


def _numbers(table: Table, place: int) -> NDArray[np.float64]:
    """A column of numbers or, from Parquet or a DataFrame, one whose cells are whole vectors."""
    if not pa.types.is_nested((column := table.cells(place)).type):
        return table.numbers(place)
    try:
        values = np.array(column.to_pylist(), float)
    except (ValueError, TypeError):
        values = np.array([np.nan])
    if not np.isfinite(values).all():
        raise table.question(f"column {place + 1} should hold lists of finite numbers, all of one length.")
    return values
