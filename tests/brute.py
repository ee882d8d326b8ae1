"""Every network on a few nodes, with statistics computed from their definitions. It shares no code with the package."""

import itertools
from functools import cache

import numpy as np


def dyads(n, directed):
    return list((itertools.permutations if directed else itertools.combinations)(range(n), 2))


def every_network(n, directed):
    """Adjacency matrices. In number k, dyad d has a tie if bit d of k is set."""
    tails, heads = np.transpose(dyads(n, directed))
    y = np.zeros((2 ** len(tails), n, n), np.int8)
    y[:, tails, heads] = np.arange(len(y))[:, None] >> np.arange(len(tails)) & 1
    return y if directed else y + y.swapaxes(1, 2)


def numbering(n, directed):
    """The dyadic covariate whose `edgecov` is a network's number."""
    codes = np.zeros((n, n))
    codes[tuple(np.transpose(dyads(n, directed)))] = 2.0 ** np.arange(len(dyads(n, directed)))
    return codes if directed else codes + codes.T


def edges(y, directed=False):
    return y.sum((-2, -1)) / (1 if directed else 2)


def mutual(y):
    return (y * y.swapaxes(-2, -1)).sum((-2, -1)) / 2


def transitive_triples(y):
    return (y * (y @ y)).sum((-2, -1))


def triangles(y):
    return transitive_triples(y) / 6


def gwesp(y, decay):
    return (y * np.exp(decay) * (1 - (1 - np.exp(-decay)) ** (y @ y))).sum((-2, -1)) / 2


def probabilities(log_weights):
    weights = np.exp(log_weights - log_weights.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


@cache
def seven_node_table():
    """The distinct (edges, triangles) of undirected networks on seven nodes, and how many networks have each."""
    bit = {dyad: 1 << place for place, dyad in enumerate(dyads(7, False))}
    numbers = np.arange(2**21, dtype=np.uint32)
    masks = [bit[a, b] | bit[a, c] | bit[b, c] for a, b, c in itertools.combinations(range(7), 3)]
    cells, counts = np.unique(
        64 * np.bitwise_count(numbers).astype(int) + sum(numbers & m == m for m in masks), return_counts=True
    )
    return np.column_stack(np.divmod(cells, 64)).astype(float), counts
