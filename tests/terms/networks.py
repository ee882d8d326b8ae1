"""Bundled networks with made-up attributes, so that every term has something to count."""

import dataclasses
from functools import cache

import numpy as np
import pandas as pd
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


@cache
def surveyed(kind):
    """With attributes of every type that surveys have, and `strength` as an edge attribute of `near`."""
    network = bundled(kind)
    k, relations = np.arange(network.n_nodes), dict(network.relations)

    def cycled(values, step):
        return np.array(values)[(k * step + k * k // 7) % len(values)]

    is_first = k < (network.first_mode or len(k))
    nodes = network.nodes.set_axis(pd.Index(k + 1, name="node")).assign(
        Grade=cycled([7, 8, 9, 7, 10, 11, 12, 8, 7], 2),
        Sex=cycled(["F", "M", "M", "F", "F"], 3),
        Race=cycled(["White", "Hisp", "White", "NatAm", "Black", "Hisp", "Other", "White"], 5),
        wealth=(k * 37 % 101 + 3) * 1.25,
        smokes=cycled([True, False, False], 1),
        edu=pd.Categorical(cycled(["high", "low", "mid", "low"], 1), ["none", "low", "mid", "high"], ordered=True),
        code=cycled(["1.1", "1.10", "10", "9", "007"], 2),
        place=cycled(["Östra", "ost", "_new", "Zürich", "<5 km", "Ost", "éire", "5+ km"], 3),
        age=np.where(is_first, 20.0 + k * 11 % 43, np.nan),
        role=np.where(is_first, cycled(["chair", "member", "clerk"], 1), None),
        sector=np.where(~is_first, cycled(["firm", "club", "charity"], 2), None),
    )
    relations["near.strength"] = relations["near"] * relations["w"]
    return dataclasses.replace(network, _nodes=nodes, _relations=relations)
