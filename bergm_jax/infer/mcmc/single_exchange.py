"""Tuning the exchange algorithm for one network as it runs, with no likelihood to guide it."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.approximation.importance import MAX_COMPONENTS, moments
from bergm_jax.infer.approximation.laplace import Gaussian
from bergm_jax.infer.approximation.mixture import Mixture
from bergm_jax.infer.coordinates.joint import Joint, Point
from bergm_jax.infer.coordinates.target import Target
from bergm_jax.infer.mcmc.base import Run
from bergm_jax.infer.mcmc.bias import BiasChecked
from bergm_jax.infer.mcmc.chains import advance_all
from bergm_jax.infer.mcmc.exchange import AuxiliarySite, ExchangeKernel
from bergm_jax.infer.mcmc.proposals import CrankNicolson
from bergm_jax.infer.normaliser.ais import Auxiliary, auxiliary_lengths
from bergm_jax.infer.normaliser.table import Tabulated
from bergm_jax.infer.problem import SingleProblem
from bergm_jax.runtime.batching import Group
from bergm_jax.simulate.chain import Refresh
from bergm_jax.simulate.mixing import effective_size
from bergm_jax.simulate.simulator import Simulator

_FEW_DIMENSIONS = 8  # up to which the pilot's shape is as good as a warm-up's
_MAX_INVERSE_ESS = 0.1  # of an MBAR sample, for it to be a better guide than the pilot
_TABLE_MARGIN = 1.1  # times the wanted ESS that an estimated taper's table must be worth, to leave the draws any error
_ROUNDS = 14  # of warm-up at most, each 1.3 times as long as the last
# The draws that a first shape is worth, and the acceptance rate to aim at: if it is trusted, and if it is learnt.
_TRUSTED, _LEARNT_GOAL = (300, 0.2), 0.25
_REACH = 0.02, 0.6  # the shortest, and the first while a shape is learnt
_SETTLED = 0.4  # the change in a log variance below which the shape has been learnt


class _Natural(Joint):
    """A target's natural parameters, with what other phases take from the likelihood counted in its prior."""

    target: Target
    cutoff: Tabulated | None

    def evaluate(self, z: Array) -> Point:
        natural, log_prior = self.target.evaluate(z)
        return Point(natural[None], log_prior if self.cutoff is None else log_prior - self.cutoff.cut(natural))


def single_kernel(
    simulator: Simulator,
    density: tuple[Target, Tabulated | None],
    reference: Mixture,
    lengths: tuple[float, float],
    imputation: float = 0,
) -> ExchangeKernel:
    """`lengths` are the steps of the burn-in and of the bridge, and `imputation` those for any unobserved dyads."""
    auxiliary = Auxiliary(simulator.chain, simulator.start(), *np.array(lengths, np.int32))
    site = AuxiliarySite(auxiliary, simulator.imputer and Refresh(simulator.imputer.chain, np.int32(imputation)))  # type: ignore[arg-type]
    return ExchangeKernel(CrankNicolson(_Natural(*density), reference), [Group(np.zeros((), int), site)], np.ones(()))


