"""The tables of Handcock's talk "Tapered Exponential-family Models for Social Networks" (2023)."""

import bergm_jax as bj

DESERT = "edges + triangle + isolates + esp(0) + nodematch('grade', diff=TRUE)"
PLACES = "c('West Africa', 'Caribbean', 'UK'"
LONDON = (
    f"edges + triangle + triangle('birthplace', diff=TRUE, levels={PLACES}))"
    f" + nodematch('birthplace', diff=TRUE, levels={PLACES}, 'East Africa'))"
)
# The network, formula and taper; the estimates; their standard errors.
PUBLISHED = {
    "desert": (
        ("faux_desert", DESERT, None),
        [-3.48, -0.008, 1.16, -1.35, 2.22, 2.07, 1.99, 1.57, 1.78, 1.28],
        [0.10, 0.038, 0.47, 0.13, 0.23, 0.17, 0.16, 0.11, 0.15, 0.28],
    ),
    "desert tapered": (
        ("faux_desert", DESERT, bj.Taper(2.48)),
        [-3.49, -0.002, 1.20, -1.35, 2.19, 2.05, 1.98, 1.57, 1.77, 1.28],
        [0.10, 0.054, 0.63, 0.15, 0.24, 0.17, 0.16, 0.11, 0.15, 0.28],
    ),
    "london 1": (
        ("london_gang", LONDON, bj.Taper(2.465, terms="all")),
        [-3.23, 0.68, 0.11, 0.17, 0.56, 0.96, 1.35, 0.27, 2.17],
        [0.18, 0.10, 0.38, 0.61, 0.38, 0.60, 0.66, 0.40, 0.59],
    ),
    "london 2": (
        ("london_gang", LONDON + " + isolates", bj.Taper(2.465, terms="all")),
        [-3.34, 0.71, 0.12, 0.41, 0.61, 0.95, 0.94, 0.31, 2.33, 0.98],
        [0.17, 0.09, 0.37, 0.54, 0.42, 0.56, 0.55, 0.42, 0.50, 0.67],
    ),
}
# Printed beside the London models.
TAU = [0.001, 0.001, 0.011, 0.027, 0.021, 0.008, 0.012, 0.007, 0.027, 0.027]
BIAS = [-0.0001, -0.0012, -0.0023, 0.0, -0.0015, -0.0005, 0.0006, -0.0004, 0.0004, -0.0027]
DESERT_R = 2.48
