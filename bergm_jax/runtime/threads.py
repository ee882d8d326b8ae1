"""Jobs in parallel. A compiled program releases the GIL, so threads are enough."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from contextvars import copy_context

import jax
from threadpoolctl import threadpool_limits

from bergm_jax.graph.xla import host
from bergm_jax.runtime import monitor


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


_CORES = threading.Semaphore(cores())  # which all the fits of a process share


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


def on_cores[J, R](work: Callable[[J], R], jobs: Iterable[J]) -> list[R]:
    """`work` on each job, one for each core. The jobs start no others."""

    def on_a_core(job: J) -> R:
        with _CORES:
            return work(job)

    return _in_threads(on_a_core, jobs, cores())


def side_by_side[J, R](work: Callable[[J], R], jobs: Iterable[J], width: int | None = None) -> list[R]:
    """`work` on each job, `width` at a time. These are host work, such as whole fits, and may call `on_cores`."""
    with working():
        return _in_threads(work, jobs, width or cores() + 1)


def untraced[R](work: Callable[[], R]) -> R:
    """Host work that may be asked for while the caller is being traced."""
    return side_by_side(lambda job: job(), [work])[0]


def _in_threads[J, R](work: Callable[[J], R], jobs: Iterable[J], width: int) -> list[R]:
    """The threads are new, so they stand outside any `jit`, `vmap` or `pmap` that the caller is being traced by.

    After a failure or Ctrl-C the other jobs end at their next `monitor.check`.
    """
    double = jax.config.jax_enable_x64  # type: ignore[attr-defined]

    def in_context(job: J) -> R:
        monitor.check()
        with host(), jax.enable_x64(double):
            return work(job)

    with ThreadPoolExecutor(width, "bergm-jax") as pool, monitor.cancelling():
        futures = [pool.submit(copy_context().run, in_context, job) for job in jobs]
        # The diagnostics take a second to load, which passes unnoticed while the first jobs are compiled.
        import arviz_stats.base  # noqa: F401

        for future in as_completed(futures):
            future.result()
    return [future.result() for future in futures]
