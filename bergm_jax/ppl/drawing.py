"""Networks drawn inside traced code, where the coefficients, and so the chain's speed, are not known beforehand."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bergm_jax.graph import Bitset
from bergm_jax.infer.concurrency import side_by_side
from bergm_jax.infer.path import independent_fit
from bergm_jax.infer.stacking import grouped
from bergm_jax.infer.tabulated import Link
from bergm_jax.infer.vectorising import vmappable
from bergm_jax.model.density import Numbers
from bergm_jax.model.specification import Specification
from bergm_jax.simulate.chain import Chain, Schedule, run
from bergm_jax.simulate.mixing import sweep
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import Room, State

_RECORDS = 64
_MAX_DOUBLINGS = 7
# Records that are correlated by less than this span about twenty relaxation times.
_MIXED = 0.7


class Source(NamedTuple):
    chain: Chain
    observed: State
    link: Link
    thin: Int[Numbers, ""]  # the steps between records, at first


_SOURCES: WeakKeyDictionary[Specification, Source] = WeakKeyDictionary()


def _source(model: Specification) -> Source:
    simulator = Simulator(model, model.mapping.linear @ independent_fit(model)[0], np.random.default_rng(0))
    # Traced code cannot start again with more room, so there is room for every tie.
    simulator.room = Room(simulator.room.ties and 1 << model.network.n_dyads.bit_length(), None)
    link, thin = Link(model.mapping, model.tau), np.int32(max(sweep(simulator), 32))
    return jax.device_get(Source(simulator.chain, simulator.start(), link, thin))


def _draw(key: PRNGKeyArray, source: Source, parameters: Array, steps: int | None, size: int, batched: bool) -> Array:
    """Double the run until no statistic remembers its past, then run on: the stop must not choose the network."""
    natural = (source.link if len(parameters) == source.link.width else source.link._replace(tau=None))(parameters)

    def advance(carry: tuple[Array, State, Array, Array]) -> tuple[Array, State, Array, Array]:
        count, state, thin, stage = carry  # stage 0 is measuring, 1 the last run, and 2 done
        lengths = jnp.full(_RECORDS, thin) * ((stage == 0) | (jnp.arange(_RECORDS) < _RECORDS // 2))
        stream = jax.random.bits(jax.random.fold_in(key, count), (2,), jnp.uint32)
        schedule = Schedule(jnp.broadcast_to(natural, (_RECORDS, len(natural))), lengths)
        state, excess = run(source.chain, state, stream, schedule, batched=batched)
        mixed = ((jnp.diff(excess, axis=0) ** 2).mean(0) >= 2 * (1 - _MIXED) * excess.var(0) - 1e-6).all()
        done = (stage > 0) | mixed | (count >= _MAX_DOUBLINGS)
        return count + 1, state, jnp.where(done, thin, 2 * thin), stage + done

    thin, stage = (source.thin, 0) if steps is None else (-(-2 * steps // _RECORDS), 1)
    start = jnp.int32(0), source.observed, jnp.int32(thin), jnp.int32(stage)
    graph = lax.while_loop(lambda carry: carry[3] < 2, advance, start)[1].graph
    assert isinstance(graph, Bitset)
    matrix = ((graph.bits[0, :size, :, None] >> jnp.arange(32, dtype=jnp.uint32)) & 1).astype(jnp.int8)
    matrix = matrix.reshape(len(matrix), -1)[:, :size]
    return jnp.pad(matrix, (0, size - len(matrix)))


@partial(jax.jit, static_argnames=("steps", "size"))
def _draw_group(key: PRNGKeyArray, sources: Source, parameters: Array, steps: int | None, size: int) -> Array:
    one = vmappable(partial(_draw, steps=steps, size=size))
    return jax.vmap(jax.vmap(one), (0, None, 0))(jax.random.split(key, parameters.shape[:2]), sources, parameters)


def draw_networks(
    key: PRNGKeyArray,
    models: Sequence[Specification],
    parameters: Float[Array, "draws models parameters"],
    size: int,
    steps: int | None,
) -> Int[Array, "draws models size size"]:
    """Adjacency matrices, padded to `size` nodes."""
    if new := [model for model in models if model not in _SOURCES]:
        _SOURCES.update(zip(new, side_by_side(_source, new), strict=True))
    groups = grouped([_SOURCES[model] for model in models])
    parts = [
        _draw_group(own, sources, parameters[:, places], steps, size)
        for own, (places, sources) in zip(jax.random.split(key, len(groups)), groups, strict=True)
    ]
    return jnp.concatenate(parts, axis=1)[:, np.argsort(np.concatenate([places for places, _ in groups]))]
