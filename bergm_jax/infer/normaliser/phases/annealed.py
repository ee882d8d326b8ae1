"""Bounds on log Z from single networks, found by simulated annealing (Kirkpatrick, Gelatt and Vecchi 1983).

Where the data leave the coefficients to the prior, as an empty or a complete network does, the posterior spans models
of every sort. Some of those freeze into a pattern that is like no mean field, and that no chain from the data reaches.
"""

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.normaliser.phases.weights import Bounds
from bergm_jax.model.density import features
from bergm_jax.simulate.simulator import Simulator

_WIDE = 2.0  # the posterior sd of some move's log-odds, from which the data hardly bound it
_MAX_DYADS = 5000  # free ones, beyond which a hot chain's dense networks are too dear
_POINTS, _ROWS = 96, 200  # of the posterior, at which to anneal; and the moves that show its width
_STAGES, _HOTTEST = 32, 0.01  # of one sweep over the dyads each, and the share of the parameters in the first


def annealed_bounds(simulator: Simulator, natural: Float[np.ndarray, "points parameters"]) -> Bounds:
    """One network's weight for each of some of these posterior draws; or none, if they are close together."""
    model, rows = simulator.model, simulator.model.pseudo_likelihood.rows()
    log_odds = rows[:: 1 + len(rows) // _ROWS] @ np.split(natural, 2, axis=1)[0].T
    dyads = int(model.free_dyads.counts.sum())
    if dyads > _MAX_DYADS or log_odds.std(1).max(initial=0) < _WIDE:
        return Bounds.none(natural.shape[1])
    paths = simulator.rng.choice(natural, _POINTS)[:, None] * np.geomspace(_HOTTEST, 1, _STAGES)[:, None]
    runs = simulator.run([simulator.start()] * _POINTS, paths, dyads, _STAGES, resumable=False)
    found = features(np.unique(runs.excess[:, -1].round(3), axis=0))
    return Bounds(found, np.zeros(len(found)))
