"""Simulations that show whether a model is degenerate."""

import numpy as np

from bergm_jax.graph import MAX_BITSET
from bergm_jax.infer.normaliser.phases.extremes import extreme_networks
from bergm_jax.model.density import features
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import possible_ties
from bergm_jax.simulate.mixing import sweep
from bergm_jax.simulate.simulator import Simulator

STARTS = "empty", "observed", "dense"
_DENSEST, _DENSEST_LISTED = 250, 40  # nodes that the dense start ties together, as bits and in lists


def chains_from_afar(model: Specification, theta: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """Excess statistics as (start, chain, record, statistic), from `STARTS`; and the steps between records.

    Under a constraint on ties or degrees the dense start is the heaviest of the most concentrated networks that it
    allows, and where it rules out the empty network those chains begin at the data.
    """
    simulator, network = Simulator(model, theta, rng), model.network
    if not model.constraints.has_ceiling:
        crowd = rng.permutation(network.n_nodes)[: _DENSEST if network.n_nodes <= MAX_BITSET else _DENSEST_LISTED]
        allowed = possible_ties(network, crowd[:, None], crowd)
        if (free := model.constraints.free) is not None:
            allowed &= free[np.ix_(crowd, crowd)]
        candidates = [np.unique(np.vstack([model.completed.ties, crowd[np.argwhere(allowed)]]), axis=0)]
    else:
        candidates = extreme_networks(network, model.constraints) or [model.completed.ties]
    dense = max(
        map(simulator.start, candidates), key=lambda state: features(np.asarray(state.excess)) @ model.natural(theta)
    )
    starts = [simulator.sparsest(), simulator.start(), dense]
    thin = int(max(60 * sweep(simulator), len(dense.tie_array()), 2000))
    runs = simulator.run([start for start in starts for _ in range(2)], model.natural(theta), thin, 200)
    first = np.array([state.excess for state in starts])[:, None, None].repeat(2, axis=1)
    return np.concatenate([first, runs.excess.reshape(3, 2, 200, -1)], axis=2), thin
