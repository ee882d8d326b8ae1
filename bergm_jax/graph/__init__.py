"""The network on the device: the interface that terms see, and the storage behind it."""

from bergm_jax.graph.bitset import MAX_BITSET, Bitset, padded_size
from bergm_jax.graph.interface import Direction, Graph, Neighbours, Node, Storage
from bergm_jax.graph.lists import Lists

__all__ = ["MAX_BITSET", "Bitset", "Direction", "Graph", "Lists", "Neighbours", "Node", "Storage", "padded_size"]
