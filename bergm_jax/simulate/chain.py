"""One step of the network chain, and the loop around it. Pure JAX: it runs under `jit` and `vmap`."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray, UInt32

from bergm_jax.graph.xla import fused, read, total, write
from bergm_jax.model.density import Numbers
from bergm_jax.model.statistics import Terms, change_statistic
from bergm_jax.simulate.jumps import Jumps
from bergm_jax.simulate.kernels import Kernel, Turn
from bergm_jax.simulate.limits import Limits
from bergm_jax.simulate.rewiring import Rewire, Rewiring
from bergm_jax.simulate.state import State, Toggle
from bergm_jax.simulate.trails import Trails
from bergm_jax.simulate.uniforms import Words, coin, mix, uniform

type _Walk = tuple[Array, State, Toggle, Array]  # the step, the state, its pending toggle, and the direction


class Chain(NamedTuple):
    terms: Terms
    kernel: Kernel | Rewiring
    limits: Limits = Limits()
    jumps: Jumps | None = None  # that open each stage, with as much work as its steps
    trails: Trails | None = None  # that take the place of some steps, at random


class Schedule(NamedTuple):
    """Stage s takes `steps[s]` steps at the natural parameters `natural[s]`: η followed by τ."""

    natural: Float[Array, "stages parameters"]
    steps: Int[Array, " stages"]


def step(chain: Chain, state: State, eta: Array, tau: Array, turn: Turn) -> tuple[Toggle, Array]:
    """The toggle to make next, and the excess statistics once it is made."""
    kernel = chain.kernel
    assert isinstance(kernel, Kernel)
    move = kernel.propose(state, turn)
    sign = jnp.where(move.death, jnp.int32(-1), jnp.int32(1))
    legal = move.possible & chain.limits.may_vary(move.i, move.j)
    legal &= chain.limits.in_bounds(state.graph, move.i, move.j, sign)

    def weigh() -> tuple[Array, Array]:
        change = sign * change_statistic(chain.terms, state.graph, move.i, move.j)
        ratio = jnp.exp(total(chain.limits.log_ratio(eta, tau, state.excess, change))) * move.hastings()
        accept = lax.optimization_barrier(kernel.accepts(ratio, uniform(turn.words.word(0))))
        return sign * accept, jnp.where(accept, state.excess + change, state.excess)

    made, excess = lax.cond(legal, weigh, lambda: (jnp.int32(0), state.excess))
    return Toggle(move.i, move.j, move.slot, made), excess


def rewire(chain: Chain, state: State, eta: Array, tau: Array, move: Rewire, words: Words) -> State:
    """A step of several toggles that stand or fall together. It makes them, and undoes them if they are refused."""
    assert state.ties is not None
    move = lax.optimization_barrier(move)
    dyads, toggles = jnp.stack([move.old, move.new]), move.removed + move.added

    def toggle_at(place: Array) -> tuple[Array, Array, Array]:
        is_birth = place >= move.removed
        i, j = read(dyads, is_birth, place - is_birth * move.removed)
        return i, j, jnp.where(is_birth, jnp.int32(1), jnp.int32(-1))

    def is_next_legal(carry: tuple) -> Array:
        (i, j, sign), graph = toggle_at(carry[0]), carry[1]
        return (carry[0] < toggles) & (i != j) & (graph.has(i, j) == (sign < 0)) & chain.limits.may_vary(i, j)

    def make(carry: tuple) -> tuple:
        made, graph, change, full = carry
        i, j, sign = toggle_at(made)
        graph = lax.optimization_barrier(graph.toggle(i, j, sign))
        return made + 1, graph, change + sign * change_statistic(chain.terms, graph, i, j), full | graph.is_full()

    def undo(carry: tuple) -> tuple:
        i, j, sign = toggle_at(carry[0] - 1)
        return carry[0] - 1, carry[1].toggle(i, j, -sign)

    start = jnp.int32(0), state.graph, jnp.zeros_like(state.excess), state.overflowed
    made, graph, change, full = lax.while_loop(is_next_legal, make, start)

    def is_lawful(place: Array, so_far: Array) -> Array:
        return so_far & chain.limits.in_bounds(graph, *toggle_at(place)[:2], 0)

    accept = made == toggles
    if chain.limits.bounds is not None:
        accept = lax.fori_loop(jnp.int32(0), made * accept, is_lawful, accept)
    accept &= (
        uniform(words.word(0)) < jnp.exp(total(chain.limits.log_ratio(eta, tau, state.excess, change))) * move.hastings
    )
    accept, graph = lax.optimization_barrier((accept, graph))
    graph = lax.while_loop(lambda carry: carry[0] > 0, undo, (made * ~accept, graph))[1]

    def relist(place: Array, ends: Array) -> Array:
        return write(ends, read(move.new, place), read(move.slots, place))

    replaced = jnp.minimum(move.removed, move.added)
    ties = state.ties._replace(ends=lax.fori_loop(jnp.int32(0), replaced * accept, relist, state.ties.ends))
    if chain.trails is not None and chain.trails.resizes:
        i, j = read(move.new, replaced)
        ties = ties.toggle(Toggle(i, j, read(move.slots, replaced), (move.added - move.removed) * accept))
        full |= ties.count >= len(ties.ends)
    return State(graph, ties, jnp.where(accept, state.excess + change, state.excess), full)


def _if[T](condition: Array, change: Callable[[T], T], state: T) -> T:
    """A loop of one turn or none changes the state in place, where a branch might copy it."""
    return lax.fori_loop(jnp.int32(0), condition.astype(jnp.int32), lambda _, state: change(state), state)


def _by_kernel(
    chain: Chain, state: State, eta: Array, tau: Array, turn: Turn, idle: Toggle
) -> tuple[State, Toggle, Array]:
    """The state after one of the kernel's steps, the toggle that is still to be made in it, and the direction."""
    if isinstance(chain.kernel, Rewiring):
        assert state.ties is not None
        move = chain.kernel.propose(state.ties, turn.step, turn.words)
        return rewire(chain, state, eta, tau, move, turn.words), idle, turn.falling
    toggle, excess = step(chain, state, eta, tau, turn)
    return state._replace(excess=excess), toggle, turn.falling ^ (toggle.sign == 0)


