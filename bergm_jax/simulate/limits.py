"""The constraints, on the device."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from bergm_jax.graph import Bitset, Direction, Node, Storage, padded_size
from bergm_jax.graph.xla import read
from bergm_jax.model.density import Numbers
from bergm_jax.network import Network


class Limits(NamedTuple):
    free: Bitset | None = None
    bounds: Int[Numbers, "2 nodes 2"] | None = None

    @classmethod
    def of(cls, network: Network, free: np.ndarray | None, bounds: np.ndarray | None) -> "Limits":
        spare = 0, padded_size(network.n_nodes) - network.n_nodes
        return cls(
            None if free is None else Bitset.from_matrix(free, network.directed),
            None if bounds is None else np.pad(bounds, ((0, 0), spare, (0, 0))).astype(np.int32),
        )

    def may_vary(self, i: Node, j: Node) -> Bool[Array, ""]:
        return jnp.bool_(True) if self.free is None else self.free.has(i, j) == 1

    def in_bounds(self, graph: Storage, i: Node, j: Node, added: Array | int) -> Bool[Array, ""]:
        """Whether both ends would be within their bounds with `added` more ties."""
        inside = jnp.bool_(True)
        for side, node in zip((Direction.OUT, Direction.IN), (i, j), strict=True) if self.bounds is not None else ():
            degree = graph.degree(node, side) + added
            inside &= (read(self.bounds, side, node, 0) <= degree) & (degree <= read(self.bounds, side, node, 1))
        return inside
