import json

import pandas as pd
import pytest

import bergm_jax as bj
from bergm_jax.cli import main
from tests.data import small_network


def printed(capsys, *arguments):
    assert main([*map(str, arguments), "--json"]) == 0
    return pd.DataFrame(json.loads(capsys.readouterr().out))


def test_describe_shows_the_network_and_its_statistics(capsys):
    facts = printed(capsys, "describe", "samplike", "ttriple").set_index("property")["value"]
    assert facts[["nodes", "ties", "mutual dyads", "statistic ttriple"]].tolist() == [18, 88, 28, 154]
    assert "Turks (7)" in facts["attribute group"]


def test_simulated_networks_can_be_read_again(tmp_path, capsys):
    out = tmp_path / "ties.csv"
    table = printed(
        capsys, "simulate", "flomarriage", "edges", "--theta", "-1", "--draws", 5, "--out", out, "--seed", 1
    )
    networks = bj.read_networks(out, directed=False)
    assert sum(network.n_ties for network in networks.values()) == pytest.approx(5 * table["mean"][0])


def test_from_fit_to_report(tmp_path, capsys):
    small, large = tmp_path / "small.nc", tmp_path / "large.nc"
    for formula, out in (("edges", small), ("edges + mutual", large)):
        table = printed(
            capsys, "fit", "samplike", formula, "--out", out, "--table", out.with_suffix(".tex"), "--seed", 1
        )
    assert table["term"].tolist() == ["edges", "mutual"]
    assert printed(capsys, "compare", small, large)["model"].tolist() == [str(large), str(small)]
    checks = printed(capsys, "gof", large, "--plot", tmp_path / "gof.png", "--draws", 20)
    assert checks["observed"][:2].tolist() == [88, 28]
    assert main(["report", str(large)]) == 0
    assert main(["report", str(large)]) == 2
    written = {"small.nc", "small.tex", "large.nc", "large.tex", "large.html", "gof.png"}
    assert {path.name for path in tmp_path.iterdir()} == written


@pytest.mark.parametrize(
    ("name", "message"), [("no/fit.nc", "cannot be written"), ("old.nc", "exists"), (".", "folder")]
)
def test_bad_output_path_is_refused_before_the_fit(name, message, tmp_path, capsys, monkeypatch):
    (tmp_path / "old.nc").write_text("earlier")
    monkeypatch.setattr(bj.Model, "fit", lambda *_, **__: pytest.fail("fitted"))
    assert main(["fit", "flomarriage", "edges", "--out", str(tmp_path / name)]) == 2
    assert message in capsys.readouterr().err
    assert (tmp_path / "old.nc").read_text() == "earlier"


COMPLETE = [(i, j) for i in range(6) for j in range(i)]
AWKWARD = {
    "empty": ("edges + triangle", small_network(6, [])),
    "complete": ("edges + triangle", small_network(6, COMPLETE)),
    "two nodes": ("edges", small_network(2, [(0, 1)])),
    "level with no ties": ("edges + nodefactor('x') + triangle", small_network(6, COMPLETE[:4], x=list("aaaabb"))),
    "millions": ("edges + nodecov('x') + triangle", small_network(6, COMPLETE[::2], x=[k * 1e6 for k in range(1, 7)])),
}


@pytest.mark.parametrize("name", AWKWARD)
def test_awkward_network_goes_from_fit_to_report(name, tmp_path):
    fit = bj.Model(*AWKWARD[name]).fit(seed=1, ess=200, progress=False)
    fit.save(tmp_path / "fit.nc")
    bj.load(tmp_path / "fit.nc").report(tmp_path / "fit.html", seed=1)
    assert fit.summary()["sd"].between(1e-9, 10.5).all()
    assert "Methods" in (tmp_path / "fit.html").read_text()
