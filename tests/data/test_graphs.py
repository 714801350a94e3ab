"""Graph formats and objects, against what networkx holds."""

import gzip

import networkx as nx
import pandas as pd
import pytest
import scipy.io
from scipy import sparse

from exposim.simulation.errors import InputError
from tests.data.support import read_graph, read_groups

WRITERS = {
    "a.graphml": nx.write_graphml,
    "a.graphml.gz": nx.write_graphml,
    "a.xml": nx.write_graphml,
    "a.gml": nx.write_gml,
    "a.gexf": nx.write_gexf,
    "a.net": nx.write_pajek,
}


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("name", [*WRITERS, "object"])
def test_a_format_keeps_nodes_direction_weights_and_groups(name, directed, tmp_path, follows, build):
    graph = nx.relabel_nodes(nx.gnm_random_graph(20, 40, seed=1, directed=directed), lambda n: f"{n:03d}")
    expected = set(graph.to_directed().edges)
    graph.add_edges_from([("001", "001"), ("001", "Zoë", {"weight": -1.0})])
    graph.add_node("alone")
    nx.set_node_attributes(graph, {node: "even" if node < "010" else "odd" for node in graph}, "side")
    source = graph if name == "object" else tmp_path / name
    if name != "object":
        WRITERS[name](graph, source)
    read, world = read_graph(source), build("graph", source, groups="side")
    assert follows(source) == expected
    assert list(read.follower_ids) == sorted(graph)
    assert [world.group_names[code] for code in world.groups] == [
        graph.nodes[node]["side"] for node in sorted(graph)
    ]
    assert (read.notes["self_loops"], read.notes["weight_not_positive"]) == (1, 1)


GEPHI = {
    "a.csv": "Source,Target,Type,Id,Label,timeset,Weight\na,b,Directed,0,,,1\nb,c,Undirected,1,,,2\n",
    "a.gexf": """<?xml version='1.0' encoding='UTF-8'?>
        <gexf xmlns="http://gexf.net/1.3" version="1.3" xmlns:viz="http://gexf.net/1.3/viz">
        <graph defaultedgetype="directed" mode="static"><nodes>
        <node id="a" label="A"><viz:size value="10.0"/><viz:position x="1.0" y="2.0"/>
        <viz:color r="1" g="2" b="3"/></node><node id="b"/><node id="c"/></nodes>
        <edges><edge id="7" source="a" target="b"/><edge source="a" target="b"/>
        <edge id="0" source="b" target="c" type="undirected" weight="2.0"/></edges></graph></gexf>""",
    "a.gml": """graph
        [
          Creator Gephi
          node [ id "a" label "a" graphics [ x 1.0 fill "#999999" ] ]
          node [ id "b" label "b" ] node [ id "c" label "c" ]
          edge [ id 0 source "a" target "b" value 1.0 directed 1 ]
          edge [ id 1 source "b" target "c" value 1.0 directed 0 ]
        ]""",
    "a.graphml": """<?xml version="1.0" encoding="UTF-8"?><graphml xmlns="http://graphml.graphdrawing.org/xmlns">
        <key attr.name="weight" attr.type="double" for="edge" id="weight"/>
        <graph edgedefault="directed"><node id="a"/><node id="b"/><node id="c"/>
        <edge source="a" target="b"><data key="weight">1.0</data></edge>
        <edge source="b" target="c" directed="false"/></graph></graphml>""",
}


@pytest.mark.parametrize("name", GEPHI)
def test_gephi_sets_the_direction_edge_by_edge(name, write, follows):
    assert follows(write(GEPHI[name], name)) == {("a", "b"), ("b", "c"), ("c", "b")}


def test_gml_that_networkx_refuses_is_read(write, follows):
    text = 'graph [ directed 1 node [ id 1 _x 1 ] node [ id 2 note "a\n\nb" ] edge [ source 1 target 2 ] ]'
    with pytest.raises((nx.NetworkXError, IndexError)):
        nx.parse_gml(text, label=None)
    assert follows(write(text, "a.gml")) == {("1", "2")}


@pytest.mark.parametrize("name", ["a.gml", "a.graphml", "a.gexf"])
def test_a_graph_file_cut_short_is_refused(name, write):
    with pytest.raises(InputError, match=f"{name} cannot be read as"):
        read_graph(write(GEPHI[name][:-40], name))


