"""Simulated scores at posterior draws: the data of an adjusted pseudo-likelihood, and the check of it.

The mean excess statistics at θ are the gradient of log Z there. Fitting them by least squares, at the fit's own draws,
leaves no error in the posterior's means and variances to first order in the misfit. To second order its covariance is
too small by that of the misfit. Two independent chains visit each point, so the product of their residuals shows that
free of their noise, and it is put back.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.normaliser.adjusted import Adjusted, PseudoLikelihood
from bergm_jax.infer.pilot.regime import Pilot
from bergm_jax.simulate.mixing import Trace, effective_size
from bergm_jax.simulate.simulator import Simulator

PAIRS = 8  # of chains, which keep 16 cores busy
# Records in an autocorrelation time, and at a point. The fastest axes weigh most in a coefficient's error.
_PER_TIME, _RECORDS = 6, 12
# Sds of a residual. Those beyond come from far out in a tail, where a misfit says nothing of the variance.
_USUAL = 3.0
# A mean also errs through the fitted curvature and skew. This factor on its variance matches the spread over seeds.
_INDIRECT = 1.4
_LEAST_STEPS = 100  # between records; fewer would save no time


class Estimate(NamedTuple):
    """For each coefficient."""

    value: np.ndarray
    error: np.ndarray

    @classmethod
    def mean(cls, series: Float[np.ndarray, "... coefficients"]) -> "Estimate":
        rows = series.reshape(-1, series.shape[-1])
        return cls(rows.mean(0), rows.std(0) / np.sqrt(len(rows)))


class ScoreCheck(NamedTuple):
    misfit: Estimate  # the share of each variance that had to be put back, since the fit's shape is not quite right
    lag: Estimate  # the share by which it is too large, since the chains remember the last point
    ess: np.ndarray  # over independent simulations each posterior mean varies by sd / √ess
    furthest: float  # the largest residual, in sds


class Scores(NamedTuple):
    """In the stabilised coordinates, but for `positions`. A pair's second chain takes its points in reverse."""

    positions: Float[np.ndarray, "1 pairs visits coefficients"]  # in the prior's coordinates
    points: Float[np.ndarray, "1 pairs visits coefficients"]
    previous: Float[np.ndarray, "2 pairs visits coefficients"]  # the points that the chains came from
    slopes: Float[np.ndarray, "2 pairs visits coefficients"]  # what the pseudo-likelihood's gradient lacks

    @classmethod
    def simulate(cls, pilot: Pilot, pseudo: PseudoLikelihood, positions: np.ndarray, burn: float) -> "Scores":
        """At the rows of `positions`, each after `burn` autocorrelation times."""
        model, positions = pilot.simulator.model, positions.reshape(1, PAIRS, -1, positions.shape[-1])
        natural = model.natural(model.prior.evaluate(positions[0])[0])
        gradients = _visit(pilot.simulator, pilot.trace, natural, burn)
        if pilot.given is not None and pilot.simulator.imputer is not None:
            gradients -= _visit(pilot.simulator.imputer, pilot.given, natural, burn)
        eta, slopes = natural[..., : gradients.shape[-1]], np.empty((2, *positions.shape[1:]))
        for pair, visit in np.ndindex(eta.shape[:2]):
            slopes[:, pair, visit] = pseudo.lacking(model.mapping.linear, eta[pair, visit], gradients[:, pair, visit])
        points = pseudo.stabilised(eta)
        return cls(positions, points[None], np.stack([np.roll(points, 1, 1), np.roll(points, -1, 1)]), slopes)

    @property
    def count(self) -> int:  # type: ignore[override]
        """Of design points."""
        return self.points[..., 0].size

    def fitted(self, pseudo: PseudoLikelihood, linear: np.ndarray) -> tuple[Adjusted, ScoreCheck]:
        """Each chain of the pairs also has a fit of its own, so that their residuals stay independent."""
        points, slopes = (np.concatenate(np.moveaxis(each, 1, 0), axis=1) for each in (self.points, self.slopes))
        noise = np.atleast_2d(np.cov((slopes[0] - slopes[1]).T))
        *own, both = Adjusted.fitted(pseudo, linear, points[0], np.stack([*slopes, slopes.mean(0)]), noise)
        residuals = self.slopes - [each.slopes(self.points[0]) for each in own]
        pooled = self.in_sds(residuals.mean(0))
        there, back = residuals[:, (np.abs(pooled) <= _USUAL * pooled.std((0, 1))).all(-1)]
        missed = there.T @ back / len(there)
        return both.widened((missed + missed.T) / 2), self._check(self.in_sds(residuals))

    def in_sds(self, slopes: np.ndarray) -> np.ndarray:
        """How far each coefficient's posterior would move, were the log-likelihood tilted by these."""
        covariance = np.atleast_2d(np.cov(np.concatenate(self.points[0]).T))
        return slopes @ covariance / np.sqrt(np.diag(covariance))

    def _check(self, residuals: np.ndarray) -> ScoreCheck:
        noise = self.in_sds(self.slopes[0] - self.slopes[1]) / 2
        previous = (self.previous - self.points.mean((0, 1, 2))) / self.points.std((0, 1, 2))
        misfit = Estimate.mean(residuals[0] * residuals[1])
        variance = (noise**2).mean((0, 1)) + np.maximum(misfit.value, 0)
        size = np.minimum(effective_size(residuals.mean(0)), self.count) * (1 - len(variance) / self.count) / _INDIRECT
        return ScoreCheck(misfit, Estimate.mean(residuals * previous), size / variance, np.abs(residuals).max())


def _visit(
    simulator: Simulator, trace: Trace, natural: Float[np.ndarray, "pairs visits parameters"], burn: float
) -> Float[np.ndarray, "2 pairs visits statistics"]:
    """The mean excess statistics of two chains at each point."""
    skipped, thin = int(np.ceil(burn * _PER_TIME)), int(max(trace.time / _PER_TIME, _LEAST_STEPS))
    schedule = np.repeat(np.concatenate([natural, natural[:, ::-1]]), skipped + _RECORDS, axis=1)
    starts = [trace.states[chain % len(trace.states)] for chain in range(len(schedule))]
    excess = simulator.run(starts, schedule, thin, schedule.shape[1], resumable=False).excess
    there, back = excess.reshape(2, *natural.shape[:2], skipped + _RECORDS, -1)[..., skipped:, :].mean(3)
    return np.stack([there, back[:, ::-1]])
