"""The constraints, on the device."""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bergm_jax.graph import Bitset, Direction, Neighbours, Node, Storage, padded_size
from bergm_jax.graph.xla import read
from bergm_jax.model.bounds import DegreeBounds
from bergm_jax.model.density import Numbers, log_ratio
from bergm_jax.network import Network

_STEEP = 1e4  # a wall is a slope this steep, so that a chain which starts beyond it finds its way in


class Limits(NamedTuple):
    free: Bitset | None = None
    bounds: DegreeBounds | None = None
    walls: Float[Numbers, "2 statistics"] | None = None  # the least and the most excess of each statistic

    @classmethod
    def of(cls, network: Network, free: np.ndarray | None, bounds: DegreeBounds | None) -> "Limits":
        if bounds is not None:
            spare = (0, padded_size(network.n_nodes) - network.n_nodes), (0, 0)
            limits = (np.pad(each, ((0, 0), *spare)).astype(np.int32) for each in bounds[1:])
            bounds = DegreeBounds(np.pad(bounds.groups, spare).astype(np.int32), *limits)
        return cls(None if free is None else Bitset.from_matrix(free, network.directed), bounds)

    def may_vary(self, i: Node, j: Node) -> Bool[Array, ""]:
        return jnp.bool_(True) if self.free is None else self.free.has(i, j) == 1

    def in_bounds(self, graph: Storage, i: Node, j: Node, added: Array | int) -> Bool[Array, ""]:
        """Whether both ends would be within their bounds with `added` more ties."""
        inside = jnp.bool_(True)
        if self.bounds is None:
            return inside
        groups, least, most = self.bounds
        for side, node, other in ((Direction.OUT, i, j), (Direction.IN, j, i)):
            if groups.shape[-1] == 1:
                counts = graph.degree(node, side) + added
            else:
                counts = graph.sum(partial(read, groups), Neighbours(node, side)) + added * read(groups, other)
            inside &= ((read(least, side, node) <= counts) & (counts <= read(most, side, node))).all()
        return inside

    def log_ratio(self, eta: Array, tau: Array, excess: Array, change: Array) -> Float[Array, " statistics"]:
        """Each statistic's share of the rise in the log density when `change` is added to `excess`, walls included."""
        rise = log_ratio(eta, tau, excess, change)
        if self.walls is None:
            return rise
        before, after = (jnp.abs(each - each.clip(*self.walls)) for each in (excess, excess + change))
        return rise - _STEEP * (after - before)
