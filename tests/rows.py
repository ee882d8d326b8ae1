"""Directed networks whose terms count one row's ties at a time, so that the rows are independent and Z is a product."""

import numpy as np
from scipy.special import comb, logsumexp, softmax

from tests.data import small_network


def with_out_degrees(degrees, **attributes):
    n, rng = len(degrees), np.random.default_rng(0)
    ties = [(i, j) for i, degree in enumerate(degrees) for j in rng.choice(np.delete(range(n), i), degree, False)]
    return small_network(n, ties, directed=True, **attributes)


def stars(degrees):
    """edges and ostar(2), by row."""
    return np.stack([degrees, comb(degrees, 2)], axis=-1)


def weighted(degrees):
    """edges and gwodegree(0.7), by row."""
    return np.stack([degrees, np.exp(0.7) * (1 - (1 - np.exp(-0.7)) ** degrees)], axis=-1)


def log_weights(theta, n, most=None, statistics=stars):
    """Of each out-degree that a row may have."""
    degrees = np.arange(n if most is None else most + 1)
    return theta @ statistics(degrees).T + np.log(comb(n - 1, degrees))


def log_likelihood(theta, degrees, most=None, statistics=stars):
    rows = logsumexp(log_weights(theta, len(degrees), most, statistics), axis=-1)
    return theta @ statistics(degrees).sum(0) - len(degrees) * rows


def ties_at(theta, n, most=None):
    """The mean and the sd of the number of ties."""
    chances = softmax(log_weights(np.asarray(theta), n, most), axis=-1)
    degrees = np.arange(chances.shape[-1])
    return n * chances @ degrees, np.sqrt(n * (chances @ degrees**2 - (chances @ degrees) ** 2).clip(0))


def mesh(*axes):
    return np.stack(np.meshgrid(*axes), -1).reshape(-1, len(axes))


def moments(grid, log_density):
    weights = softmax(log_density)
    return weights @ grid, np.sqrt(weights @ (grid - weights @ grid) ** 2)
