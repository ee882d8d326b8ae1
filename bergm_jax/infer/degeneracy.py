"""Simulations that show whether a model is degenerate."""

import numpy as np

from bergm_jax.errors import InputError
from bergm_jax.graph import MAX_BITSET
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import possible_ties
from bergm_jax.simulate.mixing import sweep
from bergm_jax.simulate.simulator import Simulator

STARTS = "empty", "observed", "dense"
_DENSEST, _DENSEST_LISTED = 250, 40  # nodes that the dense start ties together, as bits and in lists
_MAX_DYADS = 50_000


def chains_from_afar(model: Specification, theta: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, int]:
    """Excess statistics as (start, chain, record, statistic), from `STARTS`; and the steps between records.

    A constraint on degrees rules out an empty or a dense start, and those chains then begin at the data too.
    """
    simulator, network = Simulator(model, theta, rng), model.network
    dense = simulator.start()
    if not model.constraints.is_dependent:
        crowd = rng.permutation(network.n_nodes)[: _DENSEST if network.n_nodes <= MAX_BITSET else _DENSEST_LISTED]
        allowed = possible_ties(network, crowd[:, None], crowd)
        if (free := model.constraints.free) is not None:
            allowed &= free[np.ix_(crowd, crowd)]
        dyads = crowd[np.argwhere(allowed)]
        dense = simulator.start(np.unique(np.vstack([network.ties, dyads]), axis=0))
    starts = [simulator.sparsest(), simulator.start(), dense]
    thin = int(max(60 * sweep(simulator), len(dense.tie_array()), 2000))
    runs = simulator.run([start for start in starts for _ in range(2)], model.natural(theta), thin, 200)
    first = np.array([state.excess for state in starts])[:, None, None].repeat(2, axis=1)
    return np.concatenate([first, runs.excess.reshape(3, 2, 200, -1)], axis=2), thin


def prior_networks(
    model: Specification, draws: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coefficients from the prior, and for each the excess statistics and the number of ties of one network."""
    network = model.network
    if network.n_dyads > _MAX_DYADS:
        raise InputError(
            f"A prior gives nearly complete networks, which are too slow to simulate with {network.n_dyads:,} dyads;"
            f" the limit is {_MAX_DYADS:,}. Try the prior on a part of the network, or use degeneracy()."
        )
    theta = model.prior.sample(rng, draws)
    simulator = Simulator(model, theta.mean(0), rng, "gibbs")
    # Twenty visits to each dyad, which is ample for a network to fill or to empty.
    runs = simulator.run(
        [simulator.start()] * draws, model.natural(theta), 20 * max(network.n_dyads, 500), 1, keep=True
    )
    return theta, runs.excess[:, 0], np.array([len(chain[0]) for chain in runs.ties])
