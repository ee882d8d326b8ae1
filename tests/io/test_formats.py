"""Graph formats and Python objects."""

import warnings

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from bergm_jax.errors import InputError
from bergm_jax.io import read_network

PATH = [("a", "b"), ("b", "c")]


def pairs(network):
    return sorted(network.to_edges().itertuples(index=False, name=None))


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
@pytest.mark.parametrize("suffix", ["graphml", "gml", "gexf"])
def test_files_of_networkx_keep_direction_attributes_and_isolates(tmp_path, suffix, kind):
    graph = kind(PATH)
    graph.add_node("007")
    nx.set_node_attributes(graph, {"a": 1.5, "b": 2.5, "c": 3.5}, "height")
    getattr(nx, f"write_{suffix}")(graph, path := tmp_path / f"g.{suffix.upper()}")
    network = read_network(path)
    assert (pairs(network), network.directed) == (PATH, graph.is_directed())
    assert network.nodes["height"].fillna(0).to_dict() == {"a": 1.5, "b": 2.5, "c": 3.5, "007": 0}


@pytest.mark.parametrize("suffix", ["graphml", "gml", "gexf", "pajek"])
def test_repeated_ties_in_a_graph_file_need_a_rule(tmp_path, suffix):
    getattr(nx, f"write_{suffix}")(nx.MultiDiGraph([*PATH, PATH[0]]), path := tmp_path / f"g.{suffix}")
    path.write_text(path.read_text().replace("multigraph 1", ""))
    with pytest.raises(InputError, match="repeats='merge'"):
        read_network(path)
    assert pairs(read_network(path, repeats="merge")) == PATH


@pytest.mark.parametrize("suffix", ["graphml", "gml"])
def test_files_of_igraph_are_read_by_vertex_name(tmp_path, suffix):
    igraph.Graph.TupleList(PATH).write(str(path := tmp_path / f"g.{suffix}"))
    assert pairs(read_network(path)) == PATH


def test_gexf_is_read_in_the_namespace_that_gephi_writes(write):
    nodes = '<nodes><node id="a"/><node id="b"/></nodes><edges><edge id="0" source="a" target="b"/></edges>'
    text = f'<gexf xmlns="http://www.gexf.net/1.3" version="1.3"><graph>{nodes}</graph></gexf>'
    assert pairs(read_network(write(text, "g.gexf"))) == [("a", "b")]


@pytest.mark.parametrize("symmetry", ["symmetric", "general"])
def test_matrix_market_numbers_nodes_from_one(tmp_path, symmetry):
    io.mmwrite(path := tmp_path / "g.mtx", sparse.coo_array(nx.to_numpy_array(nx.Graph(PATH))), symmetry=symmetry)
    assert pairs(read_network(path)) == [(1, 2), (2, 3)]


@pytest.mark.parametrize(
    ("body", "directed", "expected"),
    [
        ("*Edges\n1 2\n2 3 1 c Blue\n", False, PATH),
        ("*Arcs\n1 2 c Blue\n2 3\n*Edges\n", True, PATH),
        ("*Arcs\n1 2\n*Edges\n2 3\n", True, [*PATH, ("c", "b")]),
        ("*Arcs 0\n*Edges 2\n1 2\n2 3\n", False, PATH),
        ("*Arcs 1\n1 2\n*Edges 1\n2 3\n", True, [*PATH, ("c", "b")]),
        ("*arcslist\n1 2 3\n2\n", True, [("a", "b"), ("a", "c")]),
        ("*Matrix\n0 1 0\n1 0 1\n0 1 0\n", False, PATH),
    ],
)
def test_pajek_sections_give_their_ties(write, body, directed, expected):
    network = read_network(write(f'% note\n*Network x\n*Vertices 3\n1 "a" 0.1 0.2\n2 b\n3 "c"\n{body}', "g.net"))
    assert (network.directed, pairs(network)) == (directed, expected)


def test_pajek_has_two_modes_and_named_relations(write):
    assert read_network(write("*Vertices 3 1\n*Matrix\n0 1\n", "g.net")).ties.tolist() == [[0, 2]]
    path = write('*Vertices 3\n*Arcs :1 "likes"\n1 2\n*Arcs :2 "fears"\n3 1\n', "g.net")
    assert pairs(read_network(path, sheet="fears")) == [(3, 1)]


