"""R's files, which `r_files/make.R` writes."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bergm_jax.errors import InputError
from bergm_jax.io import read_network

R_FILES = Path(__file__).parent / "r_files"
KINDS = R_FILES / "kinds.rda"
WORKSPACE = R_FILES / "workspace.RData"
PATH = [("a", "b"), ("b", "c")]


def pairs(network):
    return sorted(network.to_edges().itertuples(index=False, name=None))


def on_ties(network):
    """What `edgecov` counts for each relation."""
    return {name: matrix.toarray()[*network.ties.T].sum() for name, matrix in network.relations.items()}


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


@pytest.mark.parametrize("name", ["statnet", "lite", "igraph"])
def test_graph_keeps_text_factors_and_blank_weights(name):
    network = read_network(KINDS, sheet=name, weights=1)
    assert (network.n_nodes, pairs(network), network.missing.tolist()) == (4, [("a", "b")], [[1, 2]])
    assert network.nodes["code"].tolist() == ["1.1", "1.10", "7", "NA"]
    assert network.nodes["size"].dtype == pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    assert network.nodes["size"].cat.codes.tolist() == [2, 0, -1, 0]


def test_data_frame_keeps_text_and_factors():
    nodes = read_network(PATH, WORKSPACE, directed=False).nodes
    assert nodes["code"].tolist() == ["1.1", "1.10", "7", "NA"]
    assert nodes["size"].cat.categories.tolist() == ["low", "mid", "high"]


@pytest.mark.parametrize(
    "name", ["dgC", "dsC", "lower", "ngT", "dgR", "dsy", "edgelist", "tibble", "unclassed", "rows"]
)
def test_matrices_and_edge_lists_keep_their_names_and_isolates(name):
    network = read_network(KINDS, sheet=name, directed=False if name == "unclassed" else None)
    assert (network.nodes.index.tolist(), network.directed, pairs(network)) == (list("abcd"), False, PATH)


def test_edge_list_may_be_a_matrix_of_text_or_have_row_names():
    assert pairs(read_network(KINDS, sheet="text", directed=True)) == PATH
    assert read_network(KINDS, sheet="row_names", directed=True).ties.tolist() == [[0, 1], [1, 2]]


def test_two_mode_network_keeps_blanks_on_the_other_mode_and_its_matrix():
    network = read_network(KINDS, sheet="two_mode")
    assert network.nodes["sex"].dropna().to_dict() == {1: "m", 2: "f"}
    assert network.nodes["kind"].cat.codes.tolist() == [-1, -1, 1, 0, 1]
    assert on_ties(network) == {"cost": 7}


def test_what_is_stored_on_a_network_gives_the_statistics_of_r():
    with pytest.warns(UserWarning) as caught:
        network = read_network(KINDS, sheet="stored")
    # ergm 4.12 gives these for edgecov("uneven"), edgecov("reordered"), edgecov("kin") and edgecov("kin", "years").
    assert on_ties(network) == {"uneven": 15, "reordered": 25, "sparse": 2, "kin": 1, "kin.years": 2.5}
    reordered, gaps = (str(warning.message) for warning in caught)
    assert "'reordered' labels the nodes in another order" in reordered
    assert "'gaps' has no finite value" in gaps


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_stored_relation_follows_the_node_table_and_yields_to_one_that_is_given():
    network = read_network(KINDS, list("cba"), sheet="stored", unknown="drop", relations={"kin": []})
    assert network.relations["uneven"].toarray().tolist() == [[0, 10, 9], [10, 0, 5], [9, 5, 0]]
    assert (network.relations["kin"].nnz, "kin.years" in network.relations) == (0, False)


def test_network_in_a_file_as_a_relation_counts_its_ties():
    network = read_network(PATH, directed=True, relations={"kin": R_FILES / "igraph.rds"})
    assert on_ties(network) == {"kin": 2, "kin.weight": 6}


@pytest.mark.parametrize("ties", [WORKSPACE, PATH])
def test_relation_from_a_workspace_is_the_object_of_its_name(ties):
    network = read_network(ties, directed=False, relations={"dist": WORKSPACE})
    np.testing.assert_array_equal(network.relations["dist"].toarray(), [[0, 3, 4], [3, 0, 5], [4, 5, 0]])
    with pytest.raises(InputError, match=r"no relation named 'km'.*'dist'"):
        read_network(ties, directed=False, relations={"km": WORKSPACE})


def test_network_of_a_workspace_is_neither_its_relation_nor_given_a_table_beside_it():
    assert read_network(WORKSPACE).nodes.shape == (3, 0)
    with pytest.raises(InputError, match="no relation named 'net'"):
        read_network(WORKSPACE, relations={"net": WORKSPACE})


def test_network_that_carries_constraints_is_refused_with_the_remedy():
    with pytest.raises(InputError, match=r"combines several.*blockdiag\('.NetworkID'\)"):
        read_network(KINDS, sheet="combined")
    with pytest.raises(InputError, match="constraints of its own"):
        read_network(KINDS, sheet="bounded")
