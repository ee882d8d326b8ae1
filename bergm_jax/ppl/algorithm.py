"""The exchange algorithm in BlackJAX's form."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray
from numpyro.distributions import biject_to

from bergm_jax.api import Model
from bergm_jax.errors import InputError
from bergm_jax.infer.coordinates.joint import OneNetwork
from bergm_jax.infer.likelihood.site import Site, check_supported
from bergm_jax.infer.mcmc.exchange import OUTGROWN
from bergm_jax.infer.mcmc.tuning import tune_exchange
from bergm_jax.infer.pilot.mode import pseudo_mode
from bergm_jax.infer.problem import JointProblem, Request
from bergm_jax.model.prior import Prior
from bergm_jax.options import generator, in_order
from bergm_jax.runtime.threads import working

if TYPE_CHECKING:
    from blackjax import SamplingAlgorithm


class State(NamedTuple):
    position: Float[Array, " coefficients"]
    completed: list  # the network with its unobserved dyads filled in, if it has any


class Info(NamedTuple):
    acceptance_rate: Float[Array, ""]
    is_accepted: Bool[Array, ""]
    is_divergent: Bool[Array, ""]
    overflowed: Bool[Array, ""]  # an auxiliary network outgrew its storage, in a move that was hopeless anyway


def exchange_algorithm(
    model: Model, logprior_fn: Callable[[Array], Array] | None = None, *, seed: int = 0
) -> "SamplingAlgorithm":
    """A tuned kernel for a Model's coefficients, whose `init` and `step` are pure and work under `jit` and `vmap`.

        algorithm = exchange_algorithm(model)
        state, info = algorithm.step(key, algorithm.init(model.mple().coef.to_numpy()))

    Positions are the coefficients. `logprior_fn` is a differentiable function of them that takes the place of the
    Model's prior. `init(None)` starts at the posterior's centre.
    """
    from blackjax import SamplingAlgorithm

    if not isinstance(model, Model):
        raise InputError(f"exchange_algorithm takes a bergm_jax.Model; not a {type(model).__name__}.")
    rng, specification = generator(seed), model.at_estimated_r.specification
    check_supported(specification, "exchange_algorithm")

    with working():
        prior = specification.prior
        if logprior_fn is None:
            specification.check_identified()
        start = pseudo_mode(specification, prior).centre
        if logprior_fn is not None:
            prior, start = Prior.flat(len(start)), prior.evaluate(start)[0]
        site = Site("", specification, rng.spawn(1)[0], exact=False)
        problem = JointProblem(Request(rng), specification.names, OneNetwork(prior, logprior_fn), [site], start)
        kernel, starts, *_ = tune_exchange(problem)

    def init(position: Array | None, rng_key: PRNGKeyArray | None = None) -> State:
        position = prior.evaluate(starts)[0].mean(0) if position is None else position
        position = jnp.asarray(in_order(position, specification.names, "The position"), float)
        if position.shape != starts.shape[1:]:
            raise InputError(f"The position needs one number for each of {', '.join(specification.names)}.")
        return jax.tree.map(jnp.asarray, State(position, kernel.init(position).completed))

    def step(rng_key: PRNGKeyArray, state: State) -> tuple[State, Info]:
        own = jax.tree.map(jnp.asarray, kernel)
        new, stats = own.step(rng_key, own.init(_free(prior, state.position))._replace(completed=state.completed))
        position = jnp.where(stats["accepted"], prior.evaluate(new.position)[0], state.position)
        info = Info(*(stats[name] for name in ("acceptance_rate", "accepted", "diverging", "overflowed")))
        return State(eqx.error_if(position, stats["outgrown"], OUTGROWN), new.completed), info

    return SamplingAlgorithm(init, step)  # type: ignore[arg-type]


def _free(prior: Prior, theta: Array) -> Array:
    """The prior's coordinates of `theta`."""
    for distribution, place in zip(prior.distributions, prior.places, strict=True):
        theta = theta.at[np.array(place)].set(biject_to(distribution.support).inv(theta[np.array(place)]))
    return theta