@pytest.mark.parametrize(
    "text",
    [
        "dl n=3\nlabels:\na,b,c\ndata:\n0 1 0 1 0 1\n0 1 0",
        "DL N = 3 FORMAT = FULLMATRIX DIAGONAL ABSENT\nLABELS:\na b c\nDATA:\n1 0\n1 1\n0 1",
        "dl n=3 labels embedded\ndata:\n a b c\nb 1 0 1\na 0 1 0\nc 0 1 0",
        "dl n=3 format=lowerhalf\nlabels:\na b c\ndata:\n0\n1 0\n0 1 0",
        "dl n=3 format=upperhalf diagonal=absent\nlabels:\na b c\ndata:\n1 0\n1",
        "dl n=3 format=edgelist1\nlabels embedded:\ndata:\na b 1\nb c\na c 0",
        'dl n 3\nlabels:\n"a"\n"b"\n"c"\nformat = nodelist1\ndata:\n2 1 3',
        "dl n=3 format=nodelist1b\nlabels:\na b c\ndata:\n1 2\n1 3\n0",
        "dl nr=3 nc=3\nrow labels:\na b c\ncol labels:\nA B C\ndata:\n0 1 0 1 0 1 0 1 0",
        "dl nr=3 nc=3 labels embedded\ndata:\nB A C\na 1 0 0\nb 0 1 1\nc 1 0 0",
    ],
)
def test_ucinet_formats_give_the_same_ties(write, text):
    assert pairs(read_network(write(text, "g.dat"), directed=False)) == PATH


@pytest.mark.parametrize("rest", ["data:\n1 0 0\n0 0 1", "format=edgelist2 data:\n1 1\n2 3"])
def test_ucinet_rows_and_columns_are_two_modes(write, rest):
    network = read_network(write(f"dl nr=2, nc=3 {rest}", "g.dl"))
    assert (network.first_mode, network.ties.tolist()) == (2, [[0, 2], [1, 4]])


def test_ucinet_matrix_is_chosen_by_label(write):
    path = write("dl n=2 nm=2\nmatrix labels:\nlikes fears\ndata:\n0 1 0 0\n0 0 1 0", "g.dl")
    assert pairs(read_network(path, sheet="fears", directed=True)) == [(2, 1)]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("g.net", "*Vertices 2\n*Arcs\n1 3\n", "Line 3 has '3'"),
        ("g.net", "*Vertices 99999999999\n", "from 1 to 5,000,000"),
        ("g.net", "*Vertices 2\n*Matrix\n0 1 1\n", "2 by 2"),
        ("g.dl", "dl n=2 data: 0 1 1", "calls for 4 entries"),
        ("g.dl", "dl n=2 format=edglist1 data:", "Did you mean 'edgelist1'"),
        ("g.dl", "dl n=2 format=nodelist1b data:\n2 2\n0", "its number of ties, 1"),
        ("g.graphml", "<graphml/>", "holds no graph"),
        ("g.xls", "", "export it"),
        *((f"g.{suffix}", "<not", "cannot be read as") for suffix in ("graphml", "gexf", "gml", "mtx", "rds", "xlsx")),
    ],
)
def test_damaged_file_is_refused_with_its_cause(write, name, text, message):
    with pytest.raises(InputError, match=message):
        read_network(write(text, name))


@pytest.mark.parametrize(
    "source",
    [
        PATH,
        nx.Graph(PATH),
        igraph.Graph.TupleList(PATH),
        pd.DataFrame(PATH),
        pd.DataFrame({"note": ["x", "y"], "target": ["b", "c"], "source": ["a", "b"]}),
        pd.DataFrame({"from": [1, 2], "to": [2, 3]}, ["x.1", "x.2"]),
        nx.to_pandas_adjacency(nx.Graph(PATH)),
        nx.to_numpy_array(nx.Graph(PATH)),
        nx.to_scipy_sparse_array(nx.Graph(PATH)),
        np.array([[0, 1], [1, 2], [1, 0], [2, 1]]),
    ],
    ids=lambda source: type(source).__name__,
)
def test_python_objects_are_read_like_files(source):
    assert read_network(source, directed=False).ties.tolist() == [[0, 1], [1, 2]]


def graphml(write, body):
    return write(f'<graphml xmlns="http://graphml.graphdrawing.org/xmlns">{body}</graphml>', "g.graphml")


def gexf(write, edges, graph="", attributes=""):
    body = f'{attributes}<nodes><node id="a"/><node id="b"/><node id="c"/></nodes><edges>{edges}</edges>'
    return write(f'<gexf xmlns="http://gexf.net/1.3" version="1.3"><graph {graph}>{body}</graph></gexf>', "g.gexf")


@pytest.mark.parametrize("suffix", ["graphml", "gml", "gexf"])
def test_text_in_a_graph_file_stays_text(tmp_path, suffix):
    graph = nx.Graph(PATH)
    nx.set_node_attributes(graph, {"a": "1.1", "b": "1.10", "c": "NA"}, "code")
    getattr(nx, f"write_{suffix}")(graph, path := tmp_path / f"g.{suffix}")
    assert read_network(path).nodes["code"].tolist() == ["1.1", "1.10", "NA"]


@pytest.mark.parametrize("suffix", ["graphml", "gml"])
def test_files_of_igraph_keep_modes_and_blanks(tmp_path, suffix):
    graph = igraph.Graph.Bipartite([True, False, True], [(0, 1), (1, 2)])
    graph.vs["name"], graph.vs["kind"], graph.es["weight"] = list("abc"), ["x", "NA", "y"], [2, np.nan]
    with warnings.catch_warnings(action="ignore"):  # GML has no booleans.
        graph.write(str(path := tmp_path / f"g.{suffix}"))
    network = read_network(path, weights=1)
    assert (network.first_mode, pairs(network), network.missing.tolist()) == (1, [("b", "a")], [[0, 2]])
    assert network.nodes["kind"].dropna().to_dict() == {"a": "x", "c": "y"}


