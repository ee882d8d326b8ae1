"""What a posterior sampler moves, and how that maps to the model's parameters."""

from abc import abstractmethod
from typing import Self

import equinox as eqx
import numpy as np
from jaxtyping import Float

from bergm_jax.infer.normaliser.mbar import MbarSample
from bergm_jax.model.coefficients import Coefficients
from bergm_jax.model.density import LogValue, Natural, Position, Theta
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification


class Warp(eqx.Module):
    """A change of coordinates."""

    @abstractmethod
    def unfold(self, u: Position) -> tuple[Position, LogValue]:
        """The coordinates that `u` stands for, and the log Jacobian up to a constant."""

    @abstractmethod
    def start(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Rough posterior draws in the new coordinates, given some in the old."""


class Target(eqx.Module):
    """The coefficients under a fixed taper, or none."""

    prior: Prior
    tau: Float[np.ndarray, " statistics"]
    mapping: Coefficients
    warps: tuple[Warp, ...] = eqx.field(default=(), kw_only=True)  # the first is nearest to the prior's coordinates

    @classmethod
    def of(cls, model: Specification, *warps: Warp) -> Self:
        return cls(model.prior, model.tau, model.mapping, warps=warps)

    def _coefficients(self, z: Position) -> tuple[Theta, LogValue]:
        log_jacobian = 0.0
        for warp in reversed(self.warps):
            z, own = warp.unfold(z)
            log_jacobian += own
        theta, log_prior = self.prior.evaluate(z)
        return theta, log_prior + log_jacobian

    def evaluate(self, z: Position) -> tuple[Natural, LogValue]:
        """The natural parameters at `z`, and the log density of `z` without the likelihood."""
        theta, log_prior = self._coefficients(z)
        return self.mapping.natural(theta, self.tau), log_prior

    def variables(self, z: np.ndarray) -> dict[str, np.ndarray]:
        """What the user sees."""
        return {"theta": self.reported(z)}

    def reported(self, z: np.ndarray) -> np.ndarray:
        """The quantities whose precision ends a run, as columns."""
        return self._coefficients(z)[0]

    def start(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Rough posterior draws of z, given some in the prior's coordinates."""
        for warp in self.warps:
            points = warp.start(points, rng)
        return points

    def sensitivity(
        self, model: Specification, mbar: MbarSample, z: np.ndarray, loadings: np.ndarray
    ) -> np.ndarray | float:
        """How `loadings.T @` the log density moves with the MBAR sample's log weights, if it was built from them."""
        return 0.0
