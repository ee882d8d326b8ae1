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
    n, (free, bounds, kept), observed = network.n_nodes, constraints, degrees(network)
    room = np.full((2, n), n) if bounds is None else bounds[..., 1].astype(int)
    sides = {"tails": [0], "heads": [1], "degrees": [0, 1]}.get(kept or "", [])
    is_kept = np.zeros((2, n), bool)
    is_kept[sides] = True
    if network.first_mode is not None:
        is_kept[:] = is_kept[(np.arange(n) >= network.first_mode).astype(int), np.arange(n)]
    room = np.where(is_kept, observed, room)
    fixed = network.ties[:0] if free is None else network.ties[~free[*network.ties.T]]
    room, pieces = room - degrees(network.with_ties(fixed)), [fixed]
    left = network.n_ties - len(fixed) if kept else np.inf
    order = np.argsort(-observed.sum(0), kind="stable")

    def add(node: int, others: np.ndarray, side: int) -> None:
        """Ties between `node`, at that side of them, and as many of `others` as there is room for."""
        nonlocal left
        others = others[room[1 - side, others] > 0] if room[side, node] > 0 else others[:0]
        dyads = np.column_stack([np.full(len(others), node), others][:: 1 - 2 * side])
        dyads = dyads if network.directed else np.sort(dyads, axis=1)
        allowed = possible_ties(network, *dyads.T) & (free is None or free[*dyads.T])
        taken = np.flatnonzero(allowed)[: int(min(room[side, node], left))]
        for own in (side,) if network.directed else (0, 1):
            room[own, node] -= len(taken)
            room[1 - own, others[taken]] -= 1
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
    is_short = bounds is not None and (degrees(network.with_ties(ties)) < bounds[..., 0]).any()
    return None if is_short or (kept and left) else ties


def extreme_networks(network: Network, constraints: Constraints) -> list[Int[np.ndarray, "ties 2"]]:
    found = (packed(network, constraints, shape) for shape in SHAPES[: 2 + network.directed])
    return [ties for ties in found if ties is not None]
