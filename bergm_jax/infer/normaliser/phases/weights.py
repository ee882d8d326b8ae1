"""What other phases add to log Z, as functions of the natural parameters for NumPy and for traced code."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.model.density import NOTHING, LogValue, Natural, Numbers, log_sum_exp, namespace


class Bounds(NamedTuple):
    """Distributions q over networks: the mean of their features, and their entropy. Each gives log Z ≥ E log f + H."""

    features: Float[np.ndarray, "bounds parameters"]
    entropy: Float[np.ndarray, " bounds"]

    @classmethod
    def none(cls, parameters: int) -> "Bounds":
        return cls(np.zeros((1, parameters)), np.full(1, NOTHING))

    @classmethod
    def joined(cls, parts: "list[Bounds]") -> "Bounds":
        return cls(*map(np.concatenate, zip(*parts, strict=True)))

    def values(self, natural: Natural) -> Float[Numbers, "*points bounds"]:
        return natural @ self.features.T + self.entropy

    def greatest(self, natural: Natural) -> LogValue:
        return self.values(natural).max(-1)


class Profiles(NamedTuple):
    """For each wall that holds the chains, the networks on both sides of it, in bins along its statistic."""

    features: Float[np.ndarray, "walls bins parameters"]
    log_weights: Float[np.ndarray, "walls bins"]
    outside: Float[np.ndarray, "walls bins"]  # 0 for a bin within the wall, `NOTHING` for one beyond it

    @classmethod
    def none(cls, parameters: int) -> "Profiles":
        return cls(np.zeros((0, 1, parameters)), np.zeros((0, 1)), np.zeros((0, 1)))

    def log_share(self, natural: Natural) -> LogValue:
        """The log probability of the networks within all the walls."""
        if not len(self.features):
            return 0 * natural[..., 0]
        logits = namespace(natural, self.features).tensordot(natural, self.features, (-1, -1)) + self.log_weights
        return (log_sum_exp(logits + self.outside) - log_sum_exp(logits)).sum(-1)


class Phases(NamedTuple):
    bounds: Bounds
    profiles: Profiles

    @classmethod
    def none(cls, parameters: int) -> "Phases":
        return cls(Bounds.none(parameters), Profiles.none(parameters))

    def log_z(self, natural: Natural, own: LogValue) -> LogValue:
        """Over all networks, given its value `own` over those that the chains visit."""
        whole = own - self.profiles.log_share(natural)
        return namespace(whole).maximum(whole, self.bounds.greatest(natural))

    def raised(self, level: float | np.ndarray) -> "Phases":
        """For values of `own` that are greater by `level`."""
        return self._replace(bounds=self.bounds._replace(entropy=self.bounds.entropy + level))
