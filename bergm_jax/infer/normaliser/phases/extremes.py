"""The most concentrated networks that constraints on ties or degrees allow: cliques, and hubs."""

import numpy as np
from jaxtyping import Int

from bergm_jax.model.constraints import Constraints, degrees
from bergm_jax.model.statistics import possible_ties
from bergm_jax.network import Network

# Each node in turn is tied to the nodes before it, or sends ties to all, or receives them from all.
SHAPES = "clique", "senders", "receivers"
_MAX_NODES = 10_000  # that are given a turn, since a turn looks at every node


def packed(network: Network, constraints: Constraints, shape: str) -> Int[np.ndarray, "ties 2"] | None:
    """The fixed ties, then as many more as the constraints let in, busiest nodes first; None if they are left unmet."""
    bounds, kept, fixed = constraints.all_bounds(network), constraints.kept, constraints.fixed_ties(network)
    room, groups, pieces = bounds.most - bounds.counts(network, fixed), bounds.groups, [fixed]
    left = network.n_ties - len(fixed) if kept else np.inf
    order = np.argsort(-degrees(network).sum(0), kind="stable")

    def add(node: int, others: np.ndarray, side: int) -> None:
        """Ties between `node`, at that side of them, and as many of `others` as there is room for."""
        nonlocal left
        others = others[room[1 - side, others][:, groups[node]].all(1)] if room[side, node, 0] > 0 else others[:0]
        dyads = np.column_stack([np.full(len(others), node), others][:: 1 - 2 * side])
        dyads = dyads if network.directed else np.sort(dyads, axis=1)
        taken = np.flatnonzero(possible_ties(network, *dyads.T) & constraints.is_free(dyads))
        for members, most in zip(groups.T[::-1], room[side, node, ::-1], strict=True):
            is_member = members[others[taken]]
            taken = taken[~is_member | (is_member.cumsum() <= most)]
        taken = taken[: int(min(len(taken), left))]
        for own in (side,) if network.directed else (0, 1):
            room[own, node] -= groups[others[taken]].sum(0)
            room[1 - own, others[taken]] -= groups[node]
        left -= len(taken)
        pieces.append(dyads[taken])

    for rank, node in enumerate(order[:_MAX_NODES]):
        if left == 0:
            break
        if shape == "clique":
            for side in range(1 + network.directed):
                add(node, order[:rank], side)
        else:
            add(node, order if network.directed else order[rank + 1 :], int(shape == "receivers"))
    ties = np.concatenate(pieces)
    return ties if bounds.hold(network, ties) and not (kept and left) else None


def extreme_networks(network: Network, constraints: Constraints) -> list[Int[np.ndarray, "ties 2"]]:
    found = (packed(network, constraints, shape) for shape in SHAPES[: 2 + network.directed])
    return [ties for ties in found if ties is not None]
