import subprocess
import sys

import networkx as nx
import pandas as pd
import pytest

from bergm_jax import datasets
from bergm_jax.errors import InputError
from tests.shared import ROOT, needs_shared

SIZES = {
    "flomarriage": (16, 20, False),
    "flobusiness": (16, 15, False),
    "samplike": (18, 88, True),
    "sampson": (18, 88, True),
    "kapferer": (39, 158, False),
    "davis": (32, 89, False),
}


@pytest.mark.parametrize("name", datasets.NAMES)
def test_sizes_are_the_published_ones(name):
    network = datasets.load(name)
    assert (network.n_nodes, network.n_ties, network.directed) == SIZES[name]


def test_marriages_are_those_of_networkx():
    ours = datasets.load("flomarriage").to_networkx()
    assert set(map(frozenset, ours.edges)) == set(map(frozenset, nx.florentine_families_graph().edges))


def test_attributes_have_their_types():
    assert datasets.load("flomarriage").nodes.loc["Strozzi", "wealth"] == 146
    assert datasets.load("sampson").nodes["cloisterville"].dtype == bool


def test_davis_has_eighteen_women_and_fourteen_events():
    davis = datasets.load("davis")
    assert (davis.first_mode, davis.n_dyads) == (18, 18 * 14)


def test_unknown_name_gets_the_nearest_match():
    with pytest.raises(InputError, match="Did you mean 'flomarriage'"):
        datasets.load("flomariage")


@needs_shared
@pytest.mark.parametrize("name", ["flomarriage", "flobusiness", "samplike", "kapferer", "davis"])
def test_bundled_network_equals_the_export_from_r(name):
    network = datasets.load(name)
    nodes, edges = (pd.read_csv(ROOT / "data" / name / f"{table}.csv") for table in ("nodes", "edges"))
    assert (network.ties + 1).tolist() == sorted(edges.to_numpy().tolist())
    assert network.nodes.index.tolist() == nodes["name"].tolist()
    real = nodes.drop(columns=["node", "name", *(["group", "score"] if name == "davis" else [])])
    assert network.nodes.to_dict("list") == real.to_dict("list")


def test_bundled_sets_and_plain_csv_need_no_heavy_import(tmp_path):
    (tmp_path / "e.csv").write_text("source,target\n1,2\n")
    (tmp_path / "n.csv").write_text("id,age\n1,20\n2,30\n")
    script = (
        "import sys, bergm_jax.datasets as d, bergm_jax.io as io; d.load('davis');"
        "io.read_network('e.csv', 'n.csv', directed=False); print(*sys.modules)"
    )
    loaded = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    heavy = {"jax", "scipy", "networkx", "igraph", "openpyxl", "rdata", "clevercsv", "chardet", "xarray"}
    assert not heavy & set(loaded.stdout.split())
