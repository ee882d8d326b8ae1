import numpy as np
import numpyro.distributions as dist
import pytest
from scipy.special import digamma, polygamma, softmax

import bergm_jax as bj
from bergm_jax.infer.mcmc.bias import disagree, lags
from bergm_jax.infer.mcmc.driver import sample
from bergm_jax.infer.mcmc.single_exchange import SingleExchange
from bergm_jax.infer.problem import Request
from tests.data import real_network, small_network
from tests.posteriors import EXACT, InUmbrellaWindows, assert_matches, exact_model
from tests.shared import needs_shared, reference

QUICK_EXCHANGE = ("triangle_clustered_untapered", "missing_dyads")
QUICK_LANGEVIN = ("missing_dyads",)
# A long run's means and sds, and its error in sds.
SAMPSON = [-1.9629, 1.3152, 2.4134, -0.218], np.array([0.3863, 0.4886, 0.4414, 0.1962]), 0.037
slow = pytest.mark.slow


def expected(case):
    return [np.array(case[key] + ([case[f"r_{key}"]] if "r_mean" in case else [])) for key in ("mean", "sd")]


@pytest.mark.parametrize(
    ("name", "method"),
    [(name, "auto") for name in EXACT]
    + [pytest.param(name, "exchange", marks=[] if name in QUICK_EXCHANGE else slow) for name in EXACT],
)
def test_posterior_equals_enumeration(name, method):
    model = exact_model(name)
    summary = model.fit(seed=1, method=method, progress=False).summary()
    assert model.names == EXACT[name]["names"]
    assert model.observed.tolist() == pytest.approx(EXACT[name]["observed"])
    assert summary["ess_bulk"].min() >= 1000
    assert_matches(summary, *expected(EXACT[name]))


@slow
@needs_shared
@pytest.mark.parametrize("method", ["auto", "exchange"])
@pytest.mark.parametrize("case", reference("gold_posteriors"), ids=lambda case: case["data"])
def test_posterior_equals_long_runs(case, method):
    fit = bj.Model(case["formula"], real_network(case["data"], case["directed"])).fit(1, method=method, progress=False)
    assert_matches(fit.summary(), *expected(case), case["error_in_sd"])


def test_sampson_posterior_equals_a_long_run():
    model = bj.Model("edges + mutual + nodematch('group') + gwesp(0.5, fixed=TRUE)", bj.datasets.load("samplike"))
    assert_matches(model.fit(seed=2, progress=False).summary(), *SAMPSON)


@pytest.mark.parametrize("method", ["auto", "exchange"])
def test_edges_alone_has_the_logit_beta_posterior(method):
    """The logistic prior is uniform on the probability of a tie."""
    fit = bj.Model("edges", bj.datasets.load("flomarriage"), prior=dist.Logistic()).fit(
        3, method=method, progress=False
    )
    assert fit.method == {"auto": "nuts", "exchange": "exchange"}[method]
    assert_matches(fit.summary(), digamma(21) - digamma(101), np.sqrt(polygamma(1, 21) + polygamma(1, 101)))


def test_prior_with_bounded_support_truncates_the_posterior():
    fit = bj.Model("edges", bj.datasets.load("flomarriage"), prior=dist.Uniform(-1.5, 0)).fit(3, progress=False)
    grid = np.linspace(-1.5, 0, 3001)
    weights = np.exp(20 * grid - 120 * np.logaddexp(0, grid))
    mean = np.average(grid, weights=weights)
    assert_matches(fit.summary(), mean, np.sqrt(np.average((grid - mean) ** 2, weights=weights)))


def test_umbrella_windows_give_the_enumerated_posterior():
    name = "triangle_clustered_r2"
    assert_matches(exact_model(name, InUmbrellaWindows).fit(1, progress=False).summary(), *expected(EXACT[name]))
    with pytest.raises(bj.ConvergenceError, match="exchange algorithm would be wrong"):
        exact_model(name, InUmbrellaWindows).fit(1, method="exchange", progress=False)


