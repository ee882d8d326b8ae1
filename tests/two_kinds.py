"""A tapered model whose networks are nearly empty or one clique, and seldom anything between.

It has too many dyads for jumps between phases. But only those among seven nodes may vary, so they can be enumerated.
"""

from functools import cache

import numpy as np
import numpyro.distributions as dist
from scipy.special import logsumexp
from scipy.stats import norm

import bergm_jax as bj
from tests import brute, rows
from tests.data import small_network

THETA, SD, TAU, CENTRE = np.array([-3.5, 2.1]), np.array([0.05, 0.03]), 0.005, 20
PRIOR = dist.Normal(THETA, SD)
MODEL = bj.Model(
    "edges + triangle",
    small_network(21, brute.dyads(7, False), group=np.arange(21).clip(6)),
    prior=PRIOR,
    taper=bj.Taper(tau=TAU, centre={"triangle": CENTRE}),
    constraints="blockdiag('group')",
)


def log_weights(theta):
    """Of each row of `brute.seven_node_table`, the last of which is the observed clique."""
    table, counts = brute.seven_node_table()
    return theta @ table.T - TAU * (table[:, 1] - CENTRE) ** 2 + np.log(counts)


def triangles():
    """Their mean and sd at `THETA`."""
    return rows.moments(brute.seven_node_table()[0][:, 1], log_weights(THETA))


@cache
def posterior():
    """The means, the sds and the log evidence."""
    grid = THETA + SD * rows.mesh(*[np.linspace(-6, 6, 61)] * 2)
    log_density = log_weights(grid)[:, -1] - logsumexp(log_weights(grid), 1) + norm.logpdf(grid, THETA, SD).sum(1)
    return *rows.moments(grid, log_density), logsumexp(log_density) + np.log(np.prod(0.2 * SD))
