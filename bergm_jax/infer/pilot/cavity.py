"""What the rest of a model says about one network's coefficients, as a prior that a pilot run can take."""

import numpy as np
from jaxtyping import Bool, Float

from bergm_jax.infer.approximation.laplace import Gaussian
from bergm_jax.model.density import LogValue, Position, Theta
from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.prior import Prior


class Cavity(Prior):
    """Normal about `centre`, in the logarithms of the `positive` coefficients and in the others themselves."""

    centre: Float[np.ndarray, " coefficients"] | float = 0.0
    positive: Bool[np.ndarray, " coefficients"] | bool = False

    def evaluate(self, z: Position) -> tuple[Theta, LogValue]:
        return np.where(self.positive, np.exp(self.positive * z), z), super().evaluate(z - self.centre)[1]

    def expand(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, Quadratic]:
        (theta, value), precision = self.evaluate(z), self.standardise.T @ self.standardise
        jacobian = np.diag(np.where(self.positive, theta, 1))
        return theta, jacobian, Quadratic(value, precision @ (self.centre - z), precision)

    def coordinates(self, theta: np.ndarray) -> np.ndarray:
        return np.where(self.positive, np.log(np.where(theta > 0, theta, 1)), theta)

    @classmethod
    def dividing(cls, posterior: Gaussian, likelihood: Quadratic, positive: np.ndarray) -> "Cavity":
        """The prior that gives `posterior` with `likelihood`.

        Where it is much tighter than the likelihood, as for a coefficient that many networks share, it is loosened:
        the posterior will move there once the other networks are better known.
        """
        shares, axes = np.linalg.eigh(posterior.root.T @ likelihood.information @ posterior.root)
        precision = np.maximum(1 - shares, 0.02)
        precision = np.clip(4 * shares, precision / np.where(positive.any(), 2, 9), precision)
        basis = posterior.root @ axes
        shift = -basis @ (likelihood.gradient @ basis / precision)
        scale = np.where(positive, posterior.centre, 1)
        centre = np.where(positive, np.log(scale), posterior.centre) + shift / scale
        standardise = np.sqrt(precision)[:, None] * np.linalg.inv(basis) * scale
        return cls(standardise, np.zeros(()), centre=centre, positive=positive)
