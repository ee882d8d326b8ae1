import os
import subprocess
import sys

import numpy as np
import pytest
from scipy.stats import chisquare

import bergm_jax as bj
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import Capacity
from tests import brute
from tests.data import small_network

GROUP = np.array([0, 0, 1, 1, 1])
UNDIRECTED = [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4)]
DIRECTED = [(0, 1), (1, 2), (2, 0), (0, 3), (3, 0)]


def undirected(constraints=None, taper=None):
    network = small_network(5, UNDIRECTED, group=GROUP, relations={"number": brute.numbering(5, False)})
    formula = "edges + nodematch('group') + gwesp(0.5, fixed=TRUE) + edgecov('number')"
    y = brute.every_network(5, False)
    statistics = [brute.edges(y), brute.edges(y * np.equal.outer(GROUP, GROUP)), brute.gwesp(y, 0.5)]
    model = bj.Model(formula, network, constraints=constraints, taper=taper)
    return model, np.array([-0.8, 0.7, 0.35]), np.transpose(statistics), y


def directed(constraints=None):
    network = small_network(4, DIRECTED, True, relations={"number": brute.numbering(4, True)})
    y = brute.every_network(4, True)
    statistics = [brute.edges(y, True), brute.mutual(y), brute.transitive_triples(y)]
    model = bj.Model("edges + mutual + ttriple + edgecov('number')", network, constraints=constraints)
    return model, np.array([-0.7, 0.8, 0.15]), np.transpose(statistics), y


def test_recounting_removes_the_drift_of_real_valued_statistics():
    model = bj.Model("edges + gwdegree(0.7, fixed=TRUE)", bj.datasets.load("flomarriage")).specification
    simulator = Simulator(model, np.zeros(2), np.random.default_rng(0))
    drifted = simulator.start()._replace(excess=np.array([0, 0.01]))
    np.testing.assert_allclose(simulator.fitted({"state": drifted}, recount=True)["state"].excess, 0, atol=1e-6)


