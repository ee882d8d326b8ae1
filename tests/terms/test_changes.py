"""For every term, the change statistic is the difference of the statistic as `definitions` computes it."""

import re
from functools import cache, partial
from itertools import product
from typing import NamedTuple

import jax
import numpy as np
import pytest
from jax import lax

from bergm_jax.graph import Bitset, Lists, padded_size
from bergm_jax.model.formula import build_blocks
from bergm_jax.model.statistics import all_dyads, change_statistic
from bergm_jax.terms import TERMS
from tests.data import small_network
from tests.terms.definitions import DEFINITIONS, Net
from tests.terms.networks import decorated

N_NODES, FIRST_MODE = 36, 31
# The ties are among these, on both sides of the boundary between two words of bits.
ACTIVE = [0, 1, 2, 4, 7, 30, 31, 32, 33, 34, 35]


class Trials(NamedTuple):
    blocks: list
    networks: list
    dyads: np.ndarray
    changes: np.ndarray  # by network, dyad and statistic
    empty: np.ndarray


def defined(kind, network, adjacency):
    y = Net(network, adjacency)
    return np.hstack([definition(y) for definition in DEFINITIONS[kind].values()]).astype(float)


@cache
def trials(kind, n_dyads):
    rng = np.random.default_rng(1)
    base = decorated(small_network(N_NODES, [(0, 35), (1, 35)], kind == "directed", FIRST_MODE * (kind == "bipartite")))
    possible = np.concatenate(list(all_dyads(base)))
    possible = possible[np.isin(possible, ACTIVE).all(1)].astype(np.int32)
    networks = [base.with_ties(possible[rng.random(len(possible)) < p]) for p in (0.08, 0.2, 0.4, 0.6)]
    dyads = np.array([rng.permutation(possible)[:n_dyads] for _ in networks])
    changes = []
    for network, own in zip(networks, dyads, strict=True):
        observed = defined(kind, network, network.to_adjacency())
        for i, j in own:
            toggled = network.to_adjacency()
            sign = 1 - 2 * toggled[i, j]
            toggled[i, j] += sign
            toggled[j, i] += sign * (not network.directed)
            changes.append(sign * (defined(kind, network, toggled) - observed))
    blocks = [block for formula in DEFINITIONS[kind] for _, block in build_blocks(formula, base)]
    empty = defined(kind, base, np.zeros((N_NODES, N_NODES)))
    return Trials(blocks, networks, dyads, np.reshape(changes, (*dyads.shape[:2], -1)), empty)


@partial(jax.jit, static_argnames="batched")
def changes_of(terms, graph, dyads, batched):
    def change(dyad):
        return change_statistic(terms, graph, dyad[0], dyad[1])

    return jax.vmap(change)(dyads) if batched else lax.map(change, dyads)


def wrong_statistics(kind, n_dyads, storage, double, batched):
    blocks, networks, dyads, expected, _ = trials(kind, n_dyads)
    terms, names = tuple(block.term for block in blocks), np.concatenate([block.names for block in blocks])
    build = Bitset.from_ties if storage == "bits" else Lists.from_ties
    with jax.enable_x64(double):
        graphs = [build(network.ties, padded_size(N_NODES), network.directed) for network in networks]
        found = np.array([changes_of(terms, *trial, batched) for trial in zip(graphs, dyads, strict=True)])
    tolerance = 1e-9 if double else 2e-5
    return names[~np.isclose(found, expected, rtol=tolerance, atol=tolerance).all((0, 1))].tolist()


@pytest.mark.parametrize(
    ("kind", "storage", "double", "batched"),
    [("undirected", "lists", False, True), ("directed", "lists", False, False), ("bipartite", "bits", False, True)],
)
def test_change_statistics_are_differences_of_the_definitions(kind, storage, double, batched):
    assert not wrong_statistics(kind, 15, storage, double, batched)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "storage", "double", "batched"),
    list(product(DEFINITIONS, ("bits", "lists"), (True, False), (True, False))),
)
def test_change_statistics_are_right_in_every_storage_precision_and_batching(kind, storage, double, batched):
    assert not wrong_statistics(kind, 55, storage, double, batched)


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_the_empty_network_has_the_defined_statistics(kind):
    blocks, *_, empty = trials(kind, 15)
    np.testing.assert_allclose(np.concatenate([np.broadcast_to(b.empty, len(b.names)) for b in blocks]), empty)


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_the_trials_move_every_statistic(kind):
    blocks, _, _, changes, _ = trials(kind, 15)
    assert not np.concatenate([block.names for block in blocks])[~changes.any((0, 1))].tolist()


class Reverse:
    """A network that answers one question only: whether a tie is returned."""

    def has(self, i, j):
        assert (i, j) == (35, 0), "not the reverse tie"
        return 1


@pytest.mark.parametrize("kind", DEFINITIONS)
def test_terms_with_an_exact_likelihood_look_at_no_other_dyad(kind):
    blocks = [block for block in trials(kind, 15).blocks if block.reciprocal or not block.dependent]
    for block in blocks:
        change = block.term.change(Reverse() if block.dependent else None, np.int32(0), np.int32(35))
        assert change.shape == (len(block.names),)


def test_no_bipartite_term_asks_for_proposals_that_tie_nodes_of_one_mode():
    assert not any(block.closure or block.reciprocal for block in trials("bipartite", 15).blocks)


def test_every_term_has_a_definition():
    words = {word for formulas in DEFINITIONS.values() for word in re.findall(r"[\w.]+", " ".join(formulas))}
    covered = {TERMS[word] for word in words & set(TERMS)}
    assert not [name for name, entry in TERMS.items() if entry not in covered]
