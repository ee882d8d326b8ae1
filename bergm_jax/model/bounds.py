"""Bounds on degrees: how many ties each node may have in all, and with each of some groups of nodes."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from bergm_jax.errors import InputError
from bergm_jax.network import Network

type Counts = Int[np.ndarray, "2 nodes groups"]  # of out-ties, then of in-ties; without direction the two are the same


class DegreeBounds(NamedTuple):
    """The first group holds every node. Where there is no bound, `least` is 0 and `most` is the number of nodes."""

    groups: Bool[np.ndarray, "nodes groups"]
    least: Counts
    most: Counts

    @classmethod
    def none(cls, n_nodes: int, groups: np.ndarray | None = None) -> "DegreeBounds":
        groups = np.column_stack([np.ones(n_nodes, bool), *([] if groups is None else [groups])])
        least = np.zeros((2, *groups.shape), np.int32)
        return cls(groups, least, least + n_nodes)

    def __and__(self, other: "DegreeBounds") -> "DegreeBounds":
        def joined(first: Counts, second: Counts, tighter: np.ufunc) -> Counts:
            return np.dstack([tighter(first[..., 0], second[..., 0]), first[..., 1:], second[..., 1:]])

        groups = np.hstack([self.groups, other.groups[:, 1:]])
        return DegreeBounds(
            groups, joined(self.least, other.least, np.maximum), joined(self.most, other.most, np.minimum)
        )

    @property
    def capped(self) -> Bool[np.ndarray, "2 nodes groups"]:
        return self.most < len(self.groups)

    @property
    def pinned(self) -> Bool[np.ndarray, "2 nodes groups"]:
        """The counts with equal bounds, whose ties can be exchanged but neither added nor removed."""
        return (self.least == self.most) & (self.least > 0)

    def tallies(self, network: Network, dyads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each of `dyads` by its place, once for every count that its tie adds to; and that count's flat index."""
        sides = np.array([0, 1] if network.directed else [0, 1, 0, 1])
        ends = np.array([0, 1] if network.directed else [0, 1, 1, 0])
        places, arcs, groups = np.nonzero(self.groups[dyads[:, 1 - ends]])
        return places, np.ravel_multi_index((sides[arcs], dyads[places, ends[arcs]], groups), self.least.shape)

    def counts(self, network: Network, ties: np.ndarray) -> Counts:
        return np.bincount(self.tallies(network, ties)[1], minlength=self.least.size).reshape(self.least.shape)

    def hold(self, network: Network, ties: np.ndarray) -> bool:
        counts = self.counts(network, ties)
        return bool(((self.least <= counts) & (counts <= self.most)).all())

    def permit(
        self, network: Network, dyads: Int[np.ndarray, "moves toggles 2"], signs: Int[np.ndarray, "moves toggles"]
    ) -> Bool[np.ndarray, " moves"]:
        """Whether each move from `network`, which adds (1) and removes (-1) some ties, ends within the bounds."""
        places, which = self.tallies(network, dyads.reshape(-1, 2))
        touched, merged = np.unique(places // signs.shape[1] * self.least.size + which, return_inverse=True)
        moves, which = np.divmod(touched, self.least.size)
        after = self.counts(network, network.ties).ravel()[which] + np.bincount(merged, signs.ravel()[places])
        broken = (after < self.least.ravel()[which]) | (after > self.most.ravel()[which])
        return np.bincount(moves[broken], minlength=len(signs)) == 0

    def binding(self, fewest: Counts, greatest: Counts) -> "DegreeBounds | None":
        """Without the bounds that all counts from `fewest` to `greatest` meet; None if that leaves none."""
        least = np.where(self.least > fewest, self.least, 0)
        most = np.where(self.most < greatest, self.most, len(self.groups))
        binds = ((least > 0) | (most < len(self.groups))).any((0, 1))
        kept = np.append(True, binds[1:])
        return DegreeBounds(self.groups[:, kept], least[..., kept], most[..., kept]) if binds.any() else None

    def filling(self, network: Network, unknown: Int[np.ndarray, "dyads 2"]) -> Int[np.ndarray, "ties 2"]:
        """Few ties among the `unknown` dyads that bring the network within the bounds; always the same ones."""
        counts, (places, which) = self.counts(network, network.ties), self.tallies(network, unknown)
        if not (short := counts < self.least).any():
            return unknown[:0]
        from scipy.optimize import LinearConstraint, milp
        from scipy.sparse import csr_array

        useful = np.unique(places[short.ravel()[which]])
        tally = csr_array((np.ones(len(places)), (which, places)), (counts.size, len(unknown)))[:, useful]
        rules = LinearConstraint(tally, (self.least - counts).ravel(), (self.most - counts).ravel())
        # Random costs spread the ties over the nodes. Any solution will do, however far it is from the cheapest.
        costs, found = 1 + np.random.default_rng(0).random(len(useful)), None
        if len(useful):
            found = milp(costs, constraints=rules, integrality=1, bounds=(0, 1), options={"mip_rel_gap": 1}).x
        if found is None:
            raise InputError("No ties among the unobserved dyads bring every degree within its bounds. Widen them.")
        return unknown[useful[found > 0.5]]


def own_sides(network: Network) -> Bool[np.ndarray, "2 nodes"]:
    """Which nodes can be the tail of a tie, and which its head."""
    if network.first_mode is None:
        return np.ones((2, network.n_nodes), bool)
    return (np.arange(network.n_nodes) >= network.first_mode) == np.array([[False], [True]])
