import subprocess
import sys
from pathlib import Path

import arviz as az
import h5netcdf
import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import bergm_jax as bj
from bergm_jax.results.description import describe, rebuild
from bergm_jax.results.storage import FORMAT_VERSION
from tests.disk import file_size_limit
from tests.posteriors import EXACT, assert_matches, exact_model

SAVED = Path(__file__).parent / "saved"


def awkward_network():
    nodes = pd.DataFrame(
        {
            "id": ["007", "7", "é", "d", "e", "f"],
            "team": pd.Categorical(list("bbbaaa"), ["b", "a"]),
            "size": [0.1 + 0.2, 1e-300, 3, np.nan, 5, 6],
            "joined": pd.to_datetime(["2020-01-02"] * 5 + [None]),
            "head": [True] + [False] * 5,
        }
    )
    ties = [("007", "7"), ("7", "é"), ("007", "é"), ("d", "e"), ("é", "d")]
    missing, kin = pd.DataFrame([("e", "f")]), pd.DataFrame([("007", "f", 2.5)], columns=["a", "b", "weight"])
    return bj.Network.from_edges(ties, nodes, directed=False, missing=missing, relations={"kin/blood": kin})


@pytest.fixture(scope="module")
def fit():
    options = {"prior": {"edges": dist.StudentT(4, 0, 2)}, "taper": bj.Taper("estimate"), "constraints": "bd(maxout=4)"}
    model = bj.Model("edges + triangle + offset(edgecov('kin/blood'))", awkward_network(), offset=[0.1], **options)
    return model.fit(seed=1, ess=100, progress=False)


