"""Running a kernel's chains from the host: in compiled blocks, on all cores, through overflows and checkpoints."""

import dataclasses
from collections.abc import Sequence
from functools import partial
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Int, UInt32

from bergm_jax.infer.mcmc.base import Kernel, Run, Sampler, Tuned, adapted_if
from bergm_jax.infer.problem import Request
from bergm_jax.model.density import Numbers
from bergm_jax.runtime import monitor
from bergm_jax.runtime.batching import joined, stack
from bergm_jax.runtime.checkpoint import STEPS_PER_CHECKPOINT, remembered
from bergm_jax.runtime.threads import on_cores
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import State

_BLOCK = 128  # the most draws of one call, whose shapes are fixed so that it is compiled once
_STEPS_PER_CALL = 4_000_000  # of network chains: a third of a second, after which Ctrl-C is answered
_WARM_UP = 100  # steps of a kernel that is already tuned, and starts from rough posterior draws


@eqx.filter_jit
def _block(
    seed: UInt32[Numbers, " 2"], kernel: Kernel, state: Any, count: Int[Numbers, ""], iteration: Int[Numbers, ""]
) -> tuple[Any, Run]:
    """The first `count` rows are draws. Unless `iteration` is negative the state adapts, counting from there."""

    @jax.jit  # so that it is traced once, for its shapes and for the loop
    def advance(row: Array, state: Any) -> tuple[Any, Run]:
        key = jax.random.fold_in(jax.random.wrap_key_data(seed, impl="threefry2x32"), row)
        state, stats = kernel.step(key, state)
        state, point = adapted_if(iteration >= 0, kernel, state, stats, iteration + row), kernel.record(state)
        return state, Run(
            state.position, {} if point is None else point.values or {}, stats, point and point.parameters
        )

    def write(row: Array, carry: tuple[Any, Run]) -> tuple[Any, Run]:
        state, draw = advance(row, carry[0])
        return state, jax.tree.map(lambda rows, new: rows.at[row].set(new), carry[1], draw)

    first = jnp.zeros_like(count)
    empty = jax.tree.map(lambda x: jnp.zeros((_BLOCK, *x.shape), x.dtype), advance.eval_shape(first, state)[1])
    return lax.fori_loop(first, count, write, (state, empty))


def advance_one(seed: np.ndarray, kernel: Kernel, state: Any, count: int, iteration: int = -1) -> tuple[Any, Run]:
    """One call's draws of one chain."""
    state, run = _block(seed, kernel, state, np.asarray(count, np.int32), np.asarray(iteration, np.int32))
    return state, jax.tree.map(lambda rows: np.asarray(rows)[:count], run)


def advance_all(
    kernel: Kernel,
    states: list[Any],
    draws: int,
    costs: Sequence[float] | np.ndarray,
    rng: np.random.Generator,
    simulator: Simulator | None = None,
    adapting: bool = False,
) -> tuple[list[Any], Run]:
    """So many draws from each state, and the last states. `costs` are each chain's network steps for one draw.

    If the kernel's networks are those of a `simulator`, a piece in which one overflows is run again with more storage.
    """
    kernel, pieces, at_once = jax.device_put(kernel), [], int(STEPS_PER_CHECKPOINT // np.sum(costs)) + 1
    for done in range(0, draws, at_once):
        leaves, structure = jax.tree.flatten(states, is_leaf=lambda leaf: isinstance(leaf, State))
        span = range(done, min(done + at_once, draws))
        compute = partial(_piece, kernel, states, span, np.asarray(costs), rng, simulator, adapting)
        leaves, piece, capacity = remembered(rng, np.array([state.position for state in states]), compute)
        states = jax.tree.unflatten(structure, leaves)
        pieces.append(Run(*piece))
        if simulator is not None:
            simulator.capacity = capacity
    return states, joined(pieces, 1)


def _piece(
    kernel: Kernel,
    states: list[Any],
    span: range,
    costs: np.ndarray,
    rng: np.random.Generator,
    simulator: Simulator | None,
    adapting: bool,
) -> tuple[list[Any], Run, Any]:
    """The leaves of the last states, the draws, and the capacity that they needed."""
    calls = span[:: int(np.clip(_STEPS_PER_CALL // costs.max(), 1, _BLOCK))]
    seeds = rng.integers(2**32, size=(len(states), len(calls), 2), dtype=np.uint32)
    order = np.argsort(-costs, kind="stable")  # the long chains go first, so that the cores finish together

    def follow(kernel: Kernel, starts: list[Any], chain: int) -> tuple[Any, Run] | None:
        state, runs = starts[chain], []
        for seed, done in zip(seeds[chain], calls, strict=True):
            count = min(calls.step, span.stop - done)
            state, run = advance_one(seed, kernel, state, count, done if adapting else -1)
            if simulator is not None and run.stats["overflowed"].any():
                return None
            kernel.check(run.stats)
            runs.append(run)
            monitor.worked(count)
        return jax.device_get(state), joined(runs, 0)

    def attempt() -> tuple[list, bool]:
        fitted = (kernel, states) if simulator is None else (simulator.fitted(kernel), simulator.fitted(states, True))
        results = on_cores(partial(follow, *fitted), order)
        return [results[place] for place in np.argsort(order)], any(result is None for result in results)

    ends, runs = zip(*(attempt()[0] if simulator is None else simulator.with_enough_storage(attempt)), strict=True)
    leaves = jax.tree.leaves(ends, is_leaf=lambda leaf: isinstance(leaf, State))
    return leaves, stack(runs), simulator and simulator.capacity


class KernelSampler(Sampler):
    """The chains of any tuned kernel. One whose trajectories diverge is refined by halving its field `step_size`."""

    refinements = 3

    def __init__(self, tuned: Tuned, request: Request) -> None:
        self._kernel, self._rng, self._costs = tuned.kernel, request.rng, [tuned.cost] * request.chains
        starts = request.rng.choice(tuned.starts, request.chains).astype(jnp.result_type(float))
        self._states = list(map(tuned.kernel.init, starts))

    def warm_up(self) -> None:
        self.advance(_WARM_UP, adapting=True)

    def advance(self, draws: int, adapting: bool = False) -> Run:
        self._states, run = advance_all(self._kernel, self._states, draws, self._costs, self._rng, adapting=adapting)
        return run

    def refine(self) -> None:
        self._kernel = dataclasses.replace(self._kernel, step_size=self._kernel.step_size / 2)  # type: ignore[attr-defined, call-arg]
