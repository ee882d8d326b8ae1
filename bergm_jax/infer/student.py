"""The multivariate Student t from which parameters are proposed."""

from typing import NamedTuple

import numpy as np

from bergm_jax.infer.optimise import Gaussian
from bergm_jax.model.density import Numbers, namespace


class Student(NamedTuple):
    centre: Numbers
    root: Numbers
    inverse_root: Numbers
    freedom: Numbers

    @classmethod
    def around(cls, gaussian: Gaussian) -> "Student":
        """Heavier in the tails than `gaussian`, by an amount whose cost does not grow with the dimension."""
        freedom = 4.0 + len(gaussian.centre)
        return cls(gaussian.centre, gaussian.root, np.linalg.inv(gaussian.root), np.asarray(freedom))

    def distance(self, z: Numbers) -> Numbers:
        return (((z - self.centre) @ self.inverse_root.T) ** 2).sum(-1)

    def log_density(self, z: Numbers) -> Numbers:
        """Up to a constant."""
        return -(self.freedom + z.shape[-1]) / 2 * namespace(z).log1p(self.distance(z) / self.freedom)

    def draw(self, rng: np.random.Generator, draws: int) -> np.ndarray:
        stretch = np.sqrt(self.freedom / rng.chisquare(self.freedom, (draws, 1)))
        return self.centre + stretch * rng.standard_normal((draws, len(self.centre))) @ self.root.T
