"""Array access that keeps a scalar loop in one native function on XLA:CPU.

Out of that state a step of the network chain costs about 2,000 ns instead of 100.
"""

import operator
import os
import warnings
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, ArrayLike

from bergm_jax.errors import InputError

# XLA dispatches a loop's body to its thread pool when two independent operations each touch 256 KiB.
# It does not look inside conditionals, so large arrays are touched in a branch that is always taken.
_LARGE_BYTES = 100_000  # a write touches its array twice
# XLA rewrites a longer sum as a reduce-window, which is slow at this scale.
_LONGEST_SUM = 32

_first_process = cache(os.getpid)


def _refuse_fork() -> None:
    if _first_process() != os.getpid():
        raise InputError(
            "This process was forked from one that had used JAX, whose threads a fork leaves behind, so it would hang."
            ' Start the pool with multiprocessing.get_context("spawn"), or use fit_batch.'
        )


def on_cpu() -> bool:
    _refuse_fork()
    device = jax.config.jax_default_device  # type: ignore[attr-defined]
    return (getattr(device, "platform", device) or jax.default_backend()) == "cpu"


def host() -> AbstractContextManager:
    """Run on the CPU, in this thread. A few chains are sequential work, which an accelerator does slowly."""
    # Naming the device that is in use anyway would compile every program a second time.
    return nullcontext() if on_cpu() else jax.default_device(jax.devices("cpu")[0])


def copied[T](tree: T) -> T:
    """A pytree with NumPy arrays of its own. JAX would not notice that one had been changed in place."""
    return jax.tree.map(lambda x: x.copy() if isinstance(x, np.ndarray) else x, tree)


def doubled[T](arrays: T) -> T:
    """A pytree's arrays on the device, in double precision. Use them under `jax.enable_x64`.

    JAX remembers the conversion of a NumPy array by its identity, whatever the precision and the thread. So it is given
    views, and another thread may use the same arrays in single precision.
    """
    _refuse_fork()
    with jax.enable_x64(True):
        return jax.device_put(jax.tree.map(lambda x: x.view() if isinstance(x, np.ndarray) else x, arrays))


def fused[F: Callable[..., Any]](function: F) -> F:
    """Ask XLA:CPU to compile all of `function` as one kernel, however many operations it holds."""
    if not on_cpu():
        return function
    try:
        from jax.experimental.xla_metadata import xla_metadata_call

        return xla_metadata_call(function, xla_cpu_small_call=True, inlineable=False)
    except (ImportError, TypeError):
        # It is experimental, so any release may move or change it. Only the speed depends on it.
        warnings.warn(
            f"JAX {jax.__version__} has no xla_metadata_call that bergm-jax can use, so simulation is slower."
            " Upgrade bergm-jax, or install jax 0.12.2.",
            stacklevel=1,
        )
        return function


def _corner(array: Array, index: tuple[ArrayLike, ...]) -> list[Array]:
    """XLA clamps every index, and an unsigned one at half the cost."""
    return [jnp.asarray(k).astype(jnp.uint32) for k in (*index, *[0] * (array.ndim - len(index)))]


def _always(corner: list[Array]) -> Array:
    """True in a way that XLA cannot prove, though LLVM can."""
    return reduce(operator.or_, corner) >> 1 < jnp.uint32(2**31)


def _is_large(array: Array) -> bool:
    return array.size * array.dtype.itemsize >= _LARGE_BYTES and on_cpu()


def read(array: Any, *index: ArrayLike) -> Array:
    """`array[index]` for scalar indices that are not negative."""
    rest, corner = array.shape[len(index) :], _corner(array, index)

    def load() -> Array:
        return lax.dynamic_slice(array, corner, (1,) * len(index) + rest, allow_negative_indices=False).reshape(rest)

    if not _is_large(array):
        return load()
    return lax.cond(_always(corner), load, lambda: jnp.zeros(rest, array.dtype))


def write(array: Array, value: Array, *index: ArrayLike) -> Array:
    """`array.at[index].set(value)` for scalar indices that are not negative."""
    corner = _corner(array, index)
    block = value.astype(array.dtype).reshape((1,) * len(index) + array.shape[len(index) :])

    def store(array: Array) -> Array:
        return lax.dynamic_update_slice(array, block, corner, allow_negative_indices=False)

    if not _is_large(array):
        return store(array)
    return lax.cond(_always(corner), store, lambda array: array, array)


def total(vector: Array) -> Array:
    """The sum of a vector, folded first if it is long."""
    while vector.size > _LONGEST_SUM:
        width = _LONGEST_SUM // 2 if vector.size <= 256 else -(-vector.size // 16)
        pieces = jnp.split(jnp.pad(vector, (0, -vector.size % width)), -(-vector.size // width))
        vector = sum(pieces[1:], pieces[0])
    return vector.sum(dtype=vector.dtype)
