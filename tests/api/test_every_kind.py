"""What every kind of fit can do."""

import json
import logging
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import bergm_jax as bj
from bergm_jax import games
from bergm_jax.results.description import fingerprint
from bergm_jax.runtime import checkpoint, monitor
from tests.data import small_network
from tests.disk import kept
from tests.interrupting import interrupted

SAVED = Path(__file__).parents[1] / "results" / "saved"
TIES = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (4, 5), (5, 6), (6, 7), (4, 6)]
NETWORK = small_network(8, TIES, team=[1, 1, 2, 2, 1, 2, None, 1], age=[3, 1, 4, 1, 5, 9, 2, np.nan])
CLOSURE, TIGHT = "edges + gwesp(0.5, fixed=TRUE)", dist.Normal(0, 1)
RULE = games.Rule(lambda yes: yes[0] & (yes[1] | yes[2]), 3, "chair")


def multilevel():
    networks = {name: small_network(8, TIES[start:]) for start, name in enumerate(["007", "b", "c"])}
    data = pd.DataFrame({"network": list(networks), "year": pd.Categorical(["x", "y", "x"], ["y", "x"])})
    prior = {"gwesp.fixed.0.5": dist.Normal(0, 0.3), "edges:year.x": TIGHT}
    return bj.MultilevelModel(CLOSURE, networks, varying="edges", data=data, covariates="year", prior=prior)


KINDS = {
    "game": lambda: games.Game("edges", NETWORK, control=RULE, controllers=lambda a, b: (a, b, 0)),
    "imputed": lambda: bj.Model(
        "edges + nodematch('team') + nodecov('age')",
        NETWORK,
        prior=dist.Normal(0, 0.3),
        impute={"team": {2: 0.4, 1: 0.6}, "age": dist.Normal(4, 1)},
    ),
    "node effects": lambda: bj.NodeEffectsModel("edges", NETWORK, prior={"sigma.sociality": dist.HalfNormal(0.5)}),
    "multilevel": multilevel,
}


@pytest.fixture(scope="module", params=KINDS)
def fit(request):
    return KINDS[request.param]().fit(7, ess=100, progress=False)


def test_it_loads_as_what_it_was(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    loaded = bj.load(tmp_path / "fit.nc")
    assert (type(loaded), repr(loaded), repr(loaded.model)) == (type(fit), repr(fit), repr(fit.model))
    assert loaded.idata["posterior"].equals(fit.idata["posterior"])
    assert loaded.idata["posterior"].attrs["seed"] == "7"
    pd.testing.assert_frame_equal(loaded.log, fit.log)
    pd.testing.assert_frame_equal(loaded.effects(1, draws=10), fit.effects(1, draws=10))
    if hasattr(fit, "game"):
        np.testing.assert_array_equal(loaded.game.rule.table, RULE.table)
        np.testing.assert_array_equal(loaded.game.controllers, fit.game.controllers)
    if hasattr(fit, "imputed"):
        pd.testing.assert_frame_equal(loaded.imputed, fit.imputed)
    if hasattr(fit, "networks"):
        pd.testing.assert_frame_equal(loaded.networks.summary(), fit.networks.summary())


@pytest.mark.parametrize("kind", KINDS)
def test_a_file_of_format_version_2_opens_whole(kind):
    """Version 0.3.0 saved these, from `fit(7, ess=100)`, with their summaries' means in a table beside them."""
    loaded, model = bj.load(SAVED / f"version_2_{kind.replace(' ', '_')}.nc"), KINDS[kind]()
    means = json.loads((SAVED / "version_2_means.json").read_text())[kind]
    assert loaded.summary()["mean"].to_dict() == pytest.approx(means)
    assert fingerprint(loaded._source.description()) == fingerprint(model.description())


@pytest.mark.slow
def test_it_is_extended_and_reported(fit, tmp_path):
    longer = fit.extend(wanted := int(fit.summary()["ess_bulk"].min()) + 50, 1, progress=False)
    assert type(longer) is type(fit)
    assert longer.summary()["ess_bulk"].min() >= wanted
    assert longer.log["decision"].tolist().count("stop") > 1
    longer.report(tmp_path / "fit.html", 1)
    page = (tmp_path / "fit.html").read_text()
    assert all(f"<th>{name}</th>" in page for name in fit.summary().index)
    assert "with seed 7" in page


def test_it_resumes_with_the_draws_of_an_unbroken_run(fit, tmp_path, monkeypatch):
    options = {"ess": 100, "progress": False, "checkpoint": tmp_path / "run"}
    monkeypatch.setattr(checkpoint, "_WORTH_KEEPING", 0)
    with interrupted():
        fit._source.fit(7, **options)
    assert fit._source.fit(7, **options).idata["posterior"].equals(fit.idata["posterior"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", KINDS)
def test_it_resumes_after_its_process_is_killed(kind, tmp_path):
    path, options = tmp_path / "run", {"ess": 600 if kind == "imputed" else 10_000, "progress": False}
    code = (
        f"import sys, tests.api.test_every_kind as m; m.KINDS[{kind!r}]().fit(7, checkpoint=sys.argv[1], **{options})"
    )
    run = subprocess.Popen([sys.executable, "-c", code, path], cwd=Path(__file__).parents[2])
    while not kept(path) and run.poll() is None:
        time.sleep(0.01)
    run.kill()
    assert run.wait() == -signal.SIGKILL
    resumed, unbroken = (KINDS[kind]().fit(7, checkpoint=each, **options) for each in (path, None))
    assert resumed.idata["posterior"].equals(unbroken.idata["posterior"])


def test_a_time_limit_leaves_unchecked_draws_and_the_checkpoint(tmp_path, monkeypatch):
    model, path, keep = bj.Model("edges", NETWORK), tmp_path / "run", monitor.keep

    def keep_and_run_out(draws):
        keep(draws)
        patch.setattr(monitor.Monitor, "elapsed", 100)

    with monkeypatch.context() as patch, pytest.raises(bj.ConvergenceError, match="after its 60 s") as caught:
        patch.setattr(monitor, "keep", keep_and_run_out)
        model.fit(1, timeout=60, checkpoint=path, progress=False)
    partial = caught.value.partial
    assert "unchecked" in repr(partial)
    with pytest.raises(bj.InputError, match="Unchecked draws cannot be saved"):
        partial.save(tmp_path / "fit.nc")
    assert path.exists()
    whole, first = (
        each.idata["posterior"]["theta"] for each in (model.fit(1, checkpoint=path, progress=False), partial)
    )
    np.testing.assert_array_equal(whole[:, : first.shape[1]], first)


def test_a_time_limit_stops_the_pilot():
    with pytest.raises(bj.ConvergenceError, match="still finding the mode") as caught:
        bj.Model(CLOSURE, bj.datasets.load("kapferer")).fit(1, timeout=0.3, progress=False)
    assert caught.value.partial is None


@pytest.mark.parametrize("timeout", [0, -1, "60", True, np.nan])
def test_a_time_limit_is_a_positive_number(timeout):
    with pytest.raises(bj.InputError, match="timeout must be"):
        bj.Model("edges", NETWORK).fit(timeout=timeout)


def test_decisions_go_to_the_log_and_to_the_logger(caplog):
    with caplog.at_level(logging.INFO, "bergm_jax"):
        log = bj.Model("edges", NETWORK).fit(1, ess=100, progress=False).log
    assert log["decision"].tolist() == ["try nuts", "stop"]
    assert log["seconds"].is_monotonic_increasing
    assert caplog.messages == (log["decision"] + ": " + log["reason"]).tolist()
