"""Networks drawn inside traced code: by the host, which can weigh phases and refuse, or by a chain of given length."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple
from weakref import WeakKeyDictionary

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bergm_jax.errors import InputError
from bergm_jax.graph import Bitset
from bergm_jax.infer.normaliser.base import Link
from bergm_jax.infer.normaliser.path_sampling import independent_fit
from bergm_jax.infer.predict.drawing import Phase, at_each
from bergm_jax.model.density import Natural, Numbers
from bergm_jax.model.specification import Specification
from bergm_jax.runtime.batching import grouped
from bergm_jax.runtime.threads import side_by_side
from bergm_jax.runtime.vectorising import vmappable
from bergm_jax.simulate.chain import Chain, Schedule, run
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import Capacity, State


class Source(NamedTuple):
    chain: Chain
    observed: State
    link: Link


_SOURCES: WeakKeyDictionary[Specification, Source] = WeakKeyDictionary()


def _source(model: Specification) -> Source:
    simulator = Simulator(model, model.mapping.linear @ independent_fit(model)[0], np.random.default_rng(0))
    # Traced code cannot start again with more room, so there is room for every tie.
    simulator.capacity = Capacity(simulator.capacity.ties and 1 << model.network.n_dyads.bit_length(), None)
    return jax.device_get(Source(simulator.chain, simulator.start(), Link(model.mapping, model.tau)))


def _natural(link: Link, parameters: Float[Numbers, "*points parameters"]) -> Natural:
    return (link if parameters.shape[-1] == link.width else link._replace(tau=None))(parameters)


def _draw(key: PRNGKeyArray, source: Source, parameters: Array, steps: int, size: int, batched: bool) -> Array:
    schedule = Schedule(_natural(source.link, parameters)[None], jnp.full(1, steps, jnp.int32))
    graph = run(source.chain, source.observed, jax.random.bits(key, (2,), jnp.uint32), schedule, batched=batched)[
        0
    ].graph
    assert isinstance(graph, Bitset)
    matrix = ((graph.bits[0, :size, :, None] >> jnp.arange(32, dtype=jnp.uint32)) & 1).astype(jnp.int8)
    matrix = matrix.reshape(len(matrix), -1)[:, :size]
    return jnp.pad(matrix, (0, size - len(matrix)))


@partial(jax.jit, static_argnames=("steps", "size"))
def _draw_group(key: PRNGKeyArray, sources: Source, parameters: Array, steps: int, size: int) -> Array:
    one = vmappable(partial(_draw, steps=steps, size=size))
    return jax.vmap(jax.vmap(one), (0, None, 0))(jax.random.split(key, parameters.shape[:2]), sources, parameters)


def after_steps(
    key: PRNGKeyArray,
    models: Sequence[Specification],
    parameters: Float[Array, "draws models parameters"],
    size: int,
    steps: int,
) -> Int[Array, "draws models size size"]:
    """Adjacency matrices, padded to `size` nodes, of chains that take so many steps from the observed networks."""
    if new := [model for model in models if model not in _SOURCES]:
        _SOURCES.update(zip(new, side_by_side(_source, new), strict=True))
    groups = grouped([_SOURCES[model] for model in models])
    parts = [
        _draw_group(own, sources, parameters[:, places], steps, size)
        for own, (places, sources) in zip(jax.random.split(key, len(groups)), groups, strict=True)
    ]
    return jnp.concatenate(parts, axis=1)[:, np.argsort(np.concatenate([places for places, _ in groups]))]


def _on_host(
    models: Sequence[Specification], size: int, phase: Phase, seeds: np.ndarray, parameters: np.ndarray
) -> np.ndarray:
    """Under `vmap` the arrays have further leading axes, and all their rows are drawn together."""
    rows = np.asarray(parameters, float).reshape(-1, *parameters.shape[-2:])
    if not np.isfinite(rows).all():
        raise InputError(
            "An ERGM cannot be sampled at coefficients that are not finite. Check the sites that give them."
        )
    matrices = np.zeros((len(rows), len(models), size, size), np.int8)
    generators = np.random.default_rng(np.ravel(seeds)).spawn(len(models))

    def fill(place: int) -> None:
        model = models[place]
        natural = _natural(Link(model.mapping, model.tau), rows[:, place])
        for matrix, ties in zip(matrices[:, place], at_each(model, natural, generators[place], phase), strict=True):
            matrix[*ties.T] = 1
            matrix |= matrix.T * (not model.network.directed)

    side_by_side(fill, range(len(models)))
    return matrices.reshape(*parameters.shape[:-1], size, size)


def draw_networks(
    key: PRNGKeyArray,
    models: Sequence[Specification],
    parameters: Float[Array, "draws models parameters"],
    size: int,
    phase: Phase,
) -> Int[Array, "draws models size size"]:
    """Adjacency matrices, padded to `size` nodes. In traced code JAX passes a refusal on as its own error."""
    draw, arguments = partial(_on_host, models, size, phase), (jax.random.bits(key, (4,), jnp.uint32), parameters)
    if not any(isinstance(each, jax.core.Tracer) for each in arguments):
        return jnp.asarray(draw(*map(np.asarray, arguments)))
    shape = jax.ShapeDtypeStruct((*parameters.shape[:-1], size, size), jnp.int8)
    return jax.pure_callback(draw, shape, *lax.stop_gradient(arguments), vmap_method="broadcast_all")
