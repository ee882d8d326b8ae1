"""Every network on a few nodes, as a table of distinct statistics and how many networks have each."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import lax
from jaxtyping import Array, Float, Int

from bergm_jax.graph import Bitset
from bergm_jax.graph.xla import doubled, fused, read, write
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import Terms, all_dyads, change_statistic, to_graph

MAX_DYADS = 21  # seven nodes, or five if ties are directed
_MAX_ROWS = 1 << 15  # a longer table costs a sampler more than simulated networks do
_CHUNK = 1 << 15


@jax.jit
def _walk(
    terms: Terms, graph: Bitset, dyads: Int[Array, "dyads 2"], first: Array, count: Array
) -> tuple[Bitset, Float[Array, "steps statistics"]]:
    """Follow the Gray code, whose step t toggles the dyad numbered by t's lowest set bit."""

    def walk(terms: Terms, graph: Bitset, dyads: Array, first: Array, count: Array) -> tuple:
        shape = jax.eval_shape(change_statistic, terms, graph, count, count)

        def visit(row: Array, carry: tuple[Bitset, Array]) -> tuple[Bitset, Array]:
            dyad = lax.population_count(~(first + row) & (first + row - 1))
            i, j = read(dyads, dyad, 0), read(dyads, dyad, 1)
            sign = 1 - 2 * carry[0].has(i, j)
            graph, sign = lax.optimization_barrier((carry[0].toggle(i, j, sign), sign))
            return graph, write(carry[1], sign * change_statistic(terms, graph, i, j), row)

        return lax.fori_loop(jnp.int32(0), count, visit, (graph, jnp.zeros((_CHUNK, *shape.shape), shape.dtype)))

    return fused(walk)(terms, graph, dyads, first, count)


def enumerate_networks(
    model: Specification, among: np.ndarray | None = None
) -> tuple[Float[np.ndarray, "rows statistics"], np.ndarray] | None:
    """The distinct excess statistics and their counts; None if there are too many of either.

    Only the dyads that are marked in `among` differ from the data.
    """
    network = model.network
    if network.n_dyads > MAX_DYADS:
        return None
    dyads = np.concatenate(list(all_dyads(network, among)))
    networks, dyads = 1 << len(dyads), np.pad(dyads, ((0, MAX_DYADS - len(dyads)), (0, 0)))
    terms, graph, last = doubled(model.terms), to_graph(network), np.zeros(len(model.observed))
    rows, counts = last[None], np.ones(1)
    for first in range(1, networks, _CHUNK):
        count = min(_CHUNK, networks - first)
        with jax.enable_x64(True):
            graph, changes = _walk(terms, graph, dyads.astype(np.int32), np.int32(first), np.int32(count))
        visited = last + np.cumsum(np.asarray(changes)[:count], axis=0)
        last = visited[-1]
        rows, counts = _distinct(np.vstack([rows, visited]), np.append(counts, np.ones(count)))
        if len(rows) > _MAX_ROWS:
            return None
    return rows, counts


def _distinct(rows: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rows that differ by rounding error alone are merged."""
    grid = np.rint(rows / 2.0 ** np.ceil(np.log2(np.abs(rows).max(0) + 1e-300)) * 2**28).astype(np.int64)
    codes = pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(grid, copy=False), index=False))[0]
    return rows[np.unique(codes, return_index=True)[1]], np.bincount(codes, counts)
