"""How the next dyad is chosen, and when its toggle is accepted."""

from abc import abstractmethod
from collections.abc import Callable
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

_FOCUS = 4


class Move(NamedTuple):
    i: Node
    j: Node
    slot: Int[Array, ""]  # of the tie, if this is a death
    death: Bool[Array, ""]
    possible: Bool[Array, ""]
    # The chance of proposing the way back over that of this move. It is worked out beside the change statistics, with
    # which it shares much.
    hastings: Callable[[], Float[Array, ""]]


class Turn(NamedTuple):
    step: Int[Array, ""]
    words: Words
    falling: Bool[Array, ""]  # the chain's direction, which each refused move reverses


class Kernel(eqx.Module):
    """A kernel may use the words numbered 1 and up."""

    @abstractmethod
    def propose(self, state: State, turn: Turn) -> Move: ...

    @abstractmethod
    def accepts(self, ratio: Float[Array, ""], u: Float[Array, ""]) -> Bool[Array, ""]: ...

    def skip(self, state: State, stream: Array, step: Array) -> Array:
        """The first step from this one on that could change anything."""
        return step


def _canonical(graph: Storage, i: Node, j: Node) -> tuple[Node, Node]:
    return (i, j) if graph.directed else (jnp.minimum(i, j), jnp.maximum(i, j))


class Gibbs(Kernel):
    """Random scan: draw a dyad from `dyads`, then its tie from the conditional distribution."""

    dyads: Births | DyadList

    def propose(self, state: State, turn: Turn) -> Move:
        i, j = _canonical(state.graph, *self.dyads.draw(*map(turn.words.word, (1, 2, 3))))
        return Move(i, j, jnp.int32(0), state.graph.has(i, j) == 1, i != j, lambda: jnp.float32(1))

    def accepts(self, ratio: Array, u: Array) -> Array:
        return u < (1 - u) * ratio


class Metropolis(Kernel):
    """Moves that suit sparse networks, where a random dyad is nearly always an unlikely birth.

    The death of a uniform tie undoes a birth that is proposed in any of three ways: where the attributes make one
    likely, where it closes a two-path, or where it returns a tie. Births follow births, and deaths follow deaths, until
    one is refused. Such a lifted chain diffuses about twice as fast.
    """

    births: Births | DyadList
    shares: Float[Array, " 3"]  # of the three ways
    closes: bool = eqx.field(static=True)
    returns: bool = eqx.field(static=True)

    def propose(self, state: State, turn: Turn) -> Move:
        graph, ties, (_, words, death) = state.graph, state.ties, turn
        assert ties is not None
        u, (by_table, by_path, _) = uniform(words.word(3)), self.shares

        def from_table() -> tuple[Node, Node, Array]:
            return *self.births.draw(*map(words.word, (1, 2, 4))), jnp.int32(0)

        def along_a_tie() -> tuple[Node, Node, Array]:
            slot, a, b, onward = _oriented_tie(graph, ties, words)
            j, returning = jnp.where(death, b, a), self.returns & ~death & (u > by_table + by_path)
            if self.closes:
                rest, stay = graph.without(a, b), j
                here = rest.degree(b, onward)
                walks = ~death & ~returning & (here > 0)
                j = lax.cond(walks, lambda: rest.neighbour(b, onward, below(words.word(2), here)), lambda: stay)
            i = jnp.where(returning, b, a)
            return i, jnp.where(ties.count > 0, j, i), slot

        i, j, slot = lax.cond(death | (u > by_table), along_a_tie, from_table)
        i, j = _canonical(graph, i, j)

        def hastings() -> Array:
            others = (ties.count - death).astype(jnp.float32)
            ratio = self._birth_chance(graph, i, j, others) * (others + 1)
            return jnp.where(death, ratio, 1 / ratio).astype(jnp.float32)

        return Move(i, j, slot, death, (i != j) & (graph.has(i, j) == death), hastings)

    def accepts(self, ratio: Array, u: Array) -> Array:
        return u < ratio

    def _birth_chance(self, graph: Storage, i: Node, j: Node, others: Array) -> Array:
        """That this birth is the one proposed, in the network of the `others` ties."""

        def paths(onward: Direction, arriving: int) -> Array:
            ends = Neighbours(i), Neighbours(j, onward.reverse)
            return graph.sum(lambda k: 1 / (graph.degree(k, onward) - arriving).astype(jnp.float32), *ends)

        by_table, by_path, by_return = self.shares
        along = by_return * graph.has(j, i) if self.returns else 0
        if self.closes and graph.directed:
            along += by_path * (paths(Direction.OUT, 0) + paths(Direction.IN, 1)) / 2
        elif self.closes:
            along += by_path * paths(Direction.OUT, 1)
        return by_table * self.births.chance(i, j) + along / jnp.maximum(others, 1)


