"""Running many network chains from the host: one per core, or all at once under `vmap`."""

import copy
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Float

from bergm_jax.graph.xla import host
from bergm_jax.model.classes import Cells, node_classes
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import Terms, change_statistic, to_graph
from bergm_jax.runtime import monitor
from bergm_jax.runtime.batching import stack
from bergm_jax.runtime.checkpoint import STEPS_PER_CHECKPOINT, remembered
from bergm_jax.runtime.threads import on_cores
from bergm_jax.simulate.assemble import KernelName, build_chain, focus
from bergm_jax.simulate.births import MAX_CLASSES
from bergm_jax.simulate.chain import Schedule, run
from bergm_jax.simulate.jumps import Jumps
from bergm_jax.simulate.kernels import Gibbs
from bergm_jax.simulate.state import Capacity, State, initial_state

_STAGES = 64  # records per call, fixed so that one compiled program serves runs of any length
_STEPS_PER_CALL = 2_000_000  # so that Ctrl-C is answered soon
_BYTES = 1 << 27  # of states that are made only to be dropped

_run_one = jax.jit(run)
_run_many = jax.jit(jax.vmap(partial(run, batched=True), in_axes=(None, 0, 0, Schedule(0, None))))  # type: ignore[arg-type]


class Runs(NamedTuple):
    states: list[State]
    excess: Float[np.ndarray, "chains records statistics"]
    ties: list[list[np.ndarray]]  # of each chain's network at each record, if they were kept


