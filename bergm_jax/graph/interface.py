"""What a change statistic may ask of a network."""

from abc import abstractmethod
from collections.abc import Callable
from enum import IntEnum
from typing import NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

type Node = Int[Array, ""]


class Direction(IntEnum):
    """Which of a node's neighbours are meant. In an undirected network all four are the same."""

    OUT = 0
    IN = 1
    MUTUAL = 2
    EITHER = 3

    @property
    def reverse(self) -> "Direction":
        return Direction(1 - self) if self < 2 else self


class Neighbours(NamedTuple):
    """The set of nodes that `node` is tied to in `direction`."""

    node: Node
    direction: Direction = Direction.OUT


def empty_sum(value: Callable[[Node], Array]) -> Array:
    """Zeros of the shape of `value`, in a type in which booleans add up as numbers."""
    shape = jax.eval_shape(value, jnp.int32(0))
    return jnp.zeros(shape.shape, jnp.promote_types(shape.dtype, jnp.int32))


class Graph(eqx.Module):
    """A network inside traced code. Nodes are positions; every result is a scalar or a vector of statistics."""

    @property
    @abstractmethod
    def directed(self) -> bool: ...

    @abstractmethod
    def has(self, i: Node, j: Node) -> Int[Array, ""]:
        """1 if there is a tie from `i` to `j`, else 0."""

    @abstractmethod
    def degree(self, node: Node, direction: Direction | Array = Direction.OUT) -> Int[Array, ""]:
        """The number of neighbours of `node`."""

    @abstractmethod
    def count(self, *sets: Neighbours) -> Int[Array, ""]:
        """The number of nodes that lie in all of `sets`."""

    @abstractmethod
    def sum(self, value: Callable[[Node], Float[Array, "..."]], *sets: Neighbours) -> Float[Array, "..."]:
        """The sum of `value(k)` over the nodes k that lie in all of `sets`."""

    @abstractmethod
    def within(self, allowed: "Graph") -> "Graph":
        """The network of those ties that `allowed` has too."""


class Storage(Graph):
    """What the network chain needs besides: to choose a neighbour, and to change a tie."""

    @abstractmethod
    def without(self, i: Node, j: Node) -> Self:
        """A view that lacks the tie from `i` to `j`. Nothing is copied."""

    @abstractmethod
    def neighbour(self, node: Node, direction: Direction | Array, rank: Int[Array, ""]) -> Node:
        """The neighbour of `node` with that rank, counted from 0. Past the last, the result means nothing."""

    @abstractmethod
    def toggle(self, i: Node, j: Node, sign: Int[Array, ""]) -> Self:
        """Add an absent tie (sign 1), remove a present one (sign -1), or do nothing (sign 0)."""

    @abstractmethod
    def is_full(self) -> Bool[Array, ""]:
        """Whether a toggle has overrun the storage, which is then of no more use."""

    @abstractmethod
    def tie_array(self) -> Int[np.ndarray, "ties 2"]:
        """The ties, on the host."""
