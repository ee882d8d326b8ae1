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
    rough, fine = series[::2], series[1::2]
    error = np.sqrt(np.sum([part.var((0, 1)) / effective_size(part) for part in (rough, fine)], axis=0))
    # The largest of so many normal scores passes this about once in a hundred runs.
    return bool((np.abs(rough.mean((0, 1)) - fine.mean((0, 1))) > error * np.sqrt(2 * np.log(30 * len(error)))).any())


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
            if diagnosis.is_done(ess) or not 0.0005 * draws[..., 0].size - 20 <= size <= 20 * max(ess, 400):
                break
            count = int(draws.shape[1] * min(diagnosis.more(ess), 1)) + 1
            runner.learn(draws, size)
        if disagree(reported):
            runner.care = 3 * runner.care
        elif not diagnosis.is_done(ess):
            raise diagnosis.failure(names, ess)
        else:
            stats = {name: values[-chains:] for name, values in stats.items()}
            return Draws(runner.method, runner.target.variables(draws[-chains:]), stats, runner.settings(), shared)
    raise ConvergenceError(
        f"The posterior still moved when the network chains were made {3 ** (_MAX_TRIPLINGS + 1)} times as long as"
        " their speed suggests: they do not mix. Pass taper=Taper() to Model, or a stronger taper."
    )
