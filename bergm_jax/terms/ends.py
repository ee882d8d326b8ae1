"""Which ends of a tie a term counts. Each node-level family is one implementation over this table."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Array

from bergm_jax.network import Network
from bergm_jax.terms.term import Kind


class Ends(NamedTuple):
    prefix: str
    kinds: Kind
    combine: Callable[[Array, Array], Array]  # of the values at the tail and at the head

    @property
    def stem(self) -> str:
        """How the names of the terms of an attribute begin, as in `nodeicov` and `b1cov`."""
        return self.prefix if self.kinds == Kind.BIPARTITE else f"node{self.prefix}"

    def partners(self, network: Network) -> np.ndarray:
        """Which nodes can stand at the other end."""
        return ~self.nodes(network) if self.kinds == Kind.BIPARTITE else self.nodes(network)

    def nodes(self, network: Network) -> np.ndarray:
        """Which nodes can stand at these ends."""
        if self.kinds != Kind.BIPARTITE or network.first_mode is None:
            return np.ones(network.n_nodes, bool)
        return (np.arange(network.n_nodes) < network.first_mode) == (self.combine is _tail)


def _both(tail: Array, head: Array) -> Array:
    return tail + head


def _tail(tail: Array, head: Array) -> Array:
    return tail


def _head(tail: Array, head: Array) -> Array:
    return head


BOTH = Ends("", Kind.SYMMETRIC, _both)
SENDER = Ends("o", Kind.DIRECTED, _tail)
RECEIVER = Ends("i", Kind.DIRECTED, _head)
FIRST_MODE = Ends("b1", Kind.BIPARTITE, _tail)
SECOND_MODE = Ends("b2", Kind.BIPARTITE, _head)
EVERY_END = BOTH, SENDER, RECEIVER, FIRST_MODE, SECOND_MODE
