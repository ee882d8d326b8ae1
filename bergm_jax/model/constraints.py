"""Which networks are possible."""

from typing import Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from bergm_jax.model.bounds import Counts, DegreeBounds, own_sides
from bergm_jax.model.statistics import all_dyads
from bergm_jax.network import Network
from bergm_jax.network.ties import among

# What stays as observed: the number of ties, the degrees at their tails or at their heads, or all degrees.
type Kept = Literal["edges", "tails", "heads", "degrees"]

_SIDES: dict[Kept | None, list[int]] = {"tails": [0], "heads": [1], "degrees": [0, 1], "edges": [], None: []}


class Constraints(NamedTuple):
    free: Bool[np.ndarray, "nodes nodes"] | None = None  # the dyads that may differ from the data
    bounds: DegreeBounds | None = None
    kept: Kept | None = None

    @property
    def is_dependent(self) -> bool:
        return self.bounds is not None or self.kept is not None

    @property
    def is_rigid(self) -> bool:
        """Whether some number of ties is the same in every network."""
        return self.kept is not None or (self.bounds is not None and bool(self.bounds.pinned.any()))

    @property
    def has_floor(self) -> bool:
        """Whether they rule out the network with no ties but the fixed ones."""
        return self.kept is not None or (self.bounds is not None and bool(self.bounds.least.any()))

    @property
    def has_ceiling(self) -> bool:
        """Whether they rule out the network with a tie in every free dyad."""
        return self.kept is not None or (self.bounds is not None and bool(self.bounds.capped.any()))

    def is_free(self, dyads: Int[np.ndarray, "... 2"]) -> Bool[np.ndarray, "..."]:
        return np.ones(dyads.shape[:-1], bool) if self.free is None else self.free[dyads[..., 0], dyads[..., 1]]

    def fixed_ties(self, network: Network) -> Int[np.ndarray, "ties 2"]:
        return network.ties[~self.is_free(network.ties)]

    def may_toggle(self, network: Network, dyads: np.ndarray) -> Bool[np.ndarray, " dyads"]:
        """Whether each of `dyads` is free, and could be toggled in `network` within the bounds."""
        if self.bounds is None:
            return self.is_free(dyads)
        signs = np.where(among(dyads, network.ties, network.n_nodes), -1, 1)
        return self.is_free(dyads) & self.bounds.permit(network, dyads[:, None], signs[:, None])

    def completed(self, network: Network) -> Network:
        """The data, with ties in as many unobserved dyads as the lower bounds call for."""
        if self.bounds is None or not len(network.missing):
            return network
        filling = self.bounds.filling(network, network.missing[self.is_free(network.missing)])
        return network.with_ties(np.vstack([network.ties, filling])) if len(filling) else network

    def all_bounds(self, network: Network) -> DegreeBounds:
        """`bounds`, and equal ones for the degrees that are kept."""
        equal, is_kept = DegreeBounds.none(network.n_nodes), _marked(network, self.kept)
        equal.least[is_kept] = equal.most[is_kept] = degrees(network)[is_kept, None]
        return equal if self.bounds is None else equal & self.bounds

    def simplified(self, network: Network) -> "Constraints":
        """Without the bounds that exclude no network, and with equal bounds on all nodes as degrees that are kept."""
        if self.bounds is None:
            return self
        fewest, greatest = self._range(network, self.bounds)
        if (bounds := self.bounds.binding(fewest, greatest)) is None:
            return self._replace(bounds=None)
        is_equal = (np.maximum(self.bounds.least, fewest) == np.minimum(self.bounds.most, greatest))[..., 0]
        for kept in ("degrees", "tails", "heads") if not len(network.missing) else ():
            wider = self & Constraints(kept=kept)
            if wider.kept != self.kept and is_equal[_marked(network, kept)].all():
                return wider.simplified(network)
        return self._replace(bounds=bounds)

    def _range(self, network: Network, bounds: DegreeBounds) -> tuple[Counts, Counts]:
        """The least and the most that each of the bounded counts could be, under the other constraints."""
        fewest = bounds.counts(network, self.fixed_ties(network))
        if self.free is not None:
            greatest = fewest + sum(bounds.counts(network, dyads) for dyads in all_dyads(network, self.free))
        elif network.first_mode is None:
            greatest = fewest + bounds.groups.sum(0) - bounds.groups
        else:
            modes = own_sides(network).astype(int)
            greatest = fewest + modes.T @ (modes[::-1] @ bounds.groups)
        if self.kept is not None:
            is_kept, observed = _marked(network, self.kept), degrees(network)
            greatest = np.minimum(greatest, np.where(is_kept, observed, network.n_ties)[..., None])
            fewest[is_kept, 0] = observed[is_kept]
        return fewest, greatest

    def __and__(self, other: "Constraints") -> "Constraints":
        free = [each.free for each in (self, other) if each.free is not None]
        kept = {self.kept, other.kept} - {None, "edges"}
        return Constraints(
            np.all(free, axis=0) if free else None,
            self.bounds & other.bounds if self.bounds and other.bounds else self.bounds or other.bounds,
            "degrees" if len(kept) > 1 else kept.pop() if kept else self.kept or other.kept,
        )

    def same_as(self, other: "Constraints") -> bool:
        first, second = ([each.free, each.kept, *(each.bounds or [None] * 3)] for each in (self, other))
        return all(map(np.array_equal, first, second))  # type: ignore[arg-type]


def _marked(network: Network, kept: Kept | None) -> Bool[np.ndarray, "2 nodes"]:
    """The degrees that are `kept`."""
    marked = own_sides(network) & np.isin([0, 1], _SIDES[kept])[:, None]
    return marked if network.directed else np.tile(marked.any(0), (2, 1))


def matrix(network: Network, dyads: np.ndarray) -> Bool[np.ndarray, "nodes nodes"]:
    marked = np.zeros((network.n_nodes,) * 2, bool)
    marked[dyads[:, 0], dyads[:, 1]] = True
    return marked if network.directed else marked | marked.T


def degrees(network: Network) -> Int[np.ndarray, "2 nodes"]:
    """Out-degrees, then in-degrees. In an undirected network both rows are the degrees."""
    counted = np.stack([np.bincount(ends, minlength=network.n_nodes) for ends in network.ties.T])
    return counted if network.directed else np.tile(counted.sum(0), (2, 1))
