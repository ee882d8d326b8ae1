import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import bergm_jax as bj
from benchmarks.handcock import PUBLISHED
from tests import brute
from tests.data import real_network, small_network
from tests.posteriors import EXACT, exact_model
from tests.shared import needs_shared, reference


@pytest.mark.parametrize("name", [name for name, case in EXACT.items() if case["mle"] and "r_mean" not in case])
def test_mle_and_its_diagnostics_equal_enumeration(name):
    case, estimate = EXACT[name], exact_model(name).mle(seed=1)
    np.testing.assert_array_less(np.abs(estimate.coef - case["mle"]) / case["se"], 0.1)
    np.testing.assert_allclose(estimate.se, case["se"], rtol=0.08)
    if case["taper"]:
        table = estimate.summary()
        np.testing.assert_allclose(estimate.tau, case["tau"], rtol=1e-5)
        np.testing.assert_allclose(estimate.bias, case["bias"], atol=1e-5)
        np.testing.assert_allclose(estimate.kurtosis, case["kurtosis"], atol=0.35)
        np.testing.assert_allclose(table["se_eq3"], case["se_eq3"], rtol=0.1)
        np.testing.assert_allclose(table["self_centred"], estimate.coef, atol=1e-3)


def r_fit(case):
    network = real_network(case["data"], case["directed"])
    if "missing" in case:
        missing, ties = (np.array(case["missing"]) - 1).tolist(), network.ties.tolist()
        attributes = {name: column.to_numpy() for name, column in network.nodes.items()}
        kept = [tie for tie in ties if tie not in missing]
        network = small_network(network.n_nodes, kept, case["directed"], missing=missing, **attributes)
    model = bj.Model(case["formula"], network, constraints=case.get("constraints"))
    return model, model.mple() if case["method"] == "MPLE" else model.mle(seed=1)


@needs_shared
@pytest.mark.parametrize("case", [c for c in reference("fits") if "mcmc_se" not in c], ids=lambda case: case["id"])
def test_exact_and_pseudo_likelihood_estimates_equal_rs(case):
    model, estimate = r_fit(case)
    assert model.names == case["names"]
    np.testing.assert_allclose(estimate.coef, case["coef"], atol=1e-5)
    np.testing.assert_allclose(estimate.se, case["se"], rtol=2e-3)
    assert estimate.log_likelihood == pytest.approx(case["loglik"], abs=1e-6)


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("case", [c for c in reference("fits") if "mcmc_se" in c], ids=lambda case: case["id"])
def test_monte_carlo_estimates_equal_rs(case):
    model, estimate = r_fit(case)
    coef, se = np.array(case["coef"], float), np.array(case["se"])
    finite = np.isfinite(coef)
    assert model.names == case["names"]
    assert (estimate.coef[~finite] == np.inf).all()
    np.testing.assert_array_less(
        np.abs(estimate.coef - coef)[finite], (0.1 * se + 2 * np.array(case["mcmc_se"]))[finite]
    )
    np.testing.assert_allclose(estimate.se[finite], se[finite], rtol=0.1)
    # Under a constraint R measures the log-likelihood from the model with all coefficients 0, and we do not.
    if "constraints" not in case:
        error = np.hypot(estimate.log_likelihood_se, case["loglik_mcmc_se"])
        assert estimate.log_likelihood == pytest.approx(case["loglik"], abs=3.5 * error)


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("name", ["desert", "desert tapered"])
def test_handcocks_faux_desert_table_is_reproduced(name):
    (data, formula, taper), coef, se = PUBLISHED[name]
    estimate = bj.Model(formula, real_network(data, data == "faux_desert"), taper=taper).mle(seed=1)
    np.testing.assert_array_less(np.abs(estimate.coef - coef) / se, 0.25)


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize(
    ("name", "coef"),
    [
        ("london 1", [-3.389, 0.722, 0.092, 0.305, 0.608, 1.047, 1.073, 0.261, 2.123]),
        ("london 2", [-3.282, 0.693, 0.093, 0.254, 0.5, 1.042, 1.112, 0.372, 2.1, 1.094]),
    ],
)
def test_london_gang_estimates_equal_those_of_an_independent_sampler(name, coef):
    """`benchmarks/london.py` gives them, and shows that the published ones do not solve the likelihood equations."""
    data, formula, taper = PUBLISHED[name][0]
    estimate = bj.Model(formula, real_network(data), taper=taper).mle(seed=1)
    np.testing.assert_array_less(np.abs(estimate.coef - coef) / estimate.se, 0.1)


