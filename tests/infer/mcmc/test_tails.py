"""Ridges and long tails, which hold little of a posterior's mass and much of its variance."""

import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy.special import comb, logsumexp, softmax

import bergm_jax as bj
from tests import rows
from tests.data import small_network
from tests.ppl.running import run

slow = pytest.mark.slow


def curved_posterior(degrees, length, groups):
    """Points (edges, coefficient, decay) and their weights, for edges + a factor + a curved gw degree of rows.

    Given those three the groups are independent. The grid is sheared to lie along the ridge, and zoomed once.
    """
    possible, level, points, logs = np.arange(length + 1), np.linspace(-5, 3, 161), [], []
    prior_of_effects = np.exp(-((level[:, None] - level) ** 2) / 200)
    for log_decay in np.linspace(-4, 2.8, 69):
        weights, ends = np.exp(np.exp(log_decay)) * (1 - (1 - np.exp(-np.exp(log_decay))) ** possible), (-45, 45)
        slope = np.polyfit(possible, weights, 1, w=np.sqrt(np.bincount(degrees, minlength=length + 1) + 0.01))[0]
        for _ in range(2):
            coefficient = np.linspace(*ends, 81)[:, None]
            edges, step = level - slope * coefficient, np.ptp(ends) / 80
            log_f = edges[..., None] * possible + coefficient[..., None] * weights
            log_f -= logsumexp(log_f, 2, comb(length, possible), keepdims=True)
            first, *others = (log_f[..., degrees[groups == each]].sum(2) for each in np.unique(groups))
            log = first - (edges**2 + coefficient**2) / 200 - ((log_decay - np.log(0.5)) / 0.75) ** 2 / 2
            for own in others:
                log += np.log(softmax(own, 1) @ prior_of_effects) + logsumexp(own, 1, keepdims=True)
            kept = coefficient[(log > log.max() - 15).any(1)]
            ends = kept.min() - step, kept.max() + step
        points.append(np.dstack(np.broadcast_arrays(edges, coefficient, np.exp(log_decay))).reshape(-1, 3))
        logs.append(log.ravel() + np.log(step))
    return np.concatenate(points), np.concatenate(logs)


def assert_has_the_tails(draws, points, log_density):
    """Means within 0.1 sd and sds within 10%, beyond two standard errors, which a long tail makes large for an sd."""
    from arviz_stats.base import array_stats

    draws, (mean, sd) = np.asarray(draws, float)[..., [0, -2, -1]], rows.moments(points, log_density)
    of_squares = rows.moments(((points - mean) / sd) ** 2, log_density)[1]
    size, of_sd = (array_stats.ess(draws, chain_axis=0, draw_axis=1, method=each) for each in ("bulk", "sd"))
    np.testing.assert_array_less(np.abs(draws.mean((0, 1)) - mean) / sd, 0.1 + 2 / size**0.5)
    np.testing.assert_array_less(np.abs(draws.std((0, 1)) / sd - 1), 0.1 + of_squares / of_sd**0.5)


def test_an_estimated_decay_keeps_its_ridge():
    """The exact sd of edges is 0.63, and 0.18 without the ridge."""
    davis = bj.datasets.load("davis")
    exact = curved_posterior(davis.to_adjacency()[:18].sum(1).astype(int), 14, np.zeros(18))
    table = bj.Model("edges + gwb1degree(0.5)", davis).fit(1, progress=False).summary()
    np.testing.assert_allclose(table["sd"], rows.moments(*exact)[1], rtol=0.15)


@slow
@pytest.mark.parametrize("end", ["i", "o"])
def test_curved_degree_models_of_the_monks_have_their_exact_posteriors(end):
    monks = bj.datasets.load("samplike")
    degrees = monks.to_adjacency().sum(int(end == "o")).astype(int)
    fit = bj.Model(f"edges + gw{end}degree(0.5)", monks).fit(1, progress=False)
    assert fit.summary()["ess_bulk"].min() >= 1000
    if end == "i":  # the grid does not reach the other's coefficient of edges
        assert_has_the_tails(fit.idata["posterior"]["theta"], *curved_posterior(degrees, 17, np.zeros(18)))


