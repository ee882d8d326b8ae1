"""A few of a posterior's draws, at which to simulate or evaluate something."""

import numpy as np

from bergm_jax.infer.target import Draws
from bergm_jax.model.specification import Specification
from bergm_jax.model.taper import rescaled


def thinned(model: Specification, draws: Draws, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` draws of θ, spread evenly over the chains, and τ: a row for each if r was estimated."""
    chains, length = draws.variables["theta"].shape[:2]
    chosen = np.divmod(((np.arange(count) + 0.5) * chains * length / count).astype(int), length)
    r = draws.variables["r"][chosen] if "r" in draws.variables else None
    return draws.variables["theta"][chosen], rescaled(model, r)
