"""What both storages share: degrees, and the views that hide a tie or keep only some."""

import dataclasses
import operator
from abc import abstractmethod
from functools import reduce
from typing import Self

import equinox as eqx
import jax.numpy as jnp
from jaxtyping import Array, Bool, Int

from bergm_jax.graph.interface import Direction, Graph, Neighbours, Node, Storage
from bergm_jax.graph.xla import read

SIDES = Direction.OUT, Direction.IN
COMBINE = {Direction.MUTUAL: operator.and_, Direction.EITHER: operator.or_}


class Viewed(Storage):
    """Side 0 is about a node's out-neighbours; a directed network has its in-neighbours on side 1."""

    degrees: Int[Array, "sides nodes"]
    hidden: tuple[Node, Node, Int[Array, ""]] | None = eqx.field(default=None, kw_only=True)
    masks: tuple["Viewed", ...] = eqx.field(default=(), kw_only=True)

    @abstractmethod
    def stores(self, side: int | Array, node: Node, k: Node) -> Bool[Array, ""]:
        """Whether `k` is a neighbour of `node`, whatever the view."""

    @property
    def directed(self) -> bool:
        return self.degrees.shape[-2] == 2

    def has(self, i: Node, j: Node) -> Int[Array, ""]:
        return self.contains(Neighbours(i), j).astype(jnp.int32)

    def contains(self, neighbours: Neighbours, k: Node) -> Bool[Array, ""]:
        node, direction = neighbours
        if self.is_combined(direction):
            return COMBINE[direction](*(self.contains(Neighbours(node, side), k) for side in SIDES))
        side = self.side(direction)
        found = reduce(operator.and_, (graph.stores(side, node, k) for graph in (self, *self.masks)))
        return found if self.hidden is None else found & (self.hidden_neighbour(node, side) != k)

    def degree(self, node: Node, direction: Direction | Array = Direction.OUT) -> Int[Array, ""]:
        if self.masks or self.is_combined(direction):
            return self.count(Neighbours(node, direction))  # type: ignore[arg-type]
        side = self.side(direction)
        degree = read(self.degrees, side, node)
        if self.hidden is None:
            return degree
        return degree - jnp.where(self.hidden_neighbour(node, side) >= 0, self.hidden[2], 0)

    def within(self, allowed: Graph) -> Self:
        assert isinstance(allowed, Viewed)
        return dataclasses.replace(self, masks=(*self.masks, allowed))

    def without(self, i: Node, j: Node) -> Self:
        return dataclasses.replace(self, hidden=(i, j, self.has(i, j)))

    def side(self, direction: Direction | Array) -> int | Array:
        return direction if self.directed else 0

    def is_combined(self, direction: Direction | Array) -> bool:
        return self.directed and isinstance(direction, Direction) and direction > Direction.IN

    def hidden_neighbour(self, node: Node, side: int | Array) -> Node:
        """The neighbour that `without` hides from this side of the node, or -1."""
        assert self.hidden is not None
        i, j, _ = self.hidden
        sends, receives = node == i, node == j
        if self.directed:
            sends, receives = sends & (side == 0), receives & (side == 1)
        return jnp.where(sends, j, jnp.where(receives, i, -1))
