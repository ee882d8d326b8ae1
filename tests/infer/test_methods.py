"""Each method, asked for by name, at a precision that would show a bias of a few hundredths of an sd."""

import numpy as np
import pytest

import bergm_jax as bj
from tests import rows

DEGREES = np.random.default_rng(3).negative_binomial(4, 0.6, 24)


def assert_within_four_standard_errors(fit, grid, log_likelihood, ess):
    log_density = log_likelihood - (grid**2).sum(1) / 200
    (mean, sd), table = rows.moments(grid, log_density), fit.summary()
    error_of_squares = rows.moments(((grid - mean) / sd) ** 2, log_density)[1]
    assert table["ess_bulk"].min() >= ess
    np.testing.assert_array_less(np.abs(table["mean"] - mean), 4 * table["mcse_mean"])
    np.testing.assert_array_less(np.abs((table["sd"] / sd) ** 2 - 1), 4 * error_of_squares / table["ess_bulk"] ** 0.5)


@pytest.mark.parametrize(
    ("method", "ess"),
    [
        ("simulated", 20_000),
        ("adjusted", 5000),
        ("exchange", 8000),
        ("langevin", 3000),
        pytest.param("exchange", 50_000, marks=pytest.mark.slow),
        pytest.param("langevin", 20_000, marks=pytest.mark.slow),
    ],
)
def test_a_method_that_simulates_has_no_bias(method, ess):
    model = bj.Model("edges + gwodegree(0.7, fixed=TRUE)", rows.with_out_degrees(DEGREES))
    fit, grid = (
        model.fit(1, ess=ess, method=method, progress=False),
        rows.mesh(np.linspace(-3, 0, 200), np.linspace(-7, 4, 200)),
    )
    assert fit.method == method
    assert_within_four_standard_errors(fit, grid, rows.log_likelihood(grid, DEGREES, statistics=rows.weighted), ess)


def test_nuts_has_no_bias():
    """Of Sampson's 153 pairs of monks, 28 are mutual and 32 have one tie."""
    fit = bj.Model("edges + mutual", bj.datasets.load("samplike")).fit(1, ess=20_000, method="nuts", progress=False)
    grid = rows.mesh(np.linspace(-3.2, -0.5, 200), np.linspace(0, 5, 200))
    log_likelihood = grid @ [88, 28] - 153 * np.log(1 + 2 * np.exp(grid[:, 0]) + np.exp(grid @ [2, 1]))
    assert fit.method == "nuts"
    assert_within_four_standard_errors(fit, grid, log_likelihood, 20_000)


@pytest.mark.parametrize(
    ("method", "taper", "message"),
    [("nuts", None, "needs an exact likelihood"), ("langevin", "estimate", "cannot estimate")],
)
def test_a_method_that_does_not_suit_the_model_is_refused(method, taper, message):
    model = bj.Model("edges + triangle", bj.datasets.load("flomarriage"), taper=taper and bj.Taper(taper))
    with pytest.raises(bj.InputError, match=message):
        model.fit(method=method)
