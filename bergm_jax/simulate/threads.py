"""One job per core. A compiled program releases the GIL, so threads are enough."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

import jax
from threadpoolctl import threadpool_limits

from bergm_jax.graph.xla import host


@cache
def _pool() -> ThreadPoolExecutor:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return ThreadPoolExecutor(cores, "bergm-jax")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


@contextmanager
def working() -> Iterator[None]:
    """The setting for a fit: chains on the CPU, and BLAS on one thread, whose idle threads would spin against them."""
    import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be limited)

    with host(), threadpool_limits(1, "blas"):
        yield


def on_cores[J, R](work: Callable[[J, threading.Event], R], jobs: Iterable[J]) -> list[R]:
    """`work` on each job. It should return soon once the event is set: another job failed, or Ctrl-C was pressed."""
    stop, double = threading.Event(), jax.config.jax_enable_x64  # type: ignore[attr-defined]

    def in_context(job: J) -> R:
        with host(), jax.enable_x64(double):
            return work(job, stop)

    try:
        results = _pool().map(in_context, jobs)
        # The diagnostics take a second to load, which passes unnoticed while the first jobs are compiled.
        import arviz_stats.base  # noqa: F401

        return list(results)
    finally:
        stop.set()