@pytest.fixture
def path(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_loaded_fit_is_the_saved_one(fit, path):
    loaded = bj.load(path)
    assert loaded.model.network == fit.model.network
    pd.testing.assert_frame_equal(loaded.model.network.nodes, fit.model.network.nodes)
    pd.testing.assert_frame_equal(loaded.summary(), fit.summary())
    pd.testing.assert_frame_equal(loaded.predict(seed=1, draws=20), fit.predict(seed=1, draws=20))
    pd.testing.assert_frame_equal(loaded.gof(seed=1, draws=20).summary(), fit.gof(seed=1, draws=20).summary())
    assert az.from_netcdf(path)["posterior"]["theta"].equals(fit.idata["posterior"]["theta"])
    assert [each.name for each in path.parent.iterdir()] == ["fit.nc"]


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_fit_of_every_format_version_opens_whole_and_can_be_extended(version):
    case, fit = EXACT["triangle_moderate_r2"], bj.load(SAVED / f"version_{version}.nc")
    assert fit.model.network == exact_model(case["id"]).network
    assert fit.summary()["tau"].tolist() == pytest.approx(case["tau"])
    longer = fit.extend(1500, seed=1, progress=False)
    draws = fit.idata["posterior"]["theta"].values
    np.testing.assert_array_equal(longer.idata["posterior"]["theta"].values[:, : draws.shape[1]], draws)
    assert longer.summary()["ess_bulk"].min() >= 1500
    assert_matches(longer.summary(), case["mean"], np.array(case["sd"]))


@pytest.mark.parametrize(
    "prior",
    [
        dist.Normal(np.array([0, 1.0]), 2),
        dist.Laplace(0, 1).expand([2]).to_event(1),
        dist.MultivariateNormal(np.zeros(2), np.array([[2, 1.0], [1, 2]])),
        dist.TruncatedNormal(0, 2, low=-1),
        dist.LogNormal(0, 2),
        dist.Uniform(-3, 3),
        dist.ImproperUniform(dist.constraints.positive, (), ()),
        dist.Normal(0, 1).mask(False),
        dist.MixtureGeneral(dist.Categorical(np.array([0.3, 0.7])), [dist.Normal(0.0, 1.0), dist.Laplace(0.0, 3.0)]),
        dist.TransformedDistribution(dist.Gamma(2), dist.transforms.AffineTransform(-1, 2, dist.constraints.positive)),
    ],
    ids=lambda prior: type(prior).__name__,
)
def test_priors_are_stored_without_pickle(prior):
    model = bj.Model("edges + triangle", bj.datasets.load("flomarriage"), prior=prior)
    point = np.array([0.3, 0.7])
    np.testing.assert_allclose(
        rebuild(*describe(model.description()))["prior"].log_prob(point), prior.log_prob(point), 1e-6
    )


def test_prior_that_would_not_load_is_not_saved():
    class Normal(dist.Normal):
        def log_prob(self, value):
            return super().log_prob(value - 1)

    with pytest.raises(bj.InputError, match="cannot be stored"):
        describe(bj.Model("edges", bj.datasets.load("flomarriage"), prior=Normal()).description())


def test_version_1_keeps_the_order_in_which_it_read_a_list_of_tau():
    """It was given Taper(tau=[0.5, 0.01], terms=["triangle", "edges"]), and took the formula's order."""
    assert bj.load(SAVED / "version_1_tau.nc").model.taper.tau == {"edges": 0.5, "triangle": 0.01}


def test_draws_that_disagree_with_new_ones_are_not_extended(tmp_path):
    fit = bj.load(SAVED / "version_1.nc")
    fit.idata["posterior"]["theta"].values[...] += 0.5 * fit.summary()["sd"].to_numpy()
    fit.save(tmp_path / "shifted.nc")
    with pytest.raises(bj.ConvergenceError, match="disagree with those in hand"):
        bj.load(tmp_path / "shifted.nc").extend(1500, seed=1, progress=False)


def test_disk_that_fills_up_is_a_refusal_that_leaves_nothing_behind(fit, tmp_path):
    with file_size_limit(10_000), pytest.raises(bj.InputError, match="was not written"):
        fit.save(tmp_path / "fit.nc")
    assert not list(tmp_path.iterdir())
    fit.save(tmp_path / "fit.nc")
    assert bj.load(tmp_path / "fit.nc").summary().equals(fit.summary())


def test_file_cannot_name_anything_but_a_distribution():
    outline, arrays = describe(exact_model("kstar2").description())
    with pytest.raises(bj.InputError, match="biject_to is not one of"):
        rebuild(outline.replace('"Normal"', '"biject_to"'), arrays)


@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_truncated_file_is_refused(path, share):
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(bj.InputError, match="cut short"):
        bj.load(path)


def test_damaged_draws_are_refused(fit, path):
    content = path.read_bytes()
    place = content.index(fit.idata["posterior"]["theta"].values[0, 0, 0].tobytes())
    path.write_bytes(content[:place] + bytes(8) + content[place + 8 :])
    with pytest.raises(bj.InputError, match="damaged"):
        bj.load(path)


def test_newer_format_is_refused(path):
    with h5netcdf.File(path, "a") as file:
        file["bergm_jax"].attrs["format_version"] = FORMAT_VERSION + 1
    with pytest.raises(bj.InputError, match="Upgrade bergm-jax"):
        bj.load(path)


def test_existing_file_is_replaced_only_when_asked(fit, path):
    path.write_text("earlier")
    with pytest.raises(bj.InputError, match="exists"):
        fit.save(path)
    assert path.read_text() == "earlier"
    fit.save(path, overwrite=True)
    assert bj.load(path).method == fit.method


_KILLED_WHILE_SAVING = """
import os, signal, sys, bergm_jax as bj
fit = bj.load(sys.argv[1])
os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
fit.save(sys.argv[1], overwrite=True)
"""


def test_kill_in_mid_save_leaves_the_earlier_file(path):
    before = path.read_bytes()
    assert subprocess.run([sys.executable, "-c", _KILLED_WHILE_SAVING, path]).returncode == -9
    assert path.read_bytes() == before