def assert_stationary(model, theta, log_weights, capacity=None, thin=150, records=10_000, jumps=False, **options):
    """The last statistic numbers the network, so the whole distribution can be compared."""
    specification, theta = model.specification, np.append(theta, 0)
    simulator = Simulator(specification, theta, np.random.default_rng(0), **options)
    simulator = simulator.jumping() if jumps else simulator
    simulator.capacity = capacity or simulator.capacity
    chains, records = (64, records // 31 + 8) if options.get("vectorize") else (4, records + 10)
    excess = simulator.run([simulator.start()] * chains, specification.natural(theta), thin, records).excess[:, 10:]
    seen = np.bincount(
        (excess[..., -1] + specification.observed[-1]).round().astype(int).ravel(), None, len(log_weights)
    )
    expected = brute.probabilities(log_weights) * seen.sum()
    assert not seen[expected == 0].any()
    order = np.flatnonzero(expected)[np.argsort(expected[expected > 0], kind="stable")]
    cells = np.unique(np.cumsum(expected[order]) // 20, return_inverse=True)[1]
    assert chisquare(np.bincount(cells, seen[order]), np.bincount(cells, expected[order])).pvalue > 1e-3


@pytest.mark.parametrize("vectorize", [False, True])
@pytest.mark.parametrize("kernel", ["metropolis", "gibbs"])
@pytest.mark.parametrize("case", [undirected, directed])
def test_stationary_distribution_equals_enumeration(case, kernel, vectorize):
    model, theta, statistics, _ = case()
    assert_stationary(model, theta, statistics @ theta, kernel=kernel, vectorize=vectorize)


@pytest.mark.parametrize("case", [undirected, directed])
def test_neighbour_lists_give_the_same_distribution(case):
    model, theta, statistics, _ = case()
    assert_stationary(model, theta, statistics @ theta, Capacity(64, 1024))


def test_storage_that_overflows_is_enlarged_and_nothing_is_cut_off():
    model, theta, statistics, _ = undirected()
    assert_stationary(model, theta, statistics @ theta, Capacity(6, 1024))


def test_tapered_chain_equals_enumeration():
    model, theta, statistics, _ = undirected(taper=bj.Taper(tau={"gwesp.fixed.0.5": 0.05}))
    assert_stationary(model, theta, statistics @ theta - 0.05 * (statistics[:, 2] - 3) ** 2)


@pytest.mark.parametrize(
    ("case", "constraints", "allowed"),
    [
        (undirected, "edges", lambda y: brute.edges(y) == 5),
        (undirected, "degrees", lambda y: (y.sum(2) == [2, 2, 3, 2, 1]).all(1)),
        (undirected, "Dyads(fix=~nodematch('group'))", lambda y: y[:, 0, 1] & y[:, 2, 3] & y[:, 3, 4] & ~y[:, 2, 4]),
        (directed, "~degrees", lambda y: (y.sum(2) == [2, 1, 1, 1]).all(1) & (y.sum(1) == [2, 1, 1, 1]).all(1)),
        (directed, "odegrees", lambda y: (y.sum(2) == [2, 1, 1, 1]).all(1)),
        (directed, "idegrees", lambda y: (y.sum(1) == [2, 1, 1, 1]).all(1)),
        (directed, "bd(maxout=2)", lambda y: (y.sum(2) <= 2).all(1)),
    ],
)
def test_constrained_chain_equals_enumeration(case, constraints, allowed):
    model, theta, statistics, y = case(constraints)
    assert_stationary(model, theta, np.where(allowed(y), statistics @ theta, -np.inf), thin=400)


def cycle(constraints):
    """Everyone names one other and is named once."""
    network = small_network(4, [(0, 1), (1, 2), (2, 3), (3, 0)], True, relations={"number": brute.numbering(4, True)})
    return bj.Model(directed()[0].formula, network, constraints=constraints), *directed()[1:]


def within(counts, least, most):
    return ((least <= counts) & (counts <= most)).reshape(len(counts), -1).all(1)


SIDES = np.column_stack([GROUP == 0, GROUP == 1])
TIGHT = [
    (
        undirected,
        "bd(minout=c(2, 2, 3, 0, 0), maxout=c(2, 2, 3, 4, 4))",
        lambda y: within(y.sum(2), [2, 2, 3, 0, 0], [2, 2, 3, 4, 4]),
    ),
    (undirected, "bd(maxout=3, minout=1)", lambda y: within(y.sum(2), 1, 3)),
    (undirected, "edges + bd(maxout=3)", lambda y: (brute.edges(y) == 5) & within(y.sum(2), 0, 3)),
    (cycle, "bd(minout=1, maxin=1)", lambda y: within(y.sum(2), 1, 3) & within(y.sum(1), 0, 1)),
    (cycle, "bd(minout=1, maxout=1)", lambda y: within(y.sum(2), 1, 1)),
    (cycle, "odegrees + bd(maxin=1)", lambda y: within(y.sum(2), 1, 1) & within(y.sum(1), 0, 1)),
    (cycle, "edges + bd(maxout=1, maxin=1)", lambda y: within(y.sum(2), 1, 1) & within(y.sum(1), 1, 1)),
    (
        directed,
        "bd(minout=c(2, 1, 0, 0), maxout=c(2, 1, 3, 3), minin=c(0, 0, 1, 1), maxin=c(3, 3, 1, 2))",
        lambda y: within(y.sum(2), [2, 1, 0, 0], [2, 1, 3, 3]) & within(y.sum(1), [0, 0, 1, 1], [3, 3, 1, 2]),
    ),
    (undirected, "bd('group', rbind(c(NA, 2)))", lambda y: within(y @ SIDES, 0, [2, 2])),
    (
        undirected,
        "bd('group', minout=cbind(0, rep(1, 5)), maxout=cbind(2, c(1, 1, 1, 2, 2)))",
        lambda y: within(y @ SIDES[:, 1], 1, [1, 1, 1, 2, 2]),
    ),
]


@pytest.mark.parametrize(
    ("case", "constraints", "allowed"), [TIGHT[0], *(pytest.param(*each, marks=pytest.mark.slow) for each in TIGHT[1:])]
)
def test_chain_reaches_every_network_within_tight_bounds(case, constraints, allowed):
    model, theta, statistics, y = case(constraints)
    assert_stationary(model, theta, np.where(allowed(y), statistics @ theta, -np.inf), thin=1000, records=3000)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"capacity": Capacity(6, 1024)}, {"vectorize": True}, {"kernel": "gibbs"}])
