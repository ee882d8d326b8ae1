"""Running many network chains from the host: one per core, or all at once under `vmap`."""

import threading
from collections.abc import Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Literal, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from bergm_jax.graph.xla import host
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import change_statistics, to_graph
from bergm_jax.simulate.births import birth_table, node_classes
from bergm_jax.simulate.chain import Chain, Schedule, run
from bergm_jax.simulate.kernels import BIRTH_OR_DEATH, CLOSE_OR_OPEN, RECIPROCATE, Gibbs, Kernel, Metropolis
from bergm_jax.simulate.state import Room, State, initial_state
from bergm_jax.simulate.threads import on_cores

type KernelName = Literal["metropolis", "gibbs"]

_STAGES = 64  # records per call, fixed so that one compiled program serves runs of any length
_STEPS_PER_CALL = 2_000_000  # so that Ctrl-C is answered soon

_run_one = jax.jit(run)
_run_many = jax.jit(jax.vmap(partial(run, batched=True), in_axes=(None, 0, 0, Schedule(0, None))))  # type: ignore[arg-type]


class Runs(NamedTuple):
    states: list[State]
    excess: Float[np.ndarray, "chains records statistics"]
    ties: list[list[np.ndarray]]  # of each chain's network at each record, if they were kept


class Simulator:
    """Chains for one model. `theta` only tunes the proposals: any coefficients can be simulated."""

    def __init__(
        self,
        model: Specification,
        theta: np.ndarray,
        rng: np.random.Generator,
        kernel: KernelName = "metropolis",
        vectorize: bool = False,
    ) -> None:
        self.model, self.rng, self.vectorize = model, rng, vectorize
        self.classes = node_classes(model.network, [b.traits for b in model.blocks if b.traits is not None])
        self._place = nullcontext if vectorize else host
        with self._place():
            self.chain = jax.device_put(Chain(model.terms, self._kernel(kernel, theta)))
            self.room = Room.around(model.network)
        if kernel == "gibbs":
            self.room = self.room._replace(ties=None)
        self.steps = 0

    def _kernel(self, name: KernelName, theta: np.ndarray) -> Kernel:
        network, blocks = self.model.network, self.model.blocks
        if name == "gibbs":
            return Gibbs(birth_table(network, self.classes, lambda dyads: np.zeros(len(dyads))))
        graph, independent = to_graph(network), np.where(self.model.dependent, 0, theta)
        births = birth_table(
            network, self.classes, lambda d: change_statistics(self.model.terms, graph, d) @ independent
        )
        cycle = np.full(8, BIRTH_OR_DEATH, np.int32)
        if any(block.closure for block in blocks):
            cycle[[2, 5, 7]] = CLOSE_OR_OPEN
        if any(block.reciprocal for block in blocks):
            cycle[[0, 4]] = RECIPROCATE
        # Ties that other ties hold in place survive most proposals, so deaths need more of them.
        return Metropolis(births, cycle, np.float32(1.5 if self.model.dependent.any() else 1))  # type: ignore[arg-type]

    def start(self, ties: np.ndarray | None = None) -> State:
        """A chain at the observed network, or at the one with `ties`."""
        if ties is None:
            return self._observed
        return self._state(ties, self.model.statistics(ties) - self.model.observed)

    @cached_property
    def _observed(self) -> State:
        return self._state(self.model.network.ties, 0 * self.model.observed)

    def _state(self, ties: np.ndarray, excess: np.ndarray) -> State:
        while not self.room.holds(ties):
            self.room = self.room.larger()
        with self._place():
            return jax.device_put(initial_state(self.model.network, ties, excess, self.room))

    def fitted(self, state: State) -> State:
        """`state`, in the storage that is in use now."""
        return state if Room.of(state) == self.room else self._state(state.tie_array(), np.asarray(state.excess))

    def run(self, states: Sequence[State], natural: np.ndarray, thin: int, records: int, keep: bool = False) -> Runs:
        """Continue each chain at its row of `natural`, recording the excess statistics every `thin` steps."""
        natural = np.broadcast_to(natural, (len(states), natural.shape[-1]))
        per_call = 1 if keep else int(np.clip(_STEPS_PER_CALL // thin, 1, _STAGES))
        lengths = np.diff([*range(0, records, per_call), records])
        streams = self.rng.integers(2**32, size=(len(states), len(lengths), 2), dtype=np.uint32)
        steps = (np.arange(_STAGES) < lengths[:, None]).astype(np.int32) * np.int32(thin)
        naturals = np.repeat(natural[:, None], _STAGES, axis=1)
        self.steps += len(states) * thin * records

        def follow(job: tuple, stop: threading.Event) -> tuple[State, np.ndarray, list]:
            state, parameters, own_streams = job
            pieces, kept = [], []
            for stream, stage_steps, length in zip(own_streams, steps, lengths, strict=True):
                program = _run_many if self.vectorize else _run_one
                state, excess = program(self.chain, state, stream, Schedule(parameters, stage_steps))
                pieces.append(np.asarray(excess, float)[..., :length, :])
                if keep:
                    kept.append([each.tie_array() for each in _unstacked(state)])
                if stop.is_set():
                    break
            return state, np.concatenate(pieces, axis=-2), list(zip(*kept, strict=True))

        while True:
            starts = [self.fitted(state) for state in states]
            if self.vectorize:
                stacked = jax.tree.map(lambda *leaves: np.stack(leaves), *starts)
                results = [follow((stacked, naturals, streams.swapaxes(0, 1)), threading.Event())]
            else:
                results = on_cores(follow, zip(starts, naturals, streams, strict=True))
            ends = [end for last, _, _ in results for end in _unstacked(last)]
            if not any(end.overflowed for end in ends):
                excess = np.stack([piece for _, piece, _ in results]).reshape(len(states), records, -1)
                return Runs(ends, excess, [list(ties) for *_, kept in results for ties in kept])
            self.room = self.room.larger()


def _unstacked(state: State) -> list[State]:
    if state.excess.ndim == 1:
        return [state]
    leaves, structure = jax.tree.flatten(jax.device_get(state))
    return [jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True)]
