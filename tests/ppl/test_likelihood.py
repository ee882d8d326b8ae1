import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import optax
import pytest
from numpyro.infer import MCMC, NUTS, SVI, Trace_ELBO, init_to_value
from numpyro.infer.autoguide import AutoMultivariateNormal

import bergm_jax as bj
from bergm_jax.ppl import SimulatedLikelihood, exchange_algorithm
from tests.hierarchy import assert_draws_match
from tests.posteriors import EXACT, exact_model

# From long runs of another program, under the default prior.
SAMPSON = "edges + mutual + nodematch('group') + gwesp(0.5, fixed=TRUE)"
MEAN, SD = np.array([-1.9629, 1.3152, 2.4134, -0.218]), np.array([0.3863, 0.4886, 0.4414, 0.1962])


@pytest.fixture(scope="module")
def likelihood():
    return SimulatedLikelihood(bj.Model(SAMPSON, bj.datasets.load("samplike")), seed=1)


def program(likelihood):
    numpyro.factor("y", likelihood(numpyro.sample("theta", dist.Normal(0, 10).expand([4]))))


def test_nuts_on_it_gives_the_long_run_posterior_and_passes_the_check(likelihood):
    kernel = NUTS(program, dense_mass=True, init_strategy=init_to_value(values={"theta": likelihood.centre}))
    mcmc = MCMC(kernel, num_warmup=300, num_samples=3000, progress_bar=False)
    mcmc.run(jax.random.key(0), likelihood)
    draws = mcmc.get_samples(group_by_chain=True)["theta"]
    assert_draws_match(draws, MEAN, SD)
    assert likelihood.check(draws).min() > 800


@pytest.mark.slow
def test_svi_with_optax_finds_the_posterior_mean(likelihood):
    guide = AutoMultivariateNormal(program, init_loc_fn=init_to_value(values={"theta": likelihood.centre}))
    svi = SVI(program, guide, optax.adam(optax.cosine_decay_schedule(0.02, 3000)), Trace_ELBO(8))
    result = svi.run(jax.random.key(0), 3000, likelihood, progress_bar=False)
    assert (np.abs(guide.median(result.params)["theta"] - MEAN) < 0.2 * SD).all()


def test_outside_its_region_it_is_minus_infinity_and_its_gradient_leads_back(likelihood):
    far = likelihood.centre + 20 * SD
    value, gradient = jax.value_and_grad(likelihood)(far)
    assert value == -np.inf
    assert gradient @ (likelihood.centre - far) > 0
    assert likelihood.is_valid(np.stack([likelihood.centre, far])).tolist() == [True, False]
    assert likelihood.error(far) == np.inf
    with pytest.raises(bj.ConvergenceError, match="cut off"):
        likelihood.check(far + SD * np.random.default_rng(0).standard_normal((200, 4)))


def test_its_stated_error_matches_its_distance_from_a_known_likelihood():
    # With a taper too weak to matter the likelihood is simulated, though it is that of independent ties.
    network = bj.datasets.load("flomarriage")
    model, scores = bj.Model("edges", network, taper=bj.Taper(tau=1e-9, terms="all")), []
    for seed in range(12):
        simulated = SimulatedLikelihood(model, seed, ess=200)
        theta = simulated.centre + np.array([[0], [0.3]])
        exact = network.n_ties * theta[:, 0] - network.n_dyads * np.logaddexp(0, theta[:, 0])
        scores.append(np.diff(simulated(theta) - exact)[0] / simulated.error(theta[1]))
    assert not simulated.is_exact
    assert 0.5 < np.sqrt(np.mean(np.square(scores))) < 1.7


@pytest.mark.parametrize("name", ["triangle_moderate_r2", "missing_dyads"])
def test_a_tiny_networks_likelihood_is_exact_and_is_flat_at_the_exact_mle(name):
    exact = SimulatedLikelihood(exact_model(name, prior=None), seed=1)
    assert exact.is_exact
    mle = np.array(EXACT[name]["mle"])
    np.testing.assert_allclose(jax.grad(exact)(mle), 0, atol=2e-3)
    np.testing.assert_allclose(np.diag(np.linalg.inv(-jax.hessian(exact)(mle))) ** 0.5, EXACT[name]["se"], rtol=0.01)


def test_the_blackjax_form_runs_under_scan_and_vmap_and_gives_the_long_run_posterior(likelihood):
    algorithm = exchange_algorithm(likelihood.model)

    def advance(state, key):
        state, _ = algorithm.step(key, state)
        return state, state.position

    keys = jax.random.split(jax.random.key(0), (2, 2000))
    draws = jax.jit(jax.vmap(lambda own: jax.lax.scan(advance, algorithm.init(None), own)[1]))(keys)
    assert_draws_match(draws, MEAN, SD)