def test_trails_run_on_lists_that_overflow_under_vmap_and_in_place_of_gibbs(options):
    model, theta, statistics, y = undirected(TIGHT[0][1])
    assert_stationary(
        model, theta, np.where(TIGHT[0][2](y), statistics @ theta, -np.inf), thin=1000, records=3000, **options
    )


@pytest.mark.slow
@pytest.mark.parametrize(("case", "constraints", "allowed"), [TIGHT[0], *TIGHT[-3:]])
def test_jumps_between_phases_respect_the_bounds(case, constraints, allowed):
    model, theta, statistics, y = case(constraints)
    assert_stationary(
        model, theta, np.where(allowed(y), statistics @ theta, -np.inf), thin=1000, records=3000, jumps=True
    )


def test_fixed_degrees_can_reverse_a_directed_triangle():
    network = small_network(3, [(0, 1), (1, 2), (2, 0)], True, relations={"number": brute.numbering(3, True)})
    numbers = bj.Model("edgecov('number')", network, constraints="degrees").simulate([0], 200, seed=0).statistics
    assert sorted(numbers.iloc[:, 0].unique()) == [1 + 8 + 16, 2 + 4 + 32]


_LARGE_SPARSE_RUN = """
import numpy as np, bergm_jax as bj
ring = [(k, (k + step) % 1500) for k in range(1500) for step in (1, 2)]
model = bj.Model("edges + kstar(2) + gwesp(0.25, fixed=TRUE)", bj.Network.from_edges(ring, directed=False))
from bergm_jax.simulate.simulator import Simulator
simulator = Simulator(model.specification, np.array([-7.0, 0, 0]), np.random.default_rng(0))
for capacity in (simulator.capacity, simulator.capacity.larger(model.network)):
    simulator.capacity = capacity
    simulator.run([simulator.start()], np.array([-7.0, 0, 0, 0, 0, 0]), 10, 1)
"""


def test_loop_is_compiled_as_one_kernel_on_a_large_network():
    """XLA logs when it falls back on dispatching the loop's operations one by one, which is twenty times slower."""
    logging = {"TF_CPP_MIN_LOG_LEVEL": "0", "TF_CPP_VMODULE": "thunk_emitter=3", "JAX_PLATFORMS": "cpu"}
    run = subprocess.run(
        [sys.executable, "-c", _LARGE_SPARSE_RUN], env=os.environ | logging, capture_output=True, text=True
    )
    assert run.returncode == 0
    assert "thunk_emitter" in run.stderr
    assert "as a call thunk" not in run.stderr


def test_focused_chain_has_the_enumerated_distribution():
    model = bj.Model("edges + triangle", small_network(7, UNDIRECTED)).specification
    theta, (statistics, counts) = np.array([0.3, 0.1]), brute.seven_node_table()
    simulator = Simulator(model, theta, np.random.default_rng(0)).focused(64)
    excess = simulator.run([simulator.start()] * 4, model.natural(theta), 16 * 64, 5010).excess[:, 10:]
    simulated, weights = (
        np.concatenate(excess) + model.observed,
        brute.probabilities(statistics @ theta + np.log(counts)),
    )
    np.testing.assert_array_less(np.abs(simulated.mean(0) - weights @ statistics) / simulated.std(0), 0.03)
    np.testing.assert_allclose((simulated**2).mean(0), weights @ statistics**2, rtol=0.02)
