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


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(cores(), "bergm-jax")


class _OneBlasThread:
    """The limit is the whole process's, so the first of overlapping fits sets it and the last lifts it."""

    def __init__(self) -> None:
        self._lock, self._users = threading.Lock(), 0

    def __enter__(self) -> None:
        import scipy.linalg  # noqa: F401  (it brings a BLAS of its own, which must be loaded to be limited)

        with self._lock:
            if not self._users:
                self._limits = threadpool_limits(1, "blas")
            self._users += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._users -= 1
            if not self._users:
                self._limits.restore_original_limits()


_ONE_BLAS_THREAD = _OneBlasThread()


@contextmanager
def working() -> Iterator[None]:
    """The setting for a fit: chains on the CPU, and BLAS on one thread, whose idle threads would spin against them."""
    with host(), _ONE_BLAS_THREAD:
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
