"""Edges as a source states them, before they become follows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from exposim.simulation.data.ids import Codes, Ids
from exposim.simulation.data.roles import Roles
from exposim.simulation.data.table import Table
from exposim.simulation.errors import InputError


@dataclass
class Edges:
    """Edge i runs from `source_ids[sources[i]]` to `target_ids[targets[i]]`. The two may share ids."""

    name: str
    source_ids: Ids
    sources: Codes
    target_ids: Ids
    targets: Codes
    notes: dict[str, Any]
    weights: NDArray[np.float64] | None = None
    undirected: bool | NDArray[np.bool_] = False
    """What the source says, of all edges or of each."""
    two_sided: bool | None = False
    """None where the source leaves it open."""
    attributes: pd.DataFrame = field(default_factory=pd.DataFrame)
    """Of the nodes, by id."""


@dataclass
class Records:
    """Nodes with attributes, and edges of source, target, whether directed, and attributes."""

    nodes: dict[Any, dict[Any, Any]] = field(default_factory=dict)
    edges: list[tuple[Any, Any, bool, dict[Any, Any]]] = field(default_factory=list)
    labels: tuple[str, ...] = ()
    """Where ids are serial numbers: attributes that name the nodes instead, if no two are alike."""
    notes: dict[str, Any] = field(default_factory=dict)

    def to_edges(self, name: str, roles: Roles) -> Edges:
        """The weight is found among the edges' attributes, as it is among a table's columns."""
        places = {node: place for place, node in enumerate(self.nodes)}
        if unknown := {str(end) for edge in self.edges for end in edge[:2] if end not in places}:
            raise InputError(f"{name}: an edge names the node '{min(unknown)}', which is not listed. Add it.")
        ends = np.array([[places[edge[end]] for edge in self.edges] for end in (0, 1)], np.int32)
        nodes = pd.DataFrame(list(self.nodes.values()), dtype=object)
        labels = (nodes[label].dropna().astype(str).str.strip() for label in self.labels if label in nodes)
        names = next((list(each) for each in labels if len({*each} - {""}) == len(nodes)), list(self.nodes))
        nodes.index = index = pd.Index(list(map(str, names)), dtype="object")
        if index.has_duplicates:
            raise InputError(f"{name} has two nodes written '{index[index.duplicated()][0]}'. Rename one.")
        keys = sorted({key for *_, data in self.edges for key in data}, key=str)
        stated = {key: [data.get(key, "1") for *_, data in self.edges] for key in keys}
        frame = pd.DataFrame(stated, range(1, len(self.edges) + 1), dtype=object)
        table = Table.of_frame(frame, roles, name, "edge").with_places()
        weights = table.numbers("weight") if table.places else None
        ids, notes = index.to_numpy(), table.notes() | self.notes
        stated_sides = nodes.get("bipartite", pd.Series([""])).astype(str).str.lower().str.removesuffix(".0")
        sides = stated_sides.replace({"false": "0", "true": "1"}).to_numpy()
        if {*sides} != {"0", "1"}:
            undirected = ~np.array([edge[2] for edge in self.edges], np.bool_)
            return Edges(name, ids, ends[0], ids, ends[1], notes, weights, undirected, attributes=nodes)
        followed = sides == "1"  # by networkx's convention, side 0 follows side 1
        if (followed[ends[0]] == followed[ends[1]]).any():
            raise InputError(f"{name}: an edge joins two nodes of one side of a bipartite graph. Remove it.")
        codes = np.where(followed, followed.cumsum(), (~followed).cumsum()) - 1
        sources, targets = codes[np.where(followed[ends[1]], ends, ends[::-1])]
        followers, producers = ids[~followed], ids[followed]
        return Edges(name, followers, sources, producers, targets, notes, weights, False, True, nodes)
