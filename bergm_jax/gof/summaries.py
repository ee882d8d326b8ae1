"""The distributions by which a network is compared with simulated ones (Hunter, Goodreau and Handcock 2008)."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from bergm_jax.gof.stack import Stack
from bergm_jax.gof.triads import triad_census
from bergm_jax.network import Network

UNREACHABLE = "Inf"
_CELLS = 1 << 22  # two-paths, or words of reached nodes, that are held at once
_ALL_SOURCES, _SOME_SOURCES = 4096, 512  # distances are measured from every node, or in a larger network from so many


def summarise(network: Network, ties: Sequence[np.ndarray]) -> dict[str, pd.DataFrame]:
    """Each summary under R's name, with a row for each array of `ties` among the nodes of `network`.

    The columns run up to the largest value that any of the networks has.
    """
    pieces = [dict(_summaries(Stack.of(network, chunk), network.first_mode)) for chunk in _chunks(network, ties)]
    tables = {name: pd.concat([piece[name] for piece in pieces], ignore_index=True) for name in pieces[0]}
    tables["distance"][UNREACHABLE] = tables["distance"].pop(UNREACHABLE)
    return {name: table.fillna(0).astype(np.int64).rename(columns=str) for name, table in tables.items()}


def _chunks(network: Network, ties: Sequence[np.ndarray]) -> Iterator[list[np.ndarray]]:
    n, chunk, held = network.n_nodes, [], 0
    for each in ties:
        chunk.append(each)
        held += min(int((np.bincount(each.ravel()) ** 2).sum()), n**2) + (n + 2 * len(each)) * (
            len(_sources(n)) // 64 + 1
        )
        if held > _CELLS:
            yield chunk
            chunk, held = [], 0
    if chunk:
        yield chunk


def _summaries(stack: Stack, first_mode: int | None) -> Iterator[tuple[str, pd.DataFrame]]:
    nodes, sent = np.arange(stack.arcs.shape[0]), stack.arcs.sum(1)
    if first_mode is not None:
        first = nodes % stack.n_nodes < first_mode
        degrees = {"b1degree": (nodes[first], sent[first]), "b2degree": (nodes[~first], sent[~first])}
    elif stack.directed:
        degrees = {"idegree": (nodes, stack.arcs.sum(0)), "odegree": (nodes, sent)}
    else:
        degrees = {"degree": (nodes, sent)}
    for name, counted in degrees.items():
        yield name, pd.DataFrame(stack.histogram(*counted))
    two_paths = stack.arcs @ stack.arcs
    if first_mode is None:
        yield "espartners", _partners(stack, two_paths * stack.arcs, stack.total(sent) // stack.orders)
    yield "dspartners", _partners(stack, two_paths, stack.pairs)
    yield "distance", _distances(stack)
    if first_mode is None:
        yield "triadcensus", triad_census(stack)


def _partners(stack: Stack, two_paths: np.ndarray, pairs: np.ndarray | int) -> pd.DataFrame:
    """How many of `pairs` have 0, 1, ... shared partners. In a directed network those are on outgoing two-paths."""
    cells = two_paths.tocoo()  # type: ignore[attr-defined]
    apart = cells.row != cells.col
    counts = stack.histogram(cells.row[apart], cells.data[apart]) // stack.orders
    counts[:, 0] = pairs - counts[:, 1:].sum(1)
    return pd.DataFrame(counts)


def _sources(n_nodes: int) -> np.ndarray:
    if n_nodes <= _ALL_SOURCES:
        return np.arange(n_nodes)
    return np.random.default_rng(0).permutation(n_nodes)[:_SOME_SOURCES]


def _distances(stack: Stack) -> pd.DataFrame:
    """The pairs at each geodesic distance, by a search from 64 nodes to a word. SciPy's goes one node at a time."""
    arcs, sources = stack.arcs, _sources(stack.n_nodes)
    ranks, senders = np.arange(len(sources)), np.flatnonzero(np.diff(arcs.indptr))
    own = np.zeros(((len(sources) + 63) // 64, stack.n_nodes), np.uint64)
    own[ranks // 64, sources] = np.uint64(1) << (ranks % 64).astype(np.uint64)
    reached, within = np.tile(own, stack.size), [np.full(stack.size, len(sources))]
    while len(within) < 3 or (within[-1] > within[-2]).any():
        reached[:, senders] |= np.bitwise_or.reduceat(reached.take(arcs.indices, 1), arcs.indptr[senders], axis=1)
        within.append(stack.total(np.bitwise_count(reached).sum(0)))
    counts = np.diff(within[:-1], axis=0).T * stack.n_nodes // (len(sources) * stack.orders)
    table = pd.DataFrame(counts, columns=range(1, len(within) - 1))
    return table.assign(**{UNREACHABLE: stack.pairs - table.sum(axis=1)})
