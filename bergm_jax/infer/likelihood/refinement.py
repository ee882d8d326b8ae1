"""Growing an MBAR sample by rounds, from plain runs or from umbrella windows."""

from collections.abc import Callable

import numpy as np

from bergm_jax.infer.coordinates.taper import mode_of
from bergm_jax.infer.normaliser.design import Source, independent_runs
from bergm_jax.infer.normaliser.mbar import Batch, MbarSample
from bergm_jax.infer.normaliser.umbrella import Umbrella, umbrella_axis
from bergm_jax.infer.pilot.regime import Pilot
from bergm_jax.model.prior import Prior

_LARGE = 60_000  # networks, past which reweighting them is as dear as simulating, so they are thinned if they can be
_MAX_ROUNDS, _MAX_STRIDE, _MAX_NETWORKS = 16, 128, 600_000  # past any of which the sample will never be enough
_FIRST, _LEAST = 512, 400  # networks in the first round, and in any other
_MARGIN, _MOST_GROWTH = 1.08, 4  # on a round's estimated need, and the most that it adds as a multiple of the sample
_CHEAP_THINNING = 0.15  # the share of the variance that thinning may add


def source_of(pilot: Pilot, prior: Prior, taus: np.ndarray) -> Source:
    """Plain runs if one chain visits all that matters, else umbrella windows that cover the estimate at each τ."""
    if pilot.trace is not None:
        return independent_runs(pilot.simulator, pilot.trace, pilot.given)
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
    return umbrella.source


class Refinement:
    """An MBAR sample that grows by rounds. Past a size it is thinned, if its records are much alike."""

    def __init__(self, source: Source) -> None:
        self._source, self._stride, self._rounds = source, 1, 0
        self._batches: list[Batch] = []

    @property
    def work(self) -> int:
        """The number of networks that it would hold without thinning."""
        return self._stride * sum(batch.excess[..., 0].size for batch in self._batches)

    def grow(
        self, draw: Callable[[int], np.ndarray], shortfall: float | None, thinning_loss: float = 1
    ) -> MbarSample | None:
        """The MBAR sample after a round that makes up `shortfall`, or None once it has had its chances.

        `thinning_loss` is the share by which halving the records would add to the variance.
        """
        self._rounds += 1
        size = self.work // self._stride
        if self._rounds > _MAX_ROUNDS or self._stride > _MAX_STRIDE or size > _MAX_NETWORKS:
            return None
        networks = _FIRST if shortfall is None else max(size * min(_MARGIN * shortfall - 1, _MOST_GROWTH), _LEAST)
        while size + networks > _LARGE and thinning_loss < _CHEAP_THINNING and self._batches[-1].excess.shape[2] >= 16:
            self._batches = [batch.thinned() for batch in self._batches]
            self._batches = [batch for batch in self._batches if batch.excess.shape[2] >= 8]
            self._stride, size, networks = 2 * self._stride, size // 2, networks // 2
            thinning_loss *= 3
        self._batches.append(self._source(draw, int(networks), self._stride))
        return MbarSample(self._batches)
