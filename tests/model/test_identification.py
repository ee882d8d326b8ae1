"""Statistics that cannot vary, and coefficients that are infinite."""

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy.optimize import minimize
from scipy.special import logit, logsumexp

import bergm_jax as bj
from tests import brute
from tests.data import real_network, small_network
from tests.posteriors import assert_matches

TIES = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (4, 5), (1, 4)]
NETWORK = small_network(6, TIES, group=list("aaaabc"), side=list("ababab"), age=[1.5, 2, 3, 5, 8, 13.1])
LONELY = "edges + nodematch('group', diff=TRUE)"
RING = small_network(6, [(0, 1), (1, 2), (2, 3), (3, 4), (4, 5), (0, 5)], side=list("ababab"))


def test_match_of_a_level_with_one_member_is_dropped_with_a_note():
    model = bj.Model(LONELY, NETWORK)
    estimate = model.mle()
    assert estimate.coef.to_dict() == pytest.approx(
        {"edges": logit(3 / 9), "nodematch.group.a": logit(4 / 6) - logit(3 / 9)}
    )
    assert "Dropped nodematch.group.b and nodematch.group.c" in estimate.notes[1]
    for theta in (estimate.coef, estimate.coef.to_numpy()):
        assert model.log_odds(theta, [(0, 1), (4, 5)]).tolist() == pytest.approx([logit(4 / 6), logit(3 / 9)])


@pytest.mark.slow
def test_fit_that_dropped_a_coefficient_is_loaded_as_it_was_saved(tmp_path):
    prior = {"edges": dist.Normal(0, 2), "nodematch.group.b": dist.Normal(0, 1)}
    fit = bj.Model(LONELY, NETWORK, prior=prior).fit(1, ess=100, progress=False)
    fit.save(tmp_path / "fit.nc")
    loaded = bj.load(tmp_path / "fit.nc")
    assert loaded.summary().equals(fit.summary())
    assert list(loaded.summary().index) == ["edges", "nodematch.group.a"]
    assert loaded.notes == fit.notes and "Dropped nodematch.group.b" in fit.notes[0]


def test_prior_with_a_place_for_a_constant_statistic_is_refused():
    with pytest.raises(bj.IdentificationError, match=r"nodematch\.group\.b has the same value"):
        bj.Model(LONELY, NETWORK, prior=dist.Normal(np.arange(4.0), 1)).fit()


@pytest.mark.parametrize(
    ("formula", "network", "constraints", "kept"),
    [
        ("edges + triangle + nodecov('age')", NETWORK, "edges", ["triangle", "nodecov.age"]),
        *(
            pytest.param(*case, marks=pytest.mark.slow)
            for case in [
                ("triangle + edges + kstar(2) + gwdegree() + nodecov('age')", NETWORK, "degrees", ["triangle"]),
                ("edges + gwesp(0.5, fixed=TRUE)", RING, "blocks('side', levels2=c(1, 3))", ["edges"]),
                ("edges + gwesp()", RING, "blocks('side', levels2=c(1, 3))", ["edges"]),
            ]
        ),
    ],
)
def test_statistics_that_the_constraints_hold_are_dropped(formula, network, constraints, kept):
    assert list(bj.Model(formula, network, constraints=constraints).mple().coef.index) == kept


@pytest.mark.slow
def test_statistic_of_one_dyad_that_the_rewirings_miss_is_not_dropped():
    ties = np.column_stack([np.arange(2, 999), np.arange(3, 1000)])
    network = small_network(1000, ties, pair=np.maximum(np.arange(1000), 1), parity=np.arange(1000) % 2)
    model = bj.Model("edges + nodematch('pair') + nodematch('parity')", network, constraints="edges")
    assert model.specification.constant == ("edges",)


