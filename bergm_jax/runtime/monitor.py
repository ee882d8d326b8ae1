"""Watching a fit: its stage, its progress, its decisions and its time limit.

Any code that a fit runs, in any of its threads, reports through this module's functions. Outside a fit they do nothing.
"""

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from tqdm import tqdm

_TICK = 0.5  # seconds between redrawings of the progress line
_LEAST_EVIDENCE = 1.0  # seconds of a stage's work from which its speed is taken to be known
_logger = logging.getLogger("bergm_jax")


class Decision(NamedTuple):
    seconds: float  # since the fit began
    decision: str
    reason: str


class OutOfTimeError(Exception):
    """A fit's time limit has passed. It is no refusal, so that no fallback catches it."""


class Monitor:
    """One fit's clock and log. `partial` is whatever draws it has so far."""

    def __init__(self, timeout: float | None = None) -> None:
        self.started, self.timeout = time.monotonic(), timeout
        self.log: list[Decision] = []
        self.partial: Any = None
        self.stage, self.detail = "starting", ""
        self.done, self.remaining = 0.0, 0.0  # in the stage's own unit of work
        self.first: tuple[float, float] | None = None  # when work was first reported, and how much

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self.started

    def seconds_left(self) -> float | None:
        """Of this stage, at its speed so far. Its first piece of work is left out, since that includes compilation."""
        if (first := self.first) is None or self.elapsed - first[0] < _LEAST_EVIDENCE or self.done <= first[1]:
            return None
        return self.remaining * (self.elapsed - first[0]) / (self.done - first[1]) or None

    def line(self) -> str:
        left = self.seconds_left()
        forecast = "" if left is None else f", about {tqdm.format_interval(left)} left"
        return f"{self.stage}{self.detail and ', '}{self.detail} [{tqdm.format_interval(self.elapsed)}{forecast}]"


_monitor: ContextVar[Monitor | None] = ContextVar("monitor", default=None)
_cancellations: ContextVar[tuple[threading.Event, ...]] = ContextVar("cancellations", default=())


@contextmanager
def watching(monitor: Monitor, shown: bool) -> Iterator[None]:
    """Report to `monitor`; and if it is `shown`, keep a line on standard error up to date."""
    token, finished = _monitor.set(monitor), threading.Event()

    def show() -> None:
        with tqdm(bar_format="{desc}", desc=monitor.line(), leave=False) as bar:
            while not finished.wait(_TICK):
                bar.set_description_str(monitor.line())
            bar.set_description_str(monitor.line())

    ticker = threading.Thread(target=show, daemon=True)
    if shown:
        ticker.start()
    try:
        yield
    finally:
        _monitor.reset(token)
        finished.set()
        if shown:
            ticker.join()


@contextmanager
def cancelling() -> Iterator[None]:
    """Once the block ends, `check` raises in every thread that took its context from inside it."""
    token = _cancellations.set((*_cancellations.get(), cancelled := threading.Event()))
    try:
        yield
    finally:
        cancelled.set()
        _cancellations.reset(token)


def check() -> None:
    """Raise if the work is no longer wanted: the time is up, another job has failed, or Ctrl-C was pressed."""
    if any(each.is_set() for each in _cancellations.get()):
        raise CancelledError
    if (monitor := _monitor.get()) and monitor.timeout is not None and monitor.elapsed > monitor.timeout:
        raise OutOfTimeError


def stage(name: str, remaining: float = 0, detail: str = "", growth: float | None = None) -> None:
    """Name what the fit is doing, and how much of it is expected to remain.

    That is in the unit that `worked` will count, or else as the factor by which the work done so far must grow.
    """
    check()
    if monitor := _monitor.get():
        if name != monitor.stage:
            monitor.done, monitor.first = 0, None
        monitor.stage, monitor.detail = name, detail
        monitor.remaining = remaining if growth is None else max(growth - 1, 0) * monitor.done


def worked(amount: float) -> None:
    """Count work toward the present stage. Long jobs call it often, so that they can be stopped."""
    if monitor := _monitor.get():
        monitor.done, monitor.remaining = monitor.done + amount, max(monitor.remaining - amount, 0)
        monitor.first = monitor.first or (monitor.elapsed, monitor.done)
    check()


def decide(decision: str, reason: str) -> None:
    """Add to the fit's log, and to the logger `bergm_jax`."""
    if monitor := _monitor.get():
        monitor.log.append(Decision(round(monitor.elapsed, 2), decision, reason))
        _logger.info("%s: %s", decision, reason)


def keep(partial: Any) -> None:
    """Leave these draws for the error that a time limit raises."""
    if monitor := _monitor.get():
        monitor.partial = partial
