"""A model's terms on the networks whose ties all lie among a few of the nodes. Such networks may be dense."""

from typing import NamedTuple

import numpy as np

from bergm_jax.graph import Bitset, padded_size
from bergm_jax.model.statistics import Terms, toggled
from bergm_jax.network import Network
from bergm_jax.terms.subgraph import confined

MAX_EXCERPT = 2047  # nodes; one short of a size bucket, which leaves the spare row


class Excerpt(NamedTuple):
    terms: Terms
    network: Network  # of the members alone, without ties
    members: np.ndarray

    @classmethod
    def of(cls, terms: Terms, network: Network, most: int, classes: np.ndarray | None = None) -> "Excerpt":
        """All nodes, or `most` that are spread evenly over `classes`."""
        nodes = np.arange(network.n_nodes)
        if network.n_nodes <= most:
            return cls(terms, network.with_ties(network.ties[:0]), nodes)
        order = nodes if classes is None else np.argsort(classes, kind="stable")
        members = np.sort(order[np.linspace(0, len(nodes) - 1, most).astype(int)])
        first_mode = None if network.first_mode is None else int((members < network.first_mode).sum())
        none = network.ties[:0]
        part = Network(network.nodes.iloc[members], none, none, network.directed, first_mode, {})
        return cls(tuple(confined(term, members, network.n_nodes, network.directed) for term in terms), part, members)

    def increments(self, ties: np.ndarray, wanted: np.ndarray | bool = True) -> np.ndarray:
        """What each `wanted` one of `ties` adds, when they are added in order to the empty network."""
        empty = Bitset.from_ties(ties[:0], padded_size(self.network.n_nodes), self.network.directed)
        return toggled(self.terms, empty, ties, 1, wanted)
