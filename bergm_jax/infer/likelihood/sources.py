"""Where a simulated likelihood's networks come from: plain runs, or umbrella windows."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bergm_jax.infer.coordinates.taper import mode_of
from bergm_jax.infer.normaliser.design import Draw, Source, independent_runs
from bergm_jax.infer.normaliser.mbar import MbarSample
from bergm_jax.infer.normaliser.umbrella import Umbrella, umbrella_axis
from bergm_jax.infer.pilot.regime import Pilot
from bergm_jax.model.prior import Prior


def source_of(pilot: Pilot, prior: Prior, taus: np.ndarray) -> Callable[[Draw], Source]:
    """Plain runs at drawn points, if one chain visits all that matters.

    Otherwise umbrella windows, which cover the estimate at each τ and stay where they are.
    """
    if pilot.is_one_chain:
        return lambda draw: partial(independent_runs, pilot.simulator, pilot.trace, pilot.given, draw)
    model, taus = pilot.simulator.model, taus[[len(taus) // 2, -1]]
    modes = [pilot.mode.posterior] * 2
    at = model.natural(prior.evaluate(modes[0].centre)[0], taus[0])
    umbrella = Umbrella(pilot.simulator, at, umbrella_axis(model, at))

    def matter(mbar: MbarSample) -> np.ndarray:
        modes[:] = [mode_of(model, prior, mbar, tau, mode.centre) for mode, tau in zip(modes, taus, strict=True)]
        axes = [mode.covariance / np.sqrt(np.diag(mode.covariance))[:, None] for mode in modes]
        points = np.stack(
            [m.centre + np.vstack([0 * a[0], 2 * a, -2 * a]) for m, a in zip(modes, axes, strict=True)], 1
        )
        return np.concatenate(model.natural(prior.evaluate(points)[0], taus))

    umbrella.tune(matter)
    umbrella.spread(model.natural(prior.evaluate(modes[0].draw(pilot.simulator.rng, 500))[0], taus[0]))
    return lambda draw: umbrella.source
