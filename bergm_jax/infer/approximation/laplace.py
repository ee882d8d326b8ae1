"""The mode of a prior times a smooth likelihood."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.prior import Prior


class Gaussian(NamedTuple):
    """A normal approximation, with covariance `root @ root.T`."""

    centre: np.ndarray
    root: np.ndarray

    @property
    def covariance(self) -> np.ndarray:
        return self.root @ self.root.T

    def standardise(self, z: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self.root, (z - self.centre).T).T

    def draw(self, rng: np.random.Generator, draws: int) -> np.ndarray:
        return self.centre + rng.standard_normal((draws, len(self.centre))) @ self.root.T


def inverse_root(information: np.ndarray) -> np.ndarray:
    """A square root of the inverse, which copes with scales that differ by many powers of ten."""
    scale = np.sqrt(np.maximum(np.diag(information), 1e-200))
    values, axes = np.linalg.eigh(information / np.outer(scale, scale))
    return axes / np.sqrt(np.maximum(values, 1e-14)) / scale[:, None]


def maximise(prior: Prior, likelihood: Callable[[np.ndarray], Quadratic], start: np.ndarray) -> Gaussian:
    """The mode in the prior's coordinates, and the curvature there."""
    from scipy.optimize import minimize

    def posterior(z: np.ndarray) -> Quadratic:
        theta, jacobian, own = prior.expand(z)
        value, gradient, information = likelihood(theta)
        curvature = own.information + jacobian.T @ information @ jacobian
        return Quadratic(own.value + value, own.gradient + gradient @ jacobian, curvature)

    root = inverse_root(posterior(start).information)
    seen: dict[bytes, Quadratic] = {}

    def at(x: np.ndarray) -> Quadratic:
        if x.tobytes() not in seen:
            seen[x.tobytes()] = posterior(start + root @ x)
        return seen[x.tobytes()]

    result = minimize(
        lambda x: (-at(x).value, -at(x).gradient @ root),
        np.zeros(len(start)),
        jac=True,
        hess=lambda x: root.T @ at(x).information @ root,
        method="trust-exact",
        options={"gtol": 1e-8, "initial_trust_radius": 10.0, "max_trust_radius": 1e6, "maxiter": 100},
    )
    return Gaussian(start + root @ result.x, inverse_root(at(result.x).information))
