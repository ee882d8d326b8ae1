"""The moves that the exchange algorithm proposes."""

from abc import abstractmethod
from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from bergm_jax.infer.approximation.mixture import Mixture, freedom
from bergm_jax.infer.coordinates.joint import Density, Frame, Joint, Point
from bergm_jax.model.density import Numbers

_RULED_OUT = -50.0  # a log ratio, before the likelihood, at which a move's auxiliary chain might fill the network
_TRIES = 8  # steps from a mixture in one surrogate move, after which nearly every move has left its start
# A trajectory's time varies by this share either way, and its steps from the first share of the tuned size to the
# second. Now and then a much shorter step gets into a funnel's neck, or out of it.
_JITTER, _STEP_SHARES = 0.3, (0.8, 0.12)

type Scalar = Float[Numbers, ""]


class Move(NamedTuple):
    z: Float[Array, " dimensions"]
    parameters: Float[Array, "2 networks width"]  # at the start and at `z`
    log_ratio: Float[Array, ""]  # all of the log acceptance ratio but what auxiliary networks give
    is_viable: Bool[Array, ""]
    is_divergent: Bool[Array, ""]


class Proposal(eqx.Module):
    @property
    @abstractmethod
    def joint(self) -> Joint: ...

    @abstractmethod
    def __call__(self, key: PRNGKeyArray, z: Array, reach: Scalar, step_size: Scalar) -> Move:
        """A move from `z`. `reach`, from 0 to 1, shortens it."""

    def record(self, position: Array) -> Point | None:
        return None


def crank_nicolson(key: PRNGKeyArray, z: Array, reference: Mixture, reach: Scalar) -> tuple[Array, Array]:
    """A move that is reversible for `reference` (Cotter and others 2013), and its log Hastings ratio.

    With `reach` 1 it is an independence proposal; with a small one, a random walk within one component.
    """
    for_source, for_goal, for_jump, for_scale, for_noise = jax.random.split(key, 5)
    source = jax.random.categorical(for_source, reference.log_parts(z))
    jumps = jax.random.uniform(for_jump) < reach**2
    goal = jnp.where(jumps, jax.random.categorical(for_goal, reference.log_weights), source)
    standard, degrees = reference.standardise(z)[source], freedom(len(z))
    # A whole number of degrees of freedom makes the chi-square a sum of squares, which compiles much faster.
    chi_square = (jax.random.normal(for_scale, (int(degrees) + len(z),)) ** 2).sum()
    noise = jnp.sqrt((degrees + standard @ standard) / chi_square) * jax.random.normal(for_noise, z.shape)
    moved = reference.centres[goal] + reference.roots[goal] @ (jnp.sqrt(1 - reach**2) * standard + reach * noise)
    return moved, reference.log_density(z) - reference.log_density(moved)


class CrankNicolson(Proposal):
    """One step around a mixture that resembles the posterior. It needs no likelihood."""

    coordinates: Joint
    reference: Mixture

    @property
    def joint(self) -> Joint:
        return self.coordinates

    def __call__(self, key: PRNGKeyArray, z: Array, reach: Scalar, step_size: Scalar) -> Move:
        moved, log_hastings = crank_nicolson(key, z, self.reference, reach)
        ends = jax.vmap(self.joint.evaluate)(jnp.stack([z, moved]))
        log_ratio = ends.log_density[1] - ends.log_density[0] + log_hastings
        return Move(moved, ends.parameters, log_ratio, log_ratio > _RULED_OUT, jnp.bool_(False))


class SurrogateTransition(Proposal):
    """A reversible move on the posterior that tabulated likelihoods give (Liu 2001, section 9.4.3).

    Accepting it by the exchange ratio over the tables' ratio leaves the true posterior invariant, however wrong they
    are. It is a few steps around a `mixture`, or without one a step of Hamiltonian Monte Carlo.
    """

    density: Density
    frame: Frame
    time: Float[Numbers, ""]  # of a typical trajectory
    mixture: Mixture | None

    @property
    def joint(self) -> Joint:
        return self.density.joint

    def __call__(self, key: PRNGKeyArray, z: Array, reach: Scalar, step_size: Scalar) -> Move:
        key, for_reach = jax.random.split(key)
        # Tables that need shorter moves are worst in the tails, from which only much shorter ones lead back.
        reach = reach ** (3 * jax.random.uniform(for_reach))
        moved, is_divergent = self._hmc(key, z, reach, step_size) if self.mixture is None else self._mix(key, z, reach)
        current, proposed = parameters = jax.vmap(self.joint.evaluate)(jnp.stack([z, moved])).parameters
        log_ratio = self.density.approximated(proposed) - self.density.approximated(current)
        return Move(moved, parameters, log_ratio, jnp.bool_(True), is_divergent)

    def record(self, position: Array) -> Point:
        return self.joint.evaluate(self.joint.fold(position))

    def _mix(self, key: PRNGKeyArray, z: Array, reach: Array) -> tuple[Array, Array]:
        def advance(carry: tuple[Array, Array], key: PRNGKeyArray) -> tuple[tuple[Array, Array], None]:
            assert self.mixture is not None
            for_move, for_decision = jax.random.split(key)
            moved, log_hastings = crank_nicolson(for_move, carry[0], self.mixture, reach)
            value = log_density(moved)
            accepted = -jax.random.exponential(for_decision) < value - carry[1] + log_hastings
            return jax.tree.map(partial(jnp.where, accepted), (moved, value), carry), None

        log_density = jax.jit(self.density.__call__)
        return lax.scan(advance, (z, log_density(z)), jax.random.split(key, _TRIES))[0][0], jnp.bool_(False)

    def _hmc(self, key: PRNGKeyArray, z: Array, reach: Array, step_size: Scalar) -> tuple[Array, Array]:
        import blackjax

        key, for_jitter = jax.random.split(key)
        frame, (shorter, longer) = self.frame._replace(centre=z), jax.random.uniform(for_jitter, (2,))
        time, (most, least) = reach * self.time * (1 + _JITTER * (2 * longer - 1)), _STEP_SHARES
        steps = jnp.ceil(time / (step_size * most * (least / most) ** shorter**2)).astype(jnp.int32)
        log_density = jax.jit(lambda x: self.density(frame.place(x)))
        start = blackjax.hmc.init(jnp.zeros_like(z), log_density)
        state, info = blackjax.hmc.build_kernel()(key, start, log_density, time / steps, jnp.ones_like(z), steps)
        is_divergent = info.is_divergent & ~self.density.is_cut_off(frame.place(info.proposal.position)[None])
        return frame.place(state.position), is_divergent
