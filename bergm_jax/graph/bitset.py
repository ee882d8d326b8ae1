"""The adjacency matrix as bits, so that shared partners are an AND and a population count."""

import dataclasses
import operator
from collections.abc import Callable
from functools import reduce
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int, UInt32

from bergm_jax.graph.interface import Direction, Graph, Neighbours, Node, Storage, empty_sum
from bergm_jax.graph.xla import read, total, write

_SIDES = Direction.OUT, Direction.IN
_COMBINE = {Direction.MUTUAL: operator.and_, Direction.EITHER: operator.or_}


def padded_size(n_nodes: int) -> int:
    """The size bucket of a network. Networks in one bucket share their compiled programs."""
    block = 32 if n_nodes <= 256 else 128 if n_nodes <= 512 else 256
    return -(-n_nodes // block) * block


def _ones(words: Array) -> Array:
    return lax.population_count(words).astype(jnp.int32)


def _bit(node: Node) -> UInt32[Array, ""]:
    return jnp.uint32(1) << (node & 31).astype(jnp.uint32)


def _lowest(word: UInt32[Array, ""]) -> Int[Array, ""]:
    return _ones(~word & (word - 1))


class Bitset(Storage):
    """Row `bits[0, i]` marks the out-neighbours of i; a directed network has its in-neighbours in `bits[1, i]`."""

    bits: UInt32[Array, "sides nodes words"]
    degrees: Int[Array, "sides nodes"]
    hidden: tuple[Node, Node, Int[Array, ""]] | None = None
    masks: tuple["Bitset", ...] = ()

    @classmethod
    def from_ties(cls, ties: Int[np.ndarray, "ties 2"], size: int, directed: bool) -> Self:
        """Build on the host, with room for `size` nodes."""
        sides = 1 + directed
        bits, degrees = np.zeros((sides, size, size // 32), np.uint32), np.zeros((sides, size), np.int32)
        for side, (node, other) in zip((0, sides - 1), (ties.T, ties.T[::-1]), strict=True):
            np.bitwise_or.at(bits[side], (node, other >> 5), np.uint32(1) << (other & 31).astype(np.uint32))
            degrees[side] += np.bincount(node, minlength=size).astype(np.int32)
        return cls(bits, degrees)  # type: ignore[arg-type]

    @classmethod
    def from_matrix(cls, adjacency: Bool[np.ndarray, "size size"], directed: bool) -> Self:
        sides = np.stack([adjacency, adjacency.T][: 1 + directed])
        bits = np.ascontiguousarray(np.packbits(sides, axis=2, bitorder="little")).view(np.uint32)
        return cls(bits, sides.sum(2, dtype=np.int32))  # type: ignore[arg-type]

    @property
    def directed(self) -> bool:
        return self.bits.shape[-3] == 2

    def tie_array(self) -> Int[np.ndarray, "ties 2"]:
        ties = np.argwhere(np.unpackbits(np.asarray(self.bits)[0].view(np.uint8), axis=1, bitorder="little"))
        return ties if self.directed else ties[ties[:, 0] < ties[:, 1]]

    def has(self, i: Node, j: Node) -> Int[Array, ""]:
        return self.contains(Neighbours(i), j).astype(jnp.int32)

    def contains(self, neighbours: Neighbours, k: Node) -> Bool[Array, ""]:
        node, direction = neighbours
        if self.is_combined(direction):
            return _COMBINE[direction](*(self.contains(Neighbours(node, side), k) for side in _SIDES))
        side = direction if self.directed else 0
        word = reduce(operator.and_, (read(graph.bits, side, node, k >> 5) for graph in (self, *self.masks)))
        found = word & _bit(k) != 0
        return found if self.hidden is None else found & (self.hidden_neighbour(node, side) != k)

    def degree(self, node: Node, direction: Direction | Array = Direction.OUT) -> Int[Array, ""]:
        if self.masks or self.is_combined(direction):
            return total(_ones(self._row(node, direction)))
        side = direction if self.directed else 0
        degree = read(self.degrees, side, node)
        if self.hidden is None:
            return degree
        return degree - jnp.where(self.hidden_neighbour(node, side) >= 0, self.hidden[2], 0)

    def count(self, *sets: Neighbours) -> Int[Array, ""]:
        return total(_ones(self._intersection(sets)))

    def sum(self, value: Callable[[Node], Float[Array, "..."]], *sets: Neighbours) -> Float[Array, "..."]:
        row = self._intersection(sets)

        def visit(_: Array, carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            w, word, result = carry
            if row.size > 1:
                # Under `vmap` a finished row is visited too, so the search must stop at the last word.
                w, word = lax.while_loop(
                    lambda c: (c[1] == 0) & (c[0] < row.size - 1), lambda c: (c[0] + 1, read(row, c[0] + 1)), (w, word)
                )
            return w, word & (word - 1), result + value(32 * w + _lowest(word))

        start = jnp.int32(0), row[0], empty_sum(value)
        return lax.fori_loop(jnp.int32(0), total(_ones(row)), visit, start)[2]

    def within(self, allowed: Graph) -> "Bitset":
        assert isinstance(allowed, Bitset)
        return dataclasses.replace(self, masks=(*self.masks, allowed))

    def without(self, i: Node, j: Node) -> "Bitset":
        return dataclasses.replace(self, hidden=(i, j, self.has(i, j)))

    def neighbour(self, node: Node, direction: Direction | Array, rank: Int[Array, ""]) -> Node:
        row = self._row(node, direction)
        w, rank = lax.while_loop(
            lambda c: (c[0] < row.size - 1) & (_ones(read(row, c[0])) <= c[1]),
            lambda c: (c[0] + 1, c[1] - _ones(read(row, c[0]))),
            (jnp.int32(0), rank),
        )
        word = lax.fori_loop(jnp.int32(0), rank, lambda _, word: word & (word - 1), read(row, w))
        return 32 * w + (_lowest(word) & 31)

    def toggle(self, i: Node, j: Node, sign: Int[Array, ""]) -> "Bitset":
        bits, degrees = self.bits, self.degrees
        for side, node, other in ((0, i, j), (int(self.directed), j, i)):
            word = read(bits, side, node, other >> 5) + sign.astype(jnp.uint32) * _bit(other)
            bits = write(bits, word, side, node, other >> 5)
            degrees = write(degrees, read(degrees, side, node) + sign, side, node)
        return Bitset(bits, degrees)

    def is_full(self, i: Node, j: Node) -> Bool[Array, ""]:
        return jnp.bool_(False)

    def is_combined(self, direction: Direction | Array) -> bool:
        return self.directed and isinstance(direction, Direction) and direction > Direction.IN

    def hidden_neighbour(self, node: Node, side: int | Array) -> Node:
        """The neighbour that `without` hides from this row, or -1."""
        assert self.hidden is not None
        i, j, _ = self.hidden
        sends, receives = node == i, node == j
        if self.directed:
            sends, receives = sends & (side == 0), receives & (side == 1)
        return jnp.where(sends, j, jnp.where(receives, i, -1))

    def _row(self, node: Node, direction: Direction | Array) -> UInt32[Array, " words"]:
        if self.is_combined(direction):
            return _COMBINE[Direction(int(direction))](*(self._row(node, side) for side in _SIDES))
        side = direction if self.directed else 0
        row = reduce(operator.and_, (read(graph.bits, side, node) for graph in (self, *self.masks)))
        if self.hidden is None:
            return row
        other = self.hidden_neighbour(node, side)
        return jnp.where(jnp.arange(row.size, dtype=jnp.int32) == other >> 5, row & ~_bit(other), row)

    def _intersection(self, sets: tuple[Neighbours, ...]) -> UInt32[Array, " words"]:
        graphs = [self] * len(sets)
        if self.hidden is not None and not self.directed:
            # No node is its own neighbour. So beside the row of one end of the hidden tie, no other row need hide it,
            # and with both ends' rows none need. The ends are known by identity, as terms pass them on.
            ends = [[each.node is end for each in sets] for end in self.hidden[:2]]
            if any(map(any, ends)):
                plain = dataclasses.replace(self, hidden=None)
                graphs = [self if (a or b) and not all(map(any, ends)) else plain for a, b in zip(*ends, strict=True)]
        return reduce(operator.and_, (graph._row(*each) for graph, each in zip(graphs, sets, strict=True)))
