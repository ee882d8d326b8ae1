"""Host work on many networks at once."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

import jax

from bergm_jax.graph.xla import host
from bergm_jax.simulate.threads import cores, working


def side_by_side[J, R](
    work: Callable[[J], R], jobs: Sequence[J], width: int | None = None, stop: threading.Event | None = None
) -> list[R]:
    """`work` on each job, `width` at a time. Unlike the jobs of `on_cores`, these may run chains themselves.

    The threads are new, so they stand outside any `jit`, `vmap` or `pmap` that the caller is being traced by.
    `stop` is set when the jobs under way should give up: another failed, or Ctrl-C was pressed.
    """
    double = jax.config.jax_enable_x64  # type: ignore[attr-defined]

    def in_context(job: J) -> R:
        with host(), jax.enable_x64(double):
            return work(job)

    with working(), ThreadPoolExecutor(width or cores() + 1, "bergm-jax-host") as pool:
        try:
            return list(pool.map(in_context, jobs))
        finally:
            if stop is not None:
                stop.set()