class Simulator:
    """Chains for one model. `theta` only tunes the proposals: any coefficients can be simulated."""

    run_many = staticmethod(_run_many)
    walls: Float[np.ndarray, "2 statistics"] | None = None

    def __init__(
        self,
        model: Specification,
        theta: np.ndarray,
        rng: np.random.Generator,
        kernel: KernelName = "metropolis",
        vectorize: bool = False,
        imputing: bool = False,
    ) -> None:
        self.model, self.rng, self.vectorize, self._theta = model, rng, vectorize, theta
        self._is_imputing = imputing
        traits = [block.traits for block in model.blocks if block.traits is not None]
        self.cells = Cells.of(model.network, node_classes(model.network, traits, MAX_CLASSES))
        self._place = nullcontext if vectorize else host
        with self._place():
            self.chain = jax.device_put(build_chain(model, theta, self.cells, kernel, imputing))
            self.capacity = Capacity.around(model.network, self._walks)
        if isinstance(self.chain.kernel, Gibbs):
            self.capacity = self.capacity._replace(ties=None)
        ties = model.completed.ties
        self.home = self._state(ties, 0 * model.observed) if model.completed is model.network else self.start(ties)

    def _walks(self) -> bool:
        """Whether a move or a term goes through a node's neighbours, which on bits shows as a population count."""
        graph, node = to_graph(self.model.network), np.int32(0)
        traced = jax.make_jaxpr(change_statistic)(self.model.terms, graph, node, node)
        return any(block.closure for block in self.model.blocks) or "population_count" in str(traced)

    @cached_property
    def imputer(self) -> "Simulator | None":
        """Chains over the unobserved dyads alone, if there are any."""
        return Simulator(self.model, self._theta, self.rng, imputing=True) if len(self.model.network.missing) else None

    def focused(self, period: int) -> "Simulator":
        other = copy.copy(self)
        if not self.vectorize:
            with self._place():
                other.chain = jax.device_put(focus(self.chain, period))
        return other

    def with_terms(self, terms: Terms) -> "Simulator":
        """For the same terms on other node attributes. Its excess statistics are changes since a chain's start."""
        other = copy.copy(self)
        other.chain = self.chain._replace(terms=terms)
        return other

    def jumping(self) -> "Simulator":
        """With Gibbs steps and jumps between phases; itself where the constraints allow only rewiring."""
        model = self.model
        if model.constraints.kept is not None:
            return self
        other = Simulator(model, self._theta, self.rng, "gibbs")
        other.capacity = Capacity(other.capacity.ties and 1 << model.network.n_dyads.bit_length(), None)
        with self._place():
            other.chain = other.chain._replace(jumps=jax.device_put(Jumps.of(model.network, model.constraints)))
        return other

    def confined(self, walls: Float[np.ndarray, "2 statistics"] | None) -> "Simulator":
        """With chains, those over unobserved dyads too, whose excess statistics stay between these; or with none."""
        other = copy.copy(self)
        with self._place():
            limits = self.chain.limits._replace(walls=jax.device_put(walls))
        other.chain, other.walls = self.chain._replace(limits=limits), walls
        other.imputer = None if self._is_imputing or self.imputer is None else self.imputer.confined(walls)
        return other

    def start(self, ties: np.ndarray | None = None) -> State:
        """A chain at the network with `ties`, or at `home`: the observed network, or a completion of it."""
        if ties is None:
            return self.fitted(self.home)
        return self._state(ties, self.model.statistics(ties) - self.model.observed)

    def sparsest(self) -> State:
        """A chain at the network with no ties but those that are fixed; at `home` if the constraints forbid that."""
        constraints = self.model.constraints
        return self.start(None if constraints.has_floor else constraints.fixed_ties(self.model.network))

    def _state(self, ties: np.ndarray, excess: np.ndarray) -> State:
        while not self.capacity.holds(self.model.network, len(ties)):
            self.capacity = self.capacity.larger(self.model.network)
        with self._place():
            return jax.device_put(initial_state(self.model.network, ties, excess, self.capacity))

    def fitted[T](self, tree: T, recount: bool = False) -> T:
        """`tree`, with each of its states in the storage that is in use now.

        A chain sums real-valued statistics in single precision, and drifts by about a thousandth of an sd in ten
        million steps. So one that runs on and on must `recount` them from its ties now and then.
        """

        def moved(leaf: Any) -> Any:
            if not isinstance(leaf, State) or (Capacity.of(leaf) == self.capacity and not recount):
                return leaf
            return self.start(leaf.tie_array()) if recount else self._state(leaf.tie_array(), np.asarray(leaf.excess))

        return jax.tree.map(moved, tree, is_leaf=lambda leaf: isinstance(leaf, State))

    def with_enough_storage[R](self, attempt: Callable[[], tuple[R, bool]]) -> R:
        """The result of `attempt`, which also says if a chain overflowed. It is then made again with more storage."""
        while True:
            result, overflowed = attempt()
            if not overflowed:
                return result
            self.capacity = self.capacity.larger(self.model.network)

    def run(
        self,
        states: Sequence[State],
        natural: np.ndarray,
        thin: int,
        records: int,
        keep: bool = False,
        resumable: bool = True,
    ) -> Runs:
        """Continue each chain at its row of `natural`, recording the excess statistics every `thin` steps.

        A chain may have a row for each record. Unless the chains must be `resumable`, few of their last states are held
        at once, and few are returned.
        """
        natural = natural if natural.ndim == 3 else natural[..., None, :]
        natural = np.broadcast_to(natural, (len(states), *natural.shape[-2:]))
        is_long = len(states) * thin * records > STEPS_PER_CHECKPOINT
        is_bulky = not resumable and len(states) * sum(leaf.nbytes for leaf in jax.tree.leaves(self.home)) > _BYTES
        if (is_long or is_bulky) and len(states) > 8 and not self.vectorize:
            halves = slice(len(states) // 2), slice(len(states) // 2, None)
            first, second = (self.run(states[half], natural[half], thin, records, keep, resumable) for half in halves)
            ends = first.states + second.states if resumable else second.states[:1]
            return Runs(ends, np.concatenate([first.excess, second.excess]), first.ties + second.ties)
        runs = Runs(*remembered(self.rng, natural, partial(self._run, states, natural, thin, records, keep)))
        self.capacity = Capacity.of(runs.states[0])
        return runs

    def _run(self, states: Sequence[State], natural: np.ndarray, thin: int, records: int, keep: bool) -> Runs:
        per_call = 1 if keep else int(np.clip(_STEPS_PER_CALL // thin, 1, _STAGES))
        lengths = np.diff([*range(0, records, per_call), records])
        streams = self.rng.integers(2**32, size=(len(states), len(lengths), 2), dtype=np.uint32)
        steps = (np.arange(_STAGES) < lengths[:, None]).astype(np.int32) * np.int32(thin)
        rows = np.minimum(np.arange(0, records, per_call)[:, None] + np.arange(_STAGES), natural.shape[1] - 1)

        def follow(job: tuple) -> tuple[State, np.ndarray, list]:
            state, parameters, own_streams = job
            pieces, kept = [], []
            for stream, stage_rows, stage_steps, length in zip(own_streams, rows, steps, lengths, strict=True):
                program = self.run_many if self.vectorize else _run_one
                state, excess = program(
                    self.chain, state, stream, Schedule(parameters[..., stage_rows, :], stage_steps)
                )
                pieces.append(np.asarray(excess, float)[..., :length, :])
                if keep:
                    kept.append([each.tie_array() for each in _unstacked(state)])
                monitor.worked(length * thin * (len(states) if self.vectorize else 1))
            return state, np.concatenate(pieces, axis=-2), list(zip(*kept, strict=True))

        def attempt() -> tuple[Runs, bool]:
            starts = self.fitted(list(states))
            if self.vectorize:
                results = [follow((stack(starts), natural, streams.swapaxes(0, 1)))]
            else:
                results = on_cores(follow, zip(starts, natural, streams, strict=True))
            ends = [end for last, _, _ in results for end in _unstacked(last)]
            excess = np.stack([piece for _, piece, _ in results]).reshape(len(states), records, -1)
            ties = [list(ties) for *_, kept in results for ties in kept]
            return Runs(ends, excess, ties), any(end.overflowed for end in ends)

        return self.with_enough_storage(attempt)


def _unstacked(state: State) -> list[State]:
    if state.excess.ndim == 1:
        return [state]
    leaves, structure = jax.tree.flatten(jax.device_get(state))
    return [jax.tree.unflatten(structure, row) for row in zip(*leaves, strict=True)]


type Build = Callable[[Specification, np.ndarray, np.random.Generator], Simulator]
