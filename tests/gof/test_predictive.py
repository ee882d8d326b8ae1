import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

import bergm_jax as bj
from bergm_jax.gof import Check, posterior_predictive
from bergm_jax.infer.draws import Draws
from bergm_jax.results.gof import GoodnessOfFit
from tests.data import small_network
from tests.games.enumeration import Enumeration

NETWORK = small_network(5, [(0, 1), (0, 2), (1, 2), (2, 3)], **{"$x$": [1, 1, 2, 2, 2]})
ENUMERATION = Enumeration(5, False, ["edges", "triangle"])
THETA = np.array([[-1.5, 0.3], [0.4, 0.5]])


def fit_at(model, theta, **variables):
    """A fit with a chain at each row of `theta`."""
    variables = {name: np.repeat(rows[:, None], 50, 1) for name, rows in ({"theta": theta} | variables).items()}
    return bj.Fit(model, Draws("given", variables, {}, {}))


def exact_means(theta, tau):
    logs = ENUMERATION.statistics @ theta - (ENUMERATION.statistics - [4, 1]) ** 2 @ tau
    return np.exp(logs) @ ENUMERATION.statistics / np.exp(logs).sum()


@pytest.mark.parametrize("tau", [None, np.array([[0, 0.5], [0.1, 0.2]])])
def test_each_network_is_simulated_at_its_own_draw(tau):
    model = bj.Model("edges + triangle", NETWORK).specification
    repeated = None if tau is None else np.repeat(tau, 1000, 0)
    checks = posterior_predictive(model, np.repeat(THETA, 1000, 0), np.random.default_rng(1), repeated)
    statistics = checks["statistics"].simulated
    for row, part in enumerate(np.split(statistics.to_numpy(), 2)):
        wanted = exact_means(THETA[row], np.zeros(2) if tau is None else tau[row])
        assert (np.abs(part.mean(0) - wanted) < 4 * part.std(0) / 1000**0.5).all()
    assert (checks["triadcensus"].simulated["3"] == statistics["triangle"]).all()
    assert (checks["distance"].simulated["1"] == statistics["edges"]).all()


def test_gof_obeys_the_taper_and_draws_on_every_chain():
    gof = fit_at(bj.Model("edges + triangle", NETWORK, taper=bj.Taper(tau=0.3)), THETA).gof(1, draws=2000)
    table = gof.summary().loc["statistics"]
    wanted = np.mean([exact_means(theta, [0, 0.3]) for theta in THETA], axis=0)
    assert table["observed"].tolist() == [4, 1]
    assert (np.abs(table["mean"] - wanted) < 4 * table["sd"] / 2000**0.5).all()


def test_unobserved_dyads_are_filled_in_at_each_draw():
    network = small_network(5, NETWORK.ties, missing=[(0, 4), (1, 4), (3, 4)])
    gof = fit_at(bj.Model("edges", network), np.array([[-30.0], [30.0]])).gof(1, draws=10)
    assert gof.checks["statistics"].completed["edges"].tolist() == [4] * 5 + [7] * 5
    assert gof.summary().loc["statistics", "edges"][["observed", "mean"]].tolist() == [5.5, 5]
    assert gof.checks["distance"].observed["Inf"] == 2
    assert "means over completions" in repr(gof)


def test_gof_obeys_constraints_and_shows_the_counts_of_a_curved_term():
    gof = fit_at(bj.Model("gwesp()", NETWORK, constraints="edges"), np.array([[0.5, 0.5]])).gof(1)
    assert (gof.checks["distance"].simulated["1"] == 4).all()
    assert gof.checks["statistics"].simulated["esp#1"].tolist() == gof.checks["espartners"].simulated["1"].tolist()
    assert gof.checks["statistics"].simulated["esp#1"].nunique() > 1


def test_p_is_twice_the_smaller_tail_and_counts_equal_values():
    simulated = pd.DataFrame({"low": np.arange(10.0), "beyond": np.arange(10.0), "constant": 3.0})
    simulated["rounded"] = np.arange(10.0) + 1e-6
    observed = pd.Series({"low": 1, "beyond": 12, "constant": 3, "rounded": 0})
    assert GoodnessOfFit({"statistics": Check(observed, simulated)}).summary()["p"].tolist() == [0.4, 0, 1, 0.2]


@pytest.fixture(scope="module")
def fit():
    return fit_at(bj.Model("edges + nodematch('$x$')", NETWORK), THETA)


def test_the_same_seed_gives_the_same_checks(fit):
    assert fit.gof(1).summary().equals(fit.gof(1).summary())
    assert not fit.gof(1).summary().equals(fit.gof(2).summary())


def test_checks_become_groups_that_arviz_plots_and_saves(fit, tmp_path):
    fit.gof(1, draws=500)
    gof = fit.gof(1, draws=30)
    assert fit.idata["posterior_predictive"]["degree"].dims == ("chain", "draw", "degree_value")
    assert np.array_equal(fit.idata["posterior_predictive"]["degree"][0], gof.checks["degree"].simulated)
    assert fit.idata["observed_data"]["distance"].sel(distance_value="Inf") == 4
    az.plot_ppc_dist(fit.idata, var_names=["degree"], kind="ecdf", num_samples=5)
    plt.close("all")
    fit.idata.to_netcdf(tmp_path / "fit.nc")
    assert np.array_equal(az.from_netcdf(tmp_path / "fit.nc")["observed_data"]["statistics"], [4, 2])


def test_the_plot_draws_the_data_over_the_simulations(fit):
    gof = fit.gof(1)
    figure = gof.plot()
    assert len(figure.axes) == 6
    assert figure.axes[0].get_xticklabels()[1].get_text() == r"nodematch.\$x\$"
    assert figure.axes[1].lines[0].get_ydata().tolist() == [1, 1, 2, 1, 0]
    assert [axes.get_xlabel() for axes in gof.plot(["distance"]).axes] == ["geodesic distance"]
    plt.close("all")


def test_bad_options_are_refused(fit):
    with pytest.raises(bj.InputError, match="draws must be"):
        fit.gof(draws=0)
    with pytest.raises(bj.InputError, match="Did you mean 'degree'"):
        fit.gof(1).plot("idegree")
