"""The bridged exchange algorithm (Murray, Ghahramani and MacKay 2006), as a pure `init` and `step`.

An auxiliary network is simulated at the proposed parameters and carried over to the current ones. Its statistics
along the way stand in for the ratio of normalisers.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int, PRNGKeyArray

from bergm_jax.infer.mixture import Mixture, freedom
from bergm_jax.model.density import features
from bergm_jax.simulate.chain import Chain, Schedule, run
from bergm_jax.simulate.state import State

# From a position to the natural parameters, and to the log density without the likelihood.
type Evaluate = Callable[[Array], tuple[Array, Array]]


class Auxiliary(NamedTuple):
    """How to make an auxiliary network: start at the data, take `burn` steps, then `bridge` more on the way over."""

    chain: Chain
    observed: State
    burn: Int[Array, ""]
    bridge: Int[Array, ""]


class Refresh(NamedTuple):
    """So many steps of a chain, such as one that moves only the data's unobserved dyads."""

    chain: Chain
    steps: Int[Array, ""]


def refresh(key: PRNGKeyArray, how: Refresh, state: State, natural: Array, batched: bool = False) -> State:
    """Unobserved dyads must be drawn at the current parameters, never at the proposed ones."""
    schedule = Schedule(natural[None], how.steps[None])
    return run(how.chain, state, jax.random.bits(key, (2,), jnp.uint32), schedule, batched=batched)[0]


class ExchangeState(NamedTuple):
    position: Float[Array, " dimensions"]
    natural: Float[Array, " parameters"]
    log_prior: Float[Array, ""]


class ExchangeInfo(NamedTuple):
    acceptance_rate: Float[Array, ""]
    is_accepted: Bool[Array, ""]
    overflowed: Bool[Array, ""]  # the auxiliary network outgrew its storage, so the step is void
    departure: Float[Array, " statistics"]  # how far its burn-in took it from the data


def log_likelihood_ratio(
    key: PRNGKeyArray, auxiliary: Auxiliary, current: Array, proposed: Array, batched: bool = False
) -> tuple[Float[Array, ""], Bool[Array, ""]]:
    """The exchange algorithm's stand-in for log q(data | proposed) − log q(data | current); and if it overflowed."""
    return _bridged(key, auxiliary, current, proposed, batched)[:2]


def _bridged(
    key: PRNGKeyArray, auxiliary: Auxiliary, current: Array, proposed: Array, batched: bool
) -> tuple[Array, Array, Array]:
    """The log ratio, then the last two fields of `ExchangeInfo`."""
    stages = 64 * (1 + len(current) // 24)
    fraction = jnp.arange(stages) / stages
    steps = jnp.where(fraction == 0, auxiliary.burn, auxiliary.bridge // stages + 1).astype(jnp.int32)
    schedule = Schedule(proposed + fraction[:, None] * (current - proposed), steps)
    stream = jax.random.bits(key, (2,), jnp.uint32)
    state, excess = run(auxiliary.chain, auxiliary.observed, stream, schedule, batched=batched)
    return (
        (features(excess).mean(0) * (current - proposed)).sum(),
        state.overflowed,
        jnp.abs(excess[0] - auxiliary.observed.excess),
    )


def propose(key: PRNGKeyArray, position: Array, reference: Mixture, step_size: Array) -> tuple[Array, Array]:
    """A Crank–Nicolson move that is reversible for `reference`, and its log Hastings ratio.

    With `step_size` 1 it is an independence proposal; with a small one, a random walk within one component.
    """
    for_source, for_goal, for_jump, for_scale, for_noise = jax.random.split(key, 5)
    source = jax.random.categorical(for_source, reference.log_parts(position))
    jumps = jax.random.uniform(for_jump) < step_size**2
    goal = jnp.where(jumps, jax.random.categorical(for_goal, reference.log_weights), source)
    standard, degrees = reference.standardise(position)[source], freedom(len(position))
    # A whole number of degrees of freedom makes the chi-square a sum of squares, which compiles much faster.
    chi_square = (jax.random.normal(for_scale, (int(degrees) + len(position),)) ** 2).sum()
    noise = jnp.sqrt((degrees + standard @ standard) / chi_square) * jax.random.normal(for_noise, position.shape)
    moved = reference.centres[goal] + reference.roots[goal] @ (
        jnp.sqrt(1 - step_size**2) * standard + step_size * noise
    )
    return moved, reference.log_density(position) - reference.log_density(moved)


def init(position: Array, evaluate: Evaluate) -> ExchangeState:
    return ExchangeState(position, *evaluate(position))


def step(
    key: PRNGKeyArray,
    state: ExchangeState,
    evaluate: Evaluate,
    auxiliary: Auxiliary,
    reference: Mixture,
    step_size: Array,
    batched: bool = False,
    data: Array | None = None,
) -> tuple[ExchangeState, ExchangeInfo]:
    """`data` is the excess statistics of the data's present completion, if some dyads are unobserved."""
    for_move, for_network, for_decision = jax.random.split(key, 3)
    position, log_hastings = propose(for_move, state.position, reference, step_size)
    new = init(position, evaluate)
    known = new.log_prior - state.log_prior + log_hastings
    # A proposal that the prior or another phase has ruled out is not simulated: its chain would fill the network.
    viable = known > -50
    auxiliary = (
        auxiliary._replace(burn=auxiliary.burn * viable, bridge=auxiliary.bridge * viable) if not batched else auxiliary
    )
    log_ratio, overflowed, departure = _bridged(for_network, auxiliary, state.natural, new.natural, batched)
    if data is not None:
        log_ratio += (features(data) * (new.natural - state.natural)).sum()
    rate = jnp.where(viable, jnp.nan_to_num(jnp.exp(jnp.minimum(known + log_ratio, 0))), 0)
    accepted = jax.random.uniform(for_decision) < rate
    state = jax.tree.map(lambda moved, kept: jnp.where(accepted, moved, kept), new, state)
    return state, ExchangeInfo(rate, accepted, overflowed & viable, departure)
