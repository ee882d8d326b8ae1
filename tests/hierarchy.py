"""An exact multilevel posterior, found by enumeration and quadrature outside this package."""

import numpy as np

from bergm_jax.results.fit import summary_table
from tests.data import small_network
from tests.posteriors import assert_matches

# edges + triangle on six networks of six nodes. The coefficient of edges is Normal(mu, sigma), with mu and the
# triangle coefficient Normal(0, 2) and sigma HalfNormal(1). The order is mu, sigma, triangle, and the six edges.
HIERARCHY = [
    small_network(6, [(int(tie[0]), int(tie[1])) for tie in ties.split()])
    for ties in (
        "01 02 12 34",
        "01 02 03 12 13 24 35 45",
        "01 12 23",
        "01 02 03 04 12 13 15 23 24 35 45",
        "01 02 12 23 34 45",
        "01 02 03 04 12 15 23 34 45",
    )
]
HIERARCHY_MEAN = np.array([0.17713, 1.02265, -0.46333, -0.57824, 0.48934, -0.84985, 1.38476, -0.05224, 0.77493])
HIERARCHY_SD = np.array([0.61915, 0.49339, 0.44957, 0.5789, 0.72504, 0.61416, 1.08516, 0.59755, 0.82543])


def assert_draws_match(draws, mean, sd):
    """`draws` has the axes (chain, draw, quantity)."""
    draws = np.asarray(draws, float)
    assert_matches(summary_table(draws, list(map(str, range(draws.shape[-1])))), np.array(mean), np.array(sd))
