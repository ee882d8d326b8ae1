"""`vmap` over network chains, in the form that suits the device."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
from jax.custom_batching import sequential_vmap

from bergm_jax.graph.xla import on_cpu


def vmappable(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, which takes the keyword `batched`, made fit for use under `vmap`.

    On a CPU a batch becomes a loop, since one fused chain after another is many times faster than all at once.
    """
    if not on_cpu():
        return partial(function, batched=True)
    mapped = sequential_vmap(lambda *arguments: function(*arguments, batched=False))
    return lambda *arguments: mapped(*jax.lax.stop_gradient(arguments))
