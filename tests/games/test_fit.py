import math

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy.special import expit, logsumexp

import bergm_jax as bj
from bergm_jax import games
from bergm_jax.infer.draws import Draws
from tests.data import small_network
from tests.games.enumeration import Enumeration
from tests.games.rules import RULES, game_under
from tests.posteriors import EXACT, assert_matches, exact_model

NETWORK = small_network(5, [(0, 1), (0, 2), (1, 2), (2, 3)])
ENUMERATION = Enumeration(5, False, ["edges", "triangle"])


def exact_posterior(rule):
    """The mean and sd of the utilities under Normal(0, 1) priors, and the log evidence."""
    axis = np.linspace(-5, 5, 61)
    grid = np.stack(np.meshgrid(axis, axis), -1).reshape(-1, 2)
    logs = ENUMERATION.log_weights(grid, *RULES[rule][1:])
    joint = logs[:, ENUMERATION.number(NETWORK)] - logsumexp(logs, axis=1) - (grid**2).sum(1) / 2
    weights = np.exp(joint - logsumexp(joint))
    mean = weights @ grid
    return mean, np.sqrt(weights @ (grid - mean) ** 2), logsumexp(joint) + np.log(np.diff(axis)[0] ** 2 / (2 * np.pi))


@pytest.mark.parametrize("rule", RULES)
def test_the_posterior_of_the_utilities_equals_enumeration(rule):
    table = game_under(rule, "edges + triangle", NETWORK, prior=dist.Normal(0, 1)).fit(1, progress=False).summary()
    mean, sd, _ = exact_posterior(rule)
    assert table.index.tolist() == ["edges", "triangle"]
    assert (np.abs(table["mean"] - mean) < 4 * table["mcse_mean"]).all()
    assert table["sd"].tolist() == pytest.approx(sd, rel=0.1)


def test_the_evidence_of_a_game_counts_its_rule():
    fit = game_under("symphonic", "edges + triangle", NETWORK, prior=dist.Normal(0, 1)).fit(1, ess=300, progress=False)
    assert bj.compare({"game": fit}, 1)["log_evidence"].item() == pytest.approx(
        exact_posterior("symphonic")[2], abs=0.1
    )
    assert "under symphonic control" in repr(fit) and "offset, -1.099" in repr(fit)
    assert "under symphonic control" in repr(fit.extend(500, 1, progress=False))


def test_a_game_estimates_its_taper_as_the_model_with_its_offset_does():
    """Under unilateral control the offset is 0."""
    case = EXACT[name := "triangle_moderate_estimated"]
    options = {"prior": dist.Normal(0, 5), "taper": bj.Taper("estimate", terms=case["tapered"])}
    table = game_under("unilateral", case["formula"], exact_model(name).network, **options).fit(
        1, ess=200, progress=False
    )
    assert_matches(table.summary(), [*case["mean"], case["r_mean"]], [*case["sd"], case["r_sd"]])


@pytest.mark.parametrize("rule", [pytest.param(x, marks=[pytest.mark.slow] * (x != "epibolic")) for x in RULES])
def test_fitting_a_played_network_recovers_the_utilities(rule):
    utility, theta = games.edges() + games.reciprocity() + games.cycles(), [-1.5, 1.2, -0.3]
    played = game_under(rule, utility, small_network(40, [(0, 1)], directed=True)).play(theta, 200, seed=1).network
    table = game_under(rule, utility, played).fit(1, ess=300, progress=False).summary()
    assert (np.abs(table["mean"] - theta) < 3 * table["sd"]).all()
    assert table["sd"]["edges"] < math.log(3) / 3


def given(utility, control, theta, **options):
    game = games.Game(utility, NETWORK, control=control, **options)
    return games.GameFit(game, Draws("given", {"theta": np.asarray(theta, float)[None]}, {}, {}))


def test_another_rule_gives_its_enumerated_equilibrium():
    theta = np.array([[-0.5, 0.4], [0.1, -0.3]])
    result = given("edges + triangle", "epibolic", theta).counterfactual(1, control="symphonic", draws=2, networks=1000)
    for table, rule in ((result.baseline, "epibolic"), (result.statistics, "symphonic")):
        exact = ENUMERATION.equilibrium(theta, *RULES[rule][1:]) @ ENUMERATION.statistics
        assert table.to_numpy() == pytest.approx(exact, abs=0.3)


def test_the_interval_of_a_change_is_that_of_the_posterior():
    theta = np.random.default_rng(0).normal(0.5, 0.3, 400)
    fit = given("edges", "unilateral", theta[:, None])
    result = fit.counterfactual(1, utility={"edges": lambda x: -x}, draws=400)
    exact = 10 * (expit(-theta) - expit(theta))
    row = result.summary().loc["edges"]
    assert row["change"] == pytest.approx(exact.mean(), abs=0.1)
    assert row["sd"] == pytest.approx(exact.std(), rel=0.06)
    assert np.mean([network.n_ties for network in result.networks]) == pytest.approx(row["counterfactual"], abs=0.3)


def test_a_rule_acts_even_if_ties_have_no_utility_of_their_own():
    table = given("triangle", "symphonic", [[0.7]]).counterfactual(1, utility={"triangle": 0}).summary()
    assert table["counterfactual"].tolist() == pytest.approx([10 / 64, 10 / 4], abs=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Say what differs"),
        ({"utility": {"edge": 1}}, "Did you mean 'edges'"),
        ({"utility": {"edges": "much"}}, "finite number"),
        ({"utility": [1, 2]}, "utility maps"),
    ],
)
def test_a_counterfactual_that_is_not_one_is_refused(options, message):
    with pytest.raises(bj.InputError, match=message):
        given("edges", "unilateral", [[0]]).counterfactual(**options)


def test_a_tapered_fit_has_no_counterfactuals():
    with pytest.raises(bj.InputError, match="A taper holds"):
        given("edges + triangle", "symphonic", [[0, 0]], taper=bj.Taper()).counterfactual(control="epibolic")


def test_the_only_offset_is_that_of_the_rule():
    with pytest.raises(bj.FormulaError, match="no offset"):
        games.Game("edges + offset(triangle)", NETWORK, control="symphonic")
