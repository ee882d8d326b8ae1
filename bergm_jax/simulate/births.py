"""Where to propose new ties: among pairs of node classes, weighted by the dyad-independent part of the model.

Any table gives the right distribution, because the acceptance ratio uses the same one. A good one mixes faster.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from bergm_jax.graph import Node, padded_size
from bergm_jax.graph.xla import read
from bergm_jax.model.density import Numbers
from bergm_jax.model.statistics import possible_ties
from bergm_jax.network import Network
from bergm_jax.simulate.uniforms import Word, below, remainder, uniform
from bergm_jax.terms.arguments import per_node

_MAX_CLASSES = 96
_UNIFORM_SHARE = 0.05  # so that no dyad is starved when θ moves away from the table's


class Births(NamedTuple):
    """Walker's alias table over ordered pairs of classes."""

    node_class: Int[Numbers, " nodes"]
    members: Int[Numbers, " nodes"]  # the nodes, class by class
    spans: Int[Numbers, "classes 2"]  # where each class starts in `members`, and its size
    cells: Int[Numbers, ""]  # how many rows of the table are in use
    threshold: Float[Numbers, " cells"]
    pairs: Int[Numbers, "cells 2"]  # a cell's own pair of classes and its alias, each as 256 * tail + head
    probability: Float[Numbers, "classes classes"]  # of proposing one given dyad of that pair

    def draw(self, for_pair: Word, for_tail: Word, for_head: Word) -> tuple[Node, Node]:
        cell = below(for_pair, self.cells)
        pair = read(self.pairs, cell, uniform(remainder(for_pair, self.cells)) >= read(self.threshold, cell))

        def member(group: Array, word: Word) -> Node:
            return read(self.members, read(self.spans, group, 0) + below(word, read(self.spans, group, 1)))

        return member(pair >> 8, for_tail), member(pair & 255, for_head)

    def chance(self, i: Node, j: Node) -> Float[Array, ""]:
        return read(self.probability, read(self.node_class, i), read(self.node_class, j))


class DyadList(NamedTuple):
    """A uniform choice among few dyads, which the table would seldom hit."""

    dyads: Int[Numbers, "capacity 2"]
    size: Int[Numbers, ""]

    @classmethod
    def of(cls, dyads: np.ndarray) -> "DyadList":
        return cls(np.resize(dyads.astype(np.int32), (1 << len(dyads).bit_length(), 2)), np.int32(len(dyads)))

    def draw(self, for_pair: Word, for_tail: Word, for_head: Word) -> tuple[Node, Node]:
        row = below(for_pair, self.size)
        return read(self.dyads, row, 0), read(self.dyads, row, 1)

    def chance(self, i: Node, j: Node) -> Float[Array, ""]:
        return 1 / self.size.astype(np.float32)


def node_classes(network: Network, traits: Sequence[np.ndarray]) -> Int[np.ndarray, " nodes"]:
    """Classes of nodes that the dyad-independent terms treat alike, coarsened if there are too many."""
    nodes = np.arange(network.n_nodes)
    if network.n_nodes <= _MAX_CLASSES:
        return nodes
    classes = (nodes >= (network.first_mode or 0)).astype(int)
    for values in traits:
        codes = np.unique(values, axis=0, return_inverse=True)[1].ravel()
        quartiles = np.searchsorted(np.sort(codes), codes) * 4 // len(codes)
        for split in (codes, quartiles):
            finer = np.unique(classes * len(nodes) + split, return_inverse=True)[1]
            if finer.max() < _MAX_CLASSES:
                classes = finer
                break
    return np.unique(classes, return_inverse=True)[1]


def class_dyads(network: Network, classes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of classes that can be tied, as tails and heads, and one dyad that stands for each."""
    members, ends = np.argsort(classes, kind="stable"), np.cumsum(np.bincount(classes))
    tails, heads = np.meshgrid(members[np.append(0, ends[:-1])], members[ends - 1], indexing="ij")
    if not network.directed:
        tails, heads = np.minimum(tails, heads), np.maximum(tails, heads)
    possible = possible_ties(network, tails, heads)
    possible = possible if network.directed else np.triu(possible)
    first, second = np.nonzero(possible)
    return first, second, np.column_stack([tails[possible], heads[possible]])


def birth_table(network: Network, classes: np.ndarray, log_odds: Callable[[np.ndarray], np.ndarray]) -> Births:
    """`log_odds` gives the dyad-independent log-odds of an array of dyads."""
    members, size = np.argsort(classes, kind="stable"), np.bincount(classes)
    start = np.cumsum(size) - size
    first, second, examples = class_dyads(network, classes)
    # In an undirected class each dyad is drawn in both orders.
    orders = 1 + ((first == second) & (not network.directed))
    dyads = size[first] * size[second] / orders
    odds = np.exp(-np.logaddexp(0, -np.clip(log_odds(examples), -30, 30)))
    chance = (1 - _UNIFORM_SHARE) * odds / (odds @ dyads) + _UNIFORM_SHARE / dyads.sum()
    threshold, alias = _alias(chance * dyads)

    width = min(padded_size(network.n_nodes), _MAX_CLASSES)
    probability = np.zeros((width, width), np.float32)
    probability[first, second] = chance
    pairs, spare = 256 * first + second, (0, width**2 - len(first))
    return Births(
        node_class=per_node(classes.astype(np.int32)),
        members=per_node(members.astype(np.int32)),
        spans=np.pad(np.column_stack([start, size]).astype(np.int32), ((0, width - len(size)), (0, 0))),
        cells=np.int32(len(first)),
        threshold=np.pad(threshold.astype(np.float32), spare),
        pairs=np.pad(np.column_stack([pairs, pairs[alias]]).astype(np.int32), (spare, (0, 0))),
        probability=probability if network.directed else np.maximum(probability, probability.T),
    )


def _alias(probability: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Vose's construction. NumPy's and SciPy's samplers keep their tables to themselves."""
    threshold, alias = (probability * len(probability)).tolist(), np.arange(len(probability))
    small = [cell for cell, height in enumerate(threshold) if height < 1]
    large = [cell for cell, height in enumerate(threshold) if height >= 1]
    while small and large:
        cell, donor = small.pop(), large[-1]
        alias[cell] = donor
        threshold[donor] -= 1 - threshold[cell]
        if threshold[donor] < 1:
            small.append(large.pop())
    return np.array(threshold), alias
