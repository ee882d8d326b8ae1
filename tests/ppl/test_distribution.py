from itertools import combinations

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO
from numpyro.infer.autoguide import AutoNormal

from bergm_jax import InputError, Model
from bergm_jax.ppl import ERGM
from tests.data import small_network

NETWORK = small_network(5, [(0, 1), (0, 2), (1, 2), (3, 4)])
MODEL = Model("edges + triangle", NETWORK)
DRAWS = 1500


def statistics(matrices):
    matrices = np.asarray(matrices, float)
    return np.stack([matrices.sum((-1, -2)) / 2, np.einsum("...ij,...jk,...ki", matrices, matrices, matrices) / 6], -1)


def exact_moments(theta, tau=(0, 0)):
    matrices = np.zeros((1024, 5, 5))
    for k, (i, j) in enumerate(combinations(range(5), 2)):
        matrices[:, i, j] = matrices[:, j, i] = np.arange(1024) >> k & 1
    values = statistics(matrices)
    weights = np.exp(values @ theta - (values - [4, 1]) ** 2 @ tau)
    mean = np.average(values, 0, weights)
    return mean, np.sqrt(np.average((values - mean) ** 2, 0, weights))


def test_draws_under_jit_and_vmap_have_the_enumerated_means_for_each_theta_and_tau():
    thetas, taus = np.array([[-1.0, 0.8], [0.7, -0.9]]), np.array([[0, 0], [0.05, 0.4]])
    draw = jax.jit(jax.vmap(lambda key, theta, tau: ERGM(MODEL, theta, tau).sample(key, (DRAWS,))))
    matrices = draw(jax.random.split(jax.random.key(0)), thetas, taus)
    assert matrices.shape == (2, DRAWS, 5, 5)
    assert (matrices == matrices.swapaxes(-1, -2)).all()
    for own, theta, tau in zip(matrices, thetas, taus, strict=True):
        mean, sd = exact_moments(theta, tau)
        assert (np.abs(statistics(own).mean(0) - mean) < 4 * sd / np.sqrt(DRAWS)).all()


def test_predictive_draws_a_padded_network_for_each_model_of_a_plate():
    models = [MODEL, Model("edges + triangle", small_network(3, [(0, 1)]))]

    def program():
        with numpyro.plate("networks", 2):
            edges = numpyro.sample("edges", dist.Normal(jnp.array([-30.0, 30.0]), 0.1))
            numpyro.sample("y", ERGM(models, {"edges": edges, "triangle": 0.0}, steps=500))

    drawn = Predictive(program, num_samples=3)(jax.random.key(0))["y"]
    assert drawn.shape == (3, 2, 5, 5)
    assert not drawn[:, 0].any()
    assert (drawn[:, 1] == np.pad(1 - np.eye(3), (0, 2))).all()


def test_a_plate_expands_one_model_and_it_stays_an_ergm():
    expanded = ERGM(MODEL, [0.0, 0.0]).expand((3,))
    assert isinstance(expanded, ERGM)
    assert expanded.shape() == (3, 5, 5)


def observing():
    theta = numpyro.sample("theta", dist.Normal(0, 2).expand([2]))
    numpyro.sample("y", ERGM(MODEL, theta), obs=NETWORK)


def test_plain_nuts_is_refused_and_told_what_to_use():
    with pytest.raises(InputError, match=r"Exchange.*SimulatedLikelihood"):
        MCMC(NUTS(observing), num_warmup=1, num_samples=1, progress_bar=False).run(jax.random.key(0))


def test_plain_svi_is_refused_and_told_what_to_use():
    svi = SVI(observing, AutoNormal(observing), numpyro.optim.Adam(0.1), Trace_ELBO())
    with pytest.raises(InputError, match=r"Exchange.*SimulatedLikelihood"):
        svi.run(jax.random.key(0), 2, progress_bar=False)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((NETWORK, [0.0, 0.0]), "takes a bergm_jax.Model"),
        ((MODEL, [0.0]), "one number for each of edges, triangle"),
        ((MODEL, {"edges": 0.0, "triangel": 0.0}), "Did you mean 'triangle'"),
        (([MODEL, MODEL], np.zeros((3, 2))), "do not broadcast"),
        (([MODEL, Model("edges", NETWORK)], [0.0, 0.0]), "same coefficients"),
    ],
)
def test_bad_arguments_are_refused_by_name(arguments, message):
    with pytest.raises(InputError, match=message):
        ERGM(*arguments)
