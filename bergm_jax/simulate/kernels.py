"""How the next dyad is chosen, and when its toggle is accepted."""

from abc import abstractmethod
from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from bergm_jax.graph import Direction, Node, Storage
from bergm_jax.graph.xla import read
from bergm_jax.simulate.births import Births, DyadList
from bergm_jax.simulate.state import State, TieList
from bergm_jax.simulate.uniforms import Words, below, coin, uniform

BIRTH_OR_DEATH, CLOSE_OR_OPEN, RECIPROCATE = range(3)


class Move(NamedTuple):
    i: Node
    j: Node
    slot: Int[Array, ""]  # of the tie, if this is a death
    death: Bool[Array, ""]
    hastings: Float[Array, ""]  # the chance of proposing the way back over that of this move; 0 for no move


class Kernel(eqx.Module):
    """A kernel may use the words numbered 1 and up."""

    @abstractmethod
    def propose(self, state: State, step: Array, words: Words) -> Move: ...

    @abstractmethod
    def accepts(self, ratio: Float[Array, ""], u: Float[Array, ""]) -> Bool[Array, ""]: ...


def _canonical(graph: Storage, move: Move) -> Move:
    return move if graph.directed else move._replace(i=jnp.minimum(move.i, move.j), j=jnp.maximum(move.i, move.j))


class Gibbs(Kernel):
    """Random scan: draw a dyad from `dyads`, then its tie from the conditional distribution."""

    dyads: Births | DyadList

    def propose(self, state: State, step: Array, words: Words) -> Move:
        i, j = self.dyads.draw(*map(words.word, (1, 2, 3)))
        move = Move(i, j, jnp.int32(0), state.graph.has(i, j) == 1, (i != j).astype(jnp.float32))
        return _canonical(state.graph, move)

    def accepts(self, ratio: Array, u: Array) -> Array:
        return u < (1 - u) * ratio


class Metropolis(Kernel):
    """Moves that suit sparse networks, where a random dyad is nearly always an unlikely birth.

    Each kind of move is reversible by itself. They take turns as `cycle` says: a fixed order is predicted by a
    CPU and shared by all chains under `vmap`.
    """

    births: Births | DyadList
    cycle: Int[Array, " 8"]
    death_odds: Float[Array, ""]  # of proposing a death rather than a birth

    def propose(self, state: State, step: Array, words: Words) -> Move:
        assert state.ties is not None
        moves = [self._birth_or_death, _close_or_open, _reciprocate][: 2 + state.graph.directed]
        branches = [partial(move, state.graph, state.ties, words) for move in moves]
        return _canonical(state.graph, lax.switch(read(self.cycle, step & 7), branches))

    def accepts(self, ratio: Array, u: Array) -> Array:
        return u < ratio

    def _birth_or_death(self, graph: Storage, ties: TieList, words: Words) -> Move:
        """The death of a uniform tie, or a birth where the attributes make one likely."""

        def death() -> Move:
            slot, i, j = _uniform_tie(ties, words)
            return Move(i, j, slot, jnp.bool_(True), self.births.chance(i, j) * ties.count / self.death_odds)

        def birth() -> Move:
            i, j = self.births.draw(*map(words.word, (1, 3, 4)))
            hastings = self.death_odds / (self.births.chance(i, j) * (ties.count + 1))
            return Move(i, j, jnp.int32(0), jnp.bool_(False), jnp.where((i != j) & (graph.has(i, j) == 0), hastings, 0))

        return lax.cond(uniform(words.word(2)) * (1 + self.death_odds) > 1, death, birth)


def _uniform_tie(ties: TieList, words: Words) -> tuple[Array, Node, Node]:
    slot = below(words.word(1), ties.count)
    return slot, read(ties.ends, slot, 0), read(ties.ends, slot, 1)


def _tie_ratio(ties: TieList, death: Array) -> Array:
    """The number of ties before the move over that after it."""
    return ties.count.astype(jnp.float32) / (ties.count + jnp.where(death, -1, 1))


def _close_or_open(graph: Storage, ties: TieList, words: Words) -> Move:
    """From a tie (a, b) walk on to a neighbour c of b. Add (a, c) if it is absent, else remove (a, b).

    The two undo each other, with b and c swapped, so the ratio needs only their degrees.
    """
    (slot, a, b), flip = _uniform_tie(ties, words), coin(words.word(2))
    if graph.directed:
        onward = flip.astype(jnp.int32)
    else:
        a, b, onward = jnp.where(flip, a, b), jnp.where(flip, b, a), jnp.int32(Direction.OUT)
    rest = graph.without(a, b)
    here = rest.degree(b, onward)
    c = rest.neighbour(b, onward, below(words.word(2), here))
    death = graph.has(a, c) == 1
    back = graph.without(a, c).degree(c, 1 - onward)
    legal = (ties.count > 0) & (here > 0) & (c != a)
    return Move(a, jnp.where(death, b, c), slot, death, jnp.where(legal, _tie_ratio(ties, death) * here / back, 0))


def _reciprocate(graph: Storage, ties: TieList, words: Words) -> Move:
    """Return a uniform tie if it is not returned, else remove it."""
    slot, a, b = _uniform_tie(ties, words)
    death = graph.has(b, a) == 1
    return Move(jnp.where(death, a, b), jnp.where(death, b, a), slot, death, _tie_ratio(ties, death))
