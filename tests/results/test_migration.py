"""Fits that version 0.2.0 saved, against what it computed from them. `saved/make_version_1.py` wrote both."""

import json
import shutil
from pathlib import Path

import h5netcdf
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bergm_jax as bj
from bergm_jax.model.formula import build_blocks
from bergm_jax.results.migration import _formula
from bergm_jax.terms import TERMS, Term, register_term
from tests.terms.earlier import checksums, network

SAVED = Path(__file__).parent / "saved"
CASES = json.loads((SAVED / "version_1_formulas.json").read_text())


@pytest.mark.parametrize(
    ("name", "kind"), [("formulas", "undirected"), pytest.param("game", "directed", marks=pytest.mark.slow)]
)
def test_version_1_predicts_what_it_did_though_its_formula_means_something_else_now(name, kind):
    fit = bj.load(path := SAVED / f"version_1_{name}.nc")
    with xr.open_datatree(path) as saved:
        assert list(fit.summary().index) == saved["posterior"]["term"].values.tolist()
        np.testing.assert_allclose(fit.predict(draws=20)["mean"], saved["predictions"]["mean"], rtol=1e-6)
    assert fit.model.network == network(kind)


@pytest.mark.slow
def test_version_1_keeps_its_constraints():
    """They were bd(25), whose first argument was maxout, and Dyads(fix=) of the ties within the first sorted level."""
    model = bj.load(SAVED / "version_1_formulas.nc").model
    is_high = (model.network.nodes["edu"] == "high").to_numpy()
    np.testing.assert_array_equal(np.triu(~model.stated.constraints.free, 1), np.triu(np.outer(is_high, is_high), 1))
    assert model.constraints.startswith("bd(maxout=25)")


@pytest.mark.slow
def test_migrated_fit_keeps_its_priors_and_can_be_checked_extended_and_saved(tmp_path):
    fit = bj.load(SAVED / "version_1_formulas.nc")
    priors = dict(zip(fit.summary().index, fit.model.stated.prior.describe(), strict=True))
    assert (priors["nodefactor.edu.low"], priors["nodecov.wealth/100000"]) == ("Normal(1, 0.5)", "StudentT(4, 0, 100)")
    saved = fit.idata["observed_data"]["statistics"].to_pandas().to_dict()
    assert fit.gof(1, draws=50).checks["statistics"].observed.to_dict() == pytest.approx(saved)
    longer = fit.extend(1000, seed=1, progress=False)  # which refuses new draws that disagree with the old
    longer.save(tmp_path / "fit.nc")
    assert bj.load(tmp_path / "fit.nc").model.observed.equals(fit.model.observed)


@pytest.mark.slow
@pytest.mark.parametrize(("kind", "formula", "names", "earlier"), CASES, ids=[case[1][:40] for case in CASES])
def test_migrated_formula_has_the_change_statistics_and_names_that_it_had(kind, formula, names, earlier):
    model = bj.Model(_formula(formula, network(kind), names, list(earlier)), network(kind))
    assert model.stated.names == names
    assert list(checksums(model)) == list(earlier)
    assert checksums(model) == pytest.approx(earlier, rel=1e-9)


def test_formula_that_means_the_same_stays_as_it_was_written():
    formula = "nw ~ edges + nodematch('edu') + nodefactor('Race', levels=LARGEST) + S(~triangle, ~Sex == 'F')"
    names = [name for _, block in build_blocks(formula, network("undirected")) for name in block.names]
    assert _formula(formula, network("undirected"), names, names) == formula


def test_fit_whose_statistics_have_changed_opens_but_refuses_all_that_needs_its_model(tmp_path):
    whole, path = bj.load(SAVED / "version_1.nc"), shutil.copy(SAVED / "version_1.nc", tmp_path)
    with h5netcdf.File(path, "a") as file:
        file["observed_data"]["statistics"][1] += 1
    fit, cause = bj.load(path), r"triangle was \d+, and is now \d+.*fit fit.model.network again"
    pd.testing.assert_frame_equal(fit.summary(), whole.summary())
    assert fit.idata["posterior"].equals(whole.idata["posterior"])
    assert fit.model.network == whole.model.network
    assert "cannot be built as it was fitted" in repr(fit)
    for use in (
        *(fit.gof, fit.predict, fit.effects, fit.evidence),
        lambda: fit.extend(10_000),
        lambda: fit.model.mle(),
        lambda: fit.save(tmp_path / "again.nc"),
        lambda: fit.report(tmp_path / "fit.html"),
        lambda: bj.compare({"a": fit, "b": whole}),
    ):
        with pytest.raises(bj.InputError, match=cause):
            use()


@pytest.mark.slow
def test_own_term_must_be_the_one_that_was_fitted(tmp_path, monkeypatch):
    def register(weight):
        @register_term("weighted")
        class Weighted(Term):
            def change(self, graph, i, j):
                return weight

            def statistic(self, adjacency):
                return weight * adjacency.sum() / 2

    monkeypatch.setitem(TERMS, "weighted", None)
    del TERMS["weighted"]
    register(1.0)
    bj.Model("weighted", bj.datasets.load("flomarriage")).fit(1, ess=100, progress=False).save(tmp_path / "fit.nc")
    assert not bj.load(tmp_path / "fit.nc").notes
    register(2.0)
    assert "weighted was 20, and is now 40" in bj.load(tmp_path / "fit.nc").notes[0]
    del TERMS["weighted"]
    assert "There is no such term" in bj.load(tmp_path / "fit.nc").notes[0]


@pytest.mark.slow
def test_means_over_completions_are_not_taken_for_changed_statistics(tmp_path):
    whole = bj.datasets.load("flomarriage")
    missing = pd.DataFrame([("Pucci", other) for other in ("Medici", "Strozzi", "Peruzzi", "Albizzi")])
    model = bj.Model("edges", bj.Network.from_edges(whole.to_edges(), whole.nodes, directed=False, missing=missing))
    fit = model.fit(1, ess=100, progress=False)
    assert fit.gof(1, draws=20).checks["statistics"].observed["edges"] > 20
    fit.save(tmp_path / "fit.nc")
    assert bj.load(tmp_path / "fit.nc").model.observed["edges"] == 20
