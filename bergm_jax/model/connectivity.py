"""Whether a chain's moves lead from every network that the constraints allow to every other."""

import numpy as np
from jaxtyping import Bool

from bergm_jax.errors import InputError
from bergm_jax.model.bounds import DegreeBounds, own_sides
from bergm_jax.model.constraints import Constraints
from bergm_jax.network import Network

# Ties in a trail. Three suffice unless dyads are fixed or groups bounded, and a longer trail would never be hit upon.
LONGEST_TRAIL = 6


def needs_trails(network: Network, constraints: Constraints) -> bool:
    """Whether toggles, or the rewirings for what is kept, may fail to reach every network by themselves."""
    free, bounds, kept = constraints
    if bounds is None:
        return free is not None and kept == "degrees"
    return kept is not None or not _is_connected_by_toggles(network, bounds)


def _is_connected_by_toggles(network: Network, bounds: DegreeBounds) -> bool:
    """Single toggles pass by way of the empty or the complete network, if all bounds are upper or all are lower ones.

    They also suffice if no tie counts toward two bounds, and each leaves room for one step.
    """
    if not (bounds.least.any() and bounds.capped.any()):
        return True
    bounded = (bounds.least > 0) | bounds.capped
    sides = own_sides(network)[:, :, None] & bounded
    is_one_sided = (network.directed or network.first_mode is not None) and not sides.any((1, 2)).all()
    return is_one_sided and bounds.groups[:, bounded.any((0, 1))].sum(1).max() <= 1 and not bounds.pinned.any()


def check_connected(network: Network, constraints: Constraints) -> None:
    """Refuse the constraints under which networks may differ by more than short trails."""
    if not needs_trails(network, constraints):
        return
    bounds = constraints.all_bounds(network)
    shared = bounds.groups.T.astype(int) @ bounds.groups
    if ((shared > 0) & (shared < np.minimum.outer(shared.diagonal(), shared.diagonal()))).any():
        raise InputError(
            "The groups of bd(attribs=) overlap, and ties are bounded from both sides, so a chain may not reach every"
            " network. Use groups that do not overlap, or upper bounds alone."
        )
    tails, heads = bounds.pinned.any(2) & own_sides(network)
    if constraints.free is not None and _may_have_long_cycles(constraints.free, tails, heads):
        raise InputError(
            "Degrees are fixed, and the other constraints leave only scattered dyads free, so a chain may not reach"
            " every network. Free more dyads or whole blocks, or model the degrees with terms such as gwdegree."
        )


def _may_have_long_cycles(free: Bool[np.ndarray, "nodes nodes"], tails: np.ndarray, heads: np.ndarray) -> bool:
    """Whether a cycle of free dyads, between these tails and heads, is likely to be longer than a trail and chordless.

    Nodes with the same free dyads give a chord, so such a cycle passes through many kinds of node. In it each has two
    free dyads and many fixed ones, so only the kinds with more fixed than free ones are counted.
    """
    from scipy.sparse import block_array, csr_array
    from scipy.sparse.csgraph import connected_components

    # A node's dyad with itself is marked like those with its twins.
    is_self = np.eye(len(free), dtype=bool)
    _, kinds, sizes = np.unique(np.packbits(free & ~is_self, axis=1), axis=0, return_inverse=True, return_counts=True)
    pattern = np.where(is_self, sizes[kinds] == 1, free)[np.ix_(tails, heads)]
    if not pattern.any():
        return False
    for _ in range(2):
        pattern = pattern[np.unique(np.packbits(pattern, axis=1), axis=0, return_index=True)[1]].T
    links = csr_array(pattern)
    parts, labels = connected_components(block_array([[None, links], [links.T, None]]), directed=False)
    rows, columns = np.split(labels, [len(pattern)])
    choices = pattern.sum(1)
    is_narrow = (choices > 1) & (2 * choices < np.bincount(columns, minlength=parts)[rows])
    return bool(np.bincount(rows, is_narrow).max() > LONGEST_TRAIL)
