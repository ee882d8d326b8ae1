"""The thin facades that users hold."""

from bergm_jax.api.fit import Fit
from bergm_jax.api.model import Model

__all__ = ["Fit", "Model"]
