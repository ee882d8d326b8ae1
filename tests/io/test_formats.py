"""Graph formats, R files and Python objects."""

from pathlib import Path

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

from bergm_jax.errors import InputError
from bergm_jax.io import read_network

R_FILES = Path(__file__).parent / "r_files"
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
        ("g.xls", "", "export it"),
        *((f"g.{suffix}", "<not", "cannot be read as") for suffix in ("graphml", "gexf", "gml", "mtx", "rds", "xlsx")),
    ],
)
def test_damaged_file_is_refused_with_its_cause(write, name, text, message):
    with pytest.raises(InputError, match=message):
        read_network(write(text, name))


def test_statnet_network_keeps_missing_dyads_and_loses_deleted_ties():
    network = read_network(R_FILES / "statnet.rds")
    assert (network.directed, pairs(network), network.missing.tolist()) == (True, PATH, [[2, 0]])
    assert network.nodes["age"].fillna(0).tolist() == [20, 0, 40]
    assert network.nodes["smokes"].tolist() == [True, False, True]
    assert network.nodes["team"].isna().tolist() == [False, False, True]


def test_igraph_object_from_r_keeps_names_attributes_and_weights():
    network = read_network(R_FILES / "igraph.rds", weights=2)
    assert (network.directed, pairs(network), network.nodes["age"].tolist()) == (True, [("b", "c")], [20, 30, 40])


def test_one_of_several_r_objects_must_be_named():
    with pytest.raises(InputError, match="sheet="):
        read_network(R_FILES / "several.rda")
    assert read_network(R_FILES / "several.rda", sheet="events").first_mode == 2


def test_r_matrix_and_data_frames_are_read():
    assert pairs(read_network(R_FILES / "matrix.rds", directed=True)) == PATH
    network = read_network(R_FILES / "tables.rda", directed=True)
    assert (pairs(network), network.nodes["age"].tolist()) == (PATH, [1, 2, 3, 4])


@pytest.mark.parametrize(
    "source",
    [
        PATH,
        nx.Graph(PATH),
        igraph.Graph.TupleList(PATH),
        pd.DataFrame(PATH),
        pd.DataFrame({"note": ["x", "y"], "target": ["b", "c"], "source": ["a", "b"]}),
        nx.to_pandas_adjacency(nx.Graph(PATH)),
        nx.to_numpy_array(nx.Graph(PATH)),
        nx.to_scipy_sparse_array(nx.Graph(PATH)),
        np.array([[0, 1], [1, 2], [1, 0], [2, 1]]),
    ],
    ids=lambda source: type(source).__name__,
)
def test_python_objects_are_read_like_files(source):
    assert read_network(source, directed=False).ties.tolist() == [[0, 1], [1, 2]]
