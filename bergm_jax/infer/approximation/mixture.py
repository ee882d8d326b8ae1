"""The mixture of multivariate Student t distributions from which parameters are proposed."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.approximation.laplace import Gaussian
from bergm_jax.model.density import NOTHING, LogValue, Numbers, Position, log_sum_exp, namespace


class Mixture(NamedTuple):
    centres: Float[Numbers, "components dimensions"]
    roots: Float[Numbers, "components dimensions dimensions"]
    inverse_roots: Float[Numbers, "components dimensions dimensions"]
    log_weights: Float[Numbers, " components"]
    log_heights: Float[Numbers, " components"]  # of each component's density, at its centre

    @classmethod
    def of(cls, components: list[Gaussian], weights: np.ndarray | None = None) -> "Mixture":
        from scipy.stats import multivariate_t

        centres, roots = map(np.array, zip(*components, strict=True))
        weights, size = np.ones(len(centres)) if weights is None else weights, centres.shape[1]
        heights = multivariate_t.logpdf(0, np.zeros(size), df=freedom(size)) - np.linalg.slogdet(roots)[1]
        return cls(centres, roots, np.linalg.inv(roots), np.log(weights / weights.sum()), heights)

    @property
    def components(self) -> list[Gaussian]:
        return list(map(Gaussian, self.centres, self.roots))

    def padded(self, size: int) -> "Mixture":
        """With components that weigh nothing, so that mixtures share a compiled program."""
        rows = np.arange(size)
        grown = Mixture(*(part[rows % len(self.centres)] for part in self))
        return grown._replace(log_weights=np.where(rows < len(self.centres), grown.log_weights, NOTHING))

    def standardise(self, z: Position) -> Float[Numbers, "*points components dimensions"]:
        if namespace(z, self.centres) is np and z.ndim == 2:  # one matrix product for each component is much faster
            return ((z - self.centres[:, None]) @ self.inverse_roots.mT).swapaxes(0, 1)
        return (self.inverse_roots * (z[..., None, :] - self.centres)[..., None, :]).sum(-1)

    def log_parts(self, z: Position) -> Float[Numbers, "*points components"]:
        """The log of each component's weight times its density."""
        size, distance = z.shape[-1], (self.standardise(z) ** 2).sum(-1)
        fall = (freedom(size) + size) / 2 * namespace(distance).log1p(distance / freedom(size))
        return self.log_weights + self.log_heights - fall

    def log_density(self, z: Position) -> LogValue:
        return log_sum_exp(self.log_parts(z))

    def draw(self, rng: np.random.Generator, draws: int) -> Float[np.ndarray, "draws dimensions"]:
        size, chosen = self.centres.shape[1], rng.choice(len(self.centres), draws, p=np.exp(self.log_weights))
        points = rng.standard_normal((draws, size)) * np.sqrt(freedom(size) / rng.chisquare(freedom(size), (draws, 1)))
        for k, (centre, root) in enumerate(self.components):
            points[chosen == k] = centre + points[chosen == k] @ root.T
        return points


def freedom(dimensions: int) -> float:
    """Tails that are heavier than normal, by an amount whose cost does not grow with the dimension."""
    return 4.0 + dimensions