class Focused(Kernel):
    """For networks whose slow part is a clique among many other ties.

    After eight ordinary steps, the rest of each `period` only closes and opens two-paths among nodes of high degree.
    A step that starts anywhere else does nothing, and is skipped at a tenth of the cost. A run's length must be a
    multiple of the period, a power of two.
    """

    ordinary: Metropolis
    period: Int[Array, ""]

    def propose(self, state: State, turn: Turn) -> Move:
        is_ordinary = turn.step & (self.period - 1) < 8

        def settled(move: Move) -> tuple:
            return *move[:-1], lax.cond(move.possible, move.hastings, lambda: jnp.float32(0))

        *fields, hastings = lax.cond(
            is_ordinary,
            lambda: settled(self.ordinary.propose(state, turn)),
            lambda: settled(_close_or_open(state, turn.words)),
        )
        return Move._make([*fields, lambda: hastings])

    def accepts(self, ratio: Array, u: Array) -> Array:
        return self.ordinary.accepts(ratio, u)

    def skip(self, state: State, stream: Array, step: Array) -> Array:
        def is_idle(step: Array) -> Array:
            assert state.ties is not None
            _, _, hub, onward = _oriented_tie(state.graph, state.ties, Words.at(stream, step))
            place = step & (self.period - 1)
            return (place >= 8) & (place < self.period - 1) & (state.graph.degree(hub, onward) < _FOCUS)

        return lax.while_loop(is_idle, lambda step: step + 1, step)


def _oriented_tie(graph: Storage, ties: TieList, words: Words) -> tuple[Array, Node, Node, Array]:
    """A uniform tie's slot, the end that stays, the end to walk on from, and in which direction."""
    slot, flip = below(words.word(1), ties.count), coin(words.word(1))
    a, b = read(ties.ends, slot, 0), read(ties.ends, slot, 1)
    if graph.directed:
        return slot, a, b, flip.astype(jnp.int32)
    return slot, jnp.where(flip, a, b), jnp.where(flip, b, a), jnp.int32(Direction.OUT)


def _close_or_open(state: State, words: Words) -> Move:
    """From a tie (a, b) walk on to a neighbour c of b. Add (a, c) if it is absent, else remove (a, b).

    The two undo each other, with b and c swapped, so the ratio needs only their degrees. Each must be high.
    """
    graph, ties = state.graph, state.ties
    assert ties is not None
    slot, a, b, onward = _oriented_tie(graph, ties, words)
    rest = graph.without(a, b)
    here = rest.degree(b, onward)
    c = rest.neighbour(b, onward, below(words.word(2), here))
    death = graph.has(a, c) == 1
    back = graph.without(a, c).degree(c, 1 - onward)
    legal = (ties.count > 0) & (jnp.minimum(here, back) >= _FOCUS) & (c != a)
    hastings = ties.count.astype(jnp.float32) / (ties.count + jnp.where(death, -1, 1)) * here / back
    return Move(*_canonical(graph, a, jnp.where(death, b, c)), slot, death, legal, lambda: hastings)
