"""The constraints, on the device."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from bergm_jax.graph import Bitset, Direction, Node, Storage, padded_size
from bergm_jax.graph.xla import read
from bergm_jax.model.density import Numbers, log_ratio
from bergm_jax.network import Network

_STEEP = 1e4  # a wall is a slope this steep, so that a chain which starts beyond it finds its way in


class Limits(NamedTuple):
    free: Bitset | None = None
    bounds: Int[Numbers, "2 nodes 2"] | None = None
    walls: Float[Numbers, "2 statistics"] | None = None  # the least and the most excess of each statistic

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

    def log_ratio(self, eta: Array, tau: Array, excess: Array, change: Array) -> Float[Array, " statistics"]:
        """Each statistic's share of the rise in the log density when `change` is added to `excess`, walls included."""
        rise = log_ratio(eta, tau, excess, change)
        if self.walls is None:
            return rise
        before, after = (jnp.abs(each - each.clip(*self.walls)) for each in (excess, excess + change))
        return rise - _STEEP * (after - before)
