"""Measuring how fast the network chain mixes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import State

# A chain whose autocorrelation time passes this many steps per tie or node counts as stuck.
SLOWEST = 2000


def effective_size(draws: Float[np.ndarray, "chains draws series"], method: str = "mean") -> np.ndarray:
    """ArviZ's effective sample size of each series. One that never changes counts in full."""
    from arviz_stats.base import array_stats

    spread = draws.std((0, 1))
    size = np.full(len(spread), float(draws.shape[0] * draws.shape[1]))
    if (varies := spread > 1e-9 * np.abs(draws).max((0, 1))).any():
        size[varies] = array_stats.ess(draws[..., varies] / spread[varies], chain_axis=0, draw_axis=1, method=method)
    return size


def uncorrelated(draws: Float[np.ndarray, "chains draws series"]) -> Float[np.ndarray, "chains draws axes"]:
    """Along the principal axes of their correlations. Axes with no more spread than rounding gives are left out."""
    standard = (draws - draws.mean((0, 1))) / np.maximum(draws.std((0, 1)), 1e-12)
    _, spreads, axes = np.linalg.svd(np.concatenate(standard), full_matrices=False)
    return standard @ axes[spreads > 1e-3 * spreads.max()].T


class Trace(NamedTuple):
    """Chains at one value of the parameters."""

    states: list[State]
    excess: Float[np.ndarray, "chains records statistics"]
    time: float  # steps per independent network, by the slowest statistic or principal axis
    size: float  # independent networks in all
    mixed: bool

    @property
    def sample(self) -> Float[np.ndarray, "draws statistics"]:
        return self.excess.reshape(-1, self.excess.shape[-1])

    @property
    def covariance(self) -> np.ndarray:
        return np.atleast_2d(np.cov(self.sample.T))


def sweep(simulator: Simulator) -> int:
    """The number of steps in which a chain could touch each tie and node once."""
    return simulator.model.network.n_ties + simulator.model.network.n_nodes


def settle(
    simulator: Simulator,
    states: Sequence[State],
    natural: np.ndarray,
    wanted: float,
    time: float | None = None,
    slowest: float = SLOWEST,
) -> Trace:
    """Run the chains, longer each time, until they hold `wanted` independent networks. `time` is a first guess."""
    records = int(max(96, 3 * wanted / len(states)))
    kept = len(states) * records
    # The rare counts of a curved term matter only through their weighted sum.
    watched = simulator.model.holdable if simulator.model.holdable.any() else simulator.model.shown
    thin = max(1.3 * wanted * min(time or 8 * sweep(simulator), slowest * sweep(simulator)) / kept, 200)
    while True:
        states, excess, _ = simulator.run(states, natural, int(thin), records + records // 3)
        excess = excess[:, -records:]
        # Statistics that rise together can each mix fast while the small difference between them is slow.
        size = min(effective_size(np.dstack([excess[..., watched], uncorrelated(excess[..., watched])])).min(), kept)
        time = int(thin) * kept / size
        work = int(thin) * kept / wanted
        if size >= wanted or work > slowest * max(sweep(simulator), 100):
            return Trace(states, excess, time, size, size >= wanted)
        thin *= np.clip(1.3 * wanted / size, 1.7, 4)
