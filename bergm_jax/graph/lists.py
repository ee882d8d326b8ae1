"""Neighbour lists, for large sparse networks: memory follows the ties, and a query costs a node's degree."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from bergm_jax.graph.bitset import arcs_by_side, bit, counted, packed
from bergm_jax.graph.interface import Direction, Neighbours, Node, empty_sum
from bergm_jax.graph.views import Viewed
from bergm_jax.graph.xla import read, write

_EXACT_BITS = 2048  # nodes up to which a row has a bit for each
_LEAST_WORDS = 16  # in a row beyond that: one cache line


class Lists(Viewed):
    """A node's neighbours lie in no order in its span of `pool`. A list that fills its span moves to one twice as long.

    Each node also has a short row of bits, in which neighbour k sets bit k modulo the row's length. So most dyads are
    known to be empty at a glance, and a list is searched only when the bit is set.
    """

    bits: UInt32[Array, "sides nodes words"]
    spans: Int[Array, "sides nodes 2"]  # where a list starts, and its capacity
    pool: Int[Array, " entries"]
    used: Int[Array, ""]

    @staticmethod
    def pool_for(ties: int, size: int, directed: bool) -> int:
        """Entries enough to add so many ties to the empty network, or to start with twice as many."""
        return 1 << int(24 * max(ties, size * (1 + directed))).bit_length()

    @classmethod
    def from_ties(
        cls, ties: Int[np.ndarray, "ties 2"], size: int, directed: bool, pool: int = 0, words: int = 0
    ) -> Self:
        """Build on the host, with room for `size` nodes. `words` is a power of two, or enough for all nodes."""
        sides, pool = arcs_by_side(ties, directed), pool or cls.pool_for(len(ties), size, directed)
        wide = max(_LEAST_WORDS, 1 << (pool // (8 * size)).bit_length())
        words = words or (size // 32 if size <= _EXACT_BITS else min(wide, size // 32))
        degrees = counted(sides, size)
        capacities = np.maximum(2 * degrees + 2, pool // (3 * degrees.size))
        starts = np.cumsum(capacities).reshape(degrees.shape) - capacities
        entries = np.zeros(pool, np.uint16 if size <= 1 << 16 else np.int32)
        for start, arcs in zip(starts, sides, strict=True):
            node, other = arcs[np.argsort(arcs[:, 0], kind="stable")].T
            entries[start[node] + np.arange(len(node)) - np.searchsorted(node, node)] = other
        spans = np.stack([starts, capacities], -1).astype(np.int32)
        return cls(degrees, packed(sides, size, words), spans, entries, np.int32(capacities.sum()))  # type: ignore[arg-type]

    def tie_array(self) -> Int[np.ndarray, "ties 2"]:
        degrees, starts = np.asarray(self.degrees)[0], np.asarray(self.spans)[0, :, 0]
        nodes = np.repeat(np.arange(len(degrees)), degrees)
        places = (starts - np.cumsum(degrees) + degrees)[nodes] + np.arange(len(nodes))
        ties = np.column_stack([nodes, np.asarray(self.pool)[places]])
        tails, heads = ties.T
        return ties if self.directed else ties[tails < heads]

    def stores(self, side: int | Array, node: Node, k: Node) -> Bool[Array, ""]:
        maybe = read(self.bits, side, node, self._place(k) >> 5) & bit(k) != 0
        if not self._wraps:
            return maybe

        def search() -> Array:
            # Either end's list would tell, so the shorter is read.
            back = 1 - side if self.directed else 0
            swap = read(self.degrees, back, k) < read(self.degrees, side, node)
            own, wanted = jnp.where(swap, k, node), jnp.where(swap, node, k)
            listed = jnp.where(swap, back, side) if self.directed else 0
            return self._walk(lambda _, other, found: found | (other == wanted), jnp.bool_(False), listed, own)

        return lax.cond(maybe, search, lambda: maybe)

    def count(self, *sets: Neighbours) -> Int[Array, ""]:
        return self._fold(lambda k, inside, count: count + inside, jnp.int32(0), sets)

    def sum(self, value: Callable[[Node], Float[Array, "..."]], *sets: Neighbours) -> Float[Array, "..."]:
        def add(k: Node, inside: Array, result: Array) -> Array:
            return lax.cond(inside, lambda: result + value(k), lambda: result)

        return self._fold(add, empty_sum(value), sets)

    def neighbour(self, node: Node, direction: Direction | Array, rank: Int[Array, ""]) -> Node:
        side = self.side(direction)
        start = read(self.spans, side, node, 0)
        found = self._entry(start + rank)
        if self.hidden is None:
            return found
        last = self._entry(start + read(self.degrees, side, node) - 1)
        return jnp.where(found == self.hidden_neighbour(node, side), last, found)

    def toggle(self, i: Node, j: Node, sign: Int[Array, ""]) -> "Lists":
        return self._relisted(0, i, j, sign)._relisted(int(self.directed), j, i, sign)

    def is_full(self) -> Bool[Array, ""]:
        return self.used > len(self.pool)

    @property
    def _wraps(self) -> bool:
        return 32 * self.bits.shape[-1] < self.bits.shape[-2]

    def _place(self, k: Node) -> Array:
        """Of a neighbour in a row of bits."""
        return k & (32 * self.bits.shape[-1] - 1) if self._wraps else k

    def _entry(self, place: Array) -> Node:
        return read(self.pool, place).astype(jnp.int32)

    def _walk[C](self, visit: Callable[[Array, Node, C], C], carry: C, side: int | Array, node: Node) -> C:
        """`visit` takes a place in the pool, and the neighbour there."""
        start = read(self.spans, side, node, 0)
        stop = start + read(self.degrees, side, node)
        return lax.fori_loop(start, stop, lambda place, carry: visit(place, self._entry(place), carry), carry)

    def _relisted(self, side: int, node: Node, other: Node, sign: Array) -> "Lists":
        """A new neighbour goes past the end; a lost one is overwritten by the last."""
        degree, (start, capacity) = read(self.degrees, side, node), read(self.spans, side, node)

        def look(place: Array, k: Node, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            shares_bit = (k != other) & (self._place(k) == self._place(other))
            return jnp.where(k == other, place, carry[0]), carry[1] | shares_bit

        past = start + degree, jnp.bool_(False)
        place, is_shared = lax.cond(sign < 0, lambda: self._walk(look, past, side, node), lambda: past)
        entry = jnp.where(sign < 0, self._entry(start + degree - 1), other)
        word = read(self.bits, side, node, self._place(other) >> 5)
        word = jnp.where(sign > 0, word | bit(other), jnp.where((sign < 0) & ~is_shared, word & ~bit(other), word))
        place, entry, word, degree, start, capacity = lax.optimization_barrier(
            (place, entry, word, degree + sign, start, capacity)
        )

        def move(pool: Array, spans: Array) -> tuple[Array, Array]:
            def copy(rank: Array, pool: Array) -> Array:
                return write(pool, lax.optimization_barrier(read(pool, start + rank)), self.used + rank)

            spans = write(spans, jnp.stack([self.used, 2 * capacity]), side, node)
            return lax.fori_loop(jnp.int32(0), degree, copy, pool), spans

        pool = write(self.pool, entry, place)
        pool, spans = lax.cond(degree == capacity, move, lambda *kept: kept, pool, self.spans)
        bits = write(self.bits, word, side, node, self._place(other) >> 5)
        used = self.used + 2 * capacity * (degree == capacity)
        return Lists(write(self.degrees, degree, side, node), bits, spans, pool, used)

    def _fold(self, visit: Callable[[Node, Array, Array], Array], start: Array, sets: tuple[Neighbours, ...]) -> Array:
        """Walk one set's list, and test each node against the others."""
        node, direction = sets[0]
        if self.is_combined(direction) and direction == Direction.EITHER:
            out = self._fold(visit, start, (Neighbours(node, Direction.OUT), *sets[1:]))
            only_in = lambda k, inside, result: visit(k, inside & (self.has(node, k) == 0), result)  # noqa: E731
            return self._fold(only_in, out, (Neighbours(node, Direction.IN), *sets[1:]))
        if len(sets) == 2 and not any(self.is_combined(each.direction) for each in sets):
            sets = self._shorter_first(*sets)
        node, direction = sets[0]
        side = 0 if self.is_combined(direction) else self.side(direction)
        listed_is_enough = not (self.masks or self.is_combined(direction))
        hidden = -1 if self.hidden is None else self.hidden_neighbour(node, side)

        def test(_: Array, k: Node, result: Array) -> Array:
            tests = (self.contains(neighbours, k) for neighbours in sets[listed_is_enough:])
            return visit(k, reduce(operator.and_, tests, k != hidden), result)

        return self._walk(test, start, side, node)

    def _shorter_first(self, a: Neighbours, b: Neighbours) -> tuple[Neighbours, Neighbours]:
        swap = read(self.degrees, self.side(b.direction), b.node) < read(self.degrees, self.side(a.direction), a.node)

        def either(own: Neighbours, other: Neighbours) -> Neighbours:
            direction = jnp.where(swap, jnp.int32(other.direction), own.direction) if self.directed else own.direction
            return Neighbours(jnp.where(swap, other.node, own.node), direction)  # type: ignore[arg-type]

        return either(a, b), either(b, a)
