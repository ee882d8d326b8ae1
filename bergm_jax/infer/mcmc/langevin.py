"""Langevin dynamics for many coefficients, driven by a network chain that runs alongside them.

The log-likelihood's gradient is the observed statistics less their expectation, for which the chain's own stand in.
That is exact as the coefficients move ever more slowly against the chain. Unlike the exchange algorithm's, the cost of
a draw does not grow with their number.
"""

import dataclasses
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bergm_jax.infer.approximation.importance import moments
from bergm_jax.infer.approximation.laplace import inverse_root
from bergm_jax.infer.coordinates.target import Target
from bergm_jax.infer.mcmc.base import Kernel, Run, SamplerError, Stats
from bergm_jax.infer.mcmc.bias import BiasChecked
from bergm_jax.infer.mcmc.chains import advance_all
from bergm_jax.infer.normaliser.table import Tabulated
from bergm_jax.infer.problem import SingleProblem
from bergm_jax.model.density import Numbers, features
from bergm_jax.simulate.chain import Refresh, refresh
from bergm_jax.simulate.state import State

# Of a move, in posterior variances. The chain runs for half its autocorrelation time between moves, and its lag then
# widens the posterior by this share along the slowest statistic, and by less along the others.
_STEP = 0.04
_ESS = 1000  # up to which that share is within the Monte Carlo error of an sd
_MOVES = 16  # for each draw, at that step
_LEAST_STEPS = 200  # of the network chain between moves; fewer would save no time
_RUNAWAY = 40.0  # a gradient so many sds long, beyond the usual, means that the chain has left for another phase


class LangevinState(NamedTuple):
    position: Float[Numbers, " dimensions"]
    noise: Float[Numbers, " dimensions"]  # of the last move
    networks: list[State]  # the model's, then the data with their unobserved dyads filled in, if they have any
    multiplier: Int[Numbers, ""]  # which divides the step
    products: Float[Numbers, "dimensions dimensions"]  # the sum over draws of the standardised gradients' mean square


class LangevinKernel(Kernel):
    target: Target
    cutoff: Tabulated | None
    chains: list[Refresh]
    networks: list[State]  # where they start
    root: Float[Numbers, "dimensions dimensions"]  # of the posterior's covariance

    def init(self, position: Any) -> LangevinState:
        products = np.zeros(self.root.shape, position.dtype)
        return LangevinState(position, 0 * position, self.networks, np.ones((), np.int32), products)

    def step(self, key: PRNGKeyArray, state: LangevinState) -> tuple[LangevinState, Stats]:
        """So many moves that a draw goes equally far at any multiplier."""
        step, moves = _STEP / state.multiplier, _MOVES * state.multiplier

        def log_density(z: Array, lead: Array) -> Array:
            natural, log_prior = self.target.evaluate(z)
            return log_prior + natural @ lead

        def move(count: Array, state: LangevinState) -> LangevinState:
            for_noise, for_decision, *keys = jax.random.split(jax.random.fold_in(key, count), 2 + len(self.chains))
            z = state.position
            natural, noise = self.target.evaluate(z)[0], jax.random.normal(for_noise, z.shape)
            networks = [refresh(*each, natural) for each in zip(keys, self.chains, state.networks, strict=True)]
            lead = sum(features(each.excess) for each in networks[1:]) - features(networks[0].excess)
            gradient = jax.grad(log_density)(z, lead) @ self.root
            # Averaging successive noises removes the error of a finite step (Leimkuhler and Matthews 2013).
            drift = step * gradient.clip(-_RUNAWAY, _RUNAWAY)
            moved = z + self.root @ (drift + jnp.sqrt(step / 2) * (state.noise + noise))
            if self.cutoff is not None:
                loss = self.cutoff.cut(self.target.evaluate(moved)[0]) - self.cutoff.cut(natural)
                moved = jnp.where(jax.random.exponential(for_decision) > loss, moved, z)
            products = state.products + jnp.outer(gradient, gradient) / moves
            return LangevinState(moved, noise, networks, state.multiplier, products)

        new = lax.fori_loop(0, moves, move, state._replace(products=jnp.zeros_like(state.products)))
        overflowed = jnp.stack([each.overflowed for each in new.networks]).any()
        stats = {"step_size": step, "strain": jnp.trace(new.products), "overflowed": overflowed}
        return new._replace(products=state.products + new.products), stats

    def check(self, stats: Stats) -> None:
        if not (stats["strain"] < _RUNAWAY**2 + 10 * len(self.root)).all():
            raise SamplerError('The network chain left the data behind. Use method="exchange", or a taper.')


class Langevin(BiasChecked):
    """A chain's multiplier divides its step, which also shrinks with the Monte Carlo error that the ESS leaves."""

    def __init__(self, problem: SingleProblem) -> None:
        super().__init__(problem.request.chains)
        pilot, (rng, ess, *_) = problem.pilot, problem.request
        self._simulator, traces = pilot.simulator, [pilot.only_chain("Langevin dynamics"), pilot.given]
        self.multipliers *= int(np.ceil(np.sqrt(ess / _ESS)))
        cutoff = None if pilot.phases is None or not (guidance := problem.guidance()) else guidance.surrogate.cutoff
        target = problem.target(stretches=True)
        pairs = [pair for pair in zip([pilot.simulator, pilot.simulator.imputer], traces, strict=True) if all(pair)]
        chains = [Refresh(each.chain, np.int32(max(trace.time / 2, _LEAST_STEPS))) for each, trace in pairs]  # type: ignore[arg-type, union-attr]
        centre, root = moments(target.start(pilot.points, rng))
        self._kernel = LangevinKernel(target, cutoff, chains, [trace.states[0] for _, trace in pairs], root)  # type: ignore[union-attr]
        self._states = [self._kernel.init(centre.astype(jnp.result_type(float)))] * len(self.multipliers)

    def warm_up(self) -> None:
        """Learn the posterior's mean curvature, which is half the gradients' covariance and far quicker to measure."""
        self.advance(4)
        for draws in (8, 16, 16 + len(self._kernel.root) // 4):
            self.advance(draws)
            products = np.mean([state.products for state in self._states], axis=0, dtype=float) / draws
            root = self._kernel.root @ inverse_root(0.45 * products + 0.1 * np.eye(len(products)))
            self._kernel = dataclasses.replace(self._kernel, root=root)

    def advance(self, draws: int) -> Run:
        states = [
            state._replace(multiplier=np.asarray(own), products=0 * state.products)
            for state, own in zip(self._states, self.multipliers, strict=True)
        ]
        costs = self.multipliers * _MOVES * float(self._kernel.chains[0].steps)
        self._states, run = advance_all(self._kernel, states, draws, costs, self._simulator.rng, self._simulator)
        return Run(positions := run.positions.astype(float), self._kernel.target.variables(positions), run.stats)

    def settings(self) -> dict[str, Any]:
        return {"step_size": _STEP / self.multipliers.min()}
