"""Running a sampler that is exact only in a limit, and checking that it is near enough to that limit.

Every second chain is three times nearer. While those disagree with the others, all are brought three times nearer.
"""

from typing import Any, Protocol

import jax
import numpy as np

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.diagnostics import Diagnosis
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.target import Draws, Target
from bergm_jax.simulate.mixing import effective_size

_MAX_TRIPLINGS = 3
# Among a runner's sample statistics, how far each auxiliary chain's burn-in took each statistic from the data.
DEPARTURE = "departure"
# Of that distance, against a burn-in three times as long. One autocorrelation time gives 0.93, and half gives 0.8.
_LEAST_DEPARTURE = 0.85
NEVER_MIXED = (
    f"The result still moved when the network chains were made {3 ** (_MAX_TRIPLINGS + 1)} times as long as their speed"
    " suggests: they do not mix. Pass taper=Taper() to Model, or a stronger taper."
)

type Piece = tuple[np.ndarray, dict[str, np.ndarray]]  # positions and sample statistics, by chain and draw


class Runner(Protocol):
    method: str
    target: Target
    care: np.ndarray  # for each chain, the factor by which it is nearer to the limit

    def warm_up(self) -> None: ...

    def advance(self, draws: int) -> Piece: ...

    def learn(self, draws: np.ndarray, size: float) -> None:
        """Tune further on these draws, whose least effective size is `size`."""

    def settings(self) -> dict[str, Any]: ...


def alternating(chains: int) -> np.ndarray:
    """A runner's first `care`. There are two chains at least."""
    return np.resize([1, 3], max(chains, 2))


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
    return first.mean((0, 1)) - second.mean((0, 1)), np.sqrt(variance * 2 * np.log(30 * first.shape[2]))


def sample_refined(
    runner: Runner, ess: float, chains: int, names: list[str], progress: Progress, shared: np.ndarray | None = None
) -> Draws:
    """`shared` is the effective size of any simulations that all the draws depend on."""
    for _ in range(_MAX_TRIPLINGS + 1):
        progress.report("warming up")
        runner.warm_up()
        pieces, count = [], int(max(ess / len(runner.care), 100))
        while True:
            pieces.append(runner.advance(count))
            draws, stats = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *pieces)
            reported = runner.target.reported(draws)
            diagnosis = Diagnosis.of(reported[-chains:], shared)
            progress.report(runner.method, size := diagnosis.ess.min())
            is_lagging = DEPARTURE in stats and lags(stats.pop(DEPARTURE))
            if (
                is_lagging
                or diagnosis.is_done(ess)
                or not 0.0005 * draws[..., 0].size - 20 <= size <= 20 * max(ess, 400)
            ):
                break
            count = int(draws.shape[1] * min(diagnosis.more(ess), 1)) + 1
            runner.learn(draws, size)
        if is_lagging or disagree(reported):
            runner.care = 3 * runner.care
        elif not diagnosis.is_done(ess):
            raise diagnosis.failure(names, ess)
        else:
            stats = {name: values[-chains:] for name, values in stats.items()}
            return Draws(runner.method, runner.target.variables(draws[-chains:]), stats, runner.settings(), shared)
    raise ConvergenceError(NEVER_MIXED)
