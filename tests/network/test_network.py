import pickle

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import sparse

from bergm_jax.errors import InputError
from bergm_jax.network import Network

NODES = pd.DataFrame({"id": ["c", "a", "b", "d"], "age": [30, 10, 20, 40]})
NAN = np.nan


def path(**options):
    return Network.from_edges([("b", "a"), ("b", "c")], NODES, **{"directed": False} | options)


def test_nodes_keep_the_order_of_their_table_and_its_isolates():
    network = path()
    assert network.nodes.index.tolist() == ["c", "a", "b", "d"]
    assert (network.ties.tolist(), network.ties.dtype) == ([[0, 2], [1, 2]], np.int32)
    assert (network.n_nodes, network.n_ties, network.n_dyads) == (4, 2, 6)
    assert repr(network) == "Network(undirected, 4 nodes, 2 ties; attributes: age)"


def test_arcs_keep_their_direction():
    network = path(directed=True)
    assert (network.ties.tolist(), network.n_dyads) == ([[2, 0], [2, 1]], 12)


def test_without_a_table_numbers_sort_as_numbers():
    assert Network.from_edges([("10", "9"), ("2", "9")], directed=True).nodes.index.tolist() == [2, 9, 10]


def test_ids_match_across_types_but_not_across_spellings():
    network = Network.from_edges([(7.0, "007")], ["007", "7"], directed=True)
    assert (network.nodes.index.tolist(), network.ties.tolist()) == (["007", "7"], [[1, 0]])


def test_nothing_that_is_handed_out_changes_the_network():
    table = NODES.copy()
    network = Network.from_edges([("a", "b")], table, directed=False, relations={"kin": [("a", "c")]})
    before = pickle.loads(pickle.dumps(network))
    nodes = network.nodes
    table.loc[0, "age"] = nodes.loc["a", "age"] = network.relations["kin"].data[:] = 0
    assert network == before
    assert hash(network) == hash(before)
    for copy in (network, before):
        with pytest.raises(ValueError, match="read-only"):
            copy.ties[0, 0] = 3
    with pytest.raises(AttributeError):
        network.directed = True


def test_networks_differ_by_any_part():
    older = Network.from_edges([("b", "a"), ("b", "c")], NODES.assign(age=1), directed=False)
    others = [path(directed=True), path(missing=[("a", "d")]), path(relations={"x": []}), path().with_ties([]), older]
    assert all(path() != other for other in others)


def test_with_ties_sorts_them_and_forgets_missing_dyads():
    network = path(missing=[("a", "d")], relations={"kin": [("a", "b")]}).with_ties([[3, 1], [1, 0]])
    assert (network.ties.tolist(), len(network.missing), list(network.relations)) == ([[0, 1], [1, 3]], 0, ["kin"])


def with_column(cells):
    return Network.from_edges([], pd.DataFrame({"id": range(len(cells)), "x": cells}), directed=False)


@pytest.mark.parametrize(
    ("cells", "kind", "values"),
    [
        (["7", "10"], "O", ["7", "10"]),
        (["1.1", "1.10"], "O", ["1.1", "1.10"]),
        (["NA", "TRUE", "a ", "a"], "O", ["NA", "TRUE", "a ", "a"]),
        (["x", None, ""], "O", ["x", None, None]),
        (pd.array(["7", None], "string"), "O", ["7", None]),
        ([True, None], "b", [True, None]),
        (np.array([1, None], object), "f", [1, None]),
        ([1, "2"], "i", [1, 2]),
    ],
)
def test_attributes_of_a_data_frame_keep_their_type(cells, kind, values):
    column = with_column(cells).nodes["x"]
    assert column.dtype.kind == kind
    assert [None if pd.isna(value) else value for value in column] == values


def test_categories_keep_their_order_when_nodes_are_added_and_moved():
    nodes = NODES.assign(size=pd.Categorical(["9", "10", None, "9"], ["9", "unused", "10"], ordered=True))
    edges = [("b", "a"), ("z", "c"), ("z", "d")]
    size = Network.from_edges(edges, nodes, directed=False, bipartite=True, unknown="add").nodes["size"]
    assert (size.dtype, size.cat.codes.to_dict()) == (nodes["size"].dtype, {"b": -1, "z": -1, "c": 0, "a": 2, "d": 0})


