import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import bergm_jax as bj
from bergm_jax.multilevel import MultilevelModel
from tests.data import small_network
from tests.hierarchy import HIERARCHY, HIERARCHY_MEAN, HIERARCHY_SD
from tests.posteriors import EXACT, assert_matches, exact_model

PRIOR = {"mu.edges": dist.Normal(0, 2), "triangle": dist.Normal(0, 2), "sigma.edges": dist.HalfNormal(1)}


def fit_hierarchy(**options):
    return MultilevelModel("edges + triangle", HIERARCHY, varying="edges", prior=PRIOR).fit(
        1, progress=False, **options
    )


def assert_is_the_exact_hierarchy(fit):
    table = pd.concat([fit.summary().loc[["mu.edges", "sigma.edges", "triangle"]], fit.networks.summary()[::2]])
    assert_matches(table, HIERARCHY_MEAN, HIERARCHY_SD)


@pytest.fixture(scope="module")
def hierarchy():
    return fit_hierarchy()


def test_tiny_networks_are_enumerated_and_have_the_exact_posterior(hierarchy):
    assert hierarchy.method == "nuts"
    assert hierarchy.summary()["ess_bulk"].min() >= 1000
    assert_is_the_exact_hierarchy(hierarchy)


def test_simulated_likelihoods_give_the_exact_posterior_and_count_in_the_ess():
    fit = fit_hierarchy(ess=400, method="simulated")
    assert_is_the_exact_hierarchy(fit)
    assert (fit.summary()["ess_bulk"] < fit.idata["posterior"].attrs["simulation_ess"]).all()


def test_each_network_holds_its_own_estimated_r_which_a_saved_fit_keeps(tmp_path):
    networks, taper = [HIERARCHY[1], HIERARCHY[3]], bj.Taper("estimate")
    model = MultilevelModel("edges + triangle", networks, varying=None, taper=taper)
    tapers = {"1": bj.Model("edges + triangle", networks[1], taper=taper).at_estimated_r.taper}
    assert model.models["1"].taper == tapers["1"] != taper
    model.fit(1, ess=100, progress=False).save(tmp_path / "fit.nc")
    assert bj.load(tmp_path / "fit.nc").model.taper == tapers | {"0": model.models["0"].taper}


@pytest.mark.slow
def test_a_report_gives_the_taper_of_each_network(tmp_path):
    networks, tapers = {"a": HIERARCHY[2], "b": HIERARCHY[3]}, {"a": bj.Taper(1), "b": bj.Taper(3)}
    fit = MultilevelModel("edges + triangle", networks, varying=None, taper=tapers).fit(1, ess=100, progress=False)
    fit.report(tmp_path / "fit.html", 1)
    assert "on triangle, with r = 1 for network a; r = 3 for network b." in (tmp_path / "fit.html").read_text("utf-8")


def test_the_same_seed_gives_the_same_draws(hierarchy):
    pd.testing.assert_frame_equal(fit_hierarchy().summary(), hierarchy.summary())


def test_each_network_has_a_fit_of_its_own_model_that_can_be_checked(hierarchy):
    assert hierarchy.idata["posterior"]["theta"].dims == ("chain", "draw", "network", "term")
    assert hierarchy.networks[3].model.network == HIERARCHY[3]
    checks = hierarchy.gof(1, draws=50, networks=[2, 3])
    assert list(checks) == ["2", "3"]
    assert checks.summary().loc["3"]["observed"].iloc[0] == HIERARCHY[3].n_ties
    for whole_fits_only in ("evidence", "extend", "report", "save"):
        with pytest.raises(bj.InputError, match="larger model"):
            getattr(hierarchy.networks[3], whole_fits_only)(100)
    assert "9" not in hierarchy.networks


def test_a_network_keeps_a_coefficient_that_it_says_nothing_about():
    networks = [small_network(2, [(0, 1)]), small_network(4, [(0, 1), (1, 2), (0, 2)])]
    fit = MultilevelModel("edges + triangle", networks, varying=None).fit(1, ess=100, progress=False)
    np.testing.assert_allclose(fit.networks[0].summary()["mean"], fit.summary()["mean"], rtol=1e-6)


def classes(rng):
    """Directed networks of many sizes with independent pairs, in two groups."""
    data = pd.DataFrame({"network": range(40), "school": ["a", "b"] * 20, "age": rng.normal(12, 2, 40)})
    networks = []
    for _, school, age in data.itertuples(index=False):
        n, common = int(rng.integers(18, 31)), rng.standard_normal()
        edges = 1.0 - np.log(n) + 0.2 * (age - data["age"].mean()) + 0.4 * common
        mutual = 1.0 + (school == "b") + 0.5 * (-0.8 * common + 0.6 * rng.standard_normal())
        odds, pairs = np.exp([0, edges, edges, 2 * edges + mutual]), np.transpose(np.triu_indices(n, 1))
        state = rng.choice(4, len(pairs), p=odds / odds.sum())
        networks.append(small_network(n, np.vstack([pairs[state & 1 == 1], pairs[state > 1][:, ::-1]]), True))
    return networks, data


@pytest.fixture(scope="module")
def schools():
    networks, data = classes(np.random.default_rng(1))
    options = {"data": data[::-1], "covariates": "age", "groups": "school", "size_offset": True, "correlated": True}
    return MultilevelModel("edges + mutual", networks, varying="all", **options).fit(1, ess=200, progress=False)