@pytest.mark.parametrize("scope", ['for="edge"', 'for="all"', ""])
def test_graphml_default_fills_in_and_a_key_without_a_type_takes_that_of_its_cells(write, scope):
    path = graphml(
        write,
        f'<key id="w" {scope} attr.name="weight" attr.type="double"><default>3</default></key>'
        '<key id="k" for="node" attr.name="age"><default>7</default></key>'
        '<graph><node id="a"><data key="k">10</data></node><node id="b"/><node id="c"/>'
        '<edge source="a" target="b"/><edge source="b" target="c"><data key="w">1</data></edge></graph>',
    )
    network = read_network(path, weights=2)
    assert (pairs(network), network.nodes["age"].tolist()) == ([("a", "b")], [10, 7, 7])


@pytest.mark.parametrize("group", ["", 'yfiles.foldertype="group"'])
def test_nested_graphml_is_one_network(write, group):
    inner = '<graph><node id="b"/><node id="c"/><node id="d"/><edge source="b" target="c"/></graph>'
    body = f'<graph><node id="a"/><node id="g" {group}>{inner}</node><edge source="a" target="b"/></graph>'
    network = read_network(graphml(write, body))
    assert (network.nodes.index.tolist(), pairs(network)) == (list("agbcd"), PATH)


def test_first_of_several_graphs_is_read_with_a_warning(write):
    graph = '<graph id="{}" edgedefault="directed"><edge source="{}" target="{}"/></graph>'
    path = graphml(write, graph.format("may", "a", "b") + graph.format("june", "b", "a"))
    with pytest.warns(UserWarning, match="read 'may' and not 'june'"):
        assert pairs(read_network(path)) == [("a", "b")]
    assert pairs(read_network(path, sheet="june")) == [("b", "a")]


def test_edges_may_state_their_own_direction(write):
    edges = '<edge source="a" target="b" {}/><edge source="b" target="c"/>'
    for path in (
        graphml(write, f'<graph edgedefault="undirected">{edges.format('directed="true"')}</graph>'),
        gexf(write, edges.format('type="directed"')),
    ):
        network = read_network(path)
        assert (network.directed, pairs(network)) == (True, [*PATH, ("c", "b")])
    undirected = '<edge source="a" target="b" type="undirected"/>'
    assert not read_network(gexf(write, undirected, 'defaultedgetype="directed"')).directed


def test_gexf_edge_takes_the_defaults_and_a_weight_of_one(write):
    years = '<attribute id="0" title="years" type="integer"><default>4</default></attribute>'
    edges = '<edge source="a" target="b" weight="2"/><edge source="b" target="c"/>'
    path = gexf(write, edges, attributes=f'<attributes class="edge">{years}</attributes>')
    relations = read_network(PATH, directed=False, relations={"kin": path}).relations
    assert {name: matrix.sum() / 2 for name, matrix in relations.items()} == {"kin": 2, "kin.weight": 3, "kin.years": 8}


def test_times_are_merged_with_a_warning(write):
    edges = '<edge source="a" target="b" end="2"/><edge source="b" target="c" start="3"/>'
    for path in (
        write("*Vertices 3\n1 a [1-*]\n2 b\n3 c\n*Edges\n1 2 [1-2, 5]\n2 3 1 [3-4]\n", "g.net"),
        gexf(write, edges, 'mode="dynamic" timeformat="double"'),
    ):
        with pytest.warns(UserWarning, match="times, and they are merged"):
            assert pairs(read_network(path)) == PATH


@pytest.mark.parametrize(("declared", "nodes"), [(3, 3), (4, 3), (6, 6)])
def test_ucinet_labels_ignore_case_and_only_isolates_are_added(write, declared, nodes):
    path = write(f"dl n={declared} format=edgelist1 labels embedded data:\na b\nB c", "g.dl")
    with pytest.warns(UserWarning, match="ignore letter case.*'B'"):
        network = read_network(path, directed=True)
    assert (network.n_nodes, pairs(network)) == (nodes, PATH)


def test_ucinet_asks_whether_a_square_of_rows_and_columns_has_two_modes(write):
    path = write("dl nr=2, nc=2 data:\n0 1\n1 0", "g.dl")
    with pytest.raises(InputError, match="bipartite=True or bipartite=False"):
        read_network(path)
    assert pairs(read_network(path, bipartite=True)) == [(1, 4), (2, 3)]
    assert pairs(read_network(path, bipartite=False)) == [(1, 2)]
    labelled = write("dl nr=2, nc=2 labels embedded data:\nx y\na 0 1\nb 1 0", "g.dl")
    assert pairs(read_network(labelled)) == [("a", "y"), ("b", "x")]
