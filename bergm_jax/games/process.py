"""The choices of the logistic-choice process on the prosphoric array. Pure JAX.

No clock's rate depends on the array, so who gets to choose, and when, is drawn beforehand.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from bergm_jax.graph import Bitset
from bergm_jax.graph.xla import fused, read, total, write
from bergm_jax.model.statistics import Terms, change_statistic

# A gain under this share of the terms that it sums is rounding, and leaves the actor indifferent.
ROUNDING = 1e-10


class Position(NamedTuple):
    graph: Bitset
    profiles: Int[Array, "nodes nodes"]  # bit k is the choice of the dyad's controller k


class Payoff(NamedTuple):
    terms: Terms
    eta: Float[Array, " statistics"]
    table: Bool[Array, " profiles"]  # the rule


class Opportunities(NamedTuple):
    places: Int[Array, "events 3"]  # the dyad's two ends, and which of its controllers chooses
    noise: Float[Array, " events"]  # standard logistic
    temperature: Float[Array, " events"]  # 1 for logistic choice, 0 for a best response


class Outcomes(NamedTuple):
    profiles: Int[Array, " events"]  # of the dyad, after the choice
    signs: Int[Array, " events"]  # 1 where a tie was formed, -1 where one was dissolved
    changes: Float[Array, "events statistics"]


class _Move(NamedTuple):
    i: Array
    j: Array
    profile: Array
    sign: Array

    def applied(self, position: Position) -> Position:
        graph = position.graph.toggle(self.i, self.j, self.sign)
        return Position(graph, write(position.profiles, self.profile, self.i, self.j))


def _choose(payoff: Payoff, position: Position, place: Array, noise: Array, temperature: Array) -> tuple[_Move, Array]:
    """A controller's choice, and what it changes in the statistics. One that decides nothing is a coin's toss."""
    i, j, bit = place[0], place[1], jnp.int32(1) << place[2]
    profile = read(position.profiles, i, j)
    other = profile ^ bit
    sign = read(payoff.table, other).astype(jnp.int32) - read(payoff.table, profile)

    def weigh() -> tuple[Array, Array]:
        change = sign * change_statistic(payoff.terms, position.graph, i, j)
        gains = payoff.eta * change
        switches = lax.optimization_barrier(total(gains) + temperature * noise > ROUNDING * total(jnp.abs(gains)))
        return switches, switches * change

    switches, change = lax.cond(sign != 0, weigh, lambda: (noise > 0, jnp.zeros_like(payoff.eta)))
    return _Move(i, j, jnp.where(switches, other, profile), sign * switches), change


def _play(payoff: Payoff, position: Position, events: Opportunities, count: Array) -> tuple[Position, Outcomes]:
    def advance(row: Array, carry: tuple[Position, _Move, Outcomes]) -> tuple[Position, _Move, Outcomes]:
        # XLA copies an array that is read after it is written, so a move is applied at the start of the next event.
        position, pending, outcomes = carry
        position = lax.optimization_barrier(pending.applied(position))
        move, change = _choose(payoff, position, *(read(column, row) for column in events))
        written = (write(rows, new, row) for rows, new in zip(outcomes, (move.profile, move.sign, change), strict=True))
        return position, move, Outcomes(*written)

    zero, blank = jnp.int32(0), jnp.zeros(len(events.noise), jnp.int32)
    outcomes = Outcomes(blank, blank, jnp.zeros((len(blank), len(payoff.eta)), payoff.eta.dtype))
    position, pending, outcomes = lax.fori_loop(zero, count, advance, (position, _Move(*[zero] * 4), outcomes))
    return pending.applied(position), outcomes


@jax.jit
def play(payoff: Payoff, position: Position, events: Opportunities, count: Array) -> tuple[Position, Outcomes]:
    """Make the first `count` choices."""
    return fused(_play)(payoff, position, events, count)
