"""Sampling a density that is cheap to evaluate at many points at once."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.optimise import Gaussian
from bergm_jax.infer.student import Student

type LogDensity = Callable[[Float[np.ndarray, "points dimensions"]], Float[np.ndarray, " points"]]


def moments(points: np.ndarray, weights: np.ndarray | None = None) -> Gaussian:
    covariance = np.atleast_2d(np.cov(points.T, aweights=weights))
    scale = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(scale, scale) + 1e-12 * np.eye(len(scale))
    return Gaussian(np.average(points, 0, weights), scale[:, None] * np.linalg.cholesky(correlation))


class Cloud(NamedTuple):
    """Draws from a proposal, with the log density at each and its ratio to the proposal's."""

    points: Float[np.ndarray, "points dimensions"]
    log_density: Float[np.ndarray, " points"]
    log_ratio: Float[np.ndarray, " points"]

    @classmethod
    def draw(cls, log_density: LogDensity, proposal: Student, rng: np.random.Generator, size: int) -> "Cloud":
        points = proposal.draw(rng, size)
        values = np.nan_to_num(log_density(points), nan=-np.inf, neginf=-1e300)
        return cls(points, values, values - proposal.log_density(points))

    def weights(self, power: float = 1) -> np.ndarray:
        weights = np.exp(power * (self.log_ratio - self.log_ratio.max()))
        return weights / weights.sum()

    def size(self, power: float = 1) -> float:
        return 1 / (self.weights(power) ** 2).sum()

    def resample(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Systematically, so that few points come twice."""
        chosen = np.searchsorted(np.cumsum(self.weights()), (rng.random() + np.arange(size)) / size)
        return self.points[np.minimum(chosen, len(self.points) - 1)]


def adapt(log_density: LogDensity, start: Gaussian, rng: np.random.Generator, size: int) -> tuple[Gaussian, Cloud]:
    """Match a proposal's moments to the density's, in steps that each keep a tenth of the points in play."""
    for _ in range(12):
        cloud, power = Cloud.draw(log_density, Student.around(start), rng, size), 1.0
        while cloud.size(power) < size / 10:
            power /= 1.5
        last, start = start, moments(cloud.points, cloud.weights(power))
        stretch = np.linalg.svd(np.linalg.solve(last.root, start.root), compute_uv=False)
        if power == 1 and stretch.max() < 1.25 and (last.standardise(start.centre) ** 2).sum() < 0.25:
            break
    return start, cloud


def metropolise(log_ratio: np.ndarray, log_uniform: np.ndarray) -> np.ndarray:
    """The independence sampler over a chain's candidates: the index that it holds after each."""
    ratios, held, path = log_ratio.tolist(), 0, []
    for candidate, threshold in enumerate(log_uniform.tolist()):
        if threshold < ratios[candidate] - ratios[held]:
            held = candidate
        path.append(held)
    return np.array(path)