def test_networks_differ_by_the_order_of_their_categories():
    assert with_column(pd.Categorical(["a", "b"], ["a", "b"])) != with_column(pd.Categorical(["a", "b"], ["b", "a"]))


def test_attribute_of_one_mode_stays_blank_on_the_other():
    nodes = pd.DataFrame({"id": list("abX"), "age": [30, 41, None], "kind": [None, None, "7"]})
    network = Network.from_adjacency(pd.DataFrame([[1], [0]], list("ab"), ["X"]), nodes)
    assert {name: column.dropna().to_dict() for name, column in network.nodes.items()} == {
        "age": {"a": 30, "b": 41},
        "kind": {"X": "7"},
    }


@pytest.mark.parametrize(
    ("edges", "message", "rule", "ties"),
    [
        ([("a", "b"), ("c", "c")], r"row 1 \(c, c\).*loops='drop'", {"loops": "drop"}, 1),
        ([("a", "b"), ("a", "b")], r"row 1 \(a, b\).*repeats='merge'", {"repeats": "merge"}, 1),
        ([("a", "b", 1), ("a", "c", 3)], r"row 1 \(a, c\).*weights='ignore'", {"weights": "ignore"}, 2),
        ([("a", "b", 0), ("a", "c", 1)], r"row 0 \(a, b\).*weights=2", {"weights": "1"}, 1),
        ([("a", "b"), ("a", "z")], r"row 1 \(a, z\).*unknown='drop'", {"unknown": "drop"}, 1),
        ([("a", "b"), ("a", "z")], "unknown='add'", {"unknown": "add"}, 2),
        ([("a", "b"), ("a", "c"), ("b", "a")], r"row 2 \(b, a\).*asymmetry='either'", {"asymmetry": "either"}, 2),
        ([("a", "b"), ("a", "c"), ("b", "a")], "asymmetry='both'", {"asymmetry": "both"}, 1),
    ],
)
def test_refusal_names_the_row_and_the_rule_that_settles_it(edges, message, rule, ties):
    with pytest.raises(InputError, match=message):
        Network.from_edges(edges, NODES, directed=False)
    assert Network.from_edges(edges, NODES, directed=False, **rule).n_ties == ties


def test_ties_all_listed_in_both_directions_are_one_undirected_network():
    assert Network.from_edges([("a", "b"), ("b", "a"), ("b", "c"), ("c", "b")], NODES, directed=False) == path()


