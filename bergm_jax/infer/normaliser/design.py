"""Filling an MBAR sample with runs of the network chain."""

from collections.abc import Callable, Sequence

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.normaliser.mbar import Batch
from bergm_jax.simulate.mixing import Trace
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import State

type Draw = Callable[[int], Float[np.ndarray, "points parameters"]]  # so many design points
# Takes about how many networks to record, and how many times further apart than usual to record them.
type Source = Callable[[int, int], Batch]

_LEAST_STEPS = 600  # between records, which cost about as much as that to reweight


def completions(
    simulator: Simulator, design_points: np.ndarray, thin: int, burn: int, records: int
) -> np.ndarray | None:
    """The excess statistics of the data with their unobserved dyads filled in, at each design point."""
    if (imputer := simulator.imputer) is None:
        return None
    rows = np.concatenate(design_points)
    excess = imputer.run([imputer.start()] * len(rows), rows, thin, burn + records).excess
    return excess[:, burn:].reshape(*design_points.shape[:2], records, -1)


def simulate_batch(
    simulator: Simulator,
    states: Sequence[State],
    design_points: np.ndarray,
    thin: int,
    burn: int,
    records: int,
    complete: bool = True,
    given_thin: int | None = None,
) -> Batch:
    """One run at each design point, begun from `states` in turn."""
    starts = [states[run % len(states)] for run in range(len(design_points))]
    excess = simulator.run(starts, design_points, thin, burn + records, resumable=False).excess[:, None, burn:]
    given = completions(simulator, design_points[:, None], given_thin or thin, burn, records) if complete else None
    return Batch(design_points[:, None], excess, given)


def independent_runs(
    simulator: Simulator, trace: Trace, given: Trace | None, draw: Draw, networks: int, stride: int
) -> Batch:
    """Runs at the design points that `draw` gives, for a model whose chains mix as `trace` and `given` show."""
    thin, given_thin = (int(max((each or trace).time / 2, _LEAST_STEPS)) for each in (trace, given))
    runs = int(np.clip(networks // 128, 16, 32)) * 2
    records = max(networks // runs, 8)
    burn = int(np.ceil(2 * trace.time / thin)) + records // 16
    return simulate_batch(simulator, trace.states, draw(runs), stride * thin, burn, records, True, stride * given_thin)
