"""Simulated networks come from the model's whole distribution, or are refused."""

import jax
import numpy as np
import numpyro.distributions as dist
import pytest
from scipy.special import softmax

import bergm_jax as bj
from tests import brute, rows
from tests.data import small_network

FLORENCE = bj.Model("edges + triangle", bj.datasets.load("flomarriage"))
STARS = bj.Model("edges + ostar(2)", rows.with_out_degrees(np.full(30, 3)))


def test_the_phase_that_outweighs_the_datas_is_drawn_unless_the_datas_is_asked_for():
    """The complete network has the log weight 200, and all those near the data together about 6."""
    assert FLORENCE.simulate([-3, 1], 100, 1).statistics["edges"].min() >= 119
    assert FLORENCE.simulate([-3, 1], 100, 1, phase="observed").statistics["edges"].max() < 30


@pytest.mark.parametrize("theta", [[-3.5, 0.24], [-3.5, 0.25]])
def test_hubs_and_ordinary_nodes_come_in_their_exact_shares(theta):
    (mean, sd), ties = rows.ties_at(theta, 30), STARS.simulate(theta, 300, 1).statistics["edges"]
    assert ties.mean() == pytest.approx(mean, abs=4 * sd / 300**0.5)
    assert ties.std() == pytest.approx(sd, rel=0.2)


@pytest.mark.slow
def test_a_rare_state_that_is_slow_to_leave_has_its_exact_share():
    """One network in 85 has a node that is no hub, and those networks hold two fifths of the variance."""
    model, theta = bj.Model(STARS.formula, STARS.network, constraints="bd(maxout=20)"), [-3.5, 0.33]
    (mean, sd), ties = rows.ties_at(theta, 30, 20), model.simulate(theta, 4000, 1).statistics["edges"]
    assert ties.mean() == pytest.approx(mean, abs=4 * sd / 4000**0.5)
    assert ties.std() == pytest.approx(sd, rel=0.1)


def test_a_prior_predictive_draw_has_the_exact_distribution_at_its_own_coefficients():
    table, counts = brute.seven_node_table()
    predictive = bj.Model("edges + triangle", small_network(7, [(0, 1)])).prior_predictive(400, 0)
    chances = softmax(predictive.theta.to_numpy() @ table.T + np.log(counts), axis=1)
    own = (predictive.statistics.to_numpy()[:, None] == table).all(2)
    assert (chances[own] < 1e-6).sum() <= (~predictive.resolved).sum() + 1
    assert (predictive.density == 1).mean() == pytest.approx(chances[:, -1].mean(), abs=0.02)
    assert len(predictive.plot().axes) == 3


def test_prior_predictive_finds_the_exact_share_of_near_complete_networks():
    prior = dist.Normal(np.array([-3, 0.22]), np.array([0.5, 0.1]))
    predictive = bj.Model(STARS.formula, STARS.network, prior=prior).prior_predictive(100, 0)
    mean, sd = rows.ties_at(predictive.theta.to_numpy(), 30)
    assert 0.3 < (mean > 700).mean() < 0.7
    is_clear = np.abs(mean - 435) > 4 * sd
    np.testing.assert_array_equal((predictive.density > 0.5)[is_clear], mean[is_clear] > 435)
    assert np.median(np.abs(predictive.statistics["edges"] - mean) / sd) < 1
    assert predictive.resolved.all()


def test_an_ergm_site_draws_from_the_whole_distribution_in_traced_code():
    thetas = np.array([[-3.5, 0.27], [-3.5, 0.1]])
    draw = jax.jit(jax.vmap(lambda key, theta: bj.ERGM(STARS, theta).sample(key, (20,)).sum((1, 2))))
    mean, sd = rows.ties_at(thetas, 30)
    np.testing.assert_array_less(np.abs(draw(jax.random.split(jax.random.key(0)), thetas).mean(1) - mean), sd)


def test_a_large_network_that_another_phase_outweighs_is_refused_even_in_traced_code():
    model = bj.Model("edges + triangle", small_network(330, [(k, k + 1) for k in range(329)]))
    with pytest.raises(bj.DegeneracyError, match=r'triangle is about 5,9.*phase="observed"'):
        model.simulate([-5, 0.3], 2, 1)
    with pytest.raises(jax.errors.JaxRuntimeError, match="another phase"):
        jax.jit(lambda theta: bj.ERGM(model, theta).sample(jax.random.key(0)))(np.array([-5, 0.3])).block_until_ready()
    assert model.simulate([-5, -0.3], 20, 1).statistics["edges"].mean() == pytest.approx(
        54285 / (1 + np.exp(5)), rel=0.05
    )


def test_chains_that_freeze_apart_are_refused():
    model = bj.Model("edges + triangle", FLORENCE.network, constraints="bd(maxout=6)")
    with pytest.raises(bj.ConvergenceError, match=r'freeze in different networks.*phase="observed"'):
        model.simulate([30, -6], 5, 1)


@pytest.mark.slow
def test_a_multilevel_prediction_for_a_larger_network_finds_that_it_fills():
    """The coefficients suit six nodes. On thirty, each row has the exact law that `rows` gives."""
    prior = {"edges": dist.Normal(-2, 0.05), "ostar2": dist.Normal(0.18, 0.005)}
    small = [rows.with_out_degrees([1, 0, 2, 1, 0, 1])] * 2
    fit = bj.MultilevelModel(STARS.formula, small, varying=None, prior=prior).fit(1, ess=100, progress=False)
    predicted = fit.predict(small_network(30, [], directed=True), seed=1, draws=30).statistics["edges"]
    assert predicted.mean() == pytest.approx(rows.ties_at([-2, 0.18], 30)[0], rel=0.02)
