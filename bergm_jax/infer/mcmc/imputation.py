"""The exchange algorithm for the coefficients and for blank node attributes together.

The normaliser depends on the attributes as it does on the coefficients, so they too move by exchange: one blank takes a
value from its prior, and a network simulated with that value stands in for the ratio of normalisers.
"""

from functools import lru_cache, partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Float

from bergm_jax.infer.approximation.importance import moments
from bergm_jax.infer.approximation.mixture import Mixture
from bergm_jax.infer.coordinates.target import Target
from bergm_jax.infer.mcmc.base import Run
from bergm_jax.infer.mcmc.bias import BiasChecked
from bergm_jax.infer.mcmc.chains import advance_one
from bergm_jax.infer.mcmc.single_exchange import single_kernel
from bergm_jax.infer.normaliser.ais import auxiliary_lengths
from bergm_jax.infer.problem import ImputationProblem
from bergm_jax.runtime import monitor
from bergm_jax.runtime.checkpoint import remembered
from bergm_jax.runtime.threads import on_cores
from bergm_jax.simulate.chain import Schedule, run

_SWEEP = 4  # blanks that are visited for one draw
_MOVES = 4  # of the coefficients, after each sweep
_REACH = 0.9  # of those moves, a little short since each filling shifts their posterior
_BURN = 2  # times a single fit's burn-in, since the pilot timed the chain under one filling alone
_PER_CHECKPOINT = 100  # draws
_KEPT_MODELS = 64

_run = jax.jit(run)

type Path = Float[np.ndarray, "draws coordinates_then_blanks"]


class Imputation(BiasChecked):
    """A chain's multiplier lengthens its auxiliary burn-in."""

    def __init__(self, problem: ImputationProblem) -> None:
        super().__init__(problem.request.chains)
        pilot, model, self._rng = problem.filled.pilot, problem.filled.model, problem.request.rng
        burn, bridge = auxiliary_lengths(pilot.only_chain("the exchange algorithm"))
        cutoff = None if pilot.phases is None else problem.filled.simulate(problem.request.ess, 0).surrogate.cutoff
        self._simulator, self._unknowns, self._lengths = pilot.simulator, problem.unknowns, (_BURN * burn, bridge)
        self._density, self._shape = jax.device_put((Target.of(model), cutoff)), moments(pilot.points)
        self._given = lru_cache(_KEPT_MODELS)(partial(problem.unknowns.filled, model))
        self._ends = [
            np.append(self._rng.choice(pilot.points), self._unknowns.draw_all(self._rng)) for _ in self.multipliers
        ]

    def warm_up(self) -> None:
        draws = 50 + 3 * len(self._unknowns.cells) + 5 * len(self._shape.centre)
        for _ in range(2):
            self._shape = moments(np.concatenate(self.advance(draws).positions))

    def advance(self, draws: int) -> Run:
        pieces = []
        for done in range(0, draws, _PER_CHECKPOINT):
            compute = partial(self._piece, min(_PER_CHECKPOINT, draws - done))
            paths, self._simulator.capacity = remembered(self._rng, np.array(self._ends), compute)
            self._ends = [path[-1] for path in paths]
            pieces.append(paths)
        positions, blanks = np.split(np.concatenate(pieces, axis=1), [len(self._shape.centre)], axis=2)
        steps = (self.multipliers * self._lengths[0] + self._lengths[1]).astype(int)
        variables = {"theta": self._simulator.model.prior.evaluate(positions)[0], "imputed": blanks}
        return Run(positions, variables, {"auxiliary_steps": np.tile(steps[:, None], draws)})

    def _piece(self, draws: int) -> tuple[list[Path], object]:
        jobs = list(enumerate(self._rng.integers(2**63, size=len(self._ends))))

        def attempt() -> tuple[list, bool]:
            paths = on_cores(lambda job: self._follow(job[0], np.random.default_rng(job[1]), draws), jobs)
            return paths, any(path is None for path in paths)

        return self._simulator.with_enough_storage(attempt), self._simulator.capacity

    def _follow(self, chain: int, rng: np.random.Generator, draws: int) -> Path | None:
        """One chain's draws; None if an auxiliary network overflowed."""
        (position, blanks), path = np.split(self._ends[chain], [len(self._shape.centre)]), []
        model, (burn, bridge) = self._simulator.model, self._lengths
        burn, reference = burn * self.multipliers[chain], jax.device_put(Mixture.of([self._shape]))
        for _ in range(draws):
            natural = model.natural(model.prior.evaluate(position)[0])
            for _ in range(min(_SWEEP, len(blanks))):
                if (moved := self._move_blank(blanks, natural, burn + bridge / 2, rng)) is None:
                    return None
                blanks = moved
            simulator = self._simulator.with_terms(self._given(tuple(blanks)).terms)
            kernel = single_kernel(simulator, self._density, reference, (burn, bridge))
            state = kernel.init(position.astype(jnp.result_type(float)))
            state = state._replace(reach=np.asarray(_REACH * state.reach))
            moves = advance_one(rng.integers(2**32, size=2, dtype=np.uint32), kernel, state, _MOVES)[1]
            if moves.stats["overflowed"].any():
                return None
            path.append(np.append(position := moves.positions[-1].astype(float), blanks))
            monitor.worked(1)
        return np.array(path)

    def _move_blank(
        self, blanks: np.ndarray, natural: np.ndarray, steps: float, rng: np.random.Generator
    ) -> np.ndarray | None:
        proposed, cell = blanks.copy(), int(rng.integers(len(blanks)))
        proposed[cell] = self._unknowns.draw(cell, rng)
        if proposed[cell] == blanks[cell]:
            return blanks
        old, new = self._given(tuple(blanks)), self._given(tuple(proposed))
        schedule = Schedule(natural[None], np.array([steps], np.int32))  # type: ignore[arg-type]
        simulator, stream = self._simulator.with_terms(new.terms), rng.integers(2**32, size=2, dtype=np.uint32)
        state = _run(simulator.chain, simulator.start(), stream, schedule)[0]
        if state.overflowed:
            return None
        simulated = new.observed + np.asarray(state.excess) - old.statistics(state.tie_array())
        log_ratio = np.split(natural, 2)[0] @ (new.observed - old.observed - simulated)
        return proposed if -rng.exponential() < log_ratio else blanks
