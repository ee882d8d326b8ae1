"""Checking that a sampler which is exact only in a limit is near enough to that limit.

Every second chain is three times nearer. While those disagree with the others, all are brought three times nearer.
"""

import numpy as np
from jaxtyping import Float

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.draws import reported
from bergm_jax.infer.mcmc.base import Run, Sampler
from bergm_jax.simulate.mixing import effective_size, uncorrelated
from bergm_jax.simulate.simulator import Simulator

_MAX_TRIPLINGS = 3  # after which the chains are 81 times as long as their speed suggests
# How far a burn-in takes a statistic from the data, against one three times as long. One autocorrelation time gives
# 0.93, and half gives 0.8.
_LEAST_DEPARTURE = 0.85
_RARITY = 30  # a normal law passes √(2 log(30 k)) sds, somewhere among k tries, about once in a hundred
_MOVED = "The result moved when the network chains were made longer."
_NEVER_MIXED = (
    f"It still did when they were {3 ** (_MAX_TRIPLINGS + 1)} times as long as their speed suggests: they do not mix."
    " Pass taper=Taper() to Model, or a stronger taper."
)


class BiasChecked(Sampler):
    """`multipliers` holds, for each chain, the factor by which it is nearer to the limit. There are two at least."""

    refinements, remedy = _MAX_TRIPLINGS, _NEVER_MIXED
    least_efficiency = 0.0005  # since these are the methods of last resort

    def __init__(self, chains: int) -> None:
        self.multipliers = np.resize([1, 3], max(chains, 2)).astype(np.int32)

    def fault(self, run: Run, is_final: bool) -> str | None:
        is_lagging = "departure" in run.stats and lags(run.stats["departure"])
        return _MOVED if is_lagging or (is_final and disagree(reported(run.variables))) else None

    def refine(self) -> None:
        self.multipliers = 3 * self.multipliers


def burn_in_multiplier(simulator: Simulator, natural: Float[np.ndarray, "points parameters"], burn: float) -> int:
    """The factor on `burn` after which chains at these parameters get hardly further from the data by running on.

    It serves a kernel that cannot be run again, as in traced code.
    """
    for multiplier in 3 ** np.arange(_MAX_TRIPLINGS + 1):
        starts = [simulator.start()] * len(natural)
        excess = simulator.run(starts, natural, int(multiplier * burn), 3, resumable=False).excess
        moves = (excess - simulator.home.excess)[:, [0, 2]][..., simulator.model.holdable].swapaxes(0, 1)
        moves = np.dstack([moves, uncorrelated(moves)])
        if not lags(np.abs(moves)) and not drifts(moves[1:] - moves[:1]):
            return int(multiplier)
    raise ConvergenceError(f"{_MOVED} {_NEVER_MIXED}")


def disagree(draws: np.ndarray) -> bool:
    """Whether every second chain has other means or variances than the rest, beyond Monte Carlo error."""
    standard = (draws - draws.mean((0, 1))) / draws.std((0, 1))
    series = np.concatenate([standard, standard**2], axis=-1)
    gap, margin = _gap(series[::2], series[1::2])
    return bool((np.abs(gap) > margin).any())


def lags(departure: np.ndarray) -> bool:
    """Whether the shorter burn-ins stop well short of where the longer ones go. Every proposal bears on this, so it
    shows much sooner than in the posterior."""
    gap, margin = _gap(departure[::2], _LEAST_DEPARTURE * departure[1::2])
    return bool((gap < -margin).any())


def drifts(differences: np.ndarray) -> bool:
    """Whether what running on adds to each statistic has a mean other than 0, as when the data are far from typical."""
    gap, margin = _gap(differences, 0 * differences)
    return bool((np.abs(gap) > margin + 1e-6).any())


def _gap(first: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The differences in means, and margins that noise passes somewhere in about one run in a hundred."""
    variance = sum(part.var((0, 1)) / effective_size(part) for part in (first, second))
    return first.mean((0, 1)) - second.mean((0, 1)), np.sqrt(variance * 2 * np.log(_RARITY * first.shape[2]))
