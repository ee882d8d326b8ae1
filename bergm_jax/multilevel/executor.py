"""One sharded program that runs the network chains of many fits."""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from functools import cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from bergm_jax.model.specification import Specification
from bergm_jax.runtime import monitor
from bergm_jax.runtime.batching import joined, signature, stack
from bergm_jax.runtime.threads import cores
from bergm_jax.simulate.chain import Chain, Schedule, run
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import State

_MAX_LANES = 32  # chains in one job
_MAX_JOBS = 128  # in one call, on each device that is vectorized
_HOST_BYTES = 1 << 29  # that a call may take on a device that does not tell its memory
_COPIES = 4  # of its arguments that a call holds at its peak


class Job(NamedTuple):
    """Some chains of one model. All but `chain` have a leading axis of lanes; an idle lane takes no steps."""

    chain: Chain
    state: State
    stream: Any
    schedule: Schedule

    def idle(self) -> "Job":
        return self._replace(schedule=self.schedule._replace(steps=0 * self.schedule.steps))


@cache
def _program(mesh: Mesh, vectorize: bool) -> Callable[[Job], tuple[State, Any]]:
    """A CPU takes its share of the chains one fused loop after another, which there is many times faster."""

    def each(function: Callable, arguments: Any) -> Any:
        return jax.vmap(function)(arguments) if vectorize else lax.map(function, arguments)

    def lanes(job: Job) -> tuple[State, Any]:
        return each(lambda lane: run(job.chain, *lane, batched=vectorize), job[1:])

    split = PartitionSpec("fits")
    sharded = jax.shard_map(partial(each, lanes), mesh=mesh, in_specs=split, out_specs=split, check_vma=False)
    return jax.jit(sharded, in_shardings=NamedSharding(mesh, split))


def _bytes(tree: Any) -> int:
    return sum(np.asarray(leaf).nbytes for leaf in jax.tree.leaves(tree))


class BatchExecutor:
    """Fits run in threads and queue their chains here. Whichever finds the devices free runs all that wait.

    A chain's result depends on its own random stream alone, so not on which others share its call.
    """

    def __init__(self, devices: Sequence[Any], vectorize: bool) -> None:
        self.devices, self.vectorize = devices, vectorize
        self._program = _program(Mesh(np.array(devices), ("fits",)), vectorize)
        self._budget = (devices[0].memory_stats() or {}).get("bytes_limit", 2 * _HOST_BYTES) // 2 // _COPIES
        self._waiting: dict[Hashable, deque[tuple[Job, Future]]] = defaultdict(deque)
        self._lock = threading.Lock()
        self._turns = threading.Semaphore(1 if vectorize else max(cores() // len(devices), 1))

    @property
    def width(self) -> int:
        """How many fits must be under way to keep the devices busy."""
        return _MAX_JOBS * len(self.devices) if self.vectorize else max(cores(), 2 * len(self.devices)) + 1

    def simulator(self, model: Specification, theta: np.ndarray, rng: np.random.Generator) -> Simulator:
        simulator = Simulator(model, theta, rng, vectorize=True)
        simulator.chain, simulator.home = jax.device_get((simulator.chain, simulator.home))
        simulator.run_many = self._run_many  # type: ignore[assignment]
        return simulator

    def _run_many(self, chain: Chain, state: State, stream: np.ndarray, schedule: Schedule) -> tuple[State, Any]:
        count = len(stream)
        lanes = int(np.clip(self._budget * count // _bytes(state), 1, _MAX_LANES))
        pending: list[Future] = []
        kind = None
        for first in range(0, count, lanes):
            wanted = np.arange(first, first + lanes)
            rows = np.minimum(wanted, count - 1)
            own, streams, natural = jax.tree.map(lambda x, rows=rows: x[rows], (state, stream, schedule.natural))
            job = Job(chain, own, streams, Schedule(natural, schedule.steps * (wanted < count)[:, None]))
            pending.append(Future())
            kind = kind or signature(job)
            with self._lock:
                self._waiting[kind].append((job, pending[-1]))
        while not all(future.running() or future.done() for future in pending):
            with self._turns:
                self._serve(kind)
        return jax.tree.map(lambda rows: rows[:count], joined([future.result() for future in pending], 0))

    def _serve(self, kind: Hashable) -> None:
        monitor.check()
        with self._lock:
            if not (queue := self._waiting[kind]):
                return
            size = len(self.devices)
            size *= int(np.clip(self._budget // _bytes(queue[0][0]), 1, _MAX_JOBS)) if self.vectorize else 1
            jobs, futures = zip(*(queue.popleft() for _ in range(min(size, len(queue)))), strict=True)
            for future in futures:
                future.set_running_or_notify_cancel()
        try:
            with jax.default_device(self.devices[0]):
                results = jax.device_get(self._program(stack([*jobs, *[jobs[0].idle()] * (size - len(jobs))])))
        except BaseException as error:
            for future in futures:
                future.set_exception(error)
            raise
        for place, future in enumerate(futures):
            future.set_result(jax.tree.map(lambda rows, place=place: rows[place], results))
