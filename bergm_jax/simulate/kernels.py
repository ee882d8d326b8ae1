"""How the next dyad is chosen, and when its toggle is accepted."""

from abc import abstractmethod
from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from bergm_jax.graph import Direction, Neighbours, Node, Storage
from bergm_jax.graph.xla import read
from bergm_jax.simulate.births import Births, DyadList
from bergm_jax.simulate.state import State, TieList
from bergm_jax.simulate.uniforms import Words, below, coin, uniform

BIRTH_OR_DEATH, CLOSE_OR_OPEN, RECIPROCATE = range(3)
_FOCUS = 4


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

    def skip(self, state: State, stream: Array, step: Array) -> Array:
        """The first step from this one on that could change anything."""
        return step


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
        return self._move(state, read(self.cycle, step & 7), words, 1)

    def _move(self, state: State, kind: Array, words: Words, least: Array | int) -> Move:
        assert state.ties is not None
        close = partial(_close_or_open, least=least)
        moves: list = [self._birth_or_death, close, _reciprocate][: 2 + state.graph.directed]
        branches = [partial(move, state.graph, state.ties, words) for move in moves]
        return _canonical(state.graph, lax.switch(kind, branches))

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


class Closing(Kernel):
    """For sparse undirected networks with closure: the death of any tie undoes a birth by attributes or by a two-path.

    Summing over both ways costs a pass over the shared partners, and repays it with more triangles accepted.
    """

    births: Births | DyadList
    shares: Float[Array, " 2"]  # of the steps that propose a birth by attributes, and by closing a two-path

    def propose(self, state: State, step: Array, words: Words) -> Move:
        graph, ties, u = state.graph, state.ties, uniform(words.word(3))
        assert ties is not None
        by_table, by_path = self.shares
        death = u > by_table + by_path

        def along_a_tie() -> tuple[Node, Node, Array]:
            slot, a, b, onward = _oriented_tie(graph, ties, words)
            rest = graph.without(a, b)
            here = rest.degree(b, onward)
            walk = (ties.count > 0) & ~death & (here > 0)
            stay = jnp.where(death & (ties.count > 0), b, a)
            return a, lax.cond(walk, lambda: rest.neighbour(b, onward, below(words.word(2), here)), lambda: stay), slot

        i, j, slot = lax.cond(
            u > by_table, along_a_tie, lambda: (*self.births.draw(*map(words.word, (1, 2, 4))), jnp.int32(0))
        )

        def hastings() -> Array:
            ends, others = (Neighbours(i), Neighbours(j)), (ties.count - death).astype(jnp.float32)
            paths = graph.sum(lambda k: 1 / (graph.degree(k) - 1).astype(jnp.float32), *ends)
            birth = by_table * self.births.chance(i, j) + by_path * paths / jnp.maximum(others, 1)
            ratio = birth * (others + 1) / (1 - by_table - by_path)
            return jnp.where(death, ratio, 1 / ratio).astype(jnp.float32)

        legal = (i != j) & (graph.has(i, j) == death)
        return _canonical(graph, Move(i, j, slot, death, lax.cond(legal, hastings, lambda: jnp.float32(0))))

    def accepts(self, ratio: Array, u: Array) -> Array:
        return u < ratio


class Focused(Metropolis):
    """For networks whose slow part is a clique among many other ties.

    After eight ordinary steps, the rest of each `period` only closes and opens two-paths among nodes of high degree.
    A step that starts anywhere else does nothing, and is skipped at a tenth of the cost. A run's length must be a
    multiple of the period, a power of two.
    """

    period: Int[Array, ""]

    def propose(self, state: State, step: Array, words: Words) -> Move:
        is_ordinary = step & (self.period - 1) < 8
        kind = jnp.where(is_ordinary, read(self.cycle, step & 7), CLOSE_OR_OPEN)
        return self._move(state, kind, words, jnp.where(is_ordinary, 1, _FOCUS))

    def skip(self, state: State, stream: Array, step: Array) -> Array:
        def is_idle(step: Array) -> Array:
            assert state.ties is not None
            _, _, hub, onward = _oriented_tie(state.graph, state.ties, Words.at(stream, step))
            place = step & (self.period - 1)
            return (place >= 8) & (place < self.period - 1) & (state.graph.degree(hub, onward) < _FOCUS)

        return lax.while_loop(is_idle, lambda step: step + 1, step)


def _uniform_tie(ties: TieList, words: Words) -> tuple[Array, Node, Node]:
    slot = below(words.word(1), ties.count)
    return slot, read(ties.ends, slot, 0), read(ties.ends, slot, 1)


def _tie_ratio(ties: TieList, death: Array) -> Array:
    """The number of ties before the move over that after it."""
    return ties.count.astype(jnp.float32) / (ties.count + jnp.where(death, -1, 1))


def _oriented_tie(graph: Storage, ties: TieList, words: Words) -> tuple[Array, Node, Node, Array]:
    """A uniform tie's slot, the end that stays, the end to walk on from, and in which direction."""
    (slot, a, b), flip = _uniform_tie(ties, words), coin(words.word(1))
    if graph.directed:
        return slot, a, b, flip.astype(jnp.int32)
    return slot, jnp.where(flip, a, b), jnp.where(flip, b, a), jnp.int32(Direction.OUT)


def _close_or_open(graph: Storage, ties: TieList, words: Words, least: Array | int) -> Move:
    """From a tie (a, b) walk on to a neighbour c of b. Add (a, c) if it is absent, else remove (a, b).

    The two undo each other, with b and c swapped, so the ratio needs only their degrees. Each must have at least
    `least` neighbours to choose from.
    """
    slot, a, b, onward = _oriented_tie(graph, ties, words)
    rest = graph.without(a, b)
    here = rest.degree(b, onward)
    c = rest.neighbour(b, onward, below(words.word(2), here))
    death = graph.has(a, c) == 1
    back = graph.without(a, c).degree(c, 1 - onward)
    legal = (ties.count > 0) & (jnp.minimum(here, back) >= least) & (c != a)
    return Move(a, jnp.where(death, b, c), slot, death, jnp.where(legal, _tie_ratio(ties, death) * here / back, 0))


def _reciprocate(graph: Storage, ties: TieList, words: Words) -> Move:
    """Return a uniform tie if it is not returned, else remove it."""
    slot, a, b = _uniform_tie(ties, words)
    death = graph.has(b, a) == 1
    return Move(jnp.where(death, a, b), jnp.where(death, b, a), slot, death, _tie_ratio(ties, death))
