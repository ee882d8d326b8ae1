import numpy as np
import numpyro.distributions as dist
import pytest
from scipy.optimize import brentq
from scipy.special import expit, logit

from bergm_jax import ConvergenceError
from bergm_jax.infer.normaliser.path_sampling import least_log_z
from bergm_jax.infer.pilot import mode
from bergm_jax.infer.pilot.stochastic_approximation import approach_mode
from bergm_jax.model.specification import Specification
from bergm_jax.simulate.simulator import Simulator
from tests.data import small_network

# Two sides of 50, with 600 of the 2,450 dyads within them tied, and 100 of the 2,500 between.
RNG = np.random.default_rng(0)
DYADS = np.argwhere(np.tri(100, k=-1))
SAME = DYADS.sum(1) % 2 == 0
TIES = np.vstack([RNG.permutation(DYADS[SAME])[:600], RNG.permutation(DYADS[~SAME])[:100]])
MODEL = Specification("edges + nodematch('side')", small_network(100, TIES, side=np.arange(100) % 2))


def test_steering_finds_the_estimate_from_afar():
    start = np.array([-5.0, 0.0])
    found, _ = approach_mode(Simulator(MODEL, start, np.random.default_rng(1)), MODEL.prior, start)
    np.testing.assert_allclose(found, [logit(100 / 2500), logit(600 / 2450) - logit(100 / 2500)], atol=0.1)


def test_steering_settles_where_the_prior_outweighs_the_data():
    model = Specification(MODEL.formula, MODEL.network, prior={"nodematch.side": dist.Normal(1, 0.001)})
    start = np.array([-5.0, 0.0])
    found, _ = approach_mode(Simulator(model, start, np.random.default_rng(1)), model.prior, start)
    edges = brentq(lambda x: 2500 * expit(x) + 2450 * expit(x + 1) - 700, -5, 0)
    np.testing.assert_array_less(np.abs(found - [edges, 1]), [0.1, 0.003])


def test_annealing_bounds_the_normaliser_closely_from_below():
    eta = np.array([-2.0, 0.5])
    exact = 2500 * np.logaddexp(0, eta[0]) + 2450 * np.logaddexp(0, eta.sum()) - eta @ MODEL.observed
    bound = least_log_z(Simulator(MODEL, eta, np.random.default_rng(1)), MODEL.natural(eta), 400_000)
    assert exact - 15 < bound < exact


def test_a_search_whose_chains_stay_apart_is_given_up(monkeypatch):
    settle, start = mode.settle, np.array([-5.0, 0.0])
    monkeypatch.setattr(mode, "_TOO_MANY_TO_WAIT", 0)
    monkeypatch.setattr(mode, "settle", lambda *arguments: settle(*arguments)._replace(mixed=False, size=4))
    with pytest.raises(ConvergenceError, match="no chain travels between them"):
        mode.locate(Simulator(MODEL, start, np.random.default_rng(1)), MODEL.prior, start, np.zeros(2))
