"""A posterior in which any number of networks take their parameters from the rest of a model."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float

from bergm_jax.infer.normaliser.table import Tabulated, bucketed
from bergm_jax.model.density import Numbers, namespace
from bergm_jax.model.prior import Prior
from bergm_jax.runtime.batching import Group

_MAX_DENSE = 128  # coordinates whose correlations a frame learns; more would need a longer warm-up
_CLIFF = 500.0  # nats: half of the error in energy that BlackJAX calls a divergence


class Point(NamedTuple):
    parameters: Float[Numbers, "networks width"]  # each network's own, then padding
    log_density: Float[Numbers, ""]  # of everything but the networks
    values: Any = None  # what is to be recorded


class Joint(eqx.Module):
    """The rest of the model, in coordinates z that range over the whole real line."""

    @abstractmethod
    def evaluate(self, z: Float[Array, " dimensions"]) -> Point: ...

    def fold(self, position: Array) -> Array:
        """The z of a position as the model's user writes it."""
        return position

    def unfold(self, z: Array) -> Array:
        return z

    def refined(self, tables: Sequence[Tabulated], draws: Float[np.ndarray, "draws networks width"]) -> Self:
        """The same model in coordinates that suit these likelihoods where these posterior draws lie."""
        return self


class OneNetwork(Joint):
    """Positions are in the coordinates of `prior`, whose density gives way to `log_prior` if there is one."""

    prior: Prior
    log_prior: Callable[[Array], Array] | None = eqx.field(default=None, static=True)

    def evaluate(self, z: Array) -> Point:
        theta, log_density = self.prior.evaluate(z)
        log_density = log_density if self.log_prior is None else jnp.sum(self.log_prior(theta))
        return Point(theta[None], log_density, {"theta": theta})


class Density(NamedTuple):
    joint: Joint
    tables: list[Group[Tabulated]]

    @classmethod
    def of(cls, joint: Joint, tables: Sequence[Tabulated]) -> "Density":
        return cls(joint, bucketed(tables, max(table.width for table in tables)))

    def __call__(self, z: Float[Array, " dimensions"]) -> Float[Array, ""]:
        parameters, log_density, _ = self.joint.evaluate(z)
        for places, tables in self.tables:
            log_density -= jax.vmap(Tabulated.__call__)(tables, _rows(parameters, places, tables)).sum()
        return log_density

    @property
    def cells(self) -> int:
        """Of all its tables. A trajectory takes about as long for each as a network chain takes for a step."""
        return sum(group.stacked.own.features.size for group in self.tables)

    def is_cut_off(self, points: Float[Array, "points dimensions"]) -> Bool[Array, ""]:
        """Whether another phase rules out one of these. The density has a cliff there, at which diverging is right."""

        def loss(z: Array) -> Array:
            parameters = self.joint.evaluate(z).parameters
            cut = (group for group in self.tables if group.stacked.phases is not None)
            return sum((jax.vmap(Tabulated.cut)(t, _rows(parameters, at, t)).sum() for at, t in cut), jnp.zeros(()))

        is_inexact = any(group.stacked.phases is not None for group in self.tables)
        return (jax.vmap(loss)(points) > _CLIFF).any() if is_inexact else jnp.bool_(False)

    def approximated(self, parameters: Float[Array, "networks width"]) -> Float[Array, ""]:
        """The sum of log Z, other phases aside, over the networks whose tables are not exact."""
        inexact = ((at, t._replace(phases=None)) for at, t in self.tables if t.phases is not None)
        return sum(
            (jax.vmap(Tabulated.__call__)(t, _rows(parameters, at, t)).sum() for at, t in inexact), jnp.zeros(())
        )


def _rows(parameters: Array, places: Array, tables: Tabulated) -> Array:
    return parameters[places, : tables.width]


class Frame(NamedTuple):
    """Coordinates x in which the posterior is about standard normal: dense in the first few, then one scale each."""

    centre: Float[Numbers, " dimensions"]
    head: Float[Numbers, "dense dense"]
    tail: Float[Numbers, " rest"]

    @classmethod
    def unit(cls, centre: np.ndarray, dense: int | None = None) -> "Frame":
        dense = min(len(centre), _MAX_DENSE) if dense is None else dense
        return cls(centre, np.eye(dense), np.ones(len(centre) - dense))

    def place(self, x: Float[Numbers, "*points dimensions"]) -> Float[Numbers, "*points dimensions"]:
        parts = [x[..., : len(self.head)] @ self.head.T, x[..., len(self.head) :] * self.tail]
        return self.centre + namespace(x).concatenate(parts, axis=-1)

    def standardise(self, z: np.ndarray) -> np.ndarray:
        head, tail = np.split(z - self.centre, [len(self.head)], axis=-1)
        return np.hstack([np.linalg.solve(self.head, head.T).T, tail / self.tail])

    def fitted(self, z: np.ndarray) -> tuple["Frame", float]:
        """The frame of these draws, and the largest factor by which a scale changed."""
        x, dense = self.standardise(z), len(self.head)
        spread = np.maximum(x.std(0), 1e-3)
        centred, doubt = (x - x.mean(0))[:, :dense], 2 * dense / (len(z) + 2 * dense)
        root = np.linalg.cholesky((1 - doubt) * centred.T @ centred / len(z) + doubt * np.diag(spread[:dense] ** 2))
        stretch = np.append(np.linalg.svd(root, compute_uv=False), spread[dense:])
        return Frame(z.mean(0), self.head @ root, self.tail * spread[dense:]), np.exp(np.abs(np.log(stretch)).max())

    def given_others(self, free: np.ndarray) -> "Frame":
        """The frame of the sorted coordinates `free` when the others are held."""
        dense, rest = free[free < len(self.head)], free[free >= len(self.head)] - len(self.head)
        inverse = np.linalg.qr(np.linalg.inv(self.head)[:, dense], mode="r")
        return Frame(self.centre[free], np.linalg.inv(inverse), self.tail[rest])
