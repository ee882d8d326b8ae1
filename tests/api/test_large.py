"""Networks too large for a bit per dyad."""

import jax
import networkx as nx
import numpy as np
import pytest
from scipy.special import digamma, logit, polygamma

import bergm_jax as bj
from bergm_jax.gof.summaries import summarise
from bergm_jax.infer.normaliser.phases.mean_field import find_bounds
from bergm_jax.model.statistics import totals
from bergm_jax.simulate import state
from bergm_jax.simulate.simulator import Simulator
from tests.data import small_network
from tests.posteriors import assert_matches

NODES = 12_000
GRAPH = nx.connected_watts_strogatz_graph(NODES, 4, 0.3, seed=1)
NETWORK = small_network(NODES, GRAPH.edges, group=np.arange(NODES) % 2)


@pytest.fixture(scope="module")
def model():
    return bj.Model("edges + kstar(2) + triangle", NETWORK)


def test_statistics_equal_networkx(model):
    stars = sum(degree * (degree - 1) // 2 for _, degree in GRAPH.degree)
    assert model.observed.tolist() == [GRAPH.size(), stars, sum(nx.triangles(GRAPH).values()) / 3]


def test_the_chain_is_small_and_draws_binomial_ties(model):
    chance, own = 3 / NODES, model.specification
    simulator = Simulator(own, theta := np.array([logit(chance), 0, 0]), np.random.default_rng(0))
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(simulator.start())) < 200 * (NETWORK.n_ties + NODES)
    states, excess, _ = simulator.run([simulator.start()] * 2, own.natural(theta), 100_000, 40)
    edges, stars, _ = (own.observed + excess[:, 8:]).mean((0, 1))
    assert edges == pytest.approx(chance * NETWORK.n_dyads, rel=0.005)
    assert stars == pytest.approx(chance**2 * NETWORK.n_dyads * (NODES - 2), rel=0.01)
    np.testing.assert_array_equal(own.statistics(states[0].graph.tie_array()), own.observed + excess[0, -1])


def test_totals_of_several_networks_equal_their_statistics(model):
    own, each = model.specification, [NETWORK.ties[:50], NETWORK.ties[:0], NETWORK.ties]
    np.testing.assert_array_equal(totals(own.terms, NETWORK, each), list(map(own.statistics, each)))


def test_the_complete_network_is_among_the_rivals(model):
    own, rng = model.specification, np.random.default_rng(0)
    eta = np.array([-8.0, 0, 0])
    bounds = find_bounds(own, Simulator(own, eta, rng).cells, eta, 1e-6 * np.eye(3), rng)
    complete = NETWORK.n_dyads * np.array([1, NODES - 2, (NODES - 2) / 3])
    np.testing.assert_allclose(bounds.features[-1, :3] + own.observed, complete, rtol=0.05)
    # The bound is tight for independent ties.
    log_z = NETWORK.n_dyads * np.logaddexp(0, eta[0]) - eta @ own.observed
    assert log_z - 200 < bounds.greatest(own.natural(eta)) < log_z + 5


def test_independent_dyads_have_their_exact_posterior_and_effects():
    fit = bj.Model("edges", NETWORK).fit(1, progress=False)
    ties, rest = NETWORK.n_ties, NETWORK.n_dyads - NETWORK.n_ties
    assert fit.method == "nuts"
    assert_matches(fit.summary(), digamma(ties) - digamma(rest), np.sqrt(polygamma(1, ties) + polygamma(1, rest)))
    assert fit.effects()["mean"].item() == pytest.approx(
        logit(ties / NETWORK.n_dyads) * ties / NETWORK.n_dyads, rel=0.01
    )
    with pytest.raises(bj.InputError, match=r"every dyad.*10,000"):
        fit.predict()


def test_distances_from_some_nodes_stand_for_those_from_all():
    found = summarise(NETWORK, [NETWORK.ties])["distance"].iloc[0]
    assert found.sum() == NETWORK.n_dyads
    assert found["1"] == pytest.approx(NETWORK.n_ties, rel=0.05)
    lengths = [length for node in range(0, NODES, 300) for length in nx.shortest_path_length(GRAPH, node).values()]
    assert np.average(np.arange(1, len(found)), weights=found.iloc[:-1]) == pytest.approx(np.mean(lengths), rel=0.03)


def test_a_chain_that_fills_the_network_is_stopped(model, monkeypatch):
    monkeypatch.setattr(state, "_MAX_TIES", 0)
    monkeypatch.setattr(state.Capacity, "holds", lambda *_: True)
    with pytest.raises(bj.DegeneracyError, match="fills the network"):
        model.simulate([0, 0, 0], 1, seed=1)


@pytest.mark.parametrize(
    ("formula", "constraints"),
    [("F(~triangle, ~nodematch('group'))", None), ("triangle('group')", None), ("edges", "blockdiag('group')")],
)
def test_what_needs_a_value_for_every_dyad_is_refused(formula, constraints):
    with pytest.raises(bj.InputError, match=r"every dyad, about 1\.2 GB.*10,000"):
        bj.Model(formula, NETWORK, constraints=constraints)
