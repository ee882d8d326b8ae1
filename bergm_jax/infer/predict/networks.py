"""Networks from the phase in which a chain starts, as for checking a posterior that has weighed the others."""

from functools import partial
from typing import Any

import numpy as np

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.normaliser.refinement import GrowingSample, Need, refine
from bergm_jax.infer.normaliser.umbrella import Umbrella, is_unimodal, umbrella_axis
from bergm_jax.infer.pilot.mode import CHAINS
from bergm_jax.model.specification import Specification
from bergm_jax.simulate.mixing import SLOWEST, Trace, settle, sweep
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import State

type Networks = tuple[np.ndarray, list[np.ndarray]]  # the excess statistics of each, and its ties

# Networks this many autocorrelation times apart are correlated by about 0.05.
_SPACING = 1.5
# At all but this share of the rows, so many of the umbrella's networks must have a real chance to be drawn.
_UNCOVERED, _LEAST_NETWORKS = 0.1, 3
_ROUNDS, _DOUBLINGS = 40, 6  # of swaps between umbrella windows at first, and how often those may be doubled
_MOST_ESS = 400  # that the windows need be worth, which puts the mean of the draws within 0.05 sd


def suited_simulator(
    model: Specification, natural: np.ndarray, rng: np.random.Generator, *options: Any, **named: Any
) -> Simulator:
    """One whose proposals suit these natural parameters. The options are those of `Simulator`."""
    return Simulator(model, model.mapping.linear @ np.split(natural, 2)[0], rng, *options, **named)


def mixing(
    simulator: Simulator, natural: np.ndarray, chains: int = CHAINS, start: State | None = None, is_whole: bool = False
) -> Trace | None:
    """Chains from `start` or the data, once they have mixed; None if they miss networks that the taper leaves a share.

    With `is_whole` they are known to miss none.
    """
    is_tapered = np.split(natural, 2)[1].any()
    # Networks are dear when they are large, and fewer must do to measure the spacing.
    wanted = max(100 if sweep(simulator) < 10_000 else 0, 10 * chains)
    trace = settle(
        simulator, [start or simulator.start()] * chains, natural, wanted, None, SLOWEST / (4 if is_tapered else 1)
    )
    if is_tapered:
        return trace if trace.mixed and (is_whole or is_unimodal(simulator, natural, trace)) else None
    if not trace.mixed:
        raise ConvergenceError(
            "The network chain does not mix at these coefficients: it sticks in networks of different kinds."
            " Pass taper=Taper() to Model."
        )
    return trace


def spaced(simulator: Simulator, trace: Trace, natural: np.ndarray, draws: int) -> list[np.ndarray]:
    """The ties of nearly independent networks, from the chains of `trace`."""
    runs = simulator.run(trace.states, natural, int(_SPACING * trace.time), -(-draws // len(trace.states)), keep=True)
    return [ties for chain in runs.ties for ties in chain][:draws]


def networks_at(
    model: Specification,
    natural: np.ndarray,
    rng: np.random.Generator,
    imputing: bool = False,
    fillings: list[Specification] | None = None,
) -> Networks:
    """One network for each row of `natural`. The rows should be near each other, as posterior draws are.

    With `imputing`, the networks are the data with their unobserved dyads filled in. With `fillings`, each row has the
    terms of its own, and its excess is over the observed statistics of `model`.
    """
    simulator = suited_simulator(model, natural.mean(0), rng, imputing=imputing)
    if imputing:
        trace = settle(simulator, [simulator.start()] * CHAINS, natural.mean(0), 100)
    else:
        # The row with the weakest taper is the hardest, and the mean is the most typical.
        weakest = np.split(natural, 2, axis=1)[1].sum(1)
        middle = natural[weakest <= np.quantile(weakest, 0.2)].mean(0)
        if (found := mixing(simulator, middle)) is None:
            return from_umbrella(simulator, natural)
        trace = found
    starts = [trace.states[row % len(trace.states)] for row in range(len(natural))]
    if fillings is not None:
        # The chain was timed under one filling alone, so these run twice as long.
        ties = [
            simulator.with_terms(own.terms).run([start], row, int(6 * trace.time), 1, keep=True).ties[0][0]
            for own, start, row in zip(fillings, starts, natural, strict=True)
        ]
        return np.array([own.statistics(each) for own, each in zip(fillings, ties, strict=True)]) - model.observed, ties
    runs = simulator.run(starts, natural, int(3 * trace.time), 1, keep=True, resumable=False)
    return runs.excess[:, 0], [chain[0] for chain in runs.ties]


def from_umbrella(simulator: Simulator, natural: np.ndarray) -> Networks:
    """Networks kept from umbrella windows, drawn by their weight at each row of `natural`."""
    from scipy.special import softmax

    umbrella = Umbrella(simulator, natural.mean(0), umbrella_axis(simulator.model, natural.mean(0)))
    typical = natural[simulator.rng.integers(len(natural), size=30)]
    umbrella.tune(lambda mbar: typical)
    umbrella.spread(natural)
    ties: list[np.ndarray] = []
    sample = GrowingSample(most=np.inf)

    def needs() -> list[Need]:
        doublings = 0 if (mbar := sample.mbar) is None else len(mbar.batches) - 1
        if mbar is not None:
            weights, centred = mbar.weights(natural.mean(0)), mbar.excess[:, [umbrella.axis]]
            centred = centred - weights @ centred
            # The draws share the umbrella's error in the weights of the kinds of network, so it must be the smaller.
            if mbar.variance(weights[:, None] * centred)[0] < (weights @ centred**2)[0] / min(len(natural), _MOST_ESS):
                return []
        if doublings == _DOUBLINGS:
            raise ConvergenceError("The network chain does not mix, even in umbrella windows. Lower the taper's r.")
        rounds = max(_ROUNDS, len(natural) // 4) << doublings
        return [Need(sample, partial(umbrella.source, kept=ties), rounds * umbrella.round_size)]

    refine(needs)
    assert sample.mbar is not None
    mbar, rows = sample.mbar, umbrella.kept_rows(sample.mbar)
    chosen, sizes = [], []
    for row in natural:
        weights = softmax(mbar.features[rows] @ row + mbar.log_weights[rows])
        chosen.append(simulator.rng.choice(len(rows), p=weights))
        sizes.append(1 / (weights @ weights))
    if np.quantile(sizes, _UNCOVERED) < _LEAST_NETWORKS:
        raise ConvergenceError(
            "The networks come in kinds that no chain travels between, and these coefficients are too far apart for one"
            " set of umbrella windows. Call simulate for one vector at a time, or lower the taper's r."
        )
    return mbar.excess[rows[chosen]], [ties[place] for place in chosen]
