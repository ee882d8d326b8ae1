"""Posteriors that another phase cuts off, against their exact values."""

import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from exact import log_coefficient
from scipy.special import logsumexp

import bergm_jax as bj
from tests import brute, rows
from tests.data import small_network
from tests.hierarchy import assert_draws_match
from tests.posteriors import assert_matches
from tests.ppl.running import run

DEGREES = np.random.default_rng(2).negative_binomial(8, 0.72, 40)
NETWORK = rows.with_out_degrees(DEGREES)
GRID = rows.mesh(np.linspace(-3.8, -2, 120), np.linspace(-0.15, 0.35, 400))
slow = pytest.mark.slow


@pytest.mark.parametrize("most", [pytest.param(None, marks=slow), pytest.param(39, marks=slow), 28])
def test_hubs_cut_the_posterior_off_under_any_bound_on_degrees(most):
    fit = bj.Model("edges + ostar(2)", NETWORK, constraints=most and f"bd(maxout={most})").fit(1, progress=False)
    assert_matches(
        fit.summary(), *rows.moments(GRID, rows.log_likelihood(GRID, DEGREES, most) - (GRID**2).sum(1) / 200)
    )
    assert "Another phase cuts the posterior of ostar2 off" in fit.notes[0]


def test_hubs_cut_the_posterior_off_with_the_number_of_ties_kept():
    grid, (ties, stars) = np.linspace(-0.15, 0.3, 150)[:, None], rows.stars(DEGREES).sum(0)
    log_z = [log_coefficient(rows.log_weights(np.array([0, each]), 40), 40, int(ties)) for each in grid[:, 0]]
    model = bj.Model("ostar(2)", NETWORK, constraints="edges")
    assert_matches(model.fit(1, progress=False).summary(), *rows.moments(grid, grid[:, 0] * stars - log_z))
    assert model.degeneracy([0.25], 1).is_degenerate


def test_degeneracy_finds_the_dense_phase_under_a_bound():
    found = bj.Model("edges + ostar(2)", NETWORK, constraints="bd(maxout=28)").degeneracy([-4, 0.24], 1)
    assert found.summary().loc["edges", "from_dense"] > 25 * 40
    assert found.is_degenerate


@slow
def test_hubs_form_first_in_the_more_active_group():
    side = np.arange(60) % 2
    degrees = np.random.default_rng(1).negative_binomial(10, np.where(side, 0.65, 0.87))
    grid = rows.mesh(np.linspace(-5, -2.8, 45), np.linspace(0.4, 3.6, 65), np.linspace(-0.35, 0.16, 200))
    own = [np.c_[grid[:, 0] + each * grid[:, 1], grid[:, 2]] for each in (0, 1)]
    log_density = sum(
        theta @ rows.stars(degrees[side == each]).sum(0) - 30 * logsumexp(rows.log_weights(theta, 60), axis=1)
        for each, theta in enumerate(own)
    )
    fit = bj.Model("edges + nodeofactor('side') + ostar(2)", rows.with_out_degrees(degrees, side=side)).fit(
        1, progress=False
    )
    assert_matches(fit.summary(), *rows.moments(grid, log_density - (grid**2).sum(1) / 200))


def test_an_empty_network_has_its_exact_posterior_out_to_the_complete_network():
    y, grid = brute.every_network(6, False), rows.mesh(*[np.linspace(-50, 50, 300)] * 2)
    table, counts = np.unique(np.c_[brute.edges(y), brute.triangles(y)], axis=0, return_counts=True)
    fit = bj.Model("edges + triangle", small_network(6, [])).fit(1, progress=False)
    assert_matches(fit.summary(), *rows.moments(grid, -logsumexp(grid @ table.T, 1, counts) - (grid**2).sum(1) / 200))


@slow
def test_exchange_has_the_exact_posterior_under_a_prior_that_leans_on_the_boundary():
    model, centre = bj.Model("edges + ostar(2)", NETWORK, constraints="bd(maxout=28)"), np.array([-4, 0.4])

    def program():
        numpyro.sample("y", bj.ERGM(model, numpyro.sample("theta", dist.Normal(centre, 0.3))), obs=NETWORK)

    log_density = rows.log_likelihood(GRID, DEGREES, 28) - ((GRID - centre) ** 2).sum(1) / (2 * 0.3**2)
    assert_draws_match(run(bj.Exchange(program)).get_samples(True)["theta"], *rows.moments(GRID, log_density))


def test_a_frozen_pattern_cuts_off_the_posterior_of_a_complete_network():
    """Without the ties to one node of each block, there are 15 fewer ties and in-stars, and 30 fewer cycles."""
    ties = [(i, j) for i in range(20) for j in range(20) if i != j and i // 4 == j // 4]
    network = small_network(20, ties, directed=True, block=np.arange(20) // 4)
    model = bj.Model("edges + istar(2) + ctriple", network, constraints="blockdiag('block')")
    theta = model.fit(1, method="exchange", progress=False).idata["posterior"]["theta"].to_numpy()
    assert (theta @ [15, 15, 30] < -6).mean() < 0.015
