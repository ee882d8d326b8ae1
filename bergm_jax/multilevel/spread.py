"""The spread of random effects: their standard deviations, and perhaps their correlations."""

from collections.abc import Mapping
from itertools import combinations
from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bergm_jax.errors import InputError
from bergm_jax.model.prior import frozen

_LKJ_CONCENTRATION = 2.0  # which leans a little toward no correlation
CORRELATION_PRIOR = f"LKJ({_LKJ_CONCENTRATION:g})"


def spread_names(effects: list[str], correlated: bool) -> list[str]:
    pairs = combinations(effects, 2) if correlated else ()
    return [*(f"sigma.{name}" for name in effects), *(f"cor.{a}.{b}" for a, b in pairs)]


def spread_priors(given: Any, effects: list[str], units: np.ndarray) -> dict[str, Any]:
    """The user's priors by name, with a half-normal of scale 1 for each sd that has none."""
    from numpyro.distributions import Distribution, HalfNormal

    if not isinstance(given := frozen(given), Mapping | None):
        raise InputError("prior must be a dict of NumPyro distributions by parameter name.")
    priors = {f"sigma.{name}": HalfNormal(1 / unit) for name, unit in zip(effects, units, strict=True)}
    given = dict(given or {})
    for name in priors.keys() & given.keys():
        if isinstance(own := given[name], Distribution) and np.any(getattr(own.support, "lower_bound", -1) < 0):
            raise InputError(f"{name} is a standard deviation, so its prior must be positive, like HalfNormal(1).")
    return priors | given


def correlation_root(free: Float[Array, " pairs"], size: int) -> tuple[Float[Array, "size size"], Array, Array]:
    """A correlation matrix's Cholesky factor, its entries above the diagonal, and the LKJ log density of `free`."""
    from numpyro.distributions import LKJCholesky
    from numpyro.distributions.transforms import CorrCholeskyTransform

    if not len(free):
        return jnp.eye(size), free, jnp.zeros(())
    transform = CorrCholeskyTransform()
    root = transform(free)
    log_density = LKJCholesky(size, _LKJ_CONCENTRATION).log_prob(root) + transform.log_abs_det_jacobian(free, root)
    return root, (root @ root.T)[np.triu_indices(size, 1)], log_density