def test_mple_equals_rs():
    estimate = bj.Model("edges + kstar(2:3) + triangle", bj.datasets.load("flobusiness")).mple()
    assert estimate.coef.tolist() == pytest.approx([-4.664404, 0.981547, -0.458786, 1.241142], abs=1e-5)
    assert estimate.log_likelihood == pytest.approx(-33.069349)


def test_exact_mle_has_rs_information_criteria():
    estimate = bj.Model("edges", bj.datasets.load("flomarriage")).mle()
    assert (estimate.coef["edges"], estimate.se["edges"]) == pytest.approx((np.log(20 / 100), 0.244949), rel=1e-5)
    assert (estimate.aic, estimate.bic) == pytest.approx((108.13469 + 2, 108.13469 + np.log(120)))


def test_sampson_log_likelihood_equals_rs():
    model = bj.Model("edges + mutual + nodematch('group') + gwesp(0.5, fixed=TRUE)", bj.datasets.load("samplike"))
    estimate = model.mle(seed=1)
    assert estimate.log_likelihood_se < 0.2
    assert estimate.log_likelihood == pytest.approx(-133.624, abs=3 * estimate.log_likelihood_se + 0.1)


def test_tapered_sampson_equals_ergm_tapered():
    estimate = bj.Model("edges + triangle", bj.datasets.load("samplike"), taper=bj.Taper(terms="all")).mle(seed=1)
    np.testing.assert_array_less(np.abs(estimate.coef - [-1.741, 0.1456]) / estimate.se, 0.25)


def test_estimate_is_minus_infinity_for_a_network_without_triangles():
    estimate = exact_model("triangle_zero_r2").mle(seed=1)
    assert estimate.coef["triangle"] == -np.inf
    assert np.isfinite(estimate.coef["edges"])
    assert "does not exist for triangle" in repr(estimate)


def test_level_without_ties_has_an_infinite_estimate_and_leaves_the_others_exact():
    network = small_network(6, [(0, 1), (0, 3), (1, 4)], group=list("aaabbb"))
    estimate = bj.Model("edges + nodematch('group', diff=TRUE)", network).mle()
    assert estimate.coef.tolist() == pytest.approx([np.log(2 / 7), np.log(1 / 2) - np.log(2 / 7), -np.inf], abs=1e-5)


def test_estimated_r_maximises_the_penalised_likelihood_and_the_path_passes_through_enumeration():
    model = exact_model("triangle_moderate_estimated")
    path = model.taper_path([1, 2], seed=1)
    case = EXACT["triangle_moderate_r2"]
    np.testing.assert_array_less(np.abs(path.summary().loc[2.0, "coef"] - case["mle"]) / case["se"], 0.1)
    assert len(path.plot().axes) == 2
    assert model.mle(seed=1).r == pytest.approx(best_r(EXACT["triangle_moderate_estimated"]["observed"]), rel=0.15)


def best_r(observed):
    """By enumeration of the networks on seven nodes."""
    statistics, counts = brute.seven_node_table()
    excess, grid, scores = statistics - observed, np.geomspace(0.5, 8, 81), []
    for r in grid:
        base = np.log(counts) - excess**2 @ (1 / (r**2 * np.array(observed)))
        best = minimize(lambda eta, base=base: logsumexp(excess @ eta + base), [0, 0])
        weights = brute.probabilities(excess @ best.x + base)
        kurtosis = weights @ excess**4 / (weights @ excess**2) ** 2
        scores.append(-best.fun - 2 / r**2 - 0.5 * np.mean(((kurtosis - 3) / 0.6) ** 2))
    return grid[np.argmax(scores)]
