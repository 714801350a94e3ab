"""The graph formats, told by their content or extension, and networkx's and SciPy's objects."""

import re
from io import BytesIO
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from exposim.simulation.data.edges import Edges, Records
from exposim.simulation.data.files import Input, check_node_count, extension, parsed_as, read_bytes, read_text
from exposim.simulation.data.gml import parse_gml
from exposim.simulation.data.pajek import parse_pajek
from exposim.simulation.data.roles import Roles
from exposim.simulation.data.xml_graphs import parse_xml_graph
from exposim.simulation.errors import InputError

_FORMATS = {".graphml": "GraphML", ".gml": "GML", ".gexf": "GEXF", ".mtx": "Matrix Market", ".paj": "Pajek"}
_OPENINGS = {
    "Matrix Market": rb"(?i)\A\W*%MatrixMarket",
    "GraphML": rb"(?s)\A\s*+(?=<).*?<graphml\b",
    "GEXF": rb"(?s)\A\s*+(?=<).*?<gexf\b",
    "GML": rb"(?m)^[ \t]*graph\s*\[(\s|\w+ )",
    "Pajek": rb"(?im)^[ \t]*\*vertices\s",
}


def opening_of(path: Path) -> bytes:
    """The first lines, in which ASCII words can be found whatever the encoding."""
    return read_bytes(path, 1 << 17).replace(b"\r", b"\n").translate(None, bytes([0, *range(128, 256)]))


def graph_format(path: Path) -> str | None:
    """The graph format that a file has, or None for a table."""
    opening = opening_of(path)
    by_content = (form for form, pattern in _OPENINGS.items() if re.search(pattern, opening))
    return next(by_content, _FORMATS.get(extension(path)))


def read_network(given: Input) -> Edges:
    """Edges from a graph file or object. XML states its own encoding."""
    source, path = given.source, given.path
    name, roles = str(path or "The graph"), Roles({"weight": "sign; value"}, given)
    if given.columns.keys() - {"weight"}:
        raise InputError(
            f"{name} is not a table, so `{given.key}` can only name the edge attribute that is the weight. "
            "To turn the edges round, set reverse = true."
        )
    if path is None:
        return _from_matrix(source) if hasattr(source, "tocoo") else _records_of(source).to_edges(name, roles)
    if (form := graph_format(path)) == "Matrix Market":
        with parsed_as(path, form):
            return _read_matrix_market(read_text(path, given.encoding), name)
    if form in ("GML", "Pajek"):
        records = (parse_gml if form == "GML" else parse_pajek)(read_text(path, given.encoding), name)
    else:
        with parsed_as(path, str(form)):
            root = ElementTree.fromstring(read_bytes(path))
        records = parse_xml_graph(root, name)
    records.notes["format"] = form
    return records.to_edges(name, roles)


def _records_of(graph: Any) -> Records:
    """A networkx graph's nodes and edges, with the defaults that it keeps apart from them."""
    if not hasattr(graph, "is_multigraph"):
        raise InputError(f"Give a path, DataFrame, sparse matrix or graph, not a {type(graph).__name__}.")
    of_nodes, of_edges = (graph.graph.get(key, {}) for key in ("node_default", "edge_default"))
    edges = [(a, b, graph.is_directed(), of_edges | data) for a, b, data in graph.edges(data=True)]
    return Records({node: of_nodes | data for node, data in graph.nodes(data=True)}, edges)


def _from_matrix(matrix: Any, name: str = "The matrix", first_id: int = 0) -> Edges:
    """Row i follows column j where the entry is positive. A matrix that is not square is two-sided."""
    check_node_count(name, max(matrix.shape), matrix.nnz)
    entries = matrix.tocoo()
    weights = entries.data.astype(np.float64)
    if not (finite := np.isfinite(weights)).all():
        place = entries.row[finite.argmin()] + first_id, entries.col[finite.argmin()] + first_id
        raise InputError(f"{name}: the entry at ({place[0]}, {place[1]}) is not a finite number. Remove it.")
    rows, columns = (np.arange(first_id, first_id + size).astype(str).astype(object) for size in matrix.shape)
    notes, two_sided = {"rows": entries.nnz}, len(rows) != len(columns)
    return Edges(name, rows, entries.row, columns, entries.col, notes, weights, two_sided=two_sided)


def _read_matrix_market(text: str, name: str) -> Edges:
    from scipy import io, sparse

    # The banner may be in any case, and Network Repository writes it with one percent sign.
    content = re.sub(r"(?i)\A\W*%MatrixMarket", "%%MatrixMarket", text).rstrip().encode() + b"\n"
    _, _, entries, _, _, symmetry = io.mminfo(BytesIO(content))
    if entries > 2 * len(content):
        raise InputError(f"{name} declares {entries:,} entries, and is too short for them. Fetch it again.")
    matrix = sparse.coo_array(io.mmread(BytesIO(content), spmatrix=False))
    edges = _from_matrix(sparse.tril(matrix) if symmetry == "symmetric" else matrix, name, first_id=1)
    if symmetry == "symmetric":
        edges.undirected, edges.target_ids = True, edges.source_ids
    return edges
