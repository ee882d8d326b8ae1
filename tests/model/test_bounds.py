"""Each constraint against every network that it allows."""

from functools import cache
from typing import NamedTuple

import numpy as np
import numpyro.distributions as dist
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import bergm_jax as bj
from bergm_jax.infer.normaliser.path_sampling import is_relative, origin_bound
from bergm_jax.infer.normaliser.phases.extremes import extreme_networks
from bergm_jax.infer.normaliser.phases.mean_field import find_bounds
from bergm_jax.model.classes import Cells
from bergm_jax.model.constraints import matrix
from tests import brute
from tests.data import small_network
from tests.posteriors import assert_matches

SIDE = np.array([0, 0, 0, 1, 1, 1])
UNDIRECTED = [(0, 1), (0, 2), (1, 2), (2, 3), (3, 4), (4, 5), (1, 4)]
ARCS = [(0, 1), (1, 0), (1, 4), (2, 3), (3, 0), (3, 2), (0, 4), (4, 2)]
TWO_EACH = [*ARCS, (2, 0), (4, 3)]
SILENT = [(4, k) for k in range(4)]


def within(counts, least, most):
    return ((least <= counts) & (counts <= most)).reshape(len(counts), -1).all(1)


def by_side(y):
    return y @ np.eye(2, dtype=np.int8)[SIDE[: y.shape[-1]]]


class Case(NamedTuple):
    """Six nodes without direction, or five with it."""

    constraints: str
    ties: list
    allowed: object
    missing: tuple = ()
    terms: tuple = ("edges", "closure")

    @property
    def directed(self):
        return self.ties is not UNDIRECTED

    def model(self):
        n, ties = 6 - self.directed, [tie for tie in self.ties if tie not in self.missing]
        network = small_network(n, ties, self.directed, missing=self.missing, side=SIDE[:n])
        closure = "mutual" if self.directed else "triangle"
        formula = " + ".join(self.terms).replace("closure", closure).replace("match", "nodematch('side')")
        return bj.Model(formula, network, constraints=self.constraints, prior=dist.Normal(0, 2))


CASES = {
    "blocks": Case("blocks('side', levels2=3)", UNDIRECTED, lambda y: y[:, 3, 4] & y[:, 4, 5] & ~y[:, 3, 5]),
    "groups capped": Case("bd('side', maxout=2)", UNDIRECTED, lambda y: within(by_side(y), 0, 2)),
    "some equal": Case(
        "bd(minout=c(2, 3, 3, 0, 0, 0), maxout=c(2, 3, 3, NA, NA, NA))",
        UNDIRECTED,
        lambda y: within(y.sum(2), [2, 3, 3, 0, 0, 0], [2, 3, 3, 5, 5, 5]),
    ),
    "floor with a blank": Case(
        "bd(minout=1, maxout=4)", UNDIRECTED, lambda y: within(y.sum(2), 1, 4), [(k, 5) for k in range(5)]
    ),
    "groups by direction": Case(
        "bd(~cbind(side == 0, side == 1), 2, rbind(c(NA, 1)), minin=rbind(c(1, NA)))",
        [*ARCS[:-1], (1, 2)],
        lambda y: within(by_side(y), 0, 2) & within(by_side(y.mT), [1, 0], [5, 1]),
    ),
    "all equal": Case("bd(minout=2, maxout=2)", TWO_EACH, lambda y: within(y.sum(2), 2, 2), terms=("match", "closure")),
    "non-respondent": Case("bd(minout=1, maxout=2)", ARCS, lambda y: within(y.sum(2), 1, 2), SILENT),
    "all equal with a non-respondent": Case(
        "bd(minout=2, maxout=2)", TWO_EACH, lambda y: within(y.sum(2), 2, 2), SILENT, ("match", "closure")
    ),
}


@cache
def enumerated(name):
    """The allowed networks, their statistics, and which of them agree with the data."""
    case = CASES[name]
    y = brute.every_network(6 - case.directed, case.directed)
    y, network = y[case.allowed(y) == 1], case.model().network
    side = SIDE[: y.shape[-1]]
    every = {
        "edges": brute.edges(y, case.directed),
        "match": brute.edges(y * np.equal.outer(side, side), case.directed),
        "closure": brute.mutual(y) if case.directed else brute.triangles(y),
    }
    agree = ((y == matrix(network, network.ties)) | matrix(network, network.missing)).all((1, 2))
    return y, np.column_stack([every[term] for term in case.terms]), agree


def log_sum(statistics, theta):
    rows, counts = np.unique(statistics, axis=0, return_counts=True)
    return logsumexp(theta @ rows.T, b=counts, axis=-1)


def log_likelihood(name, theta):
    _, statistics, agree = enumerated(name)
    return log_sum(statistics[agree], theta) - log_sum(statistics, theta)


def is_allowed(name, network, ties):
    return (enumerated(name)[0] == matrix(network, ties)).all((1, 2)).any()