def _along_trail(chain: Chain, state: State, eta: Array, tau: Array, words: Words) -> tuple[State, Array]:
    """The state after this step, if it is one for a trail; and whether it is."""
    trails = chain.trails
    assert trails is not None

    def follow(state: State) -> State:
        assert state.ties is not None
        return rewire(chain, state, eta, tau, trails.propose(state.ties, words), words)

    return _if(trails.is_next(words), follow, state), trails.is_next(words)


def _run(chain: Chain, state: State, stream: Array, schedule: Schedule, batched: bool) -> tuple[State, Array]:
    def stage(s: Array, carry: tuple[Array, State, Toggle, Array]) -> tuple[Array, State, Toggle, Array]:
        first, state, pending, records = carry
        eta, tau = jnp.split(read(schedule.natural, s), 2)
        substream, until = mix(stream + mix(s.astype(jnp.uint32))), first + read(schedule.steps, s)
        if chain.jumps is not None:
            state, pending = state.toggle(pending), pending._replace(sign=jnp.int32(0))
            state = chain.jumps.run(
                chain.terms, chain.limits, state, jnp.append(eta, tau), mix(substream), until - first
            )

        def advance(carry: _Walk) -> _Walk:
            # XLA copies an array that is read after it is written. So a toggle is applied at the start of the
            # next step, and the barrier keeps its writes from being fused into later reads.
            count, state, pending, falling = carry
            if not isinstance(chain.kernel, Rewiring):
                if batched:
                    state = state.toggle(pending)
                else:
                    state = lax.cond(pending.sign != 0, State.toggle, lambda state, _: state, state, pending)
                state = lax.optimization_barrier(state)
                count = chain.kernel.skip(state, substream, count)
            turn = Turn(count, lax.optimization_barrier(Words.at(substream, count)), falling)
            if chain.trails is None:
                return count + 1, *_by_kernel(chain, state, eta, tau, turn, pending)
            state, is_taken = _along_trail(chain, state, eta, tau, Words.at(mix(~substream), count))
            own = state, pending._replace(sign=jnp.int32(0)), falling
            return count + 1, *_if(~is_taken, lambda own: _by_kernel(chain, own[0], eta, tau, turn, own[1]), own)

        def unfinished(carry: _Walk) -> Array:
            # Under `vmap` a condition that differs between chains would select whole states on every step.
            return carry[0] < until if batched else (carry[0] < until) & ~carry[1].overflowed

        # With its direction drawn afresh, a stage as a whole is reversible, as the exchange algorithm needs.
        _, state, pending, _ = lax.while_loop(unfinished, advance, (first, state, pending, coin(mix(substream[0]))))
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


class Refresh(NamedTuple):
    """So many steps of a chain, such as one that moves only the data's unobserved dyads."""

    chain: Chain
    steps: Int[Numbers, ""]


def refresh(key: PRNGKeyArray, how: Refresh, state: State, natural: Array, batched: bool = False) -> State:
    """The state after those steps at the parameters `natural`."""
    schedule = Schedule(natural[None], jnp.asarray(how.steps)[None])
    return run(how.chain, state, jax.random.bits(key, (2,), jnp.uint32), schedule, batched=batched)[0]
