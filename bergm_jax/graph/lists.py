"""Neighbour lists beside the bits, for large sparse networks: a query costs a node's degree, not a row's length."""

import dataclasses
import operator
from collections.abc import Callable
from functools import reduce
from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from bergm_jax.graph.bitset import Bitset
from bergm_jax.graph.interface import Direction, Graph, Neighbours, Node, Storage, empty_sum
from bergm_jax.graph.xla import read, write


class Lists(Storage):
    """The first `degree` entries of `neighbours[side, node]` are live, in no order."""

    matrix: Bitset
    neighbours: Int[Array, "sides nodes width"]

    @classmethod
    def from_ties(cls, ties: Int[np.ndarray, "ties 2"], size: int, directed: bool, width: int) -> Self:
        neighbours = np.zeros((1 + directed, size, width), np.int16)
        for side, arcs in enumerate([ties, ties[:, ::-1]] if directed else [np.concatenate([ties, ties[:, ::-1]])]):
            node, other = arcs[np.argsort(arcs[:, 0], kind="stable")].T
            neighbours[side, node, np.arange(len(node)) - np.searchsorted(node, node)] = other
        return cls(Bitset.from_ties(ties, size, directed), neighbours)  # type: ignore[arg-type]

    @property
    def directed(self) -> bool:
        return self.matrix.directed

    def has(self, i: Node, j: Node) -> Int[Array, ""]:
        return self.matrix.has(i, j)

    def degree(self, node: Node, direction: Direction | Array = Direction.OUT) -> Int[Array, ""]:
        if self.matrix.masks or self.matrix.is_combined(direction):
            return self.count(Neighbours(node, Direction(int(direction))))
        return self.matrix.degree(node, direction)

    def count(self, *sets: Neighbours) -> Int[Array, ""]:
        return self._fold(lambda k, inside, count: count + inside, jnp.int32(0), sets)

    def sum(self, value: Callable[[Node], Float[Array, "..."]], *sets: Neighbours) -> Float[Array, "..."]:
        def add(k: Node, inside: Array, result: Array) -> Array:
            return lax.cond(inside, lambda: result + value(k), lambda: result)

        return self._fold(add, empty_sum(value), sets)

    def within(self, allowed: Graph) -> "Lists":
        return dataclasses.replace(self, matrix=self.matrix.within(allowed))

    def without(self, i: Node, j: Node) -> "Lists":
        return dataclasses.replace(self, matrix=self.matrix.without(i, j))

    def neighbour(self, node: Node, direction: Direction | Array, rank: Int[Array, ""]) -> Node:
        side = direction if self.directed else 0
        found = self._entry(side, node, rank)
        if self.matrix.hidden is None:
            return found
        last = self._entry(side, node, read(self.matrix.degrees, side, node) - 1)
        return jnp.where(found == self.matrix.hidden_neighbour(node, side), last, found)

    def toggle(self, i: Node, j: Node, sign: Int[Array, ""]) -> "Lists":
        graph = self
        for side, node, other in ((0, i, j), (int(self.directed), j, i)):
            graph = dataclasses.replace(graph, neighbours=graph._relisted(side, node, other, sign))
        return Lists(self.matrix.toggle(i, j, sign), graph.neighbours)

    def is_full(self, i: Node, j: Node) -> Bool[Array, ""]:
        return jnp.maximum(self.degree(i, Direction.OUT), self.degree(j, Direction.IN)) >= self.neighbours.shape[-1]

    def _entry(self, side: int | Array, node: Node, rank: Array) -> Node:
        return read(self.neighbours, side, node, rank).astype(jnp.int32)

    def _relisted(self, side: int, node: Node, other: Node, sign: Array) -> Array:
        """A new neighbour goes past the end; a lost one is overwritten by the last."""
        degree = read(self.matrix.degrees, side, node)
        place = lax.while_loop(
            lambda rank: (rank < degree) & (self._entry(side, node, rank) != other),
            lambda rank: rank + 1,
            jnp.where(sign < 0, 0, degree),
        )
        entry = jnp.where(sign < 0, self._entry(side, node, degree - 1), other)
        return write(self.neighbours, lax.optimization_barrier(entry), side, node, place)

    def _fold(self, visit: Callable[[Node, Array, Array], Array], start: Array, sets: tuple[Neighbours, ...]) -> Array:
        """Walk the first set's list, and test each node against the bits of the others."""
        node, direction = sets[0]
        if self.directed and direction == Direction.EITHER:
            out = self._fold(visit, start, (Neighbours(node, Direction.OUT), *sets[1:]))
            only_in = lambda k, inside, result: visit(k, inside & (self.has(node, k) == 0), result)  # noqa: E731
            return self._fold(only_in, out, (Neighbours(node, Direction.IN), *sets[1:]))
        side = int(self.directed and direction == Direction.IN)
        listed_is_enough = not (self.matrix.masks or self.matrix.is_combined(direction))
        hidden = -1 if self.matrix.hidden is None else self.matrix.hidden_neighbour(node, side)

        def body(rank: Array, result: Array) -> Array:
            k = self._entry(side, node, rank)
            tests = (self.matrix.contains(neighbours, k) for neighbours in sets[listed_is_enough:])
            return visit(k, reduce(operator.and_, tests, k != hidden), result)

        return lax.fori_loop(jnp.int32(0), read(self.matrix.degrees, side, node), body, start)
