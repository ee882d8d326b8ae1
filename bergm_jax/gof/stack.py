"""Many networks on the same nodes as one block-diagonal matrix, so that one sparse product serves them all."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from jaxtyping import Int

from bergm_jax.network import Network

if TYPE_CHECKING:
    from scipy.sparse import csr_array


class Stack(NamedTuple):
    arcs: "csr_array"  # an undirected tie is two arcs
    n_nodes: int
    directed: bool

    @classmethod
    def of(cls, network: Network, ties: Sequence[np.ndarray]) -> "Stack":
        from scipy.sparse import csr_array

        n = network.n_nodes
        ends = np.concatenate([each.reshape(-1, 2) + place * n for place, each in enumerate(ties)])
        arcs = csr_array((np.ones(len(ends), np.int64), tuple(ends.T)), shape=(len(ties) * n,) * 2)
        return cls(arcs if network.directed else arcs + arcs.T, n, network.directed)

    @property
    def size(self) -> int:
        return self.arcs.shape[0] // self.n_nodes

    @property
    def orders(self) -> int:
        """How many cells of the matrix stand for one pair of nodes."""
        return 1 if self.directed else 2

    @property
    def pairs(self) -> int:
        return self.n_nodes * (self.n_nodes - 1) // self.orders

    def total(self, per_node: np.ndarray) -> Int[np.ndarray, " networks"]:
        return per_node.reshape(self.size, -1).sum(1, dtype=np.int64)

    def histogram(self, rows: np.ndarray, values: np.ndarray) -> Int[np.ndarray, "networks values"]:
        """How often each network has each of `values`, which belong to those `rows` of the matrix."""
        width = values.max(initial=0) + 1
        return np.bincount(rows // self.n_nodes * width + values, minlength=self.size * width).reshape(-1, width)
