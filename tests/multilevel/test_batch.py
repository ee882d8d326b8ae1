import os
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import bergm_jax as bj
from bergm_jax.multilevel import fit_batch
from tests.data import small_network
from tests.posteriors import EXACT, assert_matches, exact_model

CASES = ["triangle_moderate_untapered", "triangle_moderate_r2"]


def test_each_fit_is_right_and_a_refused_one_is_named_without_sinking_the_rest():
    models = {name: exact_model(name) for name in CASES}
    models["tailors"] = bj.Model("edges + triangle", bj.datasets.load("kapferer"))
    models["collinear"] = bj.Model("edges + nodematch('g')", small_network(4, [(0, 1)], g=[1] * 4))
    batch = fit_batch(models, seed=1, progress=False)
    assert list(batch) == CASES
    for name in CASES:
        assert_matches(batch.summary().loc[name], EXACT[name]["mean"], EXACT[name]["sd"])
    kinds = {name: type(error) for name, error in batch.failures.items()}
    assert kinds == {"tailors": bj.DegeneracyError, "collinear": bj.IdentificationError}
    assert "tailors was not fitted: The model is degenerate" in repr(batch)
    with pytest.raises(bj.InputError, match="tailors was not fitted"):
        batch["tailors"]


def draws(**options):
    network = bj.datasets.load("flomarriage")
    models = [bj.Model("edges + triangle", network, taper=bj.Taper(r)) for r in (1, 1.5, 2, 2.5)]
    return [fit.draws.variables["theta"] for fit in fit_batch(models, 1, ess=100, progress=False, **options).values()]


def assert_sharding_changes_nothing():
    assert jax.device_count() == 3
    sharded, unsharded = draws(), draws(devices=jax.devices()[:1], chunk=1)
    assert len(sharded) == 4
    for one, other in zip(sharded, unsharded, strict=True):
        np.testing.assert_array_equal(one, other)


def test_fits_sharded_over_three_devices_have_the_draws_of_unsharded_ones():
    code = "from tests.multilevel.test_batch import *; assert_sharding_changes_nothing()"
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "3"}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment, cwd=Path(__file__).parents[2])


@pytest.mark.slow
def test_the_vectorized_program_of_an_accelerator_gives_the_exact_posteriors(monkeypatch):
    monkeypatch.setattr("bergm_jax.multilevel.executor._MAX_JOBS", 2)
    batch = fit_batch({name: exact_model(name) for name in CASES}, 1, ess=400, vectorize=True, progress=False)
    for name in CASES:
        assert_matches(batch[name].summary(), EXACT[name]["mean"], EXACT[name]["sd"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [({"models": []}, "at least one Model"), ({"devices": "gpu"}, "list of JAX devices"), ({"chunk": 0}, "chunk")],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(bj.InputError, match=message):
        fit_batch(**{"models": [exact_model(CASES[0])]} | arguments)