class SingleExchange(BiasChecked):
    """A chain's multiplier lengthens its auxiliary burn-in, and the least of them lengthens every bridge."""

    def __init__(self, problem: SingleProblem, lengths: tuple[float, float] | None = None) -> None:
        """`lengths` are the first steps of the burn-in and the bridge; by default what the chain's speed suggests."""
        super().__init__(problem.request.chains)
        pilot, (rng, ess, *_) = problem.pilot, problem.request
        trace, guidance = pilot.only_chain("the exchange algorithm"), problem.guidance()
        self._target, cutoff = problem.target(), None
        if guidance is not None:
            self._target, cutoff = guidance.surrogate.target, guidance.surrogate.cutoff
            self.shared_ess = guidance.table_ess if problem.is_estimated else None
            if guidance.table_ess.min() < _TABLE_MARGIN * ess:
                raise ConvergenceError(guidance.too_noisy(ess))
        points, self._mixture = self._target.start(pilot.points, rng), None
        if guidance is not None and guidance.inverse_ess < _MAX_INVERSE_ESS:
            points = guidance.weighted.resample(rng, len(points))
            self._mixture = guidance.proposal.padded(MAX_COMPONENTS) if len(guidance.proposal.centres) > 1 else None
        self._simulator, self._density = pilot.simulator, (self._target, cutoff)
        self._lengths = lengths or auxiliary_lengths(trace, ess)
        self._shape, self._reach, self._imputation = moments(points), 1.0, pilot.given.time if pilot.given else 0
        starts = rng.choice(points, len(self.multipliers)).astype(jnp.result_type(float))
        self._states = list(map(self._kernel().init, starts))

    def _kernel(self) -> ExchangeKernel:
        """A shorter move needs a shorter bridge."""
        centre, root = self._shape
        # A Student t with this scale has about the shape's own variance.
        reference = self._mixture or Mixture.of([Gaussian(centre, (1 - 0.4 / (len(centre) + 2)) * root)])
        lengths = self._lengths[0], self._lengths[1] * self.multipliers.min() * self._reach**1.5
        return single_kernel(self._simulator, self._density, reference, lengths, self._imputation)

    def advance(self, draws: int) -> Run:
        kernel, simulator = self._kernel(), self._simulator
        states = [
            state._replace(reach=np.asarray(self._reach, state.reach.dtype), multiplier=np.asarray(own))
            for state, own in zip(self._states, self.multipliers, strict=True)
        ]
        auxiliary = kernel.groups[0].stacked.auxiliary
        steps = self.multipliers * int(auxiliary.burn) + int(auxiliary.bridge)
        self._states, run = advance_all(kernel, states, draws, steps, simulator.rng, simulator)
        own = {
            "auxiliary_steps": np.tile(steps[:, None], draws),
            "departure": run.stats["departure"][..., simulator.model.holdable].astype(float),
        }
        return Run(positions := run.positions.astype(float), self._target.variables(positions), run.stats | own)

    def warm_up(self) -> None:
        """Learn the posterior's shape, and shorten the moves if need be. A trusted shape needs only the latter."""
        dimensions, seen = len(self._shape.centre), []
        is_trusted = dimensions <= _FEW_DIMENSIONS or self._mixture is not None
        first, count = self._shape.draw(self._simulator.rng, 50 * dimensions + 1000), 20 + 3 * dimensions
        trust, goal = _TRUSTED if is_trusted else (2 * dimensions, _LEARNT_GOAL)
        self._reach = self._reach if is_trusted else min(self._reach, _REACH[1])
        for _ in range(_ROUNDS):
            run = self.advance(count)
            seen.append(run.positions)
            rate = float(run.stats["acceptance_rate"].mean())
            self._reach = float(np.clip(self._reach * (max(rate, 0.02) / goal) ** 0.7, _REACH[0], 1))
            pooled = np.concatenate(seen[len(seen) // 4 :], axis=1)
            size, points = np.median(effective_size(pooled)), pooled.reshape(-1, dimensions)
            weights = np.repeat([size / len(points), trust / len(first)], [len(points), len(first)])
            last, self._shape = self._shape, moments(np.vstack([points, first]), weights)
            widened = self._shape.covariance.diagonal() / last.covariance.diagonal()
            has_settled = size > 6 * dimensions and np.abs(np.log(widened)).max() < _SETTLED
            if rate > 0.8 * goal and (has_settled or (is_trusted and self._reach == 1)):
                break
            count = int(1.3 * count)

    def adapt(self, run: Run, ess: float) -> None:
        """Each refit is from more draws and changes less, so the chains keep their limit."""
        _, length, dimensions = run.positions.shape
        if dimensions > _FEW_DIMENSIONS and ess > 2 * dimensions:
            self._shape = moments(np.vstack([*run.positions, self._shape.draw(self._simulator.rng, length)]))

    def settings(self) -> dict[str, Any]:
        return {"step_size": self._reach}