def test_matrix_market_counts_from_one_and_says_its_symmetry(tmp_path, write, follows):
    scipy.io.mmwrite(tmp_path / "a.mtx", sparse.coo_array(([1.0, -1.0], ([0, 1], [1, 2])), shape=(4, 4)))
    assert follows(tmp_path / "a.mtx") == {("1", "2")}
    assert len(read_graph(tmp_path / "a.mtx").follower_ids) == 4
    text = b"%MatrixMarket matrix coordinate pattern symmetric\r\n3 3 1\r\n2 1"
    assert follows(write(gzip.compress(text), "b.mtx.gz")) == {("1", "2"), ("2", "1")}
    with pytest.raises(InputError, match="cannot be read as Matrix Market"):
        read_graph(write(text.replace(b"3 3 1", b"3 3 2")))


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        ("# Undirected graph: x\n1\t2\n", {}, {"12", "21"}),
        ("# Directed graph (each unordered pair of nodes is saved once)\n1\t2\n", {}, {"12"}),
        ("% sym unweighted\n1 2\n", {}, {"12", "21"}),
        ("% sym unweighted\n1 2\n", {"undirected": False}, {"12"}),
        ("% asym signed\n1 2 -1\n2 3 +1\n", {}, {"23"}),
        ("% asym dynamic\n1 2 +1 10\n2 3 +1 11\n1 2 -1 12\n", {}, {"23"}),
        ("% sym dynamic\n1 2 +1 10\n2 3 +1 11\n2 1 -1 12\n", {}, {"23", "32"}),
        ("% bip unweighted\n1 1\n1 2\n", {}, {"11", "12"}),
        ("user_id,item_id\n1,1\n1,2\n", {}, {"11", "12"}),
        ("userID\tartistID\n1\t1\n1\t2\n", {}, {"11", "12"}),
        ("product,customer\n1,1\n2,1\n", {}, {"11", "12"}),
        ("% asym signed\n1 2 -1\n2 3 +1\n", {"columns": {"follower": 2, "followed": 1}}, {"32"}),
        ("% asym signed\n1 2 -1\n2 3 +1\n", {"columns": {"weight": 0}}, {"12", "23"}),
        ("1 1\n1 2\n", {"two_sided": True, "reverse": True}, {"11", "21"}),
        ("1 2\n", {"undirected": True}, {"12", "21"}),
        ("1 2\n", {"reverse": True}, {"21"}),
    ],
)
def test_the_file_and_the_options_decide_the_follows(text, options, expected, write, follows):
    assert {a + b for a, b in follows(write(text), **options)} == expected


def test_every_row_is_accounted_for(write):
    graph = read_graph(write("from,to,weight\na,b,1\na,b,2\nc,c,1\nd,e,0\nb,a,1\n"))
    counts = [graph.notes[key] for key in ("rows", "duplicates", "self_loops", "weight_not_positive")]
    assert (counts, len(graph.followers), list(graph.follower_ids)) == ([5, 1, 1, 1], 2, list("abcde"))


def test_a_sparse_matrix_keeps_its_empty_rows(follows):
    square = sparse.csr_array(([1, 1], ([0, 10], [10, 2])), shape=(12, 12))
    assert follows(square) == {("0", "10"), ("10", "2")}
    wide = read_graph(square[:11])
    assert (wide.notes["two_sided"], len(wide.follower_ids), len(wide.followed_ids)) == (True, 11, 12)


def test_a_bipartite_networkx_graph_has_its_sides_whatever_the_order_of_its_nodes(follows):
    graph = nx.Graph([("film", "ann"), ("bob", "film")])
    nx.set_node_attributes(graph, {"ann": 0, "bob": 0, "film": 1}, "bipartite")
    assert follows(graph, two_sided=True) == {("ann", "film"), ("bob", "film")}
    with pytest.raises(InputError, match="bipartite"):
        read_graph(nx.Graph(graph.edges), two_sided=True)


def test_groups_are_matched_by_id_and_the_rest_are_unknown(write):
    ids = read_graph(write("1 2\n2 3\n3 4\n")).follower_ids
    groups = read_groups(write("Id,Label,modularity_class\n2,x,b\n1,y,a\n4,z,\n9,z,c\n"), ids)
    assert list(groups.names[groups.codes]) == ["a", "b", "unknown", "unknown"]
    assert (groups.notes["without_group"], groups.notes["ids_not_in_the_world"]) == (2, 1)
    assert list(read_groups(pd.DataFrame({"node": [1, 2, 3, 4], "sex": list("ffmm")}), ids).names) == [
        "f",
        "m",
    ]
    for text, message in [
        ("01,a\n02,b\n", "none of its ids"),
        ("1,a\n1,b\n", "line 2: '1' has the group 'b' here and 'a'"),
        ("1,ab\n2,\uff41b\n", "look like one"),
        ("1,Left\n2,left\n", "look like one"),
    ]:
        with pytest.raises(InputError, match=message):
            read_groups(write(text), ids)


def test_the_sides_of_a_bipartite_graph_may_be_false_and_true(follows):
    graph = nx.Graph([("film", "u"), ("film", "v")])
    nx.set_node_attributes(graph, {"u": False, "v": False, "film": True}, "bipartite")
    assert follows(graph) == {("u", "film"), ("v", "film")}
