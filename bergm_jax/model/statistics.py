"""A model's change statistics: of one dyad, of many at once, and summed into the statistics of a network."""

from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from bergm_jax.graph import Bitset, Node, Storage, padded_size
from bergm_jax.graph.xla import fused, on_cpu, read, write
from bergm_jax.network import Network
from bergm_jax.terms import Term

type Terms = tuple[Term, ...]

# Dyads go to the device in chunks of one size, so that one compiled program serves every network in a bucket.
_CHUNK = 8192


def change_statistic(terms: Terms, graph: Storage, i: Node, j: Node) -> Float[Array, " statistics"]:
    """The statistics with the tie from `i` to `j` minus those without it, whether or not `graph` has it."""
    rest = graph.without(i, j)
    return jnp.concatenate([term.change(rest, i, j).astype(float) for term in terms])


@jax.jit
def _vectorized(terms: Terms, graph: Bitset, dyads: Int[Array, "dyads 2"]) -> Float[Array, "dyads statistics"]:
    return jax.vmap(partial(change_statistic, terms, graph))(*dyads.T)


@jax.jit
def _sequential(
    terms: Terms, graph: Bitset, plan: Int[Array, "dyads 4"], count: Array
) -> tuple[Bitset, Float[Array, "dyads statistics"]]:
    """Each of the first `count` rows of `plan` is a dyad, a sign to toggle it by, and whether its change is wanted."""

    def sweep(terms: Terms, graph: Bitset, plan: Array, count: Array) -> tuple:
        shape = jax.eval_shape(change_statistic, terms, graph, count, count)

        def visit(row: Array, carry: tuple[Bitset, Array]) -> tuple[Bitset, Array]:
            i, j, sign, wanted = read(plan, row)
            graph = lax.optimization_barrier(carry[0].toggle(i, j, sign))
            change = lax.cond(
                wanted == 1,
                lambda: change_statistic(terms, graph, i, j),
                lambda: jnp.zeros(shape.shape, shape.dtype),
            )
            return graph, write(carry[1], change, row)

        return lax.fori_loop(jnp.int32(0), count, visit, (graph, jnp.zeros((len(plan), *shape.shape), shape.dtype)))

    return fused(sweep)(terms, graph, plan, count)


def toggled(
    terms: Terms, graph: Bitset, dyads: np.ndarray, signs: np.ndarray | int, wanted: np.ndarray | bool = True
) -> Float[np.ndarray, "wanted statistics"]:
    """The change statistics of the `wanted` dyads, as each in turn is added (sign 1), removed (-1) or left (0)."""
    plan = np.zeros((max(-(-len(dyads) // _CHUNK), 1) * _CHUNK, 4), np.int32)
    plan[: len(dyads), :2], plan[: len(dyads), 2], plan[: len(dyads), 3] = dyads, signs, wanted
    pieces = []
    # Double precision is switched on for this thread and this call alone: statistics must equal R's.
    with jax.enable_x64(True):
        terms, graph = jax.device_put((terms, graph))
        for start in range(0, len(plan), _CHUNK):
            chunk = plan[start : start + _CHUNK]
            if np.any(signs) or on_cpu():
                graph, changes = _sequential(terms, graph, chunk, np.int32(min(len(dyads) - start, _CHUNK)))
            else:
                changes = _vectorized(terms, graph, chunk[:, :2])
            pieces.append(np.asarray(changes)[chunk[:, 3] == 1])
    return np.concatenate(pieces)


def to_graph(network: Network, ties: np.ndarray | None = None) -> Bitset:
    return Bitset.from_ties(network.ties if ties is None else ties, padded_size(network.n_nodes), network.directed)


def change_statistics(terms: Terms, graph: Bitset, dyads: np.ndarray) -> Float[np.ndarray, "dyads statistics"]:
    """The change statistics of many dyads at once: vectorized on an accelerator, one native loop on a CPU."""
    return toggled(terms, graph, dyads, 0)


def increments(
    terms: Terms, network: Network, ties: np.ndarray, wanted: np.ndarray | None = None
) -> Float[np.ndarray, "ties statistics"]:
    """What each of `ties` (or each `wanted` one) adds, when they are added in order to the empty network."""
    return toggled(terms, to_graph(network, ties[:0]), ties, 1, True if wanted is None else wanted)


def possible_ties(network: Network, tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Whether each pair of nodes is a dyad of the network, written in its one canonical order."""
    if network.first_mode is not None:
        return (tails < network.first_mode) & (heads >= network.first_mode)
    return tails != heads if network.directed else tails < heads


def all_dyads(
    network: Network, among: np.ndarray | None = None, block: int = 1 << 18
) -> Iterator[Int[np.ndarray, "dyads 2"]]:
    """Every dyad, or those that the matrix `among` marks, in sorted order, about `block` at a time."""
    nodes = np.arange(network.n_nodes)
    for tails in np.array_split(nodes, -(-(network.n_nodes**2) // block)):
        rows, heads = np.nonzero(possible_ties(network, tails[:, None], nodes) & (among is None or among[tails]))
        yield np.column_stack([tails[rows], heads])
