"""Sampling a density that is cheap to evaluate at many points at once, from a mixture that is fitted to it.

The mixture is adapted by weighted EM (Cappé and others 2008), and gains components where it falls short (Raftery and
Bao 2010). So it follows a ridge or a heavy tail outward, until what lies beyond no longer matters.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.approximation.laplace import Gaussian
from bergm_jax.infer.approximation.mixture import Mixture
from bergm_jax.model.density import log_sum_exp

type LogDensity = Callable[[Float[np.ndarray, "points dimensions"]], Float[np.ndarray, " points"]]

MAX_COMPONENTS = 32
_ROUNDS = 16
_PER_COMPONENT = 150  # further points in an importance sample
# The ratio of density to proposal past which a place is neglected, as so much plus the dimension. An independence
# sampler stays there for about as many steps.
_NEGLECT = 8.0
_CORE, _FURTHEST = 3.0, 30.0  # sds from the median, between which a point counts more the further out it is


def moments(points: np.ndarray, weights: np.ndarray | None = None) -> Gaussian:
    covariance = np.atleast_2d(np.cov(points.T, aweights=weights))
    scale = np.sqrt(np.diag(covariance))
    correlation = covariance / np.outer(scale, scale) + 1e-12 * np.eye(len(scale))
    return Gaussian(np.average(points, 0, weights), scale[:, None] * np.linalg.cholesky(correlation))


class ImportanceSample(NamedTuple):
    """Draws from a proposal, with the log density at each and its ratio to the proposal's."""

    points: Float[np.ndarray, "points dimensions"]
    log_density: Float[np.ndarray, " points"]
    log_ratio: Float[np.ndarray, " points"]

    @classmethod
    def draw(
        cls, log_density: LogDensity, proposal: Mixture, rng: np.random.Generator, size: int
    ) -> "ImportanceSample":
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

    def scores(self, values: Float[np.ndarray, "points quantities"]) -> Float[np.ndarray, "points quantities"]:
        """The normal scores of the values' ranks under the density."""
        from scipy.special import ndtri

        order = np.argsort(values, axis=0)
        weights, scores = self.weights()[order], np.empty(values.shape)
        np.put_along_axis(scores, order, ndtri((weights.cumsum(0) - weights / 2).clip(1e-9, 1 - 1e-9)), axis=0)
        return scores

    def needs(self) -> Float[np.ndarray, " points"]:
        """Weights that give the tails their due: far points are rare, but may hold much of a variance."""
        weights = self.weights()
        low, middle, high = np.quantile(self.points, [0.16, 0.5, 0.84], 0, method="inverted_cdf", weights=weights)
        distance = (np.abs(self.points - middle) / np.maximum((high - low) / 2, 1e-300)).max(1)
        emphasised = weights * distance.clip(_CORE, _FURTHEST) ** 2
        return (weights + emphasised / emphasised.sum()) / 2

    def neglect(self) -> Float[np.ndarray, " points"]:
        """Over 1 where the proposal is too thin."""
        return len(self.points) * self.needs() / (_NEGLECT + self.points.shape[1])


def adapt(
    log_density: LogDensity, proposal: Mixture, rng: np.random.Generator, size: int
) -> tuple[Mixture, ImportanceSample]:
    """A proposal that neglects no part of the density, or the best found; and an importance sample from it."""
    weighted = ImportanceSample.draw(log_density, proposal, rng, size)
    for _ in range(_ROUNDS):
        last, proposal = proposal, refitted(proposal, weighted)
        if weighted.neglect().max() < 1 and _is_near(last, proposal):
            break
        weighted = ImportanceSample.draw(
            log_density, proposal, rng, size + _PER_COMPONENT * (len(proposal.centres) - 1)
        )
    return proposal, weighted


def _is_near(last: Mixture, new: Mixture) -> bool:
    """Whether a lone component has stopped moving. Several are judged by their weights alone."""
    if len(last.centres) > 1 or len(new.centres) > 1:
        return True
    stretch = np.linalg.svd(last.inverse_roots[0] @ new.roots[0], compute_uv=False)
    return bool(np.abs(np.log(stretch)).max() < 0.25 and (last.standardise(new.centres) ** 2).sum() < 0.25)


def refitted(proposal: Mixture, weighted: ImportanceSample) -> Mixture:
    """A step toward the density that `weighted`, which is drawn from `proposal`, shows."""
    components, points, power = proposal.components, weighted.points, 1.0
    # A density that the proposal misses altogether is approached in steps that keep some of the points in play.
    while weighted.size(power) < len(points) / 50:
        power /= 1.5
    needs = weighted.needs() if power == 1 else weighted.weights(power)
    new = _stepped(proposal, points, needs)
    if power == 1 and _is_near(proposal, new):
        components, neglect = new.components, weighted.neglect()
        shares = list(np.exp(new.log_weights))
        for _ in range(min(3, MAX_COMPONENTS - len(components))):
            worst = np.argmax(neglect * np.exp(proposal.log_density(points) - new.log_density(points)))
            if neglect[worst] < 1:
                break
            components.append(Gaussian(points[worst], components[np.argmax(new.log_parts(points[worst]))].root))
            shares.append(max(needs[worst], _least_share(len(components))))
            new = Mixture.of(components, np.array(shares))
    return new


def _least_share(components: int) -> float:
    """Each component must be drawn from often enough to learn its shape."""
    return 0.25 / components


def _stepped(proposal: Mixture, points: np.ndarray, weights: np.ndarray) -> Mixture:
    """One step of EM. A component that few points bear on keeps much of its place and shape."""
    parts, components, shares = proposal.log_parts(points), [], []
    for old, own in zip(proposal.components, np.exp(parts - log_sum_exp(parts)[:, None]).T * weights, strict=True):
        if (share := own.sum()) < 1e-5:
            continue
        size, x = share**2 / (own**2).sum(), old.standardise(points)
        trust = size / (size + points.shape[1] + 1)
        centre = trust * own @ x / share
        second = trust * (x.T * own) @ x / share + (1 - trust) * np.eye(len(centre))
        root = np.linalg.cholesky(second - np.outer(centre, centre))
        components.append(Gaussian(old.centre + old.root @ centre, old.root @ root))
        shares.append(share)
    return Mixture.of(components, np.maximum(shares, _least_share(len(shares))))
