"""The triad census, and the terms that add up some of its types."""

from functools import cache, partial
from itertools import product
from math import comb
from typing import Any

import numpy as np
from jaxtyping import Array, Float

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Direction, Graph, Neighbours, Node
from bergm_jax.graph.xla import read
from bergm_jax.network import Network
from bergm_jax.terms.arguments import counts, select
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term

# Davis and Leinhardt's types; an undirected triad's type is its number of ties.
_DIRECTED = [
    *("003", "012", "102", "021D", "021U", "021C", "111D", "111U"),
    *("030T", "030C", "201", "120D", "120U", "120C", "210", "300"),
]
_UNDIRECTED = ["0", "1", "2", "3"]
_SUMS = {
    "balance": (Kind.ONE_MODE, "", ["102", "300", "1", "3"]),
    "transitive": (Kind.DIRECTED, "triangle", ["030T", "120D", "120U", "300"]),
    "intransitive": (Kind.DIRECTED, "opentriad", ["021C", "111D", "111U", "030C", "201"]),
    "simmelian": (Kind.DIRECTED, "triangle", ["300"]),
    "nearsimmelian": (Kind.DIRECTED, "opentriad", ["210"]),
    "opentriad": (Kind.UNDIRECTED, "intransitive", ["2"]),
}


class UndirectedTriads(Term):
    slopes: Float[np.ndarray, "3 statistics"]  # on 1, the sum of the degrees, and the shared partners

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        degrees, shared = graph.degree(i) + graph.degree(j), graph.count(Neighbours(i), Neighbours(j))
        return self.slopes[0] + degrees * self.slopes[1] + shared * self.slopes[2]


class DirectedTriads(Term):
    """Only third nodes tied to both ends are visited. The others' share is linear in the ends' degrees."""

    slopes: Float[np.ndarray, "2 7 statistics"] | None  # by the reverse tie: on 1 and each end's three degrees
    shared: Float[np.ndarray, "2 4 4 statistics"]  # by the reverse tie and the third node's ties with each end

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        reverse = graph.has(j, i)

        def visit(k: Node) -> Array:
            return read(self.shared, reverse, *(graph.has(end, k) + 2 * graph.has(k, end) for end in (i, j)))

        result = graph.sum(visit, Neighbours(i, Direction.EITHER), Neighbours(j, Direction.EITHER))
        if self.slopes is None:
            return result
        degrees = [graph.degree(end, Direction(direction)) for end in (i, j) for direction in range(3)]
        slopes = read(self.slopes, reverse)
        return sum((degree * slopes[k] for k, degree in enumerate(degrees, 1)), result + slopes[0])


@cache
def _types() -> np.ndarray:
    """The type of the triad (i, j, k) by the states of ij, ik and jk: 1 for the tie onward, 2 for the one back."""
    import networkx as nx

    types = np.empty((4, 4, 4), int)
    for states in product(range(4), repeat=3):
        triad = nx.empty_graph(3, nx.DiGraph)
        for (a, b), state in zip([(0, 1), (0, 2), (1, 2)], states, strict=True):
            triad.add_edges_from([(a, b)] * (state & 1) + [(b, a)] * (state >> 1))
        types[states] = _DIRECTED.index(nx.triad_type(triad))
    return types


def _directed(weights: np.ndarray, others: int) -> Term:
    values = weights[_types()]
    gains = values[[1, 3]] - values[[0, 2]]
    alone = gains[:, :1, :1]
    tail, head = gains[:, :, :1] - alone, gains[:, :1] - alone
    # From the counts of out-only, in-only and mutual neighbours to the out-, in- and mutual degrees.
    to_degrees = np.array([[0, 1, 0, 0], [0, 0, 1, 0], [0, -1, -1, 1]])
    slopes = np.concatenate([others * alone[:, 0], to_degrees @ tail[:, :, 0], to_degrees @ head[:, 0]], axis=1)
    # With the reverse tie, each end is among the other's neighbours but is no third node.
    slopes[1, 0] -= tail[1, 2, 0] + head[1, 0, 1]
    return DirectedTriads(slopes if slopes.any() else None, gains - tail - head - alone)


def _census(names: list[str], weights: np.ndarray, network: Network) -> Block:
    """`weights` says how much each type of triad adds to each statistic."""
    weights, others = weights.astype(float), network.n_nodes - 2
    if network.directed:
        term = _directed(weights, others)
    else:
        term = UndirectedTriads(np.stack([np.diff(weights, k, axis=0)[0] for k in (1, 2, 3)]) * [[others], [1], [1]])
    return Block(names, term, empty=comb(network.n_nodes, 3) * weights[0], closure=True)


def triadcensus(network: Network, levels: Any = None) -> Block:
    """The number of triads of each type but the empty one. `levels` names types, or numbers them from 0."""
    types = _DIRECTED if network.directed else _UNDIRECTED
    if levels is None:
        kept = np.arange(1, len(types))
    elif isinstance(levels, tuple) or np.asarray(levels).dtype.kind not in "fi" or np.all(np.asarray(levels) < 0):
        kept = np.array(select(levels, types, "the triad census"))
    else:
        kept = counts(levels, "levels")
        if kept.max() >= len(types):
            raise FormulaError(f"The types of triad are numbered 0 to {len(types) - 1}.")
    return _census([f"triadcensus.{types[int(k)]}" for k in kept], np.arange(len(types))[:, None] == kept, network)


def triad_sum(name: str, network: Network) -> Block:
    """The number of triads of some types: `balance` 102 and 300 (without direction, one tie or three); `transitive`
    030T, 120D, 120U and 300; `intransitive` 021C, 111D, 111U, 030C and 201; `simmelian` 300; `nearsimmelian` 210;
    `opentriad` two ties."""
    return _census([name], np.isin(_DIRECTED if network.directed else _UNDIRECTED, _SUMS[name][2])[:, None], network)


TERMS["triadcensus"] = Entry(triadcensus, Kind.ONE_MODE)
TERMS.update({name: Entry(partial(triad_sum, name), kinds, instead) for name, (kinds, instead, _) in _SUMS.items()})
