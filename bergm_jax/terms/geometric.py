"""The weights of the geometrically weighted terms (Hunter and Handcock 2006)."""

from typing import Any

import numpy as np

from bergm_jax.errors import FormulaError
from bergm_jax.terms.arguments import flag, number


def geometric_weights(count: np.ndarray, decay: float) -> np.ndarray:
    """e^decay (1 − (1 − e^−decay)^count) for a column of counts 0, 1, 2, ..., summed so that no decay overflows."""
    return np.cumsum(np.where(count > 0, (-np.expm1(-decay)) ** np.maximum(count - 1, 0), 0), axis=0)


def fixed_decay(decay: Any, fixed: Any) -> float:
    if not flag(fixed, "fixed"):
        raise FormulaError(
            "Without fixed=TRUE the decay is estimated, which is not supported. Give one, as in (0.5, fixed=TRUE)."
        )
    return number(decay, "decay", 0)
