import re

import numpy as np
import pandas as pd
import pytest
import xarray

from bergm_jax.cli import main
from bergm_jax.cli.batch import _table, holds_several, multilevel
from bergm_jax.cli.inputs import Reading
from bergm_jax.multilevel.design import network_table
from tests.hierarchy import HIERARCHY


@pytest.fixture
def files(tmp_path):
    ties = pd.concat({f"n{k}": each.to_edges() for k, each in enumerate(HIERARCHY)}, names=["network"])
    ties.reset_index(0).to_csv(tmp_path / "edges.csv", index=False)
    nodes = pd.DataFrame([(f"n{k}", node, node % 2 * (k != 2)) for k in range(6) for node in range(6)])
    nodes.to_csv(tmp_path / "nodes.csv", index=False, header=["network", "node", "side"])
    HIERARCHY[0].to_edges().to_csv(tmp_path / "one.csv", index=False)
    return tmp_path


def test_a_folder_or_a_network_column_means_several_networks(files):
    sources = [files, files / "edges.csv", files / "one.csv", "flomarriage"]
    assert [holds_several(str(source), Reading()) for source in sources] == [True, True, False, False]


def test_separate_fits_are_printed_and_the_one_that_fails_is_named(files, capsys):
    arguments = [str(files / "edges.csv"), "edges + nodematch('side')", "--nodes", str(files / "nodes.csv")]
    assert main(["fit", *arguments, "--undirected", "--seed", "1", "--ess", "400", "--no-progress"]) == 2
    printed = capsys.readouterr()
    assert "1 of 6 networks were not fitted.\n  n2: nodematch.side is collinear" in printed.err
    assert re.findall(r"^n\d", printed.out, re.MULTILINE) == ["n0", "n1", "n3", "n4", "n5"]


@pytest.mark.slow
def test_multilevel_prints_the_population_and_writes_the_draws(files, capsys):
    pd.DataFrame({"network": [f"n{k}" for k in range(6)], "x": np.arange(6)}).to_csv(files / "data.csv", index=False)
    reading = Reading(nodes=files / "nodes.csv", directed=False)
    options = {"data": files / "data.csv", "covariate": ("x",), "out": files / "fit.nc", "ess": 100, "progress": False}
    multilevel(str(files / "edges.csv"), "edges", reading=reading, seed=1, **options)
    assert "edges:x" in capsys.readouterr().out
    assert xarray.open_datatree(files / "fit.nc")["posterior"]["theta"].shape[2:] == (6, 1)


@pytest.mark.parametrize("columns", [["network", "size", "kind"], ["size", "kind", "network"]])
def test_networks_covariates_are_typed_in_every_column_and_their_names_stay_as_written(tmp_path, columns):
    table = pd.DataFrame({"network": ["1.10", "1.1", "007", "7"], "size": [10, 9.5, 2, 30], "kind": list("abab")})
    table[columns].to_csv(tmp_path / "data.csv", index=False, sep=";", decimal=",")
    found = network_table(_table(tmp_path / "data.csv"), dict.fromkeys(["7", "007", "1.1", "1.10"], HIERARCHY[0]))
    assert found["size"].tolist() == [30, 2, 9.5, 10]
    assert found["kind"].tolist() == list("baba")