def test_blank_weight_under_a_threshold_is_unobserved():
    network = Network.from_edges([(1, 2, 1), (1, 3, NAN), (2, 3, 0)], directed=False, weights=1)
    assert (network.ties.tolist(), network.missing.tolist()) == ([[0, 1]], [[0, 2]])


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: path(loop="drop"), "Did you mean 'loops'"),
        (lambda: path(loops="keep"), "Choose from 'drop'"),
        (lambda: path(weights="heavy"), "least weight"),
        (lambda: path(weights=2), "have no weights"),
        (lambda: path(directed=None), "directed=True or directed=False"),
        (lambda: path(missing=[("a", "b")]), r"both as ties and as missing: \(a, b\)"),
        (lambda: path(bipartite="ag"), "Did you mean 'age'"),
        (lambda: path(bipartite="age"), "two modes"),
        (lambda: path(bipartite=True), "mode of d cannot be told"),
        (lambda: Network.from_edges([("a", None)], directed=True), "lacks a node id in row 0"),
        (lambda: Network.from_edges([], ["a", "b", "a"], directed=True), r"a \(row 0\), a \(row 2\)"),
        (lambda: Network.from_edges([], ["a"], directed=True), "at least two nodes"),
        (lambda: Network.from_adjacency(np.zeros(3)), "two dimensions"),
        (lambda: Network.from_adjacency([["a", "b"], ["c", "d"]]), "only numbers"),
        (lambda: Network.from_adjacency(np.zeros((3, 3)), NODES), "3 nodes and no labels"),
        (lambda: Network.from_adjacency([[0, 1], [0, 0]]), "directed=True or directed=False"),
        (lambda: Network.from_adjacency([[0, 1], [0, 0]], directed=False), r"not returned: \(0, 1\)"),
        (lambda: Network.from_adjacency(np.ones((2, 3)), directed=True), "bipartite network is undirected"),
        (lambda: Network.from_adjacency(pd.DataFrame(0, ["a", "b"], ["a", "B"])), "one side only: B, b"),
        (lambda: Network.from_networkx(nx.MultiGraph([(0, 1), (0, 1)])), "repeats='merge'"),
        (lambda: path(relations={"x": [("a", "z")]}), "lacks: z"),
        (lambda: path(relations={"x": [("a", "b", 2), ("b", "a", 3)]}), "two values"),
        (lambda: path(relations={"x": [("a", "b", NAN), ("a", "c", 2)]}), r"no finite value for \(a, b\)"),
        (lambda: path(relations={"x": np.ones((3, 3))}), "4 by 4"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(build, message):
    with pytest.raises(InputError, match=message):
        build()


def test_first_mode_comes_first_and_relations_follow():
    nodes = pd.DataFrame({"id": ["x", "a", "y", "b", "c"], "mode": [2, 1, 2, 1, 1]})
    covariate = np.zeros((5, 5))
    covariate[0, 1] = 7
    network = Network.from_edges([("x", "b")], nodes, directed=False, bipartite="mode", relations={"w": covariate})
    assert network.nodes.index.tolist() == ["a", "b", "c", "x", "y"]
    assert (network.first_mode, network.n_dyads, network.ties.tolist()) == (3, 6, [[1, 3]])
    assert network.relations["w"][0, 3] == 7
    with pytest.raises(InputError, match=r"one mode: row 0 \(a, b\)"):
        Network.from_edges([("a", "b")], nodes, directed=False, bipartite="mode")


def test_columns_of_an_edge_list_can_be_the_modes():
    network = Network.from_edges([("z", "a"), ("y", "a")], directed=False, bipartite=True)
    assert (network.nodes.index.tolist(), network.first_mode) == (["y", "z", "a"], 2)


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix, pd.DataFrame])
def test_nan_in_a_matrix_is_an_unobserved_dyad(form):
    matrix = np.array([[0, 1, NAN], [0, 0, 1], [1, 0, 0]])
    network = Network.from_adjacency(form(matrix))
    assert (network.directed, network.n_ties, network.missing.tolist()) == (True, 3, [[0, 2]])
    np.testing.assert_array_equal(network.to_adjacency(), matrix)
    np.testing.assert_array_equal(network.to_adjacency(sparse=True).toarray(), matrix)


@pytest.mark.parametrize(("rule", "ties", "missing"), [("either", [[0, 1]], [[0, 2]]), ("both", [], [[0, 1]])])
def test_half_observed_dyads_follow_three_valued_logic(rule, ties, missing):
    network = Network.from_adjacency([[0, NAN, NAN], [1, 0, 0], [0, 0, 0]], directed=False, asymmetry=rule)
    assert (network.ties.tolist(), network.missing.tolist()) == (ties, missing)


def test_matrix_columns_are_aligned_by_label():
    matrix = pd.DataFrame([[0, 1, 0], [1, 0, 0], [0, 0, 0]], list("abc"), list("cba"))
    assert Network.from_adjacency(matrix, directed=True).ties.tolist() == [[0, 1], [1, 2]]


def test_rectangular_matrix_is_bipartite():
    network = Network.from_adjacency([[1, 0, 0], [0, 0, 1]])
    assert (network.first_mode, network.ties.tolist()) == (2, [[0, 2], [1, 4]])


def test_relations_are_symmetric_on_an_undirected_network():
    labelled = pd.DataFrame(np.add.outer(range(4), range(4)), list("abcd"), list("abcd"))
    sources = {"arcs": [("a", "b"), ("b", "a"), ("c", "a")], "valued": [("a", "b", 2.5)], "labelled": labelled}
    relations = {name: matrix.toarray() for name, matrix in path(relations=sources).relations.items()}
    assert relations["arcs"].tolist() == [[0, 1, 0, 0], [1, 0, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]]
    assert relations["valued"][1, 2] == relations["valued"][2, 1] == 2.5
    assert relations["labelled"][0].tolist() == [0, 2, 3, 5]
    assert path(directed=True, relations=sources).relations["valued"][2, 1] == 0


