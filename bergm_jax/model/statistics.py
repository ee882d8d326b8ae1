"""A model's change statistics: of one dyad, of many at once, and summed into the statistics of a network."""

from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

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
    terms: Terms, graph: Bitset, dyads: Int[Array, "dyads 2"], wanted: Bool[Array, " dyads"], count: Array, sign: Array
) -> tuple[Bitset, Float[Array, "dyads statistics"]]:
    """The change statistics of the first `count` dyads, each added to the graph first if `sign` is 1."""

    def sweep(terms: Terms, graph: Bitset, dyads: Array, wanted: Array, count: Array, sign: Array) -> tuple:
        shape = jax.eval_shape(change_statistic, terms, graph, count, count)

        def visit(row: Array, carry: tuple[Bitset, Array]) -> tuple[Bitset, Array]:
            i, j = read(dyads, row, 0), read(dyads, row, 1)
            graph = lax.optimization_barrier(carry[0].toggle(i, j, sign))
            change = lax.cond(
                read(wanted, row),
                lambda: change_statistic(terms, graph, i, j),
                lambda: jnp.zeros(shape.shape, shape.dtype),
            )
            return graph, write(carry[1], change, row)

        return lax.fori_loop(jnp.int32(0), count, visit, (graph, jnp.zeros((len(dyads), *shape.shape), shape.dtype)))

    return fused(sweep)(terms, graph, dyads, wanted, count, sign)


def _sweep(terms: Terms, graph: Bitset, dyads: np.ndarray, wanted: np.ndarray, adding: bool) -> np.ndarray:
    """Double precision is switched on for this thread and this call alone: statistics must equal R's."""
    pieces = []
    with jax.enable_x64(True):
        terms, graph = jax.device_put((terms, graph))
        for start in range(0, max(len(dyads), 1), _CHUNK):
            chunk, keep = dyads[start : start + _CHUNK].astype(np.int32), wanted[start : start + _CHUNK]
            padded = np.pad(chunk, ((0, _CHUNK - len(chunk)), (0, 0)))
            if adding or on_cpu():
                flags = np.pad(keep, (0, _CHUNK - len(chunk)))
                graph, changes = _sequential(terms, graph, padded, flags, np.int32(len(chunk)), np.int32(adding))
            else:
                changes = _vectorized(terms, graph, padded)
            pieces.append(np.asarray(changes)[: len(chunk)][keep])
    return np.concatenate(pieces)


def to_graph(network: Network, ties: np.ndarray | None = None) -> Bitset:
    return Bitset.from_ties(network.ties if ties is None else ties, padded_size(network.n_nodes), network.directed)


def change_statistics(terms: Terms, graph: Bitset, dyads: np.ndarray) -> Float[np.ndarray, "dyads statistics"]:
    """The change statistics of many dyads at once: vectorized on an accelerator, one native loop on a CPU."""
    return _sweep(terms, graph, dyads, np.ones(len(dyads), bool), adding=False)


def increments(
    terms: Terms, network: Network, ties: np.ndarray, wanted: np.ndarray | None = None
) -> Float[np.ndarray, "ties statistics"]:
    """What each of `ties` (or each `wanted` one) adds, when they are added in order to the empty network."""
    wanted = np.ones(len(ties), bool) if wanted is None else wanted
    return _sweep(terms, to_graph(network, ties[:0]), ties, wanted, adding=True)


def possible_ties(network: Network, tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Whether each pair of nodes is a dyad of the network, written in its one canonical order."""
    if network.first_mode is not None:
        return (tails < network.first_mode) & (heads >= network.first_mode)
    return tails != heads if network.directed else tails < heads


def all_dyads(network: Network, block: int = 1 << 18) -> Iterator[Int[np.ndarray, "dyads 2"]]:
    """Every dyad, in sorted order, about `block` at a time."""
    nodes = np.arange(network.n_nodes)
    for tails in np.array_split(nodes, -(-(network.n_nodes**2) // block)):
        rows, heads = np.nonzero(possible_ties(network, tails[:, None], nodes))
        yield np.column_stack([tails[rows], heads])