def cases(*quick):
    return [pytest.param(name, marks=() if name in quick else pytest.mark.slow) for name in CASES]


@pytest.mark.parametrize("name", cases("groups capped", "some equal", "floor with a blank"))
def test_other_phases_are_sought_among_the_allowed_networks(name):
    model, (y, statistics, _) = CASES[name].model().specification, enumerated(name)
    network, rng = model.network, np.random.default_rng(0)
    for ties in [model.completed.ties, *extreme_networks(network, model.constraints)]:
        assert is_allowed(name, network, ties)
    assert not is_relative(model) or origin_bound(model) >= np.log(len(y)) - 1e-9
    for eta in ([0.0, 0.0], [-3.0, 1.0], [-1.0, 3.0], [4.0, 0.0]):
        bounds = find_bounds(model, Cells.of(network, np.arange(network.n_nodes)), np.array(eta), np.eye(2), rng)
        # Each bound is a mean of eight draws, and is tight where ties are independent.
        assert bounds.greatest(np.append(eta, [0, 0])) < log_sum(statistics - model.observed, np.array(eta)) + 1


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_posterior_equals_enumeration(name):
    grid = np.dstack(np.meshgrid(*[np.linspace(-10, 10, 201)] * 2)).reshape(-1, 2)
    weights = brute.probabilities(log_likelihood(name, grid) - (grid**2).sum(1) / 8)
    mean = weights @ grid
    assert_matches(CASES[name].model().fit(1, progress=False).summary(), mean, np.sqrt(weights @ (grid - mean) ** 2))


@pytest.mark.slow
@pytest.mark.parametrize("name", CASES)
def test_mle_equals_enumeration(name):
    model, exact = CASES[name].model(), minimize(lambda theta: -log_likelihood(name, theta), [0, 0])
    estimate = model.mle(1)
    np.testing.assert_array_less(np.abs(estimate.coef - exact.x) / estimate.se, 0.1)
    origin = log_likelihood(name, np.zeros(2)) * is_relative(model.specification)
    assert estimate.log_likelihood == pytest.approx(-exact.fun - origin, abs=3 * estimate.log_likelihood_se + 0.02)


@pytest.mark.slow
@pytest.mark.parametrize("theta", [[-0.5, 0.5], [-3.0, 4.0]])
@pytest.mark.parametrize("name", CASES)
def test_simulation_equals_enumeration(name, theta):
    simulated, statistics = CASES[name].model().simulate(theta, 2000, seed=1), enumerated(name)[1]
    assert all(is_allowed(name, each, each.ties) for each in simulated.networks[:100])
    weights = brute.probabilities(statistics @ theta)
    mean = weights @ statistics
    errors = np.sqrt(weights @ (statistics - mean) ** 2 / 2000)
    np.testing.assert_array_less(np.abs(simulated.statistics.mean() - mean), 4 * errors + 1e-3)


def test_equal_bounds_on_all_nodes_are_fixed_degrees():
    model = CASES["all equal"].model()
    same = bj.Model(model.formula, model.network, constraints="odegrees")
    assert model.specification.constraints.same_as(same.specification.constraints)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ("bd(minout=2)", "node 2 has out-degree 1"),
        ("bd(minout=c(0, 0, 0, 0, 4), maxin=2)", "No ties among the unobserved"),
    ],
)
def test_lower_bound_that_no_answer_of_a_non_respondent_could_meet_is_refused(constraints, message):
    with pytest.raises(bj.InputError, match=message):
        bj.Model("edges", CASES["non-respondent"].model().network, constraints=constraints)


def ring(constraints):
    """Every other pair of neighbours is tied. The only other matching of neighbours differs from it in all ties."""
    nodes = np.arange(16)
    near = np.isin(np.subtract.outer(nodes, nodes) % 16, (1, 15)) * 1.0
    network = small_network(16, nodes.reshape(-1, 2), relations={"near": near}, pair=nodes // 2, side=nodes % 2)
    return bj.Model("edges", network, constraints=constraints)


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ("degrees + fixallbut('near')", "scattered dyads"),
        ("bd(minout=1, maxout=1) + fixallbut('near')", "scattered dyads"),
        ("edges + bd('side', maxout=1) + bd(~pair < 4, maxout=1)", "overlap"),
    ],
)
def test_constraints_that_short_trails_may_not_connect_are_refused(constraints, message):
    with pytest.raises(bj.InputError, match=message):
        ring(constraints)


@pytest.mark.parametrize(
    "constraints",
    [
        "degrees + blockdiag('pair')",
        "degrees + Dyads(fix=~nodematch('pair'))",
        "degrees + Dyads(fix=~edgecov('near'))",
        "bd(maxout=1) + fixallbut('near')",
        "bd('side', maxout=1) + bd(~pair < 4, maxout=1)",
    ],
)
def test_whole_blocks_and_upper_bounds_alone_are_accepted(constraints):
    assert ring(constraints).constraints == constraints
