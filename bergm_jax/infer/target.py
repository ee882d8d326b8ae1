"""What a posterior sampler moves, and how that maps to the model's parameters."""

from abc import abstractmethod
from typing import Any, NamedTuple, Self

import equinox as eqx
import numpy as np
from jaxtyping import Float

from bergm_jax.infer.bank import Bank
from bergm_jax.model.coefficients import Coefficients
from bergm_jax.model.density import Numbers
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification


class Warp(eqx.Module):
    """A change of coordinates."""

    @abstractmethod
    def unfold(self, u: Numbers) -> tuple[Numbers, Numbers]:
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

    def _coefficients(self, z: Numbers) -> tuple[Numbers, Numbers]:
        log_jacobian = 0.0
        for warp in reversed(self.warps):
            z, own = warp.unfold(z)
            log_jacobian += own
        theta, log_prior = self.prior.evaluate(z)
        return theta, log_prior + log_jacobian

    def evaluate(self, z: Numbers) -> tuple[Numbers, Numbers]:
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

    def sensitivity(self, model: Specification, bank: Bank, z: np.ndarray, loadings: np.ndarray) -> np.ndarray | float:
        """How `loadings.T @` the log density moves with the bank's log weights, if it was built from them."""
        return 0.0


class Draws(NamedTuple):
    """What a sampler hands back. Arrays start with the axes (chain, draw)."""

    method: str
    variables: dict[str, np.ndarray]
    sample_stats: dict[str, np.ndarray]
    settings: dict[str, Any]
    # For each reported quantity, the effective size of the simulations that all draws share, if there are any.
    shared_ess: np.ndarray | None = None
    # The taper's diagnostics at the posterior mean, as `tapering.interpret` gives them.
    tapering: dict[str, np.ndarray] | None = None
    notes: tuple[str, ...] = ()

    @property
    def reported(self) -> Float[np.ndarray, "chains draws quantities"]:
        """The coefficients, then r if it was estimated."""
        return np.dstack([values for name, values in self.variables.items() if name != "tau"])
