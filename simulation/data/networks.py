"""Edges of graph objects and graph formats: networkx, SciPy, Matrix Market, GraphML, GML, GEXF, Pajek."""

import re
import warnings
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from simulation.data.edges import Edges
from simulation.data.files import extension, opened, parsed_as
from simulation.errors import InputError

_FORMATS = {".graphml": "GraphML", ".gml": "GML", ".gexf": "GEXF", ".mtx": "Matrix Market"}
_OPENINGS = {
    "Matrix Market": rb"(?i)\A\W*%MatrixMarket",
    "GraphML": rb"<graphml\b",
    "GEXF": rb"<gexf\b",
    "GML": rb"(?m)^\s*graph\s*\[",
    "Pajek": rb"(?im)^\*vertices\s",
}


def graph_format(path: Path) -> str | None:
    """The graph format that a file has, or None for a table."""
    with opened(path, "rb") as file:
        opening = file.read(1024)
    by_content = (form for form, pattern in _OPENINGS.items() if re.search(pattern, opening))
    return next(by_content, _FORMATS.get(extension(path)))


def read_network(path: Path, form: str, weight: str | None) -> Edges:
    """Edges from a file in one of the graph formats."""
    with opened(path, "rb") as file:
        content = file.read()
    with parsed_as(path, form):
        if form == "Matrix Market":
            edges = _read_matrix_market(content, str(path))
        else:
            edges = from_networkx(_parse(content, form), str(path), weight)
    edges.notes["format"] = form
    return edges


def from_matrix(matrix: Any, name: str = "The matrix", first_id: int = 0) -> Edges:
    """Row i follows column j where the entry is positive. A matrix that is not square is two-sided."""
    entries = matrix.tocoo()
    weights = entries.data.astype(np.float64)
    if not (finite := np.isfinite(weights)).all():
        place = entries.row[finite.argmin()] + first_id, entries.col[finite.argmin()] + first_id
        raise InputError(f"{name}: the entry at ({place[0]}, {place[1]}) is not a finite number. Remove it.")
    rows, columns = (np.arange(first_id, first_id + size).astype(str).astype(object) for size in matrix.shape)
    sources, targets = entries.row.astype(np.int32), entries.col.astype(np.int32)
    two_sided = len(rows) != len(columns)
    return Edges(
        name, rows, columns, sources, targets, weights, two_sided=two_sided, notes={"rows": entries.nnz}
    )


def from_networkx(graph: Any, name: str = "The networkx graph", weight: str | None = None) -> Edges:
    """Every node and edge. `weight` names the edge attribute, which by default is `weight` in any case."""
    ids = np.array([str(node) for node in graph], dtype=object)
    if (repeated := pd.Index(ids).duplicated()).any():
        raise InputError(f"{name} has two nodes written '{ids[repeated][0]}'. Ids are text: rename one.")
    places = {node: place for place, node in enumerate(graph)}
    listed = list(graph.edges(data=True))
    pairs = np.array([(places[source], places[target]) for source, target, _ in listed], np.int32).reshape(
        -1, 2
    )
    keys = {key for _, _, data in listed for key in data}
    if weight is not None and weight not in keys:
        raise InputError(
            f"{name} has no edge attribute '{weight}'. It has: {', '.join(sorted(keys)) or 'none'}."
        )
    weight = weight or next((key for key in ("weight", "Weight", "sign", "value") if key in keys), None)
    weights = None
    if weight:
        stated = pd.Series([data.get(weight, 1) for _, _, data in listed])
        weights = pd.to_numeric(stated, errors="coerce").to_numpy(np.float64)
        if not (finite := np.isfinite(weights)).all():
            source, target, data = listed[finite.argmin()]
            raise InputError(
                f"{name}: the edge {source} -> {target} has the {weight} '{data[weight]}'. Give a number."
            )
    nodes = [data for _, data in graph.nodes(data=True)]
    defaults = graph.graph.get("node_default", {})
    attributes = {
        str(key): [data.get(key, defaults.get(key)) for data in nodes]
        for key in {key for data in nodes for key in data}
    }
    # Gephi's GML marks each edge as directed, and says nothing of the graph.
    undirected = np.array([not data.get("directed", graph.is_directed()) for _, _, data in listed], np.bool_)
    notes = {"rows": len(listed)} | ({"columns": {"weight": weight}} if weight else {})
    return Edges(name, ids, ids, pairs[:, 0], pairs[:, 1], weights, undirected, False, attributes, notes)


