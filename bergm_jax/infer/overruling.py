"""How other phases cut the likelihood, inside traced code."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bergm_jax.infer.rivals import Rivals
from bergm_jax.infer.surrogate import Surrogate
from bergm_jax.model.density import log_sum_exp


class Overruling(NamedTuple):
    """Other phases, which the auxiliary chains miss, beside a bank of networks from the phases that they visit."""

    rivals: Rivals
    features: np.ndarray
    log_weights: np.ndarray

    @classmethod
    def of(cls, surrogate: Surrogate | None) -> "Overruling | None":
        if surrogate is None or surrogate.rivals is None:
            return None
        return cls(surrogate.rivals, surrogate.bank.features, surrogate.bank.log_weights)

    def log_factor(self, natural: Array) -> Array:
        return jnp.minimum(
            log_sum_exp(self.features @ natural + self.log_weights) - self.rivals.log_normaliser(natural), 0
        )