def through_exchange(model):
    def program():
        linear = numpyro.sample("linear", dist.Normal(0, 10).expand([len(model.names) - 1]))
        theta = jnp.append(linear, numpyro.sample("decay", dist.LogNormal(np.log(0.5), 0.75)))
        numpyro.sample("y", bj.ERGM(model, numpyro.deterministic("theta", theta)), obs=model.network)

    return run(bj.Exchange(program), draws=10_000).get_samples(True)["theta"]


@pytest.mark.parametrize(
    ("groups", "how"),
    [
        (5, "simulated"),
        *(pytest.param(*each, marks=slow) for each in [(10, "simulated"), (15, "langevin"), (6, "Exchange")]),
    ],
)
def test_a_ridge_is_kept_among_many_coefficients(groups, how):
    degrees, group = np.random.default_rng(5).negative_binomial(12, 0.77, 60), np.arange(60) % groups
    ties = [(row, 60 + (row + k) % 20) for row, degree in enumerate(degrees) for k in range(degree)]
    network = small_network(80, ties, first_mode=60, group=np.resize(group, 80))
    model = bj.Model("edges + b1factor('group') + gwb1degree(0.5)", network)
    draws = (
        through_exchange(model)
        if how == "Exchange"
        else model.fit(1, method=how, progress=False).idata["posterior"]["theta"]
    )
    assert_has_the_tails(draws, *curved_posterior(degrees, 20, group))


@pytest.mark.parametrize(
    "method", ["nuts", "simulated", *(pytest.param(x, marks=slow) for x in ("adjusted", "exchange", "langevin"))]
)
def test_a_cauchy_prior_keeps_its_tail_where_the_data_do_not_bound_it(method):
    fit = bj.Model("edges", small_network(8, []), prior=dist.Cauchy(0, 2.5)).fit(1, method=method, progress=False)
    angle = np.linspace(-1, 1, 20_001)[1:-1] * np.pi / 2
    grid = 2.5 * np.tan(angle)
    chances = np.cumsum(softmax(-28 * np.logaddexp(0, grid)))
    shares, levels = (
        np.interp(fit.idata["posterior"]["theta"].values.ravel(), grid, chances),
        np.array([0.01, 0.05, 0.5]),
    )
    errors = np.sqrt(levels * (1 - levels) / 1000)
    np.testing.assert_array_less(np.abs((shares[:, None] < levels).mean(0) - levels), 3 * errors)
    assert "edges on one side only" in fit.notes[0]


@slow
@pytest.mark.parametrize("how", ["simulated", "Exchange"])
def test_an_empty_network_keeps_the_tail_of_a_decay_among_many_coefficients(how):
    """Each of its rows is empty with a probability that sums over that row's degrees."""
    group, rng = np.arange(12) % 6, np.random.default_rng(0)
    network = small_network(20, [], first_mode=12, group=np.resize(group, 20))
    model = bj.Model("edges + b1factor('group') + gwb1degree(0.5)", network)
    points = np.column_stack([rng.normal(0, 10, (400_000, 7)), rng.lognormal(np.log(0.5), 0.75, 400_000)])
    degree, (edges, *levels, coefficient, decay) = np.arange(9), points.T[..., None]
    shared = np.log(comb(8, degree)) + coefficient * np.exp(decay) * (1 - (-np.expm1(-decay)) ** degree)
    log_likelihood = -2 * sum(logsumexp(shared + (edges + level) * degree, axis=1) for level in (0, *levels))
    draws = (
        through_exchange(model)
        if how == "Exchange"
        else model.fit(1, method=how, progress=False).idata["posterior"]["theta"]
    )
    assert_has_the_tails(draws, points[:, [0, -2, -1]], log_likelihood)
