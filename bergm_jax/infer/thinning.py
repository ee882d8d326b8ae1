"""From a posterior's draws to the natural parameters at which something is simulated or evaluated."""

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.target import Draws
from bergm_jax.model.density import natural
from bergm_jax.model.specification import Specification


def thinned(draws: Draws, count: int) -> dict[str, np.ndarray]:
    """`count` draws of `theta`, and of `tau` if it was estimated, spread evenly over the chains."""
    chains, length = draws.variables["theta"].shape[:2]
    chosen = np.divmod(((np.arange(count) + 0.5) * chains * length / count).astype(int), length)
    return {name: values[chosen] for name, values in draws.variables.items() if name in ("theta", "tau")}


def naturals(
    model: Specification, theta: np.ndarray, tau: np.ndarray | None = None
) -> Float[np.ndarray, "... parameters"]:
    return natural(theta, model.tau if tau is None else tau)
