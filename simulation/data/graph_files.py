"""GraphML, GML, GEXF and Pajek files as networkx graphs.

Gephi sets the direction edge by edge, which neither networkx nor igraph reads. So each file is read as
a directed multigraph, whose edges say in `directed` what the file says of them.
"""

import re
import warnings
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from xml.etree import ElementTree

import networkx as nx

_REFUSALS = (nx.NetworkXError, ValueError, LookupError)


def parse_graph(content: bytes, form: str) -> Any:
    """The graph in a file's content, with the nodes' own names."""
    if form == "Pajek":
        return nx.parse_pajek(content.decode("utf-8-sig").splitlines())
    graph = _parse_gml(content.decode("utf-8-sig")) if form == "GML" else _parse_xml(content, form)
    # GML's ids are serial numbers, and so are those of igraph's GraphML. The names are in an attribute.
    serial = form == "GML" or all(re.fullmatch(r"n\d+", str(node)) for node in graph)
    for key in ("label", "name") if form == "GML" else ("name",):
        names = {node: str(name) for node, name in graph.nodes(data=key) if name not in (None, "")}
        if serial and len({name.strip() for name in names.values()}) == len(graph):
            return nx.relabel_nodes(graph, names)
    return graph


def _parse_gml(text: str) -> Any:
    preamble = re.split(r"\b(?:node|edge)\s*\[", text, maxsplit=1)[0]
    directed = bool(re.search(r"\bdirected\s+1", preamble))
    opening = re.sub(r"\b(directed|multigraph)\s+\d|Creator Gephi", "", preamble)
    text = (
        re.sub(r"\bgraph\s*\[", "graph [ directed 1 multigraph 1 ", opening, count=1) + text[len(preamble) :]
    )
    try:
        graph = nx.parse_gml(text, label=None)
    except _REFUSALS:
        graph = _parse_with_igraph(text.encode(), "gml")
    for _, _, data in graph.edges(data=True):
        data.setdefault("directed", directed)
    return graph


def _parse_xml(content: bytes, form: str) -> Any:
    of_graph, of_edge = ("defaultedgetype", "type") if form == "GEXF" else ("edgedefault", "directed")
    root = ElementTree.fromstring(content)
    directed: list[bool] = []
    for body in root.iterfind("{*}graph"):
        default = body.get(of_graph, "undirected")
        body.set(of_graph, "directed")
        for edge in body.iterfind(".//{*}edge"):
            edge.set("id", str(len(directed)))
            directed.append(edge.attrib.pop(of_edge, default) in ("directed", "true", "1"))
    content = ElementTree.tostring(root)
    if form == "GEXF":
        # Gephi has written several namespaces for the same elements, of which networkx knows some.
        namespace = rb"https?://(www\.)?gexf\.net/1\.\d(draft)?"
        graph = nx.MultiDiGraph(
            nx.read_gexf(BytesIO(re.sub(namespace, b"http://www.gexf.net/1.2draft", content)))
        )
    else:
        try:
            graph = nx.read_graphml(BytesIO(content), force_multigraph=True)
        except _REFUSALS:
            graph = _parse_with_igraph(content, "graphml")
    for _, _, key, data in graph.edges(keys=True, data=True):
        data["directed"] = directed[int(data.get("id", key) if form == "GEXF" else key)]
    return graph


def _parse_with_igraph(content: bytes, form: str) -> Any:
    import igraph

    with TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        copy = Path(folder, "graph")
        copy.write_bytes(content)
        read = igraph.Graph.Read(str(copy), format=form)
    ids = [int(name) if isinstance(name, float) else name for name in read.vs["id"]]

    def stated(element: Any) -> dict[str, Any]:
        """igraph fills in NaN for a number that the file leaves out."""
        return {key: value for key, value in element.attributes().items() if value == value}

    graph = nx.MultiDiGraph()
    graph.add_nodes_from((ids[node.index], stated(node)) for node in read.vs)
    graph.add_edges_from((ids[edge.source], ids[edge.target], edge.index, stated(edge)) for edge in read.es)
    return graph