@pytest.mark.parametrize("directed", [True, False])
def test_exports_lead_back_to_the_same_network(directed):
    nodes = NODES.assign(name=list("wxyz"))
    network = Network.from_edges([("b", "a")], nodes, directed=directed, missing=[("d", "a")])
    missing = network.to_edges(missing=True)
    assert Network.from_edges(network.to_edges(), network.nodes, directed=directed, missing=missing) == network
    assert Network.from_adjacency(network.to_adjacency(), network.nodes, directed=directed) == network
    assert Network.from_networkx(network.to_networkx()) == network
    assert Network.from_igraph(network.to_igraph()) == network


def test_karate_club_is_the_same_from_both_libraries():
    from_networkx = Network.from_networkx(nx.karate_club_graph(), weights="ignore")
    assert (from_networkx.n_ties, from_networkx.nodes["club"][0]) == (78, "Mr. Hi")
    assert from_networkx.ties.tolist() == Network.from_igraph(igraph.Graph.Famous("Zachary")).ties.tolist()


def test_libraries_own_marks_of_modes_are_obeyed():
    assert Network.from_networkx(nx.complete_bipartite_graph(2, 3)).first_mode == 2
    assert Network.from_igraph(igraph.Graph.Full_Bipartite(2, 3)).first_mode == 2


def test_tuples_can_be_ids():
    assert Network.from_networkx(nx.grid_2d_graph(2, 2)).nodes.index.tolist() == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_undirected_graph_read_as_directed_has_both_arcs():
    assert Network.from_networkx(nx.path_graph(2), directed=True).ties.tolist() == [[0, 1], [1, 0]]


def both_libraries(graph):
    other = igraph.Graph.from_networkx(graph, vertex_attr_hashable="name")
    return [graph, other]


def test_text_on_a_graph_object_stays_text():
    graph = nx.Graph([("a", "b")])
    nx.set_node_attributes(graph, {"a": "1.1", "b": "1.10"}, "code")
    one, other = both_libraries(graph)
    for network in (Network.from_networkx(one), Network.from_igraph(other)):
        assert network.nodes["code"].tolist() == ["1.1", "1.10"]


def test_weight_of_a_graph_is_unobserved_if_blank_and_one_if_networkx_leaves_it_out():
    graph = nx.Graph([(0, 1, {"weight": 2}), (1, 2, {"weight": NAN}), (2, 3)])
    network = Network.from_networkx(graph, weights=1)
    assert (network.ties.tolist(), network.missing.tolist()) == ([[0, 1], [2, 3]], [[1, 2]])
    other = igraph.Graph([(0, 1), (1, 2)], edge_attrs={"weight": [2, None]})
    assert Network.from_igraph(other, weights=1).missing.tolist() == [[1, 2]]


def totals(network):
    return {name: matrix.sum() for name, matrix in network.relations.items()}


def test_graph_as_a_relation_counts_ties_and_gives_its_numeric_attributes():
    graph = nx.Graph()
    graph.add_edge("a", "b", weight=2.5, years=0, note="7")
    graph.add_edge("c", "d", weight=0, years=4, note="8")
    for source in both_libraries(graph):
        network = path(directed=True, relations={"kin": source})
        assert totals(network) == {"kin": 4, "kin.weight": 5, "kin.years": 8}
        assert network.relations["kin.years"][3, 0] == 4
    assert totals(path(relations={"kin": path()})) == {"kin": 4}


def test_edge_attribute_with_a_blank_is_left_out_and_the_ties_are_kept():
    graph = nx.Graph([("a", "b", {"years": 3}), ("a", "c")])
    with pytest.warns(UserWarning, match=r"'kin.years' has no finite value for \(a, c\).* left out"):
        assert totals(path(relations={"kin": graph})) == {"kin": 4}


@pytest.mark.parametrize("step", [1, -1])
def test_relation_that_is_given_goes_before_an_edge_attribute_of_that_name(step):
    sources = [("kin", nx.Graph([("a", "b", {"years": 3})])), ("kin.years", [("a", "b", 5)])]
    assert totals(path(relations=dict(sources[::step]))) == {"kin": 2, "kin.years": 10}


def test_square_relation_spans_two_modes_of_one_size():
    network = Network.from_adjacency(np.eye(2), bipartite=True, relations={"w": np.array([[1, 2], [3, 4]])})
    assert network.relations["w"].toarray()[:2].tolist() == [[0, 0, 1, 2], [0, 0, 3, 4]]
