"""The posterior of the coefficients and of blank node attributes together.

The normaliser depends on the attributes as it does on the coefficients, so they too move by exchange: one blank takes a
value from its prior, and a network simulated with that value stands in for the ratio of normalisers.
"""

import threading
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np

from bergm_jax.errors import ConvergenceError, InputError
from bergm_jax.infer.diagnostics import Diagnosis
from bergm_jax.infer.exchange import Auxiliary
from bergm_jax.infer.exchange_run import Overruling, auxiliary_lengths, exchange_block, moved_by_length
from bergm_jax.infer.importance import moments
from bergm_jax.infer.optimise import Gaussian
from bergm_jax.infer.pilot import prepare
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.student import Student
from bergm_jax.infer.surrogate import grow
from bergm_jax.infer.target import Draws, Target
from bergm_jax.model.specification import Specification
from bergm_jax.model.unknowns import Unknowns
from bergm_jax.simulate.chain import Schedule, run
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.threads import on_cores

_MOVES = 4  # of the coefficients, after each sweep
_SWEEP = 4  # blanks that are visited for one draw

_run = jax.jit(run)


class _Walker(NamedTuple):
    position: np.ndarray
    values: list[Any]
    model: Specification  # with those values filled in
    rng: np.random.Generator
    burn: int


class _Sampler(NamedTuple):
    simulator: Simulator
    unknowns: Unknowns
    density: tuple[Target, Overruling | None]
    bridge: int
    given: Callable[[tuple], Specification]  # the model with these values filled in

    def move_attribute(self, walker: _Walker, natural: np.ndarray) -> _Walker:
        rng, values = walker.rng, list(walker.values)
        cell = int(rng.integers(len(values)))
        values[cell] = self.unknowns.draw(cell, rng)
        if values == walker.values:
            return walker
        old, new = walker.model, self.given(tuple(values))
        schedule = Schedule(natural[None], np.array([walker.burn + self.bridge // 2], np.int32))  # type: ignore[arg-type]
        chain, stream = self.simulator.chain._replace(terms=new.terms), rng.integers(2**32, size=2, dtype=np.uint32)
        state = _run(chain, self.simulator.start(), stream, schedule)[0]
        _check(state.overflowed)
        simulated = new.observed + np.asarray(state.excess) - old.statistics(state.tie_array())
        log_ratio = np.split(natural, 2)[0] @ (new.observed - old.observed - simulated)
        return walker._replace(values=values, model=new) if -rng.exponential() < log_ratio else walker

    def advance(self, walker: _Walker, shape: Gaussian, draws: int, stop: threading.Event) -> list[_Walker]:
        path: list[_Walker] = []
        reference = jax.device_put(Student.around(shape))
        while len(path) < draws and not stop.is_set():
            natural = self.simulator.model.natural(self.simulator.model.prior.evaluate(walker.position)[0])
            for _ in range(min(_SWEEP, len(walker.values))):
                walker = self.move_attribute(walker, natural)
            chain = self.simulator.chain._replace(terms=walker.model.terms)
            auxiliary = Auxiliary(chain, self.simulator.start(), *np.array([walker.burn, self.bridge], np.int32))
            seed, tuning = walker.rng.integers(2**32, size=2, dtype=np.uint32), (auxiliary, reference, np.float32(0.9))
            (positions, info), _ = exchange_block(
                seed, walker.position, np.int32(_MOVES), self.density, *tuning, None, None
            )
            _check(np.asarray(info.overflowed).any())
            path.append(walker := walker._replace(position=np.asarray(positions, float)[_MOVES - 1]))
        return path


def _filled(model: Specification, unknowns: Unknowns, values: tuple) -> Specification:
    other = Specification(model.formula, unknowns.completed(list(values)), offset=model.given_offset)
    if other.statistic_names != model.statistic_names:
        raise InputError("The formula's levels change with the imputed values. Name the levels with levels=.")
    return other


def _check(overflowed: Any) -> None:
    if overflowed:
        raise ConvergenceError("With some imputed values the model fills the network. Narrow their distribution.")


def sample_with_unknowns(
    model: Specification, unknowns: Unknowns, ess: float, chains: int, rng: np.random.Generator, progress: Progress
) -> tuple[Draws, np.ndarray]:
    """The draws, and those of the blanks as (chain, draw, blank). `model` has some values filled in."""
    progress.report("finding the mode")
    pilot, target = prepare(model, model.prior, rng), Target.of(model)
    if pilot.trace is None:
        raise ConvergenceError("The network chain does not mix well enough to impute attributes. Simplify the model.")
    surrogate = (
        None if pilot.rivals is None else grow(pilot, model.tau[None], lambda _: target, ess, progress, 0).surrogate
    )
    given = lru_cache(64)(partial(_filled, model, unknowns))
    burn, bridge = map(int, auxiliary_lengths(pilot.trace))
    sampler = _Sampler(pilot.simulator, unknowns, jax.device_put((target, Overruling.of(surrogate))), bridge, given)
    walkers, shape = [], moments(pilot.points)
    for chain, own in enumerate(rng.spawn(max(chains, 2))):
        values = unknowns.draw_all(own)
        walkers.append(
            _Walker(own.choice(pilot.points), values, given(tuple(values)), own, burn * (2 + 4 * (chain % 2)))
        )

    def advance(draws: int) -> tuple[np.ndarray, np.ndarray]:
        paths = on_cores(lambda walker, stop: sampler.advance(walker, shape, draws, stop), walkers)
        walkers[:] = [path[-1] for path in paths]
        return np.array([[w.position for w in p] for p in paths]), np.array(
            [[w.values for w in p] for p in paths], object
        )

    progress.report("warming up")
    for _ in range(2):
        shape = moments(np.concatenate(advance(50 + 3 * len(unknowns.cells) + 5 * len(model.names))[0]))
    pieces, count = [], max(int(ess / len(walkers)), 100)
    while True:
        pieces.append(advance(count))
        positions, imputed = (np.concatenate(part, axis=1) for part in zip(*pieces, strict=True))
        theta = target.reported(positions)
        diagnosis = Diagnosis.of(theta[-chains:])
        progress.report("exchange algorithm", diagnosis.ess.min())
        if diagnosis.is_done(ess):
            break
        if theta[..., 0].size > 200 * max(ess, 400):
            raise diagnosis.failure(model.names, ess)
        count = int(theta.shape[1] * diagnosis.more(ess)) + 1
    if moved_by_length(theta):
        raise ConvergenceError("Longer auxiliary chains moved the posterior. Try another seed, or a simpler model.")
    steps = np.broadcast_to([[walker.burn + bridge] for walker in walkers], theta.shape[:2])
    return Draws("exchange", {"theta": theta[-chains:]}, {"auxiliary_steps": steps[-chains:]}, {}), imputed[-chains:]
