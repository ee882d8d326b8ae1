import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import MCMC
from scipy.special import softmax
from scipy.stats import norm

import bergm_jax as bj
from bergm_jax.ppl import ERGM, Exchange
from bergm_jax.simulate.state import Capacity
from tests.data import real_network
from tests.hierarchy import HIERARCHY, HIERARCHY_MEAN, HIERARCHY_SD, assert_draws_match
from tests.posteriors import EXACT, exact_model
from tests.ppl.running import run
from tests.shared import needs_shared, reference

MODELS = [bj.Model("edges + triangle", network) for network in HIERARCHY]
OUTCOMES = np.array([0.3, 1.1, 0.7, 1.5])


def hierarchy(centred):
    """Two ERGM sites, one of them in a plate; and a level that no network depends on."""
    mu, sigma = numpyro.sample("mu", dist.Normal(0, 2)), numpyro.sample("sigma", dist.HalfNormal(1))
    triangle = numpyro.sample("triangle", dist.Normal(0, 2))
    with numpyro.plate("networks", 6):
        if centred:
            edges = numpyro.sample("edges", dist.Normal(mu, sigma))
        else:
            edges = numpyro.deterministic("edges", mu + sigma * numpyro.sample("standard", dist.Normal(0, 1)))
    numpyro.sample("first", ERGM(MODELS[0], [edges[0], triangle]), obs=HIERARCHY[0])
    with numpyro.plate("others", 5):
        numpyro.sample("rest", ERGM(MODELS[1:], [edges[1:], triangle]), obs=HIERARCHY[1:])
    level = numpyro.sample("level", dist.Normal(0, 1))
    numpyro.sample("outcomes", dist.Normal(level, 1), obs=OUTCOMES)


def assert_is_the_exact_hierarchy(mcmc):
    draws = mcmc.get_samples(group_by_chain=True)
    columns = np.dstack([draws[name] for name in ("mu", "sigma", "triangle", "edges", "level")])
    assert_draws_match(columns, [*HIERARCHY_MEAN, OUTCOMES.sum() / 5], [*HIERARCHY_SD, 5**-0.5])


@pytest.fixture(scope="module")
def non_centred():
    return run(Exchange(hierarchy, method="exchange"), False, draws=1500)


def test_a_non_centred_hierarchy_has_its_exact_posterior(non_centred):
    assert_is_the_exact_hierarchy(non_centred)


@pytest.mark.slow
def test_a_hierarchy_has_its_exact_posterior_under_simulated_likelihoods():
    assert_is_the_exact_hierarchy(run(Exchange(hierarchy, method="simulated", ess=2000), False, draws=1500))


@pytest.mark.parametrize(
    "name",
    [
        name if name == "missing_dyads" else pytest.param(name, marks=pytest.mark.slow)
        for name, case in EXACT.items()
        if "r_mean" not in case and "decay" not in case["prior"]
    ],
)
def test_a_simulated_likelihood_gives_the_enumerated_posterior(name):
    model = exact_model(name)

    def program():
        theta = numpyro.sample("theta", dist.Normal(0, 5).expand([len(model.names)]))
        numpyro.sample("y", ERGM(model, theta), obs=model.network)

    draws = run(Exchange(program, method="simulated"), draws=1000).get_samples(group_by_chain=True)["theta"]
    assert_draws_match(np.asarray(draws), EXACT[name]["mean"], EXACT[name]["sd"])


def test_a_site_that_feeds_no_ergm_moves_even_when_the_exchange_is_refused(non_centred):
    draws = non_centred.get_samples(group_by_chain=True)
    stayed = np.diff(draws["mu"]) == 0
    assert 0.2 < stayed.mean() < 0.8
    assert (np.diff(draws["level"])[stayed] != 0).mean() > 0.8


def test_arviz_reads_the_result_with_the_networks_as_matrices(non_centred):
    from arviz_base import from_numpyro

    idata = from_numpyro(non_centred)
    assert idata["posterior"]["edges"].dims == ("chain", "draw", "networks")
    assert {"diverging", "acceptance_rate"} <= set(idata["sample_stats"])
    np.testing.assert_array_equal(idata["observed_data"]["rest"], [each.to_adjacency() for each in HIERARCHY[1:]])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("method", "centred", "chain_method"), [("exchange", True, "sequential"), ("auto", False, jax.vmap)]
)
def test_the_other_forms_of_the_hierarchy_have_the_same_posterior(method, centred, chain_method):
    assert_is_the_exact_hierarchy(
        run(Exchange(hierarchy, method=method), centred, draws=8000, chain_method=chain_method)
    )


@pytest.mark.slow
def test_chains_run_in_parallel_on_several_devices():
    code = "from tests.ppl.test_kernel import *; assert jax.device_count() == 2;"
    code += "assert_is_the_exact_hierarchy(run(Exchange(hierarchy, method='exchange'), False, chain_method='parallel'))"
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "2"}
    subprocess.run([sys.executable, "-c", code], check=True, env=environment, cwd=Path(__file__).parents[2])