def test_covariates_groups_the_size_offset_and_correlations_are_recovered(schools):
    truth = {"mu.edges": 1, "mu.mutual": 1, "edges:school.b": 0, "mutual:school.b": 1, "edges:age": 0.2}
    truth |= {"sigma.edges": 0.4, "sigma.mutual": 0.5, "cor.edges.mutual": -0.8}
    table = schools.summary()
    assert list(table.index) == list(truth)
    assert ((table["mean"] - list(truth.values())).abs() < 3 * table["sd"]).all()
    assert table["sd"].max() < 0.3
    difference = schools.groups().loc["b - a", "mutual"]
    assert difference["mean"] == pytest.approx(table["mean"]["mutual:school.b"])
    assert difference["p_positive"] > 0.99


def test_a_new_network_gets_the_populations_spread_and_its_own_size_and_covariates(schools):
    new, covariates = small_network(25, [], True), {"school": "b", "age": schools.model.data["age"].mean() + 1}
    theta, mean = schools.new_coefficients(new, covariates, 1, draws=4000), schools.summary()["mean"]
    expected = mean[["mu.edges", "edges:school.b", "edges:age"]].sum() - np.log(25)
    assert theta["edges"].mean() == pytest.approx(expected, abs=0.03)
    assert theta["edges"].std() > mean["sigma.edges"]
    assert theta.corr().iloc[0, 1] == pytest.approx(mean["cor.edges.mutual"], abs=0.1)
    single, both = np.exp(theta["edges"]), np.exp(2 * theta["edges"] + theta["mutual"])
    ties = 25 * 24 * (single + both) / (1 + 2 * single + both)
    predicted = schools.predict(new, covariates, 1, draws=300)
    assert predicted.statistics["edges"].mean() == pytest.approx(ties.mean(), abs=4 * ties.std() / 300**0.5)
    assert predicted.networks[0].n_ties == predicted.statistics["edges"][0]
    with pytest.raises(bj.InputError, match="'age' in covariates"):
        schools.predict(new, {"school": "b"})


def test_levels_mean_the_same_in_networks_that_lack_some():
    networks = {
        "all": small_network(4, [(0, 1), (1, 2), (2, 3)], role=list("abcc")),
        "no a": small_network(3, [(0, 1), (1, 2)], role=list("bbc")),
        "only a": small_network(2, [(0, 1)], role=list("aa")),
    }
    formula = "edges + nodefactor('role') + nodematch('role', levels=2) + nodemix('role', levels2=2:3) + kstar(2)"
    model = MultilevelModel(formula, networks, varying=None)
    columns = ["edges", "nodefactor.role.b", "nodefactor.role.c", "nodematch.role", "mix.role.a.b", "mix.role.b.b"]
    assert model.names == [*columns, "kstar2"]
    expected = [[3, 2, 3, 0, 1, 0, 2], [2, 3, 1, 1, 0, 1, 1], [1, 0, 0, 0, 0, 0, 0]]
    np.testing.assert_array_equal(model.observed, expected)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["missing_dyads", "max_degree_3", "curved_gwesp"])
def test_beside_a_network_that_says_nothing_the_posterior_is_that_of_one_model(name):
    one = exact_model(name)
    unobserved = small_network(3, [], missing=[(0, 1), (0, 2), (1, 2)])
    prior = one.stated.given_prior
    prior = prior if isinstance(prior, dict) else dict.fromkeys(one.names, prior)
    options = {"prior": prior, "constraints": one.constraints}
    fit = MultilevelModel(one.formula, [one.network, unobserved], varying=None, **options).fit(1, progress=False)
    assert_matches(fit.summary(), EXACT[name]["mean"], EXACT[name]["sd"])


@pytest.mark.slow
def test_a_degenerate_network_is_named():
    networks = {"tailors": bj.datasets.load("kapferer"), "tiny": HIERARCHY[0]}
    with pytest.raises(bj.DegeneracyError, match="Network tailors"):
        MultilevelModel("edges + triangle", networks, varying="edges").fit(1, progress=False)


DATA = pd.DataFrame({"x": range(6), "twice": range(0, 12, 2), "same": 1})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"networks": HIERARCHY[:1]}, "at least two networks"),
        ({"networks": [HIERARCHY[0], small_network(3, [(0, 1)], True)]}, "of one kind"),
        ({"networks": [HIERARCHY[0], "file.csv"]}, "not a Network"),
        ({"varying": ["edge"]}, "Did you mean 'edges'"),
        ({"data": DATA[1:]}, "no row for the networks"),
        ({"data": DATA, "covariates": "y"}, "no covariate 'y'"),
        ({"data": DATA, "groups": "same"}, "same for all networks"),
        ({"data": DATA, "covariates": ["x", "twice"]}, "edges:x and edges:twice cannot be told apart"),
        ({"prior": {"edges": dist.Normal()}}, "Did you mean 'mu.edges'"),
        ({"prior": {"sigma.edges": dist.Normal()}}, "must be positive"),
        ({"taper": {0: bj.Taper()}}, "one for each network"),
        ({"formula": "sociality", "networks": [HIERARCHY[0], small_network(3, [])]}, "some networks and not in others"),
    ],
)
def test_bad_input_is_refused_by_name(options, message):
    with pytest.raises(bj.BergmError, match=message):
        MultilevelModel(**{"formula": "edges + triangle", "networks": HIERARCHY, "varying": "edges"} | options).fit(1)
