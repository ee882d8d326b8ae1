"""What a posterior sampler moves, and how that maps to the model's parameters."""

from typing import Any, NamedTuple, Self

import equinox as eqx
import numpy as np
from jaxtyping import Float

from bergm_jax.infer.bank import Bank
from bergm_jax.infer.optimise import Gaussian
from bergm_jax.model.coefficients import Coefficients
from bergm_jax.model.density import Numbers
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification


class Target(eqx.Module):
    """The coefficients under a fixed taper, or none."""

    prior: Prior
    tau: Float[np.ndarray, " statistics"]
    mapping: Coefficients

    @classmethod
    def of(cls, model: Specification) -> Self:
        return cls(model.prior, model.tau, model.mapping)

    def evaluate(self, z: Numbers) -> tuple[Numbers, Numbers]:
        """The natural parameters at `z`, and the log density of `z` without the likelihood."""
        theta, log_prior = self.prior.evaluate(z)
        return self.mapping.natural(theta, self.tau), log_prior

    def variables(self, z: np.ndarray) -> dict[str, np.ndarray]:
        """What the user sees."""
        return {"theta": self.prior.evaluate(z)[0]}

    def reported(self, z: np.ndarray) -> np.ndarray:
        """The quantities whose precision ends a run, as columns."""
        return self.prior.evaluate(z)[0]

    def start(self, coefficients: Gaussian) -> Gaussian:
        """A first guess at the posterior of z, given one in the prior's coordinates."""
        return coefficients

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