def _read_matrix_market(content: bytes, name: str) -> Edges:
    from scipy import io, sparse

    # Network Repository writes the banner with one percent sign.
    content = (
        re.sub(rb"\A\W*%MatrixMarket", b"%%MatrixMarket", content).replace(b"\r\n", b"\n").rstrip() + b"\n"
    )
    edges = from_matrix(sparse.coo_array(io.mmread(BytesIO(content))), name, first_id=1)
    if io.mminfo(BytesIO(content))[5] == "symmetric":
        lower = edges.sources >= edges.targets
        edges.sources, edges.targets, edges.undirected = edges.sources[lower], edges.targets[lower], True
        edges.weights = None if edges.weights is None else edges.weights[lower]
        edges.notes["rows"] = int(lower.sum())
    return edges


def _parse(content: bytes, form: str) -> Any:
    import networkx as nx

    if form == "GEXF":
        # networkx takes one edge type a graph, where Gephi sets it edge by edge.
        return _parse_gexf(content)
    if form == "Pajek":
        return nx.parse_pajek(content.decode("utf-8-sig").splitlines())
    try:
        if form == "GraphML":
            graph = nx.read_graphml(BytesIO(content))
        else:
            # As a directed multigraph it keeps repeated edges, and each edge's own direction.
            text = content.decode("utf-8-sig")
            directed = re.search(r"\bdirected\s+1", re.split(r"\b(?:node|edge)\s*\[", text, maxsplit=1)[0])
            opening = "graph [ multigraph 1 " + ("" if directed else "directed 1 mutual 1 ")
            graph = nx.parse_gml(re.sub(r"\bgraph\s*\[", opening, text, count=1), label=None)
            if graph.graph.get("mutual"):
                for _, _, data in graph.edges(data=True):
                    data.setdefault("directed", 0)
    except (nx.NetworkXError, ValueError, KeyError):
        graph = _parse_with_igraph(content, form)
    # GML's ids are serial numbers, and so are those of igraph's GraphML. The names are in an attribute.
    serial = form == "GML" or all(re.fullmatch(r"n\d+", str(node)) for node in graph)
    for key in ("label", "name") if form == "GML" else ("name",):
        names = {node: str(name) for node, name in graph.nodes(data=key) if name not in (None, "")}
        if serial and len({name.strip() for name in names.values()}) == len(graph):
            return nx.relabel_nodes(graph, names)
    return graph


def _parse_gexf(content: bytes) -> Any:
    """A directed graph, whose edges say in `directed` what the file says of each."""
    from xml.etree import ElementTree

    import networkx as nx

    root = ElementTree.fromstring(content)
    mutual = {}
    for body in root.iterfind("{*}graph"):
        default = body.get("defaultedgetype", "undirected")
        body.set("defaultedgetype", "directed")
        for number, edge in enumerate(body.iterfind(".//{*}edge")):
            edge.set("id", str(number))
            mutual[str(number)] = edge.attrib.pop("type", default) != "directed"
    # Gephi has written several namespaces for the same elements, of which networkx knows some.
    text = re.sub(
        r"http://(www\.)?gexf\.net/1\.\d(draft)?",
        "http://www.gexf.net/1.2draft",
        ElementTree.tostring(root, "unicode"),
    )
    graph = nx.read_gexf(BytesIO(text.encode()))
    for *edge_ends, data in graph.edges(data=True, **({"keys": True} if graph.is_multigraph() else {})):
        data["directed"] = not mutual.get(str(data.get("id", edge_ends[-1])), False)
    return graph


def _parse_with_igraph(content: bytes, form: str) -> Any:
    import igraph
    import networkx as nx

    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        copy = Path(folder, "graph")
        copy.write_bytes(content)
        read = igraph.Graph.Read(str(copy), format=form.lower())
    ids = [int(name) if isinstance(name, float) else name for name in read.vs["id"]]

    def stated(element: Any) -> dict[str, Any]:
        """igraph fills in NaN for a number that the file leaves out."""
        return {key: value for key, value in element.attributes().items() if value == value}

    graph = nx.MultiDiGraph() if read.is_directed() else nx.MultiGraph()
    graph.add_nodes_from((ids[node.index], stated(node)) for node in read.vs)
    graph.add_edges_from((ids[edge.source], ids[edge.target], stated(edge)) for edge in read.es)
    return graph
