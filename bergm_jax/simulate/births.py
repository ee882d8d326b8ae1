"""Where to propose new ties: among pairs of node classes, weighted by the dyad-independent part of the model.

Any table gives the right distribution, because the acceptance ratio uses the same one. A good one mixes faster.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from jaxtyping import Array, Float, Int

from bergm_jax.graph import Node, padded_size
from bergm_jax.graph.xla import read
from bergm_jax.model.classes import Cells
from bergm_jax.model.density import Numbers
from bergm_jax.simulate.uniforms import Word, below, remainder, uniform
from bergm_jax.terms.arguments import per_node

MAX_CLASSES = 96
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


def birth_table(cells: Cells, log_odds: Callable[[np.ndarray], np.ndarray]) -> Births:
    """`log_odds` gives the dyad-independent log-odds of an array of dyads."""
    classes, members, start, size, first, second, directed = cells
    # In an undirected class each dyad is drawn in both orders.
    dyads = cells.pairs / (1 + ((first == second) & (not directed)))
    odds = np.exp(-np.logaddexp(0, -np.clip(log_odds(cells.examples()), -30, 30)))
    chance = (1 - _UNIFORM_SHARE) * odds / (odds @ dyads) + _UNIFORM_SHARE / dyads.sum()
    threshold, alias = _alias(chance * dyads)

    width = min(padded_size(len(classes)), MAX_CLASSES)
    pairs, spare = 256 * first + second, (0, width**2 - len(first))
    return Births(
        node_class=per_node(classes.astype(np.int32)),
        members=per_node(members.astype(np.int32)),
        spans=np.pad(np.column_stack([start, size]).astype(np.int32), ((0, width - len(size)), (0, 0))),
        cells=np.int32(len(first)),
        threshold=np.pad(threshold.astype(np.float32), spare),
        pairs=np.pad(np.column_stack([pairs, pairs[alias]]).astype(np.int32), (spare, (0, 0))),
        probability=np.pad(cells.table(chance.astype(np.float32)), (0, width - len(size))),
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
