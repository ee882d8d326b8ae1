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

from bergm_jax.graph.interface import Direction, Neighbours, Node, empty_sum
from bergm_jax.graph.views import COMBINE, SIDES, Viewed
from bergm_jax.graph.xla import read, total, write

MAX_BITSET = 4096  # nodes beyond which a network is always kept in lists


def padded_size(n_nodes: int) -> int:
    """The size bucket of a network. Networks in one bucket share their compiled programs."""
    block = 32 if n_nodes <= 256 else 128 if n_nodes <= 512 else 256
    return -(-n_nodes // block) * block


def _ones(words: Array) -> Array:
    return lax.population_count(words).astype(jnp.int32)


def bit(node: Node) -> UInt32[Array, ""]:
    return jnp.uint32(1) << (node & 31).astype(jnp.uint32)


def arcs_by_side(ties: Int[np.ndarray, "ties 2"], directed: bool) -> list[np.ndarray]:
    """For each side, rows of a node and one of its neighbours."""
    return [ties, ties[:, ::-1]] if directed else [np.concatenate([ties, ties[:, ::-1]])]


def packed(sides: list[np.ndarray], size: int, words: int) -> UInt32[np.ndarray, "sides nodes words"]:
    """A row of bits for each node. In a row too short for all nodes they wrap round."""
    bits = np.zeros((len(sides), size, words), np.uint32)
    for rows, (node, other) in zip(bits, (arcs.T for arcs in sides), strict=True):
        np.bitwise_or.at(rows, (node, (other >> 5) % words), np.uint32(1) << (other & 31).astype(np.uint32))
    return bits


def counted(sides: list[np.ndarray], size: int) -> Int[np.ndarray, "sides nodes"]:
    return np.array([np.bincount(arcs[:, 0], minlength=size) for arcs in sides], np.int32)


def _lowest(word: UInt32[Array, ""]) -> Int[Array, ""]:
    return _ones(~word & (word - 1))


class Bitset(Viewed):
    bits: UInt32[Array, "sides nodes words"]

    @classmethod
    def from_ties(cls, ties: Int[np.ndarray, "ties 2"], size: int, directed: bool) -> Self:
        """Build on the host, with room for `size` nodes."""
        sides = arcs_by_side(ties, directed)
        return cls(counted(sides, size), packed(sides, size, size // 32))  # type: ignore[arg-type]

    @classmethod
    def from_matrix(cls, adjacency: Bool[np.ndarray, "nodes nodes"], directed: bool) -> Self:
        adjacency = np.pad(adjacency, (0, padded_size(len(adjacency)) - len(adjacency)))
        sides = np.stack([adjacency, adjacency.T][: 1 + directed])
        bits = np.ascontiguousarray(np.packbits(sides, axis=2, bitorder="little")).view(np.uint32)
        return cls(sides.sum(2, dtype=np.int32), bits)  # type: ignore[arg-type]

    def matrix(self) -> Bool[np.ndarray, "size size"]:
        return np.unpackbits(np.asarray(self.bits)[0].view(np.uint8), axis=1, bitorder="little").view(bool)

    def tie_array(self) -> Int[np.ndarray, "ties 2"]:
        ties = np.argwhere(self.matrix())
        return ties if self.directed else ties[ties[:, 0] < ties[:, 1]]

    def stores(self, side: int | Array, node: Node, k: Node) -> Bool[Array, ""]:
        return read(self.bits, side, node, k >> 5) & bit(k) != 0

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
            word = read(bits, side, node, other >> 5) + sign.astype(jnp.uint32) * bit(other)
            bits = write(bits, word, side, node, other >> 5)
            degrees = write(degrees, read(degrees, side, node) + sign, side, node)
        return Bitset(degrees, bits)

    def is_full(self) -> Bool[Array, ""]:
        return jnp.bool_(False)

    def _row(self, node: Node, direction: Direction | Array) -> UInt32[Array, " words"]:
        if self.is_combined(direction):
            return COMBINE[Direction(int(direction))](*(self._row(node, side) for side in SIDES))
        side = self.side(direction)
        row = reduce(operator.and_, (read(graph.bits, side, node) for graph in (self, *self.masks)))  # type: ignore[attr-defined]
        if self.hidden is None:
            return row
        other = self.hidden_neighbour(node, side)
        return jnp.where(jnp.arange(row.size, dtype=jnp.int32) == other >> 5, row & ~bit(other), row)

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
