"""The log-density terms of a tapered ERGM. Each works on NumPy and JAX arrays alike, and under `jax.grad`.

    log q(y | η, τ) = η·(g(y) − m) − Σ τ (g(y) − m)² − log Z(η, τ)

Statistics are carried as their excess g(y) − m over the observed ones: the counts themselves pass 2²⁴ on real
networks, where single precision drops units. It also makes the observed network's log-likelihood −log Z.
"""

from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

# A NumPy or a JAX array, to be given a shape. As a union it would need a cast wherever one function serves both.
Numbers = Any
type Statistics = Float[Numbers, "*points statistics"]
type Natural = Float[Numbers, "*points natural"]
type Theta = Float[Numbers, "*points coefficients"]
type Position = Float[Numbers, "*points dimensions"]
type LogValue = Float[Numbers, "*points"]
NORMAL_KURTOSIS, KURTOSIS_SD = 3.0, 0.6
NOTHING = -1e30  # the log weight of padding; −inf would make gradients NaN


def namespace(*arrays: Any) -> ModuleType:
    """`jax.numpy` if any of `arrays` is JAX's, else NumPy, which saves the host a compilation for each operation."""
    return jnp if any(isinstance(array, jax.Array) for array in arrays) else np


def taper_terms(tau: Statistics, excess: Statistics) -> Statistics:
    """Each statistic's share of the log taper, −τ (g − m)²."""
    return -tau * excess**2


def log_taper(tau: Statistics, statistics: Statistics, centre: Float[Numbers, " statistics"] = 0.0) -> LogValue:
    """The taper's term in the log density, −Σ τ (g − m)², over the last axis."""
    return taper_terms(tau, statistics - centre).sum(-1)


def log_ratio(eta: Statistics, tau: Statistics, excess: Statistics, change: Statistics) -> Statistics:
    """Each statistic's share of the rise in the log density, when `change` is added to `excess`."""
    return (eta - tau * (2 * excess + change)) * change


def features(excess: Statistics) -> Natural:
    """The sufficient statistics whose natural parameters are η followed by τ."""
    return namespace(excess).concatenate([excess, taper_terms(1.0, excess)], axis=-1)


def natural(eta: Statistics, tau: Statistics) -> Natural:
    """η followed by τ."""
    xp = namespace(eta, tau)
    return xp.concatenate(xp.broadcast_arrays(eta, tau), axis=-1)


def log_sum_exp(x: Float[Numbers, "... terms"]) -> LogValue:
    """Over the last axis."""
    xp = namespace(x)
    top = x.max(-1)
    return top + xp.log(xp.exp(x - top[..., None]).sum(-1))


def kurtosis(statistics: Statistics, log_weights: Float[Numbers, " networks"]) -> Statistics:
    """Of each column of `statistics`, whose rows have these unnormalised log weights. A constant counts as normal."""
    xp = namespace(statistics, log_weights)
    weights = xp.exp(log_weights - log_sum_exp(log_weights))
    squares = (statistics - weights @ statistics) ** 2
    variance = weights @ squares
    varies = variance > 1e-12
    return xp.where(varies, weights @ squares**2 / xp.where(varies, variance, 1) ** 2, NORMAL_KURTOSIS)


def kurtosis_penalty(
    eta: Statistics, tau: Statistics, excess: Statistics, log_weights: Float[Numbers, " networks"] = 0.0
) -> Float[Numbers, ""]:
    """Handcock's penalty ½ mean(((K − 3) / 0.6)²) over the tapered statistics' kurtoses K. Subtract it.

    `excess` holds g(y) − m for simulated networks, one in each row. If they were simulated at (η₀, τ₀), their
    `log_weights` are −(excess @ η₀ + log_taper(τ₀, excess)). Reweighting is sound toward stronger tapers only.
    """
    deviations = kurtosis(excess, excess @ eta + log_taper(tau, excess) + log_weights) - NORMAL_KURTOSIS
    return ((tau > 0) * (deviations / KURTOSIS_SD) ** 2).sum() / (2 * namespace(tau).maximum((tau > 0).sum(), 1))
