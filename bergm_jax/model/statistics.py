"""A model's change statistics: of one dyad, of many at once, and summed into the statistics of a network."""

from collections.abc import Iterator
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from bergm_jax.graph import MAX_BITSET, Bitset, Lists, Node, Storage, padded_size
from bergm_jax.graph.xla import doubled, fused, on_cpu, read, write
from bergm_jax.network import Network
from bergm_jax.network.ties import among
from bergm_jax.terms import Term

type Terms = tuple[Term, ...]

# Dyads go to the device in chunks of one size, so that one compiled program serves every network in a bucket.
_CHUNK = 8192
BLOCK = 1 << 18  # dyads that the host handles at once


def change_statistic(terms: Terms, graph: Storage, i: Node, j: Node) -> Float[Array, " statistics"]:
    """The statistics with the tie from `i` to `j` minus those without it, whether or not `graph` has it."""
    rest = graph.without(i, j)
    return jnp.concatenate([term.change(rest, i, j).astype(float) for term in terms])


@jax.jit
def _vectorized(terms: Terms, graph: Storage, dyads: Int[Array, "dyads 2"]) -> Float[Array, "dyads statistics"]:
    return jax.vmap(partial(change_statistic, terms, graph))(*dyads.T)


@jax.jit
def _sequential(
    terms: Terms, graph: Storage, plan: Int[Array, "dyads 4"], count: Array
) -> tuple[Storage, Float[Array, "dyads statistics"]]:
    """Each of the first `count` rows of `plan` is a dyad, a sign to toggle it by, and whether its change is wanted."""

    def sweep(terms: Terms, graph: Storage, plan: Array, count: Array) -> tuple:
        shape = jax.eval_shape(change_statistic, terms, graph, count, count)

        def visit(row: Array, carry: tuple[Storage, Array]) -> tuple[Storage, Array]:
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
    terms: Terms, graph: Storage, dyads: np.ndarray, signs: np.ndarray | int, wanted: np.ndarray | bool = True
) -> Float[np.ndarray, "wanted statistics"]:
    """The change statistics of the `wanted` dyads, as each in turn is added (sign 1), removed (-1) or left (0)."""
    # Each call copies the graph, so a large one gets longer chunks.
    step = _CHUNK * (16 if isinstance(graph, Lists) else 1)
    plan = np.zeros((max(-(-len(dyads) // step), 1) * step, 4), np.int32)
    plan[: len(dyads), :2], plan[: len(dyads), 2], plan[: len(dyads), 3] = dyads, signs, wanted
    pieces = []
    # Double precision is switched on for this thread and this call alone: statistics must equal R's.
    with jax.enable_x64(True):
        terms, graph = doubled((terms, graph))
        for start in range(0, len(plan), step):
            chunk = plan[start : start + step]
            if np.any(signs) or on_cpu():
                graph, changes = _sequential(terms, graph, chunk, np.int32(min(len(dyads) - start, step)))
            else:
                changes = _vectorized(terms, graph, chunk[:, :2])
            pieces.append(np.asarray(changes)[chunk[:, 3] == 1])
    return np.concatenate(pieces)


def to_graph(network: Network, ties: np.ndarray | None = None, capacity: int = 0) -> Storage:
    """The network, or its nodes with other `ties`, and `capacity` for so many ties to be added."""
    ties, size = network.ties if ties is None else ties, padded_size(network.n_nodes)
    if size <= MAX_BITSET:
        return Bitset.from_ties(ties, size, network.directed)
    pool = Lists.pool_for(max(len(ties) + capacity, network.n_ties), size, network.directed)
    return Lists.from_ties(ties, size, network.directed, pool)


def change_statistics(terms: Terms, graph: Storage, dyads: np.ndarray) -> Float[np.ndarray, "dyads statistics"]:
    """The change statistics of many dyads at once: vectorized on an accelerator, one native loop on a CPU."""
    return toggled(terms, graph, dyads, 0)


def toggle_changes(terms: Terms, network: Network, dyads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How the statistics change when each of `dyads` alone is toggled; and 1 where that adds a tie, else -1."""
    signs = np.where(among(dyads, network.ties, network.n_nodes), -1, 1)
    return signs[:, None] * change_statistics(terms, to_graph(network), dyads), signs


def increments(
    terms: Terms, network: Network, ties: np.ndarray, wanted: np.ndarray | None = None
) -> Float[np.ndarray, "ties statistics"]:
    """What each of `ties` (or each `wanted` one) adds, when they are added in order to the empty network."""
    return toggled(terms, to_graph(network, ties[:0], len(ties)), ties, 1, True if wanted is None else wanted)


def totals(terms: Terms, network: Network, each: list[np.ndarray]) -> Float[np.ndarray, "networks statistics"]:
    """What each array of ties adds to the empty network. Small ones share a call, being added and removed in turn."""
    lengths, sums = np.array([len(ties) for ties in each]), []
    for group in np.split(np.arange(len(each)), np.flatnonzero(np.diff(lengths.cumsum() // _CHUNK)) + 1):
        dyads = np.concatenate([np.tile(each[k], (2, 1)) for k in group])
        signs = np.repeat(np.tile([1, -1], len(group)), lengths[group].repeat(2))
        changes = toggled(terms, to_graph(network, dyads[:0], len(dyads) // 2), dyads, signs, signs > 0)
        sums += [part.sum(0) for part in np.split(changes, lengths[group].cumsum()[:-1])]
    return np.array(sums)


def possible_ties(network: Network, tails: np.ndarray, heads: np.ndarray) -> np.ndarray:
    """Whether each pair of nodes is a dyad of the network, written in its one canonical order."""
    if network.first_mode is not None:
        return (tails < network.first_mode) & (heads >= network.first_mode)
    return tails != heads if network.directed else tails < heads


def all_dyads(
    network: Network, allowed: np.ndarray | None = None, block: int = BLOCK
) -> Iterator[Int[np.ndarray, "dyads 2"]]:
    """Every dyad, or those that the matrix `allowed` marks, in sorted order, about `block` at a time."""
    nodes = np.arange(network.n_nodes)
    for tails in np.array_split(nodes, -(-(network.n_nodes**2) // block)):
        rows, heads = np.nonzero(possible_ties(network, tails[:, None], nodes) & (allowed is None or allowed[tails]))
        yield np.column_stack([tails[rows], heads])