@pytest.mark.slow
@pytest.mark.parametrize("taper", [None, bj.Taper(tau=0.05, terms="all")])
def test_model_with_edges_under_fixed_edges_equals_enumeration(taper):
    y = brute.every_network(6, False)
    excess = brute.triangles(y[brute.edges(y) == len(TIES)]) - 1

    def log_likelihood(theta):
        return -logsumexp(np.multiply.outer(theta, excess) - 0.05 * bool(taper) * excess**2, axis=-1)

    grid = np.linspace(-10, 10, 401)
    joint = log_likelihood(grid) + dist.Normal(0, 2).log_prob(grid)
    mean = brute.probabilities(joint) @ grid
    model = bj.Model("edges + triangle", NETWORK, constraints="edges", prior=dist.Normal(0, 2), taper=taper)
    fit, estimate = model.fit(1, progress=False), model.mle(1)
    assert_matches(fit.summary(), mean, np.sqrt(brute.probabilities(joint) @ (grid - mean) ** 2))
    evidence = fit.evidence(1)
    assert evidence.log_evidence == pytest.approx(logsumexp(joint, b=grid[1] - grid[0]), abs=3 * evidence.se + 0.02)
    exact = minimize(lambda theta: -log_likelihood(theta[0]), [0])
    assert abs(estimate.coef["triangle"] - exact.x[0]) < 0.1 * estimate.se["triangle"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("term", "offset", "aic", "bic"),
    [
        ("nodematch('Race', diff=TRUE)", None, 2265.933805, 2297.721717),
        ("nodemix('Grade')", None, 1898.150103, 2043.868882),
        ("offset(nodematch('Race', diff=TRUE, levels=c(1, 4)))", [-np.inf, -np.inf], 2287.332251, 2295.279229),
    ],
)
def test_aic_and_bic_equal_r_where_coefficients_are_infinite(term, offset, aic, bic):
    estimate = bj.Model(f"edges + {term}", real_network("faux_mesa"), offset=offset).mle()
    assert (estimate.aic, estimate.bic) == pytest.approx((aic, bic), abs=1e-4)


def test_infinite_coefficient_forbids_its_ties_on_any_scale_and_is_not_counted():
    far = 1e-4 * np.not_equal.outer(*[np.arange(6) // 3] * 2)
    model = bj.Model("edges + edgecov('far')", small_network(6, [(0, 1), (1, 2), (3, 4)], relations={"far": far}))
    estimate = model.mle()
    assert (estimate.aic, estimate.bic) == pytest.approx(12 * np.log(2) + np.array([2, np.log(6)]))
    simulated = model.simulate(estimate.coef, 1000, seed=1).statistics
    assert simulated["edgecov.far"].abs().max() < 1e-9
    assert simulated["edges"].mean() == pytest.approx(3, abs=4 * np.sqrt(1.5 / 1000))


def test_opposed_infinite_coefficients_are_simulated_from_the_estimate_itself():
    model = bj.Model("edges + nodematch('half')", small_network(6, [(0, 1), (3, 4)], half=list("aaabbb")))
    estimate = model.mle()
    with pytest.raises(bj.InputError, match="pull some ties both ways"):
        model.simulate(estimate.coef, 10)
    simulated = model.simulate(estimate, 1000, seed=1).statistics
    assert simulated["edges"].equals(simulated["nodematch.half"])
    assert simulated["edges"].mean() == pytest.approx(2, abs=4 * np.sqrt(4 / 3 / 1000))


@pytest.mark.slow
def test_infinite_coefficient_of_a_dependent_term_gives_the_networks_without_it():
    y = brute.every_network(6, False)
    edges = brute.edges(y[brute.triangles(y) == 0])
    weights = brute.probabilities(0.3 * edges)
    simulated = bj.Model("edges + triangle", RING).simulate([0.3, -np.inf], 2000, seed=1).statistics
    assert not simulated["triangle"].any()
    error = np.sqrt(weights @ (edges - weights @ edges) ** 2 / 2000)
    assert simulated["edges"].mean() == pytest.approx(weights @ edges, abs=4 * error)
