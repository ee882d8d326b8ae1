"""Classes of nodes that a model treats alike, and the pairs of them that divide the dyads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Int

from bergm_jax.model.statistics import possible_ties
from bergm_jax.network import Network


def levels(values: np.ndarray) -> Int[np.ndarray, " nodes"]:
    """The rank of each node's value, or row of values, among the distinct ones."""
    codes = np.zeros(len(values), int)
    for column in values.reshape(len(values), -1).T:
        codes = np.unique(codes * len(values) + np.unique(column, return_inverse=True)[1], return_inverse=True)[1]
    return codes


def node_classes(
    network: Network, traits: Sequence[np.ndarray], most: int, within: np.ndarray | None = None
) -> Int[np.ndarray, " nodes"]:
    """Nodes with the same `traits` share a class. If that makes over `most`, the traits with many values are binned.

    The classes divide those of `within`, or else the modes.
    """
    nodes = np.arange(network.n_nodes)
    if network.n_nodes <= most:
        return nodes
    classes = levels(nodes >= (network.first_mode or 0)) if within is None else within
    coded = sorted(map(levels, traits), key=np.max)
    for done, codes in enumerate(coded):
        # The traits that are left share the classes that are left.
        bins = int((most // (classes.max() + 1)) ** (1 / (len(coded) - done)) + 1e-9)
        quantiles = np.searchsorted(np.sort(codes), codes) * max(bins, 2) // len(codes)
        for split in (codes, quantiles):
            if (finer := levels(classes * len(nodes) + split)).max() < most:
                classes = finer
                break
    return classes


class Cells(NamedTuple):
    """Each cell is a pair of classes that can be tied. Without direction, `first` is not above `second`."""

    classes: Int[np.ndarray, " nodes"]
    members: Int[np.ndarray, " nodes"]  # class by class
    starts: Int[np.ndarray, " classes"]  # in `members`
    sizes: Int[np.ndarray, " classes"]
    first: Int[np.ndarray, " cells"]
    second: Int[np.ndarray, " cells"]
    directed: bool

    @classmethod
    def of(cls, network: Network, classes: np.ndarray) -> "Cells":
        members, sizes = np.argsort(classes, kind="stable"), np.bincount(classes)
        starts, pairs = np.cumsum(sizes) - sizes, np.ones((len(sizes),) * 2, bool)
        first, second = np.nonzero(pairs if network.directed else np.triu(pairs))
        every = cls(classes, members, starts, sizes, first, second, network.directed)
        possible = possible_ties(network, *every.examples().T)
        return every._replace(first=first[possible], second=second[possible])

    @property
    def pairs(self) -> Int[np.ndarray, " cells"]:
        """The ordered pairs of a node from each class. Within one class they include loops, and both orders."""
        return self.sizes[self.first] * self.sizes[self.second]

    @property
    def dyads(self) -> Int[np.ndarray, " cells"]:
        within = (self.pairs - self.sizes[self.first]) // (1 if self.directed else 2)
        return np.where(self.first == self.second, within, self.pairs)

    def pick(self, cells: np.ndarray, ranks: np.ndarray) -> Int[np.ndarray, "dyads 2"]:
        """From each of `cells`, the one of its `pairs` with that rank."""
        first, second = self.first[cells], self.second[cells]
        row, column = np.divmod(ranks, self.sizes[second])
        places = np.column_stack([self.starts[first] + row, self.starts[second] + column])
        return self.members[places] if self.directed else np.sort(self.members[places], axis=1)

    def examples(self) -> Int[np.ndarray, "cells 2"]:
        return self.pick(np.arange(len(self.first)), self.sizes[self.second] - 1)

    def table(self, values: np.ndarray) -> np.ndarray:
        """The cells' values, by the class of the tail and that of the head."""
        table = np.zeros((len(self.sizes),) * 2, values.dtype)
        table[self.first, self.second] = values
        return table if self.directed else table + np.triu(table, 1).T

    def find(self, dyads: np.ndarray) -> Int[np.ndarray, " dyads"]:
        """The cell of each."""
        tails, heads = self.classes[dyads].T
        return self.table(np.arange(len(self.first)))[tails, heads]
