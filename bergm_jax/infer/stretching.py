"""Coordinates for coefficients that the data bound on one side only, as that of a level with no ties.

Such a posterior is the prior, cut off by a cliff. Stretching the side away from the cliff lets steps be short near it
and long elsewhere.
"""

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.target import Target
from bergm_jax.model.density import Numbers, namespace
from bergm_jax.model.specification import Specification


class Stretched(Target):
    """A coordinate u stands for `cliff + scale × (u − exp(−u))`, or for itself where the scale is 0."""

    cliff: Float[np.ndarray, " coefficients"]
    scale: Float[np.ndarray, " coefficients"]

    @classmethod
    def around(
        cls, model: Specification, points: np.ndarray, rng: np.random.Generator
    ) -> tuple["Stretched", np.ndarray]:
        """`points` are draws from a normal approximation at the mode. Also returns them in the new coordinates."""
        rows = model.pseudo_likelihood.rows() @ model.mapping.linear.T
        unit = np.maximum(np.abs(rows).max(0), 1e-12)
        scale = (np.all(rows >= 0, 0).astype(int) - np.all(rows <= 0, 0)) * (points.std(0) * unit > 2) / unit
        target = cls(model.prior, model.tau, model.mapping, points.mean(0) + 2 * scale, scale)
        return target, np.where(scale != 0, rng.normal(-1.8, 0.6, points.shape), points)

    def _unfold(self, u: Numbers) -> tuple[Numbers, Numbers]:
        """The prior's coordinates, and the log Jacobian up to a constant."""
        xp, is_stretched = namespace(u, self.scale), self.scale != 0
        own = xp.where(is_stretched, u, 0)
        return xp.where(is_stretched, self.cliff + self.scale * (own - xp.exp(-own)), u), xp.logaddexp(0, -own).sum(-1)

    def evaluate(self, z: Numbers) -> tuple[Numbers, Numbers]:
        coordinates, log_jacobian = self._unfold(z)
        natural, log_prior = super().evaluate(coordinates)
        return natural, log_prior + log_jacobian

    def variables(self, z: np.ndarray) -> dict[str, np.ndarray]:
        return {"theta": self.reported(z)}

    def reported(self, z: np.ndarray) -> np.ndarray:
        return super().reported(self._unfold(z)[0])
