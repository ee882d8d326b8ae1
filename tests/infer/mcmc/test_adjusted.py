"""The adjusted pseudo-likelihood, and the score check that guards it."""

from functools import cache

import numpy as np
import pytest
from scipy.special import logsumexp, softmax

import bergm_jax as bj
from bergm_jax.infer.likelihood.scores import PAIRS, Scores
from bergm_jax.infer.normaliser.adjusted import Adjusted, PseudoLikelihood
from tests import rows
from tests.data import small_network
from tests.posteriors import EXACT, assert_matches, exact_model

GROUPS, EACH = 20, 4
GROUP = np.arange(GROUPS * EACH) // EACH
# The first group sends no tie, and the second sends one.
DEGREES = np.append([0, 0, 0, 0, 1, 0, 0, 0], np.random.default_rng(2).negative_binomial(2, 0.45, len(GROUP) - 8))


def crowded():
    network = rows.with_out_degrees(DEGREES, group=GROUP)
    return bj.Model("nodeofactor('group', levels=TRUE) + gwodegree(0.7, fixed=TRUE)", network)


@cache
def crowded_posterior():
    """Rows are independent, so given the last coefficient each group's is too."""
    own, shared, n = np.linspace(-50, 2, 521), np.linspace(-8, 4, 121), len(GROUP)
    grid = rows.mesh(own, shared)
    row = logsumexp(rows.log_weights(grid, n, 30, rows.weighted), axis=1)
    totals = rows.weighted(DEGREES).reshape(GROUPS, EACH, 2).sum(1)
    parts = (totals @ grid.T - EACH * row - grid[:, 0] ** 2 / 200).reshape(GROUPS, len(shared), len(own))
    last = softmax(logsumexp(parts, axis=2).sum(0) - shared**2 / 200)
    chances = [*(last @ softmax(parts, axis=2)), last]
    return np.transpose(
        [rows.moments(x, np.log(p + 1e-300)) for x, p in zip([own] * GROUPS + [shared], chances, strict=True)]
    )


def test_rare_and_empty_levels_beside_a_dependence_term_have_their_exact_posterior():
    fit = crowded().fit(1, progress=False)
    assert fit.method == "adjusted"
    assert "pass the score check" in fit.log["decision"].tolist()
    assert_matches(fit.summary(), *crowded_posterior())


class Hasty(bj.Model):
    """Its pilot takes the chain to mix in 40% of the time that it needs."""

    def problem(self, request):
        problem = super().problem(request)
        free = problem.pilot.free
        problem.prepared = problem.pilot._replace(
            free=free._replace(trace=free.trace._replace(time=free.trace.time * 0.4))
        )
        return problem


@pytest.mark.slow
def test_chains_that_lag_are_caught():
    degrees = np.random.default_rng(3).negative_binomial(4, 0.4, 600)
    model = Hasty("edges + gwodegree(0.7, fixed=TRUE)", rows.with_out_degrees(degrees))
    fit, grid = (
        model.fit(1, method="adjusted", progress=False),
        rows.mesh(np.linspace(-5, -4, 200), np.linspace(-5, 0, 200)),
    )
    assert "lengthen the burn-in" in fit.log["decision"].tolist()
    log_likelihood = rows.log_likelihood(grid, degrees, 60, rows.weighted)
    assert_matches(fit.summary(), *rows.moments(grid, log_likelihood - (grid**2).sum(1) / 200))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["nodematch_gwesp", "triangle_zero_r2", "fixed_edge_count"])
def test_it_equals_enumeration(name):
    case = EXACT[name]
    assert_matches(exact_model(name).fit(1, method="adjusted", progress=False).summary(), case["mean"], case["sd"])


@pytest.mark.slow
def test_a_likelihood_that_no_cubic_follows_is_right_or_refused():
    refused = 0
    for name in ("kstar2", "max_degree_3", "directed_mutual_ttriple", "triangle_clustered_r2"):
        try:
            summary = exact_model(name).fit(1, method="adjusted", progress=False).summary()
        except bj.ConvergenceError:
            refused += 1
        else:
            assert_matches(summary, EXACT[name]["mean"], EXACT[name]["sd"])
    assert refused


@pytest.mark.slow
def test_unobserved_dyads_count_for_nothing():
    """Of the pairs that are observed 20 are mutual, 30 have one tie and 240 have none."""
    pairs = [(i, j) for i in range(30) for j in range(i)]
    ties = [*pairs[:50], *(pair[::-1] for pair in pairs[:20])]
    network = small_network(30, ties, directed=True, missing=[*pairs[290:], *(pair[::-1] for pair in pairs[290:])])
    fit = bj.Model("edges + mutual", network).fit(1, method="adjusted", progress=False)
    grid = rows.mesh(np.linspace(-4.5, -1.5, 200), np.linspace(0, 6, 200))
    log_likelihood = grid @ [70, 20] - 290 * np.log(1 + 2 * np.exp(grid[:, 0]) + np.exp(grid @ [2, 1]))
    assert_matches(fit.summary(), *rows.moments(grid, log_likelihood - (grid**2).sum(1) / 200))


def test_an_estimated_decay_is_refused_at_once():
    with pytest.raises(bj.InputError, match="cannot estimate a decay"):
        bj.Model("edges + gwesp", bj.datasets.load("flomarriage")).fit(method="adjusted")


@cache
def pseudo_likelihood():
    model = bj.Model("edges + nodecov('wealth') + triangle", bj.datasets.load("flomarriage")).specification
    return PseudoLikelihood.around(model, np.array([-2.5, 0.01, 0.1]), np.random.default_rng(0))


def test_the_score_check_measures_a_misfit_and_a_lag_that_were_planted():
    """The true curvature is 1. The wave has a variance of 0.18, and no cubic follows it."""
    rng = np.random.default_rng(0)
    points = rng.standard_normal((1, PAIRS, 500, 3))
    previous = np.stack([np.roll(points[0], 1, 1), np.roll(points[0], -1, 1)])
    planted = np.zeros_like(previous)
    planted[..., 0], planted[..., 1] = 0.6 * np.sin(9 * points[..., 0]), 0.15 * (previous - points)[..., 1]
    scores = Scores(points, points, previous, points + planted + 0.5 * rng.standard_normal(previous.shape))
    check = scores.fitted(pseudo_likelihood(), np.eye(3))[1]
    np.testing.assert_array_less(np.abs(check.misfit.value - [0.18, 0, 0]), 4 * check.misfit.error)
    np.testing.assert_array_less(np.abs(check.lag.value - [0, 0.15, 0]), 4 * check.lag.error)
    of_the_mean_slope = scores.count / (0.125 + np.array([0.18, 0]))
    assert check.ess[[0, 2]] == pytest.approx(0.7 * of_the_mean_slope, rel=0.2)


def test_its_value_has_the_gradient_that_was_fitted():
    rng, pseudo, linear = np.random.default_rng(0), pseudo_likelihood(), np.eye(3)
    eta = [-2.5, 0.01, 0.1] + rng.standard_normal((200, 3)) * [0.5, 0.003, 0.4]
    points = pseudo.stabilised(eta)
    (adjusted,) = Adjusted.fitted(pseudo, linear, points, points[None] ** 2, np.eye(3))
    gradient = (adjusted(eta[0] + 1e-6 * linear) - adjusted(eta[0] - 1e-6 * linear)) / 2e-6
    assert pseudo.lacking(linear, eta[0], gradient) == pytest.approx(adjusted.slopes(points[0]), rel=0.001)
