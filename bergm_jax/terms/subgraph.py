"""A term computed on part of the network, which is how most terms take an attribute."""

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bergm_jax.graph import Bitset, Graph, Node
from bergm_jax.graph.xla import read
from bergm_jax.terms.arguments import Factor, per_node
from bergm_jax.terms.term import Term


class Filtered(Term):
    """`term` on the network of those ties that `allowed` has too."""

    term: Term
    allowed: Graph

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return self.allowed.has(i, j) * self.term.change(graph.within(self.allowed), i, j)


class ByLevel(Term):
    """`term` counted apart for each level of the tie's tail."""

    term: Term
    indicators: Float[np.ndarray, "nodes levels"]

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return jnp.outer(read(self.indicators, i), self.term.change(graph, i, j)).ravel()


def within_groups(term: Term, groups: Factor, directed: bool, diff: bool = False) -> Term:
    """`term` on the ties between nodes of the same level; with `diff`, for each level apart."""
    codes = per_node(groups.codes, fill=-1)
    term = Filtered(term, Bitset.from_matrix((codes[:, None] == codes) & (codes >= 0), directed))
    return ByLevel(term, per_node(groups.indicators())) if diff else term
