"""Unbiased estimates of ratios of normalisers, by annealed importance sampling (Neal 2001).

An auxiliary network is simulated at one set of parameters and carried over to another. Unlike an MBAR sample, this
needs no overlap between the two, so it serves any number of coefficients.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bergm_jax.model.density import Numbers, features
from bergm_jax.runtime.threads import on_cores
from bergm_jax.simulate.chain import Chain, Schedule, run
from bergm_jax.simulate.mixing import Trace, effective_size, uncorrelated
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import State

_ESS = 1000  # whose Monte Carlo error covers the bias of a burn-in of one autocorrelation time
_STAGES, _STAGES_PER = 64, 24  # of a bridge, and again for each so many natural parameters
_BRIDGE = 0.65  # times the sum of the autocorrelation times, which gives the log ratio a variance of 3
# Steps of burn-in and bridge. Shorter chains would cost no less, and these cover the slower mixing far from the mode.
_SHORTEST = 2000, 6000


class Auxiliary(NamedTuple):
    """How to make an auxiliary network: start at the data, take `burn` steps, then `bridge` more on the way over."""

    chain: Chain
    observed: State
    burn: Int[Numbers, ""]
    bridge: Int[Numbers, ""]


class Bridged(NamedTuple):
    log_ratio: Float[Array, ""]
    overflowed: Bool[Array, ""]  # the network outgrew its storage, so the ratio is void
    departure: Float[Array, " statistics"]  # how far its burn-in took it from the data


def bridged(key: PRNGKeyArray, auxiliary: Auxiliary, current: Array, proposed: Array, batched: bool = False) -> Bridged:
    """The log of an unbiased estimate of Z(current) / Z(proposed), from a network simulated at `proposed`."""
    stages = _STAGES * (1 + len(current) // _STAGES_PER)
    fraction = jnp.arange(stages) / stages
    steps = jnp.where(fraction == 0, auxiliary.burn, auxiliary.bridge // stages + 1).astype(jnp.int32)
    schedule = Schedule(proposed + fraction[:, None] * (current - proposed), steps)
    stream = jax.random.bits(key, (2,), jnp.uint32)
    state, excess = run(auxiliary.chain, auxiliary.observed, stream, schedule, batched=batched)
    log_ratio = (features(excess).mean(0) * (current - proposed)).sum()
    return Bridged(log_ratio, state.overflowed, jnp.abs(excess[0] - auxiliary.observed.excess))


def auxiliary_lengths(trace: Trace, ess: float = _ESS) -> tuple[float, float]:
    """The burn-in and the bridge, in steps.

    The log ratio's variance is twice the sum of the autocorrelation times along uncorrelated axes, over the bridge's
    length. About 3 is the most efficient. Ranks are used because rare excursions hardly affect that ratio.
    The bias falls by e² with each time of burn-in, which grows so as to keep it under the error that `ess` leaves.
    """
    along = uncorrelated(trace.excess)
    times = trace.time * trace.size / np.clip(effective_size(along, "bulk"), trace.size, len(trace.sample))
    return trace.time * (1 + np.log(max(ess / _ESS, 1)) / 4), max(_BRIDGE * times.sum(), trace.time)


@jax.jit
def _anneal(seed: Array, auxiliary: Auxiliary, start: Array, end: Array) -> tuple[Array, Array]:
    return bridged(jax.random.wrap_key_data(seed, impl="threefry2x32"), auxiliary, end, start)[:2]


def log_ratios(simulator: Simulator, trace: Trace, starts: np.ndarray, ends: np.ndarray) -> Float[np.ndarray, " rows"]:
    """For each row of natural parameters, the log of an unbiased estimate of Z(end) / Z(start).

    `trace` shows how fast the chain mixes among them.
    """
    lengths = np.maximum([1.5 * trace.time, 2 * auxiliary_lengths(trace)[1]], _SHORTEST).astype(np.int32)
    starts, ends = np.broadcast_arrays(starts, ends)
    seeds = simulator.rng.integers(2**32, size=(len(starts), 2), dtype=np.uint32)
    ratios, is_void = np.empty(len(starts)), np.ones(len(starts), bool)

    def attempt() -> tuple[np.ndarray, bool]:
        auxiliary, rows = Auxiliary(simulator.chain, simulator.start(), *lengths), np.flatnonzero(is_void)
        results = on_cores(lambda row: jax.device_get(_anneal(seeds[row], auxiliary, starts[row], ends[row])), rows)
        ratios[rows], is_void[rows] = np.reshape(results, (-1, 2)).T
        return ratios, bool(is_void.any())

    return simulator.with_enough_storage(attempt)
