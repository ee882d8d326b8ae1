import itertools

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy.special import logsumexp

import bergm_jax as bj
from tests import brute
from tests.data import small_network
from tests.posteriors import assert_matches

TIES = [(0, 1), (0, 4), (1, 4), (2, 3), (1, 2)]
NETWORK = small_network(5, TIES, team=["a", "a", "b", None, None], age=[1, 2, 3, 4, np.nan])
FORMULA, TEAMS = "edges + nodematch('team') + triangle", {"team": {"a": 0.3, "b": 0.7}}


@pytest.mark.slow
def test_posterior_of_coefficients_and_blanks_equals_enumeration():
    y, observed = brute.every_network(5, False), sum(1 << brute.dyads(5, False).index(tie) for tie in TIES)
    grid = np.array(list(itertools.product(np.linspace(-6, 6, 31), repeat=3)))
    fillings, log_posterior = list(itertools.product("ab", repeat=2)), []
    for filling in fillings:
        team = np.array([*"aab", *filling])
        statistics = np.column_stack([brute.edges(y), brute.edges(y * (team[:, None] == team)), brute.triangles(y)])
        excess, counts = np.unique(statistics - statistics[observed], axis=0, return_counts=True)
        log_prior = np.log([TEAMS["team"][level] for level in filling]).sum() - (grid**2).sum(1) / (2 * 1.5**2)
        log_posterior.append(log_prior - logsumexp(grid @ excess.T, axis=1, b=counts))
    weights = brute.probabilities(np.ravel(log_posterior)).reshape(4, -1)
    mean = weights.sum(0) @ grid

    fit = bj.Model(FORMULA, NETWORK, prior=dist.Normal(0, 1.5), impute=TEAMS).fit(seed=1, ess=600, progress=False)
    assert_matches(fit.summary(), mean, np.sqrt(weights.sum(0) @ (grid - mean) ** 2))
    np.testing.assert_allclose(
        (fit.imputed["team"] == "a").mean(), weights.sum(1) @ (np.array(fillings) == "a"), atol=0.07
    )


def test_blanks_follow_their_distributions_when_the_data_say_nothing():
    prior = dict.fromkeys(["nodecov.age", "nodematch.team"], dist.Normal(0, 1e-4))
    network = small_network(5, TIES, team=["a", "a", "b", "b", None], age=[1, 2, 3, 4, np.nan])
    impute = TEAMS | {"age": dist.Normal(10, 2)}
    model = bj.Model("edges + nodecov('age') + nodematch('team')", network, prior=prior, impute=impute)
    imputed = model.fit(seed=1, ess=200, progress=False).imputed
    assert (imputed["age", 4].mean(), imputed["age", 4].std()) == pytest.approx((10, 2), abs=0.3)
    assert (imputed["team", 4] == "a").mean() == pytest.approx(0.3, abs=0.07)


@pytest.mark.parametrize(
    ("impute", "message"),
    [
        (None, "no value for node 3, 4.*impute="),
        ({"Team": {"a": 1}}, "Did you mean 'team'"),
        ({"team": {"a": 0.5, "c": 0.5}}, "No node has team = 'c'"),
        ({"team": {"a": 0.5}}, "add up to 1"),
        ({"team": dist.Normal()}, "probabilities by level"),
    ],
)
def test_bad_distribution_is_refused(impute, message):
    with pytest.raises(bj.InputError, match=message):
        bj.Model(FORMULA, NETWORK, impute=impute)


@pytest.mark.parametrize("use", [bj.Model.mle, bj.Model.mple, lambda model: model.simulate([0, 0, 0], 5)])
def test_what_would_use_one_arbitrary_filling_is_refused(use):
    with pytest.raises(bj.InputError, match="only fit"):
        use(bj.Model(FORMULA, NETWORK, impute=TEAMS))


@pytest.mark.parametrize("constraints", ["blockdiag('team')", "Dyads(fix=~nodematch('team'))"])
def test_constraint_that_would_use_one_arbitrary_filling_is_refused(constraints):
    network = small_network(5, [(0, 1)], team=["a", "a", "b", None, None])
    with pytest.raises(bj.InputError, match="read an attribute with blanks"):
        bj.Model("edges", network, constraints=constraints, impute=TEAMS)
