"""Edges as a source states them, before they become follows. Here too, those of an edge list."""

import re
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulation.data.ids import Codes, Ids, pair_keys
from simulation.data.roles import ITEMS, Columns, Layout, plain
from simulation.data.table import Source, Table, read_table

_EDGES = Layout(
    {
        "follower": "follower source sourcenode src from fromnode fromuser node1 user1 id1 truster trustor "
        "sender fan subscriber consumer",
        "followed": "followed followee following follows target targetnode dst dest destination to tonode "
        "touser node2 user2 id2 trustee receiver recipient friend producer creator",
        "weight": "weight sign score rating trust trustvalue strength value count",
        "type": "type",
    }
)


@dataclass
class Edges:
    """Edge i runs from `source_ids[sources[i]]` to `target_ids[targets[i]]`. The two may share ids."""

    name: str
    source_ids: Ids
    target_ids: Ids
    sources: Codes
    targets: Codes
    weights: NDArray[np.float64] | None = None
    undirected: bool | NDArray[np.bool_] = False
    """What the source says, of all edges or of each."""
    two_sided: bool = False
    attributes: dict[str, list[Any]] = field(default_factory=dict)
    """Node attributes, in the order of `target_ids`."""
    notes: dict[str, Any] = field(default_factory=dict)


def read_edge_list(source: Source, columns: Columns | None, key: str) -> Edges:
    """Edges from a table, with what SNAP's and KONECT's comments and Gephi's `Type` column say of them."""
    layout = replace(_EDGES, key=key)
    table = read_table(source, layout, columns)
    description = "\n".join(table.comments)
    konect = re.match(r"%\s*(sym|asym|bip)\b[ \t]*(\w*)", description)
    if table.header is None and table.width > 2 and "weight" not in table.roles:
        if konect and not columns:
            table.roles["weight"] = 2
        elif not columns:
            _refuse_unnamed_meaning(table, layout)
    (source_ids, sources), (target_ids, targets) = table.pair("follower", "followed")
    weights = table.numbers("weight") if "weight" in table.roles else None
    if konect and konect[2] == "dynamic" and weights is not None:
        # Each row adds or removes its edge, which stands if it was added more often.
        edge = np.unique(pair_keys(sources, targets), return_inverse=True)[1]
        weights = np.bincount(edge, weights).astype(np.float64)[edge]

    undirected: bool | NDArray[np.bool_]
    undirected = konect[1] == "sym" if konect else bool(re.search(r"(?im)^[#%\s]*undirected\b", description))
    if "type" in table.roles:
        kinds, codes = table.ids("type", may_be_empty=True)
        mutual = np.array([kind.casefold() in ("undirected", "mutual") for kind in kinds])
        if mutual.any():
            undirected = mutual[codes]
        else:
            del table.roles["type"]
    names_items = table.header is not None and plain(table.header[table.roles["followed"]]) in ITEMS.split()
    names_users = table.header is not None and plain(table.header[table.roles["follower"]]) == "user"
    two_sided = konect[1] == "bip" if konect else names_users and names_items
    if _written_as_floats(source_ids) != _written_as_floats(target_ids) and not two_sided:
        # One column has passed through floats: its 12.0 is the other's 12.
        source_ids, target_ids = (
            ids.astype(float).astype(np.int64).astype(str).astype(object) if _written_as_floats(ids) else ids
            for ids in (source_ids, target_ids)
        )
    return Edges(
        table.name,
        source_ids,
        target_ids,
        sources,
        targets,
        weights,
        undirected,
        two_sided,
        notes=table.notes(),
    )


def _written_as_floats(ids: Ids) -> bool:
    spelling = re.compile(r"[0-9]+\.0+|[0-9](\.[0-9]+)?[eE]\+[0-9]+")
    return all(spelling.fullmatch(name) and float(name) % 1 == 0 and float(name) < 2**53 for name in ids)


def _refuse_unnamed_meaning(table: Table, layout: Layout) -> None:
    """Unnamed columns of times or positive weights change nothing. Any other might."""
    ignore = f"To use the first two columns alone, add {layout.example()}."
    # As in `1 -> 2` or `1 follows 2`.
    verb = not table.starts_like_a_number(1)
    if (
        table.width > 4
        or not table.starts_like_a_number(2)
        or (verb and table.rows > 1 and table.is_constant(1))
    ):
        raise table.question(f"it has {table.width} columns and no header, so the pair is unclear. {ignore}")
    for place in range(2, table.width):
        if (table.numbers_or_nan(place) <= 0).any():
            raise table.question(
                f"column {place + 1} has no name, and values of 0 or less. If it is a weight, so that those "
                f"rows are no follows, add {layout.key} = {{ weight = {place + 1} }}. {ignore}"
            )
