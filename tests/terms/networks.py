"""Bundled networks with made-up attributes, so that every term has something to count."""

import dataclasses
from functools import cache

import numpy as np
from scipy.sparse import csr_array

from bergm_jax import datasets

BUNDLED = {"undirected": "kapferer", "directed": "samplike", "bipartite": "davis"}


def decorated(network):
    """With the attributes `g` (a, b, c), `h` (1, 2) and `x` (in tenths), and the relations `near` and `w`."""
    k = np.arange(network.n_nodes)
    nodes = network.nodes[[]].assign(g=np.array(list("abc"))[k * k // 3 % 3], h=1 + k // 2 % 2, x=(7 * k % 5) / 10)
    weights = (k[:, None] * (3 if network.directed else 1) + k + np.outer(k, k)) % 4 * (k[:, None] != k)
    if network.first_mode:
        weights *= (k < network.first_mode)[:, None] != (k < network.first_mode)
    relations = {"w": csr_array(weights / 2), "near": csr_array(1.0 * (weights > 1))}
    return dataclasses.replace(network, _nodes=nodes, _relations=relations)


@cache
def bundled(kind):
    return decorated(datasets.load(BUNDLED[kind]))
