"""The geometrically weighted terms' weights (Hunter and Handcock 2006), and their decay, fixed or estimated."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from bergm_jax.errors import FormulaError
from bergm_jax.graph.xla import host
from bergm_jax.terms.arguments import check_width, counts, flag, number
from bergm_jax.terms.term import Curve

_CUTOFF = 30
_START = 0.5
_FLAT = 40.0  # beyond this decay, a weight equals its count in double precision


def geometric_weights(count: Any, decay: Any) -> Any:
    """e^decay (1 − (1 − e^−decay)^count), for NumPy or JAX arrays that broadcast: a batch is `decay[..., None]`.

    One form loses its derivative at decay 0 and the other its digits at a large decay, so each serves half the range.
    """
    xp: Any = jnp if isinstance(count, jax.Array) or isinstance(decay, jax.Array) else np
    power, is_small = xp.maximum(count, 2).astype(xp.int32), decay < 1
    small, large = xp.where(is_small, decay, 1.0), xp.where(is_small, 1.0, xp.minimum(decay, _FLAT))
    near = xp.exp(small) * (1 - (-xp.expm1(-small)) ** power)
    far = -xp.exp(large) * xp.expm1(power * xp.log1p(-xp.exp(-large)))
    return xp.where(count > 1, xp.where(is_small, near, far), count)


def weights_and_slopes(count: np.ndarray, decay: float) -> tuple[np.ndarray, np.ndarray]:
    """`geometric_weights` and their derivatives in the decay, on the host and in double precision."""
    with host(), jax.enable_x64(True), jax.ensure_compile_time_eval():
        return jax.device_get(_with_slopes(count.view(), float(decay)))


@jax.jit
def _with_slopes(count: jax.Array, decay: jax.Array) -> tuple[jax.Array, jax.Array]:
    return jax.jvp(partial(geometric_weights, count), (decay,), (jnp.ones_like(decay),))


def fixed_decay(decay: Any, fixed: Any) -> float | None:
    """The decay if it is held fixed, and None if it is to be estimated."""
    if not flag(fixed, "fixed"):
        return None
    if decay is None:
        raise FormulaError("With fixed=TRUE give the decay, as in (0.5, fixed=TRUE).")
    return number(decay, "decay", 0)


def curved(
    name: str, stem: str, count: np.ndarray, decay: Any, cutoff: Any, most: int, largest: int
) -> tuple[list[str], np.ndarray, Curve]:
    """The names of a curved term's statistics, their values for a column of counts, and its curve.

    `most` is the highest count that a unit could have, and `largest` the highest that one has.
    """
    cutoff = _CUTOFF if cutoff is None else int(number(counts(cutoff, "cutoff", 1), "cutoff"))
    width = max(1, min(most, max(cutoff, 2 * largest)))
    check_width(width)
    curve = Curve([name, f"{name}.decay"], _START if decay is None else number(decay, "decay", 0))
    return [f"{stem}#{k + 1}" for k in range(width)], np.minimum(count, width) == np.arange(1, width + 1), curve
