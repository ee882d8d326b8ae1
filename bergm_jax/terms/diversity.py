"""How much a node's neighbours differ, summed over the nodes (after Hoffman, Block and Snijders 2023)."""

from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from bergm_jax.graph import Direction, Graph, Neighbours, Node
from bergm_jax.graph.xla import read
from bergm_jax.network import Network
from bergm_jax.terms.arguments import factor, per_node
from bergm_jax.terms.attributes import one_numeric
from bergm_jax.terms.ends import BOTH, EVERY_END, Ends
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term


class Ranges(Term):
    """A range is the largest value plus the largest negated one, so each array has a column for both."""

    ranks: Int[np.ndarray, "nodes 2"]
    ascending: Float[np.ndarray, "ranks 2"]
    bits: Int[np.ndarray, ""]  # that the highest rank has
    combine: Callable[[Array, Array], Array] = eqx.field(static=True)

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        tail, head = Neighbours(i, Direction.OUT), Neighbours(j, Direction.IN)
        return self.combine(self._widening(graph, tail, j), self._widening(graph, head, i))[None]

    def _widening(self, graph: Graph, neighbours: Neighbours, new: Node) -> Array:
        # A graph can only sum over neighbours, so their highest rank is found bit by bit.
        def refine(step: Array, highest: Array) -> Array:
            trial = highest | (1 << (self.bits - 1 - step))
            return jnp.where(graph.sum(lambda k: read(self.ranks, k) >= trial, neighbours) > 0, trial, highest)

        highest, own = lax.fori_loop(jnp.int32(0), self.bits, refine, jnp.zeros(2, jnp.int32)), read(self.ranks, new)
        beyond = (read(self.ascending, own[side], side) - read(self.ascending, highest[side], side) for side in (0, 1))
        return (graph.degree(*neighbours) > 0) * sum(jnp.maximum(gap, 0) for gap in beyond)


class DistinctLevels(Term):
    codes: Int[np.ndarray, " nodes"]
    directions: tuple[Direction, Direction] = eqx.field(static=True)  # of the neighbours of the tail and of the head
    combine: Callable[[Array, Array], Array] = eqx.field(static=True)

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        def is_first(node: Node, direction: Direction, new: Node) -> Array:
            level = read(self.codes, new)
            others = graph.sum(lambda k: read(self.codes, k) == level, Neighbours(node, direction))
            return ((others == 0) & (level >= 0)).astype(jnp.int32)

        return self.combine(is_first(i, self.directions[0], j), is_first(j, self.directions[1], i))[None]


def covrange(ends: Ends, network: Network, attr: Any) -> Block:
    """The sum over nodes of the range of a numeric attribute among their neighbours. With direction, `nodecovrange` is
    `nodeocovrange` plus `nodeicovrange`."""
    among = ends.partners(network)
    name, values = one_numeric(network, attr, among)
    seen = np.unique(values[among])
    ranks = np.searchsorted(seen, values).clip(max=len(seen) - 1).astype(np.int32)
    # Centring keeps small differences between large values in single precision.
    ascending = np.column_stack([seen - np.median(seen), np.median(seen) - seen[::-1]])
    ascending = np.pad(ascending, ((0, network.n_nodes - len(seen)), (0, 0)))
    both, bits = np.column_stack([ranks, len(seen) - 1 - ranks]), np.array((len(seen) - 1).bit_length(), np.int32)
    term = Ranges(per_node(both), per_node(ascending), bits, ends.combine)
    return Block([f"{ends.stem}covrange.{name}"], term, covariate=True)


def factordistinct(ends: Ends, network: Network, attr: Any, levels: Any = True) -> Block:
    """The sum over nodes of the number of levels among their neighbours. With direction, `nodefactordistinct` takes
    the neighbours either way together."""
    groups = factor(network, attr, levels, ends.partners(network))
    directions = (Direction.EITHER,) * 2 if ends is BOTH else (Direction.OUT, Direction.IN)
    term = DistinctLevels(per_node(groups.codes), directions, ends.combine)
    return Block([f"{ends.stem}factordistinct.{groups.name}"], term)


for _family in (covrange, factordistinct):
    for _ends in EVERY_END:
        _kinds = Kind.ANY if _ends is BOTH else _ends.kinds
        TERMS[_ends.stem + _family.__name__] = Entry(partial(_family, _ends), _kinds, f"node{_family.__name__}")
