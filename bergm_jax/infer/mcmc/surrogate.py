"""A pure kernel for the posterior that tabulated likelihoods give. It simulates nothing as it runs."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jaxtyping import Float, PRNGKeyArray

from bergm_jax.infer.coordinates.joint import Point
from bergm_jax.infer.mcmc.base import Kernel, Stats
from bergm_jax.infer.mcmc.proposals import SurrogateTransition
from bergm_jax.model.density import Numbers


class SurrogateState(NamedTuple):
    position: Float[Numbers, " dimensions"]


class SurrogateKernel(Kernel):
    transition: SurrogateTransition
    step_size: Float[Numbers, ""]  # of a leapfrog step, if the transition takes any

    def init(self, position: Any) -> SurrogateState:
        return SurrogateState(position)

    def step(self, key: PRNGKeyArray, state: SurrogateState) -> tuple[SurrogateState, Stats]:
        joint = self.transition.joint
        move = self.transition(key, z := joint.fold(state.position), jnp.ones(()), self.step_size)
        moved = (move.z != z).any()
        stats = {"acceptance_rate": moved.astype(z.dtype), "diverging": move.is_divergent}
        return SurrogateState(jnp.where(moved, joint.unfold(move.z), state.position)), stats

    def record(self, state: SurrogateState) -> Point:
        return self.transition.record(state.position)
