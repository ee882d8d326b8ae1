"""A term computed on part of the network: on some of its ties, or among some of its nodes."""

import dataclasses
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from bergm_jax.graph import Bitset, Direction, Graph, Neighbours, Node, padded_size
from bergm_jax.graph.views import COMBINE
from bergm_jax.graph.xla import read
from bergm_jax.network import Network
from bergm_jax.network.limits import check_by_dyad
from bergm_jax.terms.arguments import Factor, per_node
from bergm_jax.terms.term import Term


class Filtered(Term):
    """`term` on the network of those ties that `allowed` has too."""

    term: Term
    allowed: Bitset
    # The same ties as the storage numbers them, which differs inside an induced subgraph.
    mask: Bitset

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return _only_if(self.allowed.has(i, j) > 0, lambda: self.term.change(graph.within(self.mask), i, j))


def _only_if(condition: Array, change: Callable[[], Array]) -> Array:
    return lax.cond(condition, change, lambda: jnp.zeros_like(jax.eval_shape(change)))


class ByLevel(Term):
    """`term` counted apart for each level of the tie's tail (end 0) or head (end 1)."""

    term: Term
    indicators: Float[np.ndarray, "nodes levels"]
    end: int = eqx.field(static=True, default=0)

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return jnp.outer(read(self.indicators, (i, j)[self.end]), self.term.change(graph, i, j)).ravel()


class Numbering(eqx.Module):
    """The nodes of a subgraph, numbered from 0."""

    members: Int[np.ndarray, " part"]  # each one's position in the whole network
    places: Int[np.ndarray, " whole"]  # the inverse; 0 for the nodes outside
    directed: bool = eqx.field(static=True)
    # Where it has no direction and the whole network has: whether one tie joins two nodes, or only both.
    joining: Direction = eqx.field(static=True, default=Direction.EITHER)


class Part(Graph):
    """A subgraph under its own numbering. `whole` has no tie that leaves it."""

    whole: Graph
    numbering: Numbering

    @property
    def directed(self) -> bool:
        return self.numbering.directed

    def _outside(self, node: Node, direction: Any) -> Neighbours:
        return Neighbours(read(self.numbering.members, node), direction if self.directed else self.numbering.joining)

    def has(self, i: Node, j: Node) -> Int[Array, ""]:
        i, j = read(self.numbering.members, i), read(self.numbering.members, j)
        found = self.whole.has(i, j)
        if self.directed == self.whole.directed:
            return found
        return COMBINE[self.numbering.joining](found, self.whole.has(j, i))

    def degree(self, node: Node, direction: Direction | Array = Direction.OUT) -> Int[Array, ""]:
        return self.whole.degree(*self._outside(node, direction))

    def count(self, *sets: Neighbours) -> Int[Array, ""]:
        return self.whole.count(*(self._outside(*each) for each in sets))

    def sum(self, value: Callable[[Node], Float[Array, "..."]], *sets: Neighbours) -> Float[Array, "..."]:
        return self.whole.sum(lambda k: value(read(self.numbering.places, k)), *(self._outside(*each) for each in sets))

    def within(self, allowed: Graph) -> "Part":
        return Part(self.whole.within(allowed), self.numbering)


class Renumbered(Term):
    term: Term
    numbering: Numbering

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        i, j = read(self.numbering.places, i), read(self.numbering.places, j)
        if not self.numbering.directed:
            i, j = jnp.minimum(i, j), jnp.maximum(i, j)
        return self.term.change(Part(graph, self.numbering), i, j)


class Symmetrized(Term):
    """A term of the dyads that have either tie, or both. A tie joins its dyad only as the first, or as the second."""

    term: Renumbered

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        joins = graph.has(j, i) == int(self.term.numbering.joining == Direction.MUTUAL)
        return _only_if(joins, lambda: self.term.change(graph, i, j))


def tie_set(allowed: np.ndarray, directed: bool) -> Bitset:
    """The dyads that a matrix marks, in either order if they have no direction."""
    return Bitset.from_matrix(allowed if directed else allowed | allowed.T, directed)


def within_groups(term: Term, groups: Factor, network: Network, diff: bool = False) -> Term:
    """`term` on the ties between nodes of the same level; with `diff`, for each level apart."""
    check_by_dyad(network, "With an attribute, it")
    allowed = tie_set((groups.codes[:, None] == groups.codes) & (groups.codes >= 0), network.directed)
    term = Filtered(term, allowed, allowed)
    return ByLevel(term, per_node(groups.indicators())) if diff else term


def _remasked(term: Term, change: Callable[[Bitset], Bitset]) -> Term:
    """`term` with the mask of each filter in it changed."""

    def visit(node: Any) -> Any:
        if not isinstance(node, Filtered):
            return node
        return dataclasses.replace(node, term=_remasked(node.term, change), mask=change(node.mask))

    return jax.tree.map(visit, term, is_leaf=lambda node: isinstance(node, Filtered))


def _places(members: np.ndarray, size: int, outside: int) -> np.ndarray:
    places = np.full(size, outside, np.int32)
    places[members] = np.arange(len(members))
    return places


def _lifted(term: Term, members: np.ndarray, numbering: Numbering, directed: bool) -> Renumbered:
    """`term`, which was built for the subgraph of `members`, on the storage of the whole, which may be `directed`."""

    def lifted(mask: Bitset) -> Bitset:
        ties = members[mask.tie_array()]
        ties = ties if numbering.directed == directed else np.concatenate([ties, ties[:, ::-1]])
        return Bitset.from_ties(ties, len(numbering.places), directed)

    return Renumbered(_remasked(term, lifted), numbering)


def induced(term: Term, members: np.ndarray, directed: bool, allowed: Bitset) -> Term:
    """`term`, which was built for the subgraph of `members`, as a term of the whole network."""
    numbering = Numbering(per_node(members.astype(np.int32)), _places(members, allowed.degrees.shape[-1], 0), directed)
    return Filtered(_lifted(term, members, numbering, allowed.directed), allowed, allowed)


def symmetrized(term: Term, joining: Direction, network: Network) -> Term:
    """`term`, which was built for a network without direction, as a term of the directed one."""
    nodes = np.arange(network.n_nodes, dtype=np.int32)
    return Symmetrized(_lifted(term, nodes, Numbering(per_node(nodes), per_node(nodes), False, joining), True))


def confined(term: Term, members: np.ndarray, n_nodes: int, directed: bool) -> Term:
    """The reverse: a term of the whole network, for storage that holds only `members`. Its last row must be spare."""
    places = _places(members, padded_size(n_nodes), padded_size(len(members)) - 1)
    masked = _remasked(term, lambda mask: Bitset.from_matrix(mask.matrix()[np.ix_(members, members)], directed))
    return Renumbered(masked, Numbering(places, per_node(members.astype(np.int32)), directed))
