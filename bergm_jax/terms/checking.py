"""Testing a user's change statistic against the definition of the statistic."""

from collections.abc import Iterator

import jax
import numpy as np
from jaxtyping import Array

from bergm_jax.errors import FormulaError, InputError
from bergm_jax.graph import Bitset, Lists, Node, Storage, padded_size
from bergm_jax.network import Network
from bergm_jax.terms.custom import Custom
from bergm_jax.terms.syntax import parse
from bergm_jax.terms.term import Kind, Term, build_term

_DEGREES = 0.5, 2, 5, 12  # the mean degrees of the random networks
_DYADS = 24  # tried in each network


@jax.jit
def _change(term: Term, graph: Storage, i: Node, j: Node) -> Array:
    return term.change(graph.without(i, j), i, j)


def check_term(term: str, network: Network, seed: int = 0) -> int:
    """Test that a registered term's `change` equals the difference in its `statistic`, or raise a FormulaError.

    `term` is written as in a formula. It is tried on `network` and on random networks of the same nodes, from sparse
    to dense, in both of the sampler's storages. Returns the number of changes that were compared.
    """
    if not isinstance(network, Network) or not network.n_dyads:
        raise InputError("check_term needs a Network with at least one dyad.")
    custom = build_term(parse(term), network).term
    if not isinstance(custom, Custom):
        raise InputError(f"{term} is built in. check_term is for terms added with register_term.")
    rng, size, compared = np.random.default_rng(seed), padded_size(network.n_nodes), 0
    for trial in _trials(network, rng):
        adjacency, shape = trial.to_adjacency(), (trial.ties, size, trial.directed)
        for i, j in _dyads(trial, rng):
            expected = _difference(custom.term, adjacency, i, j, trial.directed)
            with jax.enable_x64(True):
                graphs = Bitset.from_ties(*shape), Lists.from_ties(*shape)
                found = [np.asarray(_change(custom, graph, i, j)) for graph in graphs]
            for change in found:
                if not np.allclose(change, expected, rtol=1e-6, atol=1e-6):
                    ties = f" {trial.ties.tolist()}" if trial.n_ties <= 12 else ""
                    raise FormulaError(
                        f"{term}: for the tie from position {i} to {j} in a network of {trial.n_ties} ties{ties},"
                        f" change gives {change.tolist()} but statistic changes by {expected.tolist()}."
                        " The graph that change sees never has that tie."
                    )
            compared += 1
    return compared


def _difference(term: Term, adjacency: np.ndarray, i: int, j: int, directed: bool) -> np.ndarray:
    def statistic(tie: int) -> np.ndarray:
        toggled = adjacency.copy()
        toggled[i, j], toggled[j, i] = tie, toggled[j, i] if directed else tie
        return np.ravel(term.statistic(toggled)).astype(float)  # type: ignore[attr-defined]

    return statistic(1) - statistic(0)


def _random_dyads(network: Network, count: int, rng: np.random.Generator) -> np.ndarray:
    n, first = network.n_nodes, network.first_mode
    tails = rng.integers(first or n, size=count)
    heads = rng.integers(first, n, count) if first else (tails + rng.integers(1, n, count)) % n
    dyads = np.column_stack([tails, heads])
    return np.unique(dyads if Kind.of(network) == Kind.DIRECTED else np.sort(dyads), axis=0).astype(np.int32)


def _trials(network: Network, rng: np.random.Generator) -> Iterator[Network]:
    """The sparsest come first, since a mistake is easiest to see in them."""
    for degree in (0, *_DEGREES):
        count = degree * network.n_nodes * (1 if network.directed else 0.5)
        yield network.with_ties(_random_dyads(network, int(count), rng))
    yield network.with_ties(network.ties)


def _dyads(network: Network, rng: np.random.Generator) -> np.ndarray:
    """Some ties, their reverses, and some dyads at random."""
    ties = rng.permutation(network.ties)[: _DYADS // 3]
    return np.concatenate(
        [ties, ties[:, ::-1] if network.directed else ties[:0], _random_dyads(network, _DYADS // 2, rng)]
    )