def single(model, sd, decay=False, tau=None):
    theta = numpyro.sample("theta", dist.Normal(0, sd).expand([len(model.names) - decay]))
    if decay:
        theta = jnp.append(theta, numpyro.sample("decay", dist.LogNormal(np.log(0.5), 0.5)))
    numpyro.sample("y", ERGM(model, numpyro.deterministic("all", theta), tau), obs=model.network)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["missing_dyads", "max_degree_3", "curved_gwesp"])
def test_missing_dyads_constraints_and_curved_terms_have_their_exact_posteriors(name):
    mcmc = run(Exchange(single, method="exchange"), exact_model(name), 5, name == "curved_gwesp", draws=5000)
    assert_draws_match(mcmc.get_samples(group_by_chain=True)["all"], EXACT[name]["mean"], EXACT[name]["sd"])


@pytest.mark.slow
def test_a_tau_given_to_the_site_acts_as_the_models_own_taper():
    name = "triangle_moderate_r2"
    mcmc = run(Exchange(single, method="exchange"), exact_model(name, taper=None), 5, False, np.array([1 / 40, 1 / 16]))
    assert_draws_match(mcmc.get_samples(group_by_chain=True)["all"], EXACT[name]["mean"], EXACT[name]["sd"])


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("name", ["lazega", "faux_mesa"])
def test_real_networks_have_their_long_run_posteriors(name):
    case = next(case for case in reference("gold_posteriors") if case["data"] == name)
    mcmc = run(Exchange(single), bj.Model(case["formula"], real_network(name)), 10, draws=1500)
    assert_draws_match(mcmc.get_samples(group_by_chain=True)["all"], case["mean"], case["sd"])


@pytest.mark.slow
def test_a_degenerate_model_is_refused_before_the_first_draw():
    with pytest.raises(bj.DegeneracyError, match=r"Network y: .*triangle"):
        run(Exchange(single), bj.Model("edges + triangle", bj.datasets.load("kapferer")), 10)


@pytest.mark.slow
def test_traced_arguments_are_refused_because_the_tuning_would_go_stale():
    kernel = Exchange(lambda sd: single(MODELS[0], sd))
    with pytest.raises(bj.InputError, match="jit_model_args"):
        MCMC(kernel, num_warmup=1, num_samples=1, jit_model_args=True, progress_bar=False).run(jax.random.key(0), 2.0)


def refused(kind):
    theta = numpyro.sample("theta", dist.Normal(0, 1).expand([2]))
    if kind == "discrete":
        numpyro.sample("k", dist.Poisson(1.0))
    if kind != "none":
        site = ERGM(MODELS[0], theta)
        observed = {"unobserved": None, "other": HIERARCHY[1]}.get(kind, HIERARCHY[0])
        numpyro.sample("y", site.mask(False) if kind == "masked" else site, obs=observed)


@pytest.mark.parametrize(
    ("kind", "message"),
    [
        ("discrete", "discrete site 'k'"),
        ("none", "needs a model with an observed ERGM site"),
        ("unobserved", "'y' is not observed"),
        ("other", "other than its Model's network"),
        ("masked", "cannot mask"),
    ],
)
def test_what_exchange_cannot_sample_is_refused_by_name(kind, message):
    with pytest.raises(bj.InputError, match=message):
        run(Exchange(refused), kind)


def test_a_kernel_follows_its_keywords_and_arguments_that_changed_in_place():
    model, grid = bj.Model("edges", HIERARCHY[0]), np.linspace(-8, 8, 1601)

    def program(loc=0.0, scale=1.0):
        numpyro.sample("y", ERGM(model, numpyro.sample("theta", dist.Normal(loc, scale))), obs=model.network)

    mcmc, value = MCMC(Exchange(program), num_warmup=20, num_samples=2000, progress_bar=False), np.array(2.0)
    for keyword, number in ("loc", 2), ("scale", 2), ("scale", 0.2):
        value[...] = number
        mcmc.run(jax.random.key(0), **{keyword: value})
        prior = {"loc": 0, "scale": 1} | {keyword: number}
        weights = softmax(4 * grid - 15 * np.logaddexp(0, grid) + norm.logpdf(grid, **prior))
        mean = weights @ grid
        assert_draws_match(mcmc.get_samples(True)["theta"][..., None], [mean], [(weights @ (grid - mean) ** 2) ** 0.5])


@pytest.mark.slow
def test_an_auxiliary_network_that_outgrows_its_storage_is_an_error_and_not_a_refused_move(monkeypatch):
    model = bj.Model("edges", bj.datasets.load("flomarriage"))
    monkeypatch.setattr(Capacity, "ample", lambda capacity, network: capacity._replace(ties=network.n_ties + 3))
    with pytest.raises(jax.errors.JaxRuntimeError, match="auxiliary network grew"):
        jax.block_until_ready(run(Exchange(single, method="exchange"), model, 5, draws=50).get_samples())
