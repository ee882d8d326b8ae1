"""`Exchange`: the NumPyro kernel for models that observe an `ERGM`."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, PRNGKeyArray
from numpyro.infer.mcmc import MCMCKernel
from numpyro.infer.util import constrain_fn
from numpyro.util import is_prng_key

from bergm_jax.errors import InputError, suggest
from bergm_jax.graph.xla import copied
from bergm_jax.infer.coordinates.joint import Frame
from bergm_jax.infer.likelihood.site import Site
from bergm_jax.infer.mcmc.base import Tuned, adapted_if
from bergm_jax.infer.mcmc.exchange import OUTGROWN
from bergm_jax.infer.methods import METHODS, named
from bergm_jax.infer.problem import JointProblem, Request
from bergm_jax.model.specification import Specification
from bergm_jax.options import MAX_ESS, generator, one_of, whole
from bergm_jax.ppl.program import AsMatrices, Program
from bergm_jax.runtime.threads import untraced, working


@jax.tree_util.register_static
@dataclass(frozen=True)
class _Identity:
    """What a tuning is for. As a part of the state, it keeps NumPyro from reusing a step compiled for another."""

    program: str
    models: tuple[Specification, ...]


class ExchangeState(NamedTuple):
    """Any of these may be named in `extra_fields`."""

    z: dict[str, Array]  # the latent sites, unconstrained
    i: Array
    accept_prob: Array
    mean_accept_prob: Array
    diverging: Array
    overflowed: Array
    reach: Array
    inner: Any  # the state of the engine's kernel
    rng_key: PRNGKeyArray
    identity: _Identity


class _Tuned(NamedTuple):
    identity: _Identity
    program: Program
    engine: Tuned
    remaining: np.ndarray
    conditional: Frame  # of the remaining coordinates


class Exchange(MCMCKernel):
    """The exchange algorithm, for any NumPyro model with continuous latent sites and observed `ERGM` sites.

        mcmc = MCMC(Exchange(numpyro_model), num_warmup=100, num_samples=2000)

    It tunes itself before the first step, and raises `DegeneracyError` as `Model.fit` does. Each step moves all
    sites together, and then runs NUTS on those that no ERGM depends on.

    Args:
        model: The NumPyro model.
        method: "auto" uses a network's exact likelihood where it has one; "exchange" always simulates. "simulated"
            does all its simulating beforehand, as `Model.fit` does, so its steps are cheap.
        ess: With "simulated", the independent draws that those simulations must be worth. No run is worth more.
        seed: For the tuning, which all chains share. The draws follow the key that is given to `MCMC.run`.
    """

    sample_field = "z"
    default_fields = ("z", "diverging", "accept_prob")

    def __init__(self, model: Callable, *, method: str = "auto", ess: float = 4000, seed: int = 0) -> None:
        if not callable(model):
            raise InputError(f"Exchange takes a NumPyro model, which is a function; not a {type(model).__name__}.")
        one_of(method, "method", ("auto", *(each.name for each in METHODS if each.tune)))
        generator(seed)
        self._model, self._method, self._ess, self._seed = model, method, whole(ess, "ess", 1, MAX_ESS), seed
        self._tuned: _Tuned | None = None
        self._num_warmup = 0

    @property
    def model(self) -> Callable:
        return AsMatrices(self._model)

    def _call(self, model_args: tuple, model_kwargs: dict | None) -> Callable[[], Any]:
        arguments, keywords = copied((model_args, model_kwargs or {}))
        return partial(self.model, *arguments, **keywords)

    def _tune(self, model_args: tuple, model_kwargs: dict | None) -> _Tuned:
        _refuse_traced((model_args, model_kwargs))
        program, networks = Program.read(self._call(model_args, model_kwargs))
        identity = _Identity(program.digest(), tuple(each.model for each in networks))
        if self._tuned is not None and self._tuned.identity == identity:
            return self._tuned
        request = Request(generator(self._seed), self._ess, method=self._method)
        sites = [
            Site(name, model, own, free_taper, request.allows_exact)
            for (name, model, free_taper), own in zip(networks, request.rng.spawn(len(networks)), strict=True)
        ]
        tune = named("exchange" if self._method == "auto" else self._method).tune
        assert tune is not None
        engine, remaining = tune(JointProblem(request, [], program, sites, np.zeros(program.size))), program.remaining()
        return _Tuned(identity, program, engine, remaining, engine.frame.given_others(remaining))

    def init(
        self, rng_key: PRNGKeyArray, num_warmup: int, init_params: Any, model_args: tuple, model_kwargs: dict | None
    ) -> ExchangeState:
        if isinstance(rng_key, jax.core.Tracer):  # as under `pmap`; the tuning is host code, and must step outside
            tuned = untraced(partial(self._tune, model_args, model_kwargs))
        else:
            with working():
                tuned = self._tune(model_args, model_kwargs)
        self._tuned = tuned
        self._num_warmup, names = num_warmup, [name for name, _ in tuned.program.shapes]
        for name in init_params or {}:
            if name not in names:
                raise InputError(f"init_params names {name!r}, which is not a latent site. {suggest(name, names)}")

        def start(key: PRNGKeyArray, given: dict[str, Array]) -> ExchangeState:
            key, for_start = jax.random.split(key)
            z = tuned.program.sites(jax.random.choice(for_start, jnp.asarray(tuned.engine.starts, float)))
            z |= {name: jnp.asarray(value, float).reshape(z[name].shape) for name, value in given.items()}
            zero, no = jnp.zeros(()), jnp.bool_(False)
            inner = jax.tree.map(jnp.asarray, tuned.engine.kernel.init(tuned.program.flatten(z)))
            return ExchangeState(z, jnp.int32(0), zero, zero, no, no, jnp.ones(()), inner, key, tuned.identity)

        return jax.jit(start if is_prng_key(rng_key) else jax.vmap(start))(rng_key, init_params or {})

    def sample(self, state: ExchangeState, model_args: tuple, model_kwargs: dict | None) -> ExchangeState:
        assert self._tuned is not None, "`init` must be called before `sample`."
        _refuse_traced((model_args, model_kwargs))
        step = partial(_step, tuned=self._tuned, num_warmup=self._num_warmup)
        return step(state) if is_prng_key(state.rng_key) else jax.vmap(step)(state)

    def postprocess_fn(self, model_args: tuple, model_kwargs: dict | None) -> Callable:
        return partial(constrain_fn, self._call(model_args, model_kwargs), (), {}, return_deterministic=True)

    def get_diagnostics_str(self, state: ExchangeState) -> str:
        return f"acc. prob={state.mean_accept_prob:.2f}"


def _refuse_traced(arguments: Any) -> None:
    if any(isinstance(each, jax.core.Tracer) for each in jax.tree.leaves(arguments)):
        raise InputError(
            "Exchange tunes itself to the model's arguments, so they cannot be traced. Drop jit_model_args."
        )


def _step(state: ExchangeState, tuned: _Tuned, num_warmup: int) -> ExchangeState:
    key, for_exchange, for_rest = jax.random.split(state.rng_key, 3)
    kernel, warming = jax.tree.map(jnp.asarray, tuned.engine.kernel), state.i < num_warmup
    inner, stats = kernel.step(for_exchange, state.inner._replace(position=tuned.program.flatten(state.z)))
    inner = adapted_if(warming, kernel, inner, stats, state.i)
    diverging, overflowed, outgrown = (
        stats.get(name, jnp.bool_(False)) for name in ("diverging", "overflowed", "outgrown")
    )
    z, rate = eqx.error_if(inner.position, outgrown, OUTGROWN), stats["acceptance_rate"]
    if len(tuned.remaining):
        z, diverged = _nuts_on_remaining(for_rest, tuned, z)
        diverging |= diverged
    count = jnp.where(warming, state.i, state.i - num_warmup) + 1
    return ExchangeState(
        z=tuned.program.sites(z),
        i=state.i + 1,
        accept_prob=rate,
        mean_accept_prob=state.mean_accept_prob + (rate - state.mean_accept_prob) / count,
        diverging=diverging,
        overflowed=overflowed,
        reach=getattr(inner, "reach", state.reach),
        inner=inner,
        rng_key=key,
        identity=state.identity,
    )


def _nuts_on_remaining(key: PRNGKeyArray, tuned: _Tuned, z: Array) -> tuple[Array, Array]:
    """The networks' likelihoods are constant in these coordinates, so nothing is simulated."""
    import blackjax

    frame = tuned.conditional._replace(centre=z[tuned.remaining])

    def placed(x: Array) -> Array:
        return z.at[tuned.remaining].set(frame.place(x))

    log_density = jax.jit(lambda x: tuned.program.evaluate(placed(x)).log_density)
    nuts = blackjax.nuts(log_density, jnp.asarray(tuned.engine.step_size), jnp.ones(len(tuned.remaining)))
    state, info = nuts.step(key, nuts.init(jnp.zeros(len(tuned.remaining))))
    return placed(state.position), info.is_divergent