def test_auxiliary_chains_that_are_too_short_are_lengthened():
    model = bj.Model("edges + mutual + nodematch('group') + gwesp(0.5, fixed=TRUE)", bj.datasets.load("samplike"))
    problem = model.problem(Request(np.random.default_rng(1)))
    fit = model.fit_of(sample("exchange", SingleExchange(problem, (40, 1)), problem))
    assert fit.idata["sample_stats"]["auxiliary_steps"].min() >= 3 * 40
    assert_matches(fit.summary(), *SAMPSON)


@pytest.mark.parametrize(
    "name", [n if n in QUICK_LANGEVIN else pytest.param(n, marks=slow) for n in EXACT if "r_mean" not in EXACT[n]]
)
def test_langevin_posterior_equals_enumeration(name):
    fit = exact_model(name).fit(seed=1, method="langevin", progress=False)
    assert fit.method == "langevin"
    assert_matches(fit.summary(), *expected(EXACT[name]))


COUNTS = [0, 0, 1, 2, 3, 4, 5, 6] * 2


@pytest.mark.parametrize("method", ["adjusted", "langevin"])
def test_many_coefficients_with_empty_levels_have_the_logit_posteriors(method):
    """Sixteen groups of four nodes, whose ties are binomial."""
    pairs = [(i, j) for i in range(4) for j in range(i)]
    ties = [(4 * group + i, 4 * group + j) for group, count in enumerate(COUNTS) for i, j in pairs[:count]]
    network, grid = small_network(64, ties, group=np.arange(64) // 4), np.linspace(-60, 60, 6001)
    model = bj.Model("nodematch('group', diff=TRUE)", network, constraints="blockdiag('group')")
    fit = model.fit(1, method=method, progress=False)
    weights = softmax(np.outer(COUNTS, grid) - 6 * np.logaddexp(0, grid) - grid**2 / 200, axis=1)
    assert_matches(fit.summary(), weights @ grid, np.sqrt(weights @ grid**2 - (weights @ grid) ** 2))


def test_length_check_sees_a_shift_or_a_widening_but_not_noise():
    draws = np.random.default_rng(0).standard_normal((4, 500, 3))
    longer = np.array([0, 1, 0, 1])[:, None, None]
    assert not disagree(draws)
    assert disagree(draws + 0.25 * longer)
    assert disagree(draws * (1 + 0.2 * longer))


def test_a_burn_in_that_goes_less_far_from_the_data_is_seen():
    distances, longer = (
        np.abs(np.random.default_rng(0).standard_normal((4, 500, 3))),
        np.array([0, 1, 0, 1])[:, None, None],
    )
    assert not lags(distances * (0.93 + 0.07 * longer))
    assert lags(distances * (0.7 + 0.3 * longer))


@pytest.mark.parametrize(
    ("name", "ess"),
    [
        ("nodematch_gwesp", 100),
        *(
            pytest.param(n, 1000, marks=slow)
            for n in ("nodematch_gwesp", "triangle_moderate_estimated", "missing_dyads")
        ),
    ],
)
def test_means_vary_over_seeds_as_the_ess_says(name, ess):
    model = exact_model(name)
    tables = [model.fit(seed, ess=ess, progress=False).summary() for seed in range(30)]
    scores = np.array([(table["mean"] - expected(EXACT[name])[0]) / table["mcse_mean"] for table in tables])
    assert 0.65 < np.sqrt((scores**2).mean()) < 1.35


@pytest.mark.parametrize(
    ("ties", "nodes", "sign"), [([], 6, -1), ([(i, j) for i in range(6) for j in range(i)], 6, 1), ([(0, 1)], 2, 1)]
)
def test_empty_and_complete_networks_have_a_finite_posterior(ties, nodes, sign):
    network = small_network(nodes, ties)
    grid = np.linspace(-60, 60, 6001)
    weights = np.exp(-network.n_dyads * np.logaddexp(0, -sign * grid) - grid**2 / 200)
    mean = np.average(grid, weights=weights)
    summary = bj.Model("edges", network).fit(1, progress=False).summary()
    assert_matches(summary, mean, np.sqrt(np.average((grid - mean) ** 2, weights=weights)))
