"""Files as other people saved them, against counts that were made without this package."""

import pandas as pd
import pytest

from bergm_jax.errors import InputError
from bergm_jax.io import read_network, read_networks
from tests.shared import ROOT, needs_shared

pytestmark = needs_shared
FILES = ROOT / "files"
EXPECTED = pd.read_csv(FILES / "expected.csv").to_dict("records") if FILES.is_dir() else []
UNSETTLED = {
    "asoiaf-book1-edges.csv": {"weights": "ignore"},
    "Dataset1-Media-Example-EDGES.csv": {"weights": "ignore", "loops": "drop"},
    "as20000102.txt": {"loops": "drop"},
    "london_gang.csv": {"weights": "ignore"},
    "celegansneural.gml": {"weights": "ignore", "repeats": "merge"},
    "Les Miserables.gexf": {"weights": "ignore"},
    "FIFA_Nether.rda": {"weights": "ignore"},
}
SILENT_ON_DIRECTION = {
    "quaker-edges.csv",
    "Dataset1-Media-Example-EDGES.csv",
    "bibLinks.csv",
    "hartford_drug.edgelist",
    "as20000102.txt",
    "TM.xlsx",
}


@pytest.mark.filterwarnings("ignore:.*Pass sheet")
@pytest.mark.parametrize("case", EXPECTED, ids=lambda case: case["file"])
def test_file_has_the_expected_nodes_ties_and_direction(case):
    path, rules = FILES / case["file"], UNSETTLED.get(case["file"], {})
    nodes = None if pd.isna(case["companion_nodes_file"]) else FILES / case["companion_nodes_file"]
    network = read_network(path, nodes, directed=case["directed"], **rules)
    assert (network.n_nodes, network.n_ties, network.directed) == (case["nodes"], case["ties"], case["directed"])
    if rules:
        with pytest.raises(InputError) as refusal:
            read_network(path, nodes, directed=case["directed"])
        assert all(f"{rule}={value!r}" in str(refusal.value) for rule, value in rules.items())
    if case["file"] in SILENT_ON_DIRECTION:
        with pytest.raises(InputError, match="directed=True or directed=False"):
            read_network(path, nodes, **rules)
    else:
        assert read_network(path, nodes, **rules) == network


@pytest.mark.parametrize(
    ("file", "options", "ties"),
    [
        ("LONDON_GANG.xlsx", {"sheet": "co-offending (2)"}, 314),
        ("LONDON_GANG.xlsx", {"sheet": "kin"}, 16),
        ("london_gang.csv", {"weights": 2}, 133),
        ("PADGETT.DAT", {"sheet": "PADGB"}, 15),
        ("hartford_drug.edgelist", {"directed": False, "asymmetry": "either"}, 284),
    ],
)
def test_other_readings_have_the_expected_ties(file, options, ties):
    assert read_network(FILES / file, **options).n_ties == ties


@pytest.mark.parametrize(
    ("file", "first_mode"), [("divorce.net", 50), ("DAVIS.DAT", 18), ("Dataset2-Media-User-Example-EDGES.csv", 10)]
)
def test_two_mode_files_are_bipartite(file, first_mode):
    assert read_network(FILES / file).first_mode == first_mode


def test_rows_of_na_are_unobserved_dyads():
    assert len(read_network(FILES / "sorority_matrix_wmissingdata.csv").missing) == 994


def test_r_object_and_spreadsheet_of_the_same_gang_agree():
    from_r = read_network(FILES / "data-london-gang-net.rds")
    from_csv = read_network(FILES / "london_gang.csv", FILES / "london_gang_attr.csv", weights="ignore")
    assert from_r.ties.tolist() == from_csv.ties.tolist()
    assert from_r.nodes.to_dict("list") == from_csv.nodes.to_dict("list")


def test_households_are_split_by_their_network_column():
    folder = ROOT / "data" / "households"
    networks = read_networks(folder, directed=False)
    edges, nodes = (pd.read_csv(folder / name).groupby("network").size() for name in ("edges.csv", "nodes.csv"))
    assert {name: network.n_nodes for name, network in networks.items()} == nodes.rename(str).to_dict()
    assert {name: net.n_ties for name, net in networks.items() if net.n_ties} == edges.rename(str).to_dict()
