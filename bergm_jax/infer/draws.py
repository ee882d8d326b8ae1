"""Posterior draws, as every sampler hands them back."""

from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.model.specification import Specification
from bergm_jax.model.taper import rescaled
from bergm_jax.runtime.monitor import Decision

type Variables = dict[str, Float[np.ndarray, "chains draws ..."]]


class Draws(NamedTuple):
    method: str
    variables: Variables
    sample_stats: Variables
    settings: dict[str, Any]
    # For each reported quantity, the effective size of the simulations that all draws share, if there are any.
    shared_ess: np.ndarray | None = None
    # The same for each network's own coefficients, in a model of several.
    site_ess: Float[np.ndarray, "networks terms"] | None = None
    # The taper's diagnostics at the posterior mean, as `estimate.taper.interpret` gives them.
    tapering: dict[str, np.ndarray] | None = None
    notes: tuple[str, ...] = ()
    log: tuple[Decision, ...] = ()
    is_checked: bool = True  # false of the draws that a time limit cut short

    @property
    def reported(self) -> Float[np.ndarray, "chains draws quantities"]:
        return reported(self.variables)


def reported(variables: Variables) -> Float[np.ndarray, "chains draws quantities"]:
    """The rows of a summary: a hierarchical model's population; else the coefficients, then r if it was estimated."""
    if "population" in variables:
        return variables["population"]
    return np.dstack([variables[name] for name in ("theta", "r") if name in variables])


def spread_evenly(draws: Draws, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The chains and the places in them of `count` draws."""
    chains, length = draws.variables["theta"].shape[:2]
    return np.divmod(((np.arange(count) + 0.5) * chains * length / count).astype(int), length)


def thinned(model: Specification, draws: Draws, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` draws of θ, spread evenly over the chains, and τ: a row for each if r was estimated."""
    chosen = spread_evenly(draws, count)
    r = draws.variables["r"][chosen] if "r" in draws.variables else None
    return draws.variables["theta"][chosen], rescaled(model, r)
