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
from bergm_jax.infer.exchange import Auxiliary
from bergm_jax.infer.exchange_run import auxiliary_lengths, exchange_block
from bergm_jax.infer.importance import moments
from bergm_jax.infer.mixture import Mixture
from bergm_jax.infer.notes import annotated
from bergm_jax.infer.optimise import Gaussian
from bergm_jax.infer.phases.weights import Cutoff
from bergm_jax.infer.pilot import prepare
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.refining import Piece, alternating, sample_refined
from bergm_jax.infer.surrogate import grow
from bergm_jax.infer.target import Draws, Target
from bergm_jax.infer.thinning import thinned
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
    burn: int = 0


class _Sampler(NamedTuple):
    simulator: Simulator
    unknowns: Unknowns
    density: tuple[Target, Cutoff | None]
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
        reference = jax.device_put(Mixture.of([shape]))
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


class _Walkers:
    """A `Runner`, whose care multiplies the auxiliary burn-in. The blanks' draws go with the sample statistics."""

    method = "exchange"

    def __init__(self, sampler: _Sampler, points: np.ndarray, burn: int, chains: int) -> None:
        self.target, self.care = Target.of(sampler.simulator.model), alternating(chains)
        self._sampler, self._shape, self._burn, self._walkers = sampler, moments(points), burn, []
        for rng in sampler.simulator.rng.spawn(len(self.care)):
            values = sampler.unknowns.draw_all(rng)
            self._walkers.append(_Walker(rng.choice(points), values, sampler.given(tuple(values)), rng))

    def warm_up(self) -> None:
        draws = 50 + 3 * len(self._sampler.unknowns.cells) + 5 * len(self._shape.centre)
        for _ in range(2):
            self._shape = moments(np.concatenate(self.advance(draws)[0]))

    def advance(self, draws: int) -> Piece:
        burns = self._burn * self.care
        starts = [walker._replace(burn=burn) for walker, burn in zip(self._walkers, burns, strict=True)]
        paths = on_cores(lambda walker, stop: self._sampler.advance(walker, self._shape, draws, stop), starts)
        self._walkers = [path[-1] for path in paths]
        return np.array([[walker.position for walker in path] for path in paths]), {
            "auxiliary_steps": np.tile(burns[:, None] + self._sampler.bridge, draws),
            "imputed": np.array([[walker.values for walker in path] for path in paths], object),
        }

    def learn(self, draws: np.ndarray, size: float) -> None:
        """The warm-up has learnt all that is of use."""

    def settings(self) -> dict[str, Any]:
        return {}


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
    given, (burn, bridge) = lru_cache(64)(partial(_filled, model, unknowns)), map(int, auxiliary_lengths(pilot.trace))
    while True:
        cutoff = pilot.phases and grow(pilot, model.tau[None], lambda _: target, ess, progress, 0).surrogate.cutoff
        sampler = _Sampler(pilot.simulator, unknowns, jax.device_put((target, cutoff)), bridge, given)
        draws = sample_refined(_Walkers(sampler, pilot.points, 2 * burn, chains), ess, chains, model.names, progress)
        if not pilot.cover(model.natural(*thinned(model, draws, 2000))):
            return annotated(model, draws, pilot), draws.sample_stats.pop("imputed")
