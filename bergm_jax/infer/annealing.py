"""Unbiased estimates of ratios of normalisers, by annealed importance sampling (Neal 2001).

Unlike a bank of networks, this needs no overlap between the parameters, so it serves any number of coefficients.
"""

import threading

import jax
import numpy as np
from jaxtyping import Array, Float

from bergm_jax.infer.exchange import Auxiliary, log_likelihood_ratio
from bergm_jax.infer.exchange_run import auxiliary_lengths
from bergm_jax.simulate.mixing import Trace
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.threads import on_cores


@jax.jit
def _anneal(seed: Array, auxiliary: Auxiliary, start: Array, end: Array) -> tuple[Array, Array]:
    return log_likelihood_ratio(jax.random.wrap_key_data(seed, impl="threefry2x32"), auxiliary, end, start)


def log_ratios(simulator: Simulator, trace: Trace, starts: np.ndarray, ends: np.ndarray) -> Float[np.ndarray, " rows"]:
    """For each row of natural parameters, the log of an unbiased estimate of Z(end) / Z(start).

    `trace` shows how fast the chain mixes among them.
    """
    # Shorter chains would cost no less than these floors, which also cover the slower mixing far from the mode.
    lengths = np.array([max(1.5 * trace.time, 2000), max(2 * auxiliary_lengths(trace)[1], 6000)], np.int32)
    starts, ends = np.broadcast_arrays(starts, ends)
    seeds = simulator.rng.integers(2**32, size=(len(starts), 2), dtype=np.uint32)
    ratios, pending = np.empty(len(starts)), np.arange(len(starts))

    def follow(row: int, stop: threading.Event) -> tuple[float, bool]:
        ratio, overflowed = _anneal(seeds[row], auxiliary, starts[row], ends[row])
        return float(ratio), bool(overflowed)

    while len(pending):
        auxiliary = Auxiliary(simulator.chain, simulator.start(), *lengths)
        ratios[pending], overflowed = np.array(on_cores(follow, pending.tolist())).T
        if len(pending := pending[overflowed == 1]):
            simulator.enlarge()
    return ratios
