import arviz as az
import jax
import numpy as np
import numpyro.distributions as dist
import pytest

import bergm_jax as bj
from bergm_jax.infer.predict.networks import from_umbrella
from bergm_jax.simulate.simulator import Simulator
from tests import brute
from tests.data import small_network
from tests.posteriors import EXACT, exact_model

FLORENCE = bj.datasets.load("flomarriage")


@pytest.fixture(scope="module")
def model():
    return bj.Model("edges + gwesp(0.5, fixed=TRUE)", FLORENCE)


def draws(fit):
    return fit.idata["posterior"]["theta"].values


@pytest.mark.parametrize("method", ["auto", "exchange"])
def test_same_seed_gives_the_same_draws(model, method):
    first, again, other = (model.fit(seed, ess=200, method=method, progress=False) for seed in (1, 1, 2))
    np.testing.assert_array_equal(draws(first), draws(again))
    assert draws(first)[0, 0, 0] != draws(other)[0, 0, 0]


def test_arviz_reads_the_fit_and_agrees_with_its_summary(model, capsys):
    fit = model.fit(seed=1, chains=3)
    theta, ours, theirs = fit.idata["posterior"]["theta"], fit.summary(), az.summary(fit.idata, round_to="none")
    assert "ESS" in capsys.readouterr().err
    assert (theta.dims, theta.sizes["chain"], list(theta["term"])) == (("chain", "draw", "term"), 3, model.names)
    assert "accepted" in fit.idata["sample_stats"]
    np.testing.assert_allclose(ours[["mean", "r_hat"]], theirs[["mean", "r_hat"]].astype(float), rtol=1e-6)
    assert (ours["ess_bulk"].to_numpy() < theirs["ess_bulk"].to_numpy()).all()
    assert "gwesp.fixed.0.5" in repr(fit)
    assert "Normal(0, 10)" in repr(model)


def test_fit_works_in_double_precision_and_changes_no_global_setting(model):
    with jax.enable_x64(True):
        double = model.fit(seed=1, method="exchange", ess=300, progress=False).summary()
    single = model.fit(seed=1, progress=False).summary()
    assert (np.abs(double["mean"] - single["mean"]) < 0.25 * single["sd"]).all()
    assert not jax.config.jax_enable_x64


@pytest.mark.parametrize(
    "options", [{"ess": 0}, {"chains": 0}, {"method": "nuts"}, {"method": "gibbs"}, {"seed": -1}, {"seed": "a"}]
)
def test_bad_option_is_refused(model, options):
    with pytest.raises(bj.InputError, match=next(iter(options))):
        model.fit(**options)


@pytest.mark.parametrize("theta", [[1], [0, np.nan], {"edge": 1}, "text"])
def test_bad_coefficients_are_refused(model, theta):
    with pytest.raises(bj.InputError):
        model.simulate(theta, 10)


@pytest.mark.parametrize("options", [{}, {"kernel": "gibbs"}, {"vmap": 16}])
def test_simulated_networks_are_independent_and_have_their_statistics(model, options):
    simulated = model.simulate({"gwesp.fixed.0.5": 0, "edges": -1.5}, 800, seed=0, **options)
    ties, chance = simulated.statistics["edges"], 1 / (1 + np.exp(1.5))
    assert ties.mean() == pytest.approx(120 * chance, abs=0.5)
    assert abs(ties.autocorr()) < 0.2
    y = np.stack([network.to_adjacency() for network in simulated.networks]).astype(int)
    np.testing.assert_allclose(simulated.statistics, np.column_stack([brute.edges(y), brute.gwesp(y, 0.5)]), atol=1e-2)


def test_simulation_through_umbrella_windows_equals_enumeration():
    case = EXACT["triangle_clustered_r2"]
    model, theta = exact_model(case["id"]).specification, np.array(case["mle"])
    simulator = Simulator(model, theta, np.random.default_rng(0))
    excess, ties = from_umbrella(simulator, np.tile(model.natural(theta), (1000, 1)))
    assert (np.abs(excess.mean(0)) < 0.15 * excess.std(0)).all()
    assert list(map(len, ties)) == (excess[:, 0] + case["observed"][0]).tolist()


def test_an_estimated_r_is_held_at_its_posterior_median():
    case, model = EXACT[name := "triangle_moderate_estimated"], exact_model(name)
    held = model.at_estimated_r
    assert held.taper.r == pytest.approx(case["r_mean"], abs=0.5 * case["r_sd"])
    assert repr(held) == repr(exact_model(name, taper=bj.Taper(held.taper.r, terms=case["tapered"])))
    assert held.at_estimated_r is held
    assert bj.ERGM(model, [0.0, 0.0]).models == (held,)
    assert bj.ERGM(model, [0.0, 0.0], tau=[0.1, 0.1]).models == (model,)


def test_estimated_taper_adds_r_and_tau_to_the_posterior():
    fit = exact_model("triangle_moderate_estimated").fit(seed=1, ess=200, progress=False)
    posterior = fit.idata["posterior"]
    np.testing.assert_allclose(posterior["tau"], 1 / (posterior["r"].values[..., None] ** 2 * [10, 4]))
    assert {"tau", "kurtosis", "bias", "self_centred"} <= set(fit.summary())


def test_degeneracy_finds_two_phases_and_the_taper_removes_them():
    network = bj.datasets.load("kapferer")
    plain, tapered = (bj.Model("edges + triangle", network, taper=t).degeneracy(seed=0) for t in (None, bj.Taper()))
    assert plain.is_degenerate
    assert plain.summary().loc["triangle", "from_dense"] == pytest.approx(39 * 38 * 37 / 6, rel=0.01)
    assert not tapered.is_degenerate
    assert len(plain.plot().axes) == 4


def test_names_stay_text_in_a_notebook():
    estimate = bj.Model(
        "nodefactor('x')", small_network(4, [(0, 1), (1, 2)], x=["a", "a", "b<script>", "b<script>"])
    ).mle()
    assert "b&lt;script&gt;" in estimate._repr_html_()


def test_another_network_and_prior_compile_nothing(caplog):
    def fit(name, sd):
        model = bj.Model(
            "edges + degree(1) + gwesp(0.25, fixed=TRUE)", bj.datasets.load(name), prior=dist.Normal(0, sd)
        )
        return model.fit(seed=1, ess=100 * sd, progress=False)

    with jax.log_compiles():
        fit("flomarriage", 2)
        assert "Compiling" in caplog.text
        caplog.clear()
        fit("flobusiness", 3)
    assert "Compiling" not in caplog.text
