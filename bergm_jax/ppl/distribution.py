"""`ERGM`: a NumPyro distribution over networks."""

import copy
from collections.abc import Sequence
from typing import Any, ClassVar, NoReturn, Self

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray
from numpyro.distributions import Distribution, constraints

from bergm_jax.api import Model
from bergm_jax.errors import InputError
from bergm_jax.infer.likelihood.site import check_supported
from bergm_jax.infer.predict.drawing import Phase, check_phase
from bergm_jax.network import Network
from bergm_jax.network.limits import check_by_dyad
from bergm_jax.options import in_order, whole
from bergm_jax.ppl.drawing import after_steps, draw_networks

# NumPyro returns a trace's observed values from `jit` and `vmap`, which take pytrees alone.
jax.tree_util.register_static(Network)


class ERGM(Distribution):
    """The networks on a `Model`'s nodes, as adjacency matrices, at the coefficients `theta`.

    Its normaliser is unknown, so a model that observes it is sampled with `Exchange`. The Model's prior is not used.

        theta = numpyro.sample("theta", dist.Normal(0, 5).expand([3]))
        numpyro.sample("y", ERGM(model, theta), obs=model.network)

    Args:
        model: A `Model`, or a list of them with the same coefficients, which makes the last batch axis. The matrices
            of smaller networks are then padded with zeros.
        theta: The coefficients along the last axis, or a dict of them by name.
        tau: The taper's strength for each statistic, in the same form. By default it is the Model's.
        phase: As for `Model.simulate`: by default `sample` draws from the whole distribution, or raises.
        steps: If given, a draw is where a chain from the observed network stands after so many steps, unchecked.
    """

    arg_constraints: ClassVar = {"theta": constraints.real_vector}
    support = constraints.independent(constraints.boolean, 2)
    pytree_data_fields = ("theta", "tau")
    pytree_aux_fields = ("models", "phase", "steps")

    def __init__(
        self,
        model: Model | Sequence[Model],
        theta: Any,
        tau: Any = None,
        *,
        phase: Phase = "all",
        steps: int | None = None,
        validate_args: bool | None = None,
    ) -> None:
        self.models = _checked(model, tau is not None)
        for each in self.models:
            check_by_dyad(each.network, "An ERGM site", "Use SimulatedLikelihood.")
        check_phase(phase)
        self.phase = phase
        self.steps = None if steps is None else whole(steps, "steps", 1, 2**31 - 1)
        self.theta = _vector(theta, self.models[0].specification.names, "theta")
        statistics = self.models[0].specification.statistic_names
        self.tau = None if tau is None else _vector(tau, statistics, "tau", default=0.0)
        shapes = [
            self.theta.shape[:-1],
            getattr(self.tau, "shape", ())[:-1],
            () if isinstance(model, Model) else (len(model),),
        ]
        try:
            batch_shape = jnp.broadcast_shapes(*shapes)
        except ValueError:
            raise InputError(f"The batch shapes of theta, tau and the models do not broadcast: {shapes}.") from None
        size = max(each.network.n_nodes for each in self.models)
        super().__init__(batch_shape, (size, size), validate_args=validate_args)

    def expand(self, batch_shape: Sequence[int]) -> Self:
        """Still an `ERGM`, so that `Exchange` knows it inside a plate."""
        expanded = copy.copy(self)
        expanded._batch_shape = jnp.broadcast_shapes(self.batch_shape, tuple(batch_shape))
        return expanded

    def parameters(self) -> Float[Array, "*batch parameters"]:
        """θ, followed by τ if it was given, for each network of the batch."""
        parts = [self.theta] if self.tau is None else [self.theta, self.tau]
        return jnp.concatenate([jnp.broadcast_to(part, (*self.batch_shape, part.shape[-1])) for part in parts], -1)

    def sample(self, key: PRNGKeyArray, sample_shape: tuple[int, ...] = ()) -> Int[Array, "*shape nodes nodes"]:
        parameters, shape = self.parameters(), (*sample_shape, *self.batch_shape)
        parameters = jnp.broadcast_to(parameters, (*shape, parameters.shape[-1]))
        rows = parameters.reshape(-1, len(self.models), parameters.shape[-1])
        models = [each.specification for each in self.models]
        if self.steps is not None:
            return after_steps(key, models, rows, self.event_shape[0], self.steps).reshape(self.shape(sample_shape))
        return draw_networks(key, models, rows, self.event_shape[0], self.phase).reshape(self.shape(sample_shape))

    def log_prob(self, value: Any, intermediates: Any = None) -> NoReturn:
        raise InputError(
            "An ERGM's density has a normaliser that cannot be computed, so NUTS, SVI and log_likelihood cannot use"
            " it. Sample with MCMC(bergm_jax.Exchange(model), ...). For NUTS or SVI, make"
            " likelihood = bergm_jax.SimulatedLikelihood(model) and write numpyro.factor(name, likelihood(theta))."
        )

    def observed(self) -> Int[np.ndarray, "*batch nodes nodes"]:
        """The Models' own networks, as a value of this distribution."""
        matrices = np.zeros((len(self.models), *self.event_shape), np.int8)
        for matrix, each in zip(matrices, self.models, strict=True):
            matrix[: each.network.n_nodes, : each.network.n_nodes] = each.network.to_adjacency() == 1
        return np.broadcast_to(matrices if len(matrices) > 1 else matrices[0], self.shape())


def _checked(model: Any, has_tau: bool) -> tuple[Model, ...]:
    models = tuple(model) if isinstance(model, list | tuple) else (model,)
    if not models or not all(isinstance(each, Model) for each in models):
        raise InputError(f"ERGM takes a bergm_jax.Model, or a list of them; not a {type(model).__name__}.")
    models = tuple(each if has_tau else each.at_estimated_r for each in models)
    for each in models:
        check_supported(each.specification, "ERGM")
        if each.names != models[0].names or (has_tau and len(each.observed) != len(models[0].observed)):
            raise InputError(
                f"The models of one ERGM need the same coefficients, but one has {', '.join(models[0].names)} and"
                f" another {', '.join(each.names)}. Give each its own site."
            )
    return models


def _vector(given: Any, names: list[str], what: str, default: float | None = None) -> Array:
    given = in_order(given, names, what, default)
    if isinstance(given, list | tuple) and given and not isinstance(given[0], list | tuple):
        given = jnp.stack(jnp.broadcast_arrays(*given), axis=-1)
    vector = jnp.atleast_1d(jnp.array(given, float))
    if vector.shape[-1] != len(names):
        raise InputError(f"{what} needs one number for each of {', '.join(names)}; its shape is {vector.shape}.")
    return vector
