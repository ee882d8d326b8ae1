"""One step of the network chain, and the loop around it. Pure JAX: it runs under `jit` and `vmap`."""

from functools import partial
from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

from bergm_jax.graph.xla import fused, read, total, write
from bergm_jax.model.density import taper_terms
from bergm_jax.model.statistics import Terms, change_statistic
from bergm_jax.simulate.kernels import Kernel
from bergm_jax.simulate.state import State, Toggle
from bergm_jax.simulate.uniforms import Words, mix, uniform


class Chain(NamedTuple):
    terms: Terms
    kernel: Kernel


class Schedule(NamedTuple):
    """Stage s takes `steps[s]` steps at the natural parameters `natural[s]`: η followed by τ."""

    natural: Float[Array, "stages parameters"]
    steps: Int[Array, " stages"]


def step(chain: Chain, state: State, eta: Array, tau: Array, count: Array, words: Words) -> tuple[Toggle, Array]:
    """The toggle to make next, and the excess statistics once it is made."""
    move = chain.kernel.propose(state, count, words)

    def weigh() -> tuple[Array, Array]:
        sign = jnp.where(move.death, jnp.int32(-1), jnp.int32(1))
        change = sign * change_statistic(chain.terms, state.graph, move.i, move.j)
        proposed = state.excess + change
        gain = total(eta * change + (taper_terms(tau, proposed) - taper_terms(tau, state.excess)))
        accept = chain.kernel.accepts(jnp.exp(gain) * move.hastings, uniform(words.word(0)))
        accept = lax.optimization_barrier(accept)
        return sign * accept, jnp.where(accept, proposed, state.excess)

    sign, excess = lax.cond(move.hastings > 0, weigh, lambda: (jnp.int32(0), state.excess))
    return Toggle(move.i, move.j, move.slot, sign), excess


def _run(chain: Chain, state: State, stream: Array, schedule: Schedule, batched: bool) -> tuple[State, Array]:
    def stage(s: Array, carry: tuple[Array, State, Toggle, Array]) -> tuple[Array, State, Toggle, Array]:
        first, state, pending, records = carry
        eta, tau = jnp.split(read(schedule.natural, s), 2)
        substream, until = mix(stream + mix(s.astype(jnp.uint32))), first + read(schedule.steps, s)

        def advance(carry: tuple[Array, State, Toggle]) -> tuple[Array, State, Toggle]:
            # XLA copies an array that is read after it is written. So a toggle is applied at the start of the
            # next step, and the barrier keeps its writes from being fused into later reads.
            count, state, pending = carry
            if batched:
                state = state.toggle(pending)
            else:
                state = lax.cond(pending.sign != 0, State.toggle, lambda state, _: state, state, pending)
            state, words = lax.optimization_barrier((state, Words.at(substream, count)))
            toggle, excess = step(chain, state, eta, tau, count, words)
            return count + 1, state._replace(excess=excess), toggle

        def unfinished(carry: tuple[Array, State, Toggle]) -> Array:
            # Under `vmap` a condition that differs between chains would select whole states on every step.
            return carry[0] < until if batched else (carry[0] < until) & ~carry[1].overflowed

        _, state, pending = lax.while_loop(unfinished, advance, (first, state, pending))
        return until & 7, state, pending, write(records, state.excess, s)

    zero, stages = jnp.int32(0), len(schedule.steps)
    records = jnp.zeros((stages, len(state.excess)), state.excess.dtype)
    carry = zero, state, Toggle(zero, zero, zero, zero), records
    _, state, pending, records = lax.fori_loop(zero, jnp.int32(stages), stage, carry)
    return state.toggle(pending), records


def run(
    chain: Chain, state: State, stream: UInt32[Array, " 2"], schedule: Schedule, *, batched: bool = False
) -> tuple[State, Float[Array, "stages statistics"]]:
    """Follow `schedule`. Returns the last state and the excess statistics after each stage.

    Pass `batched` under `vmap`, where one native loop would be slower than XLA's own kernels.
    """
    loop = partial(_run, batched=batched)
    return (loop if batched else fused(loop))(chain, state, stream, schedule)
