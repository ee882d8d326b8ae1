import numpy as np
import numpyro.distributions as dist
import pytest

import bergm_jax as bj
from bergm_jax import Model, Taper
from bergm_jax.multilevel import NodeEffectsModel
from tests import brute
from tests.data import small_network
from tests.posteriors import assert_matches

NETWORK = small_network(5, [(0, 1), (0, 2), (0, 3), (0, 4), (1, 2)])


def by_importance_sampling():
    """The posterior of edges, triangle, sigma and the hub's effect, from the prior's draws and all 1024 networks."""
    rng, draws = np.random.default_rng(0), 60_000
    matrices = np.concatenate([brute.every_network(5, False), NETWORK.to_adjacency()[None]]).astype(float)
    degrees = matrices.sum(2)
    statistics = np.column_stack([degrees.sum(1) / 2, np.einsum("nij,njk,nki->n", *[matrices] * 3) / 6, degrees])
    sigma = np.abs(rng.standard_normal((draws, 1)))
    theta = np.hstack([rng.standard_normal((draws, 2)), sigma * rng.standard_normal((draws, 5))])
    excess = (statistics[:-1] - statistics[-1]).T
    weights = np.concatenate([1 / np.exp(part @ excess).sum(1) for part in np.split(theta, 20)])
    values = np.column_stack([theta[:, :2], sigma, theta[:, 2]])
    mean = np.average(values, 0, weights)
    return mean, np.sqrt(np.average((values - mean) ** 2, 0, weights))


def test_sociality_effects_beside_a_triangle_term_have_the_exact_posterior():
    prior = {"edges": dist.Normal(0, 1), "triangle": dist.Normal(0, 1)}
    fit = NodeEffectsModel("edges + triangle", NETWORK, prior=prior).fit(1, method="exchange", progress=False)
    mean, sd = by_importance_sampling()
    assert list(fit.summary().index) == ["edges", "triangle", "sigma.sociality"]
    assert_matches(fit.summary(), mean[:3], sd[:3])
    assert fit.nodes().loc["sociality", 0]["mean"] == pytest.approx(mean[3], abs=0.2 * sd[3])
    assert fit.idata["posterior"]["sigma.sociality"].dims == ("chain", "draw")


def test_an_estimated_r_is_that_of_the_model_without_node_effects():
    taper = Taper("estimate")
    held = Model("edges + triangle", NETWORK, taper=taper).at_estimated_r.taper
    assert NodeEffectsModel("edges + triangle", NETWORK, taper=taper).model.taper == held != taper


@pytest.mark.slow
def test_sender_and_receiver_effects_are_recovered_beside_dependence_terms():
    formula, effects = (
        "edges + mutual + gwesp(0.25, fixed=TRUE)",
        np.random.default_rng(1).normal(0, [[0.7], [0.4]], (2, 22)),
    )
    template = NodeEffectsModel(formula, small_network(22, [(0, 1)], True)).model
    network = template.simulate([-2, 1, 0.3, *effects.ravel()], 1, seed=1).networks[0]
    fit = NodeEffectsModel(formula, network).fit(1, ess=100, progress=False)
    table = fit.summary()
    assert ((table["mean"] - [-2, 1, 0.3, 0.7, 0.4, 0]).abs() < 3 * table["sd"]).all()
    # One network says little about each effect, and nearly all of it is in the node's out-degree.
    degrees = np.bincount(network.ties[:, 0], minlength=22)
    correlations = np.corrcoef([fit.nodes().loc["sender"]["mean"], degrees, effects[0]])
    assert correlations[0, 1] > 0.8
    assert correlations[0, 2] > correlations[1, 2] - 0.1


@pytest.mark.parametrize(
    ("formula", "effects", "message"), [("edges", "sender", "cannot be 'sender'"), ("triangle", None, "Add edges")]
)
def test_effects_that_do_not_suit_the_model_are_refused(formula, effects, message):
    with pytest.raises(bj.InputError, match=message):
        NodeEffectsModel(formula, NETWORK, effects=effects)
