"""log Z as a table that traced code can differentiate, in one form for every way of knowing it."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bergm_jax.infer.normaliser.base import LogNormaliser
from bergm_jax.infer.normaliser.phases.weights import Bounds, Phases
from bergm_jax.model.density import NOTHING, LogValue, Numbers, log_sum_exp, namespace
from bergm_jax.model.factorised import Factorised, Quadratic
from bergm_jax.runtime.batching import Group, grouped

_CELLS = 1 << 20  # of the logits that the host holds at once
_BOUNDS_STEP = 128  # bounds are padded to a multiple of this, so that finding more seldom means a new compilation


def combination(parts: Sequence[Quadratic], weights: Sequence[float]) -> Quadratic:
    value, gradient, information = (np.tensordot(weights, np.stack(each), 1) for each in zip(*parts, strict=True))
    return Quadratic(float(value), gradient, information)


class Parabola(NamedTuple):
    centre: Float[Numbers, " parameters"]
    level: Float[Numbers, ""]
    slope: Float[Numbers, " parameters"]
    curvature: Float[Numbers, "parameters parameters"]

    @classmethod
    def zero(cls, size: int) -> "Parabola":
        return cls(np.zeros(size), np.zeros(()), np.zeros(size), np.zeros((size, size)))

    def __call__(self, x: Float[Numbers, "*points parameters"]) -> Float[Numbers, "*points"]:
        shift = x - self.centre
        return self.level + (shift * (self.slope + (self.curvature * shift[..., None, :]).sum(-1) / 2)).sum(-1)


class Table(NamedTuple):
    """Z is a product of factors, each a weighted sum over states of exp(x · features).

    Independent dyads are many factors with two or four states. An enumeration, or a sample of simulated networks, is
    one factor with many. A table that is not exact may add a `parabola` to log Z.
    """

    features: Float[Numbers, "features factors states"]
    log_weights: Float[Numbers, "factors states"]
    counts: Float[Numbers, " factors"]
    parabola: Parabola | None = None

    @classmethod
    def of_networks(cls, features: Float[np.ndarray, "networks features"], log_weights: np.ndarray) -> "Table":
        return cls(features.T[:, None], log_weights[None], np.ones(1))

    @classmethod
    def of_dyads(cls, likelihood: Factorised) -> "Table":
        features = np.pad(likelihood.alternatives, ((0, 0), (1, 0), (0, 0))).transpose(2, 0, 1)
        offset = np.broadcast_to(likelihood.offset, likelihood.alternatives.shape[:2])
        return cls(features, np.pad(offset, ((0, 0), (1, 0))), likelihood.counts)

    def logits(self, x: Float[Numbers, "*points features"]) -> Float[Numbers, "*points factors states"]:
        return namespace(x).tensordot(x, self.features, 1) + self.log_weights

    def __call__(self, x: Float[Numbers, "*points features"]) -> Float[Numbers, "*points"]:
        """log Z: at one point in traced code, or at many on the host."""
        total: LogValue
        if namespace(x) is np:
            blocks = np.array_split(x, 1 + len(x) * self.log_weights.size // _CELLS)
            total = np.concatenate([log_sum_exp(self.logits(block)) @ self.counts for block in blocks])
        else:
            total = _log_product(x, self.features, self.log_weights, self.counts)
        return total if self.parabola is None else total + self.parabola(x)

    def expand(self, x: Float[np.ndarray, " features"]) -> Quadratic:
        """−log Z near `x`, on the host."""
        logits, extra, features = self.logits(x), self.parabola or Parabola.zero(len(x)), self.features
        log_z = log_sum_exp(logits)
        weights = np.exp(logits - log_z[:, None])
        means = (weights * features).sum(-1)
        spread = ((features - means[..., None]) * np.sqrt(weights * self.counts[:, None])).reshape(len(x), -1)
        slope = means @ self.counts + extra.slope + extra.curvature @ (x - extra.centre)
        return Quadratic(-log_z @ self.counts - extra(x), -slope, spread @ spread.T + extra.curvature)

    def padded(self, width: int, factors: int, states: int) -> "Table":
        return Table(
            _grown(self.features, width, factors, states),
            _grown(self.log_weights, factors, states, fill=NOTHING),
            _grown(self.counts, factors),
            self.parabola and Parabola(*(_grown(part, *[width] * part.ndim) for part in self.parabola)),
        )


class Tabulated(LogNormaliser[Table]):
    """It is exact if it has no `phases`. Only a curved model's has a `link`."""

    @property
    def width(self) -> int:
        return self.own.features.shape[-3] if self.link is None else self.link.width

    def expand(self, x: Float[np.ndarray, " parameters"]) -> Quadratic:
        """The log-likelihood near `x`, other phases aside, with a curvature that is made non-negative."""
        if self.link is not None:
            value, gradient, information = self._replace(link=None).expand(self.link(x))
            jacobian = self.link.jacobian(x)
            return Quadratic(value, jacobian @ gradient, jacobian @ information @ jacobian.T)
        whole = self.own.expand(x)
        if self.given is None:
            return whole
        value, gradient, information = combination([whole, self.given.expand(x)], [1, -1])
        scale = np.sqrt(np.diag(whole.information)) + 1e-12
        curvatures, axes = np.linalg.eigh(information / np.outer(scale, scale))
        return Quadratic(value, gradient, (axes * np.maximum(curvatures, 0)) @ axes.T * np.outer(scale, scale))

    def padded(self, width: int, factors: int, states: int, bounds: int) -> "Tabulated":
        rows = width if self.link is None else len(self.own.features)
        return self._replace(
            own=self.own.padded(rows, factors, states),
            phases=self.phases and _padded_phases(self.phases, bounds, rows),
            given=self.given and self.given.padded(rows, 1, states),
        )


def _padded_phases(phases: Phases, size: int, width: int) -> Phases:
    bounds, profiles = phases
    return Phases(
        Bounds(_grown(bounds.features, size, width), _grown(bounds.entropy, size, fill=NOTHING)),
        profiles._replace(features=_grown(profiles.features, *profiles.log_weights.shape, width)),
    )


def _room_for_bounds(phases: Phases | None) -> int:
    return 0 if phases is None else _BOUNDS_STEP * (1 + len(phases.bounds.entropy) // _BOUNDS_STEP)


def with_spare_bounds(phases: Phases | None) -> Phases | None:
    """The same phases in a shape that other models share, and with it a compiled program."""
    return phases and _padded_phases(phases, _room_for_bounds(phases), phases.bounds.features.shape[1])


def _with_slope(x: Array, features: Array, log_weights: Array, counts: Array) -> tuple[Array, Array]:
    if len(x) <= 16:  # XLA fuses these products with what follows, and a matrix product it does not
        logits = sum((x[k] * features[k] for k in range(len(x))), log_weights)
    else:
        logits = jnp.tensordot(x, features, 1) + log_weights
    top = jax.lax.stop_gradient(logits.max(-1))
    weights = jnp.exp(logits - top[:, None])
    totals = weights.sum(-1)
    slope = features.reshape(len(x), -1) @ (weights * (counts / totals)[:, None]).ravel()
    return (counts * (top + jnp.log(totals))).sum(), slope


@jax.custom_jvp
def _log_product(x: Array, features: Array, log_weights: Array, counts: Array) -> Array:
    """Differentiable in `x` alone. The gradient is the mean of the features: under half the cost of autodiff's."""
    return _with_slope(x, features, log_weights, counts)[0]


@_log_product.defjvp
def _log_product_jvp(primals: tuple, tangents: tuple) -> tuple[Array, Array]:
    value, slope = _with_slope(*primals)
    return value, (slope * tangents[0]).sum()


def _grown(array: np.ndarray, *shape: int, fill: float = 0) -> np.ndarray:
    result = np.full(shape, fill, float)
    result[tuple(map(slice, array.shape))] = array
    return result


def bucketed(tables: Sequence[Tabulated], parameters: int) -> list[Group[Tabulated]]:
    """Tables whose sizes are within a factor of about four are padded alike."""

    def bucket(table: Tabulated) -> tuple:
        return table.phases is None, *(max(size - 1, 1).bit_length() // 2 for size in table.own.log_weights.shape)

    largest: dict[tuple, np.ndarray] = {}
    for table in tables:
        bounds = _room_for_bounds(table.phases)
        largest[bucket(table)] = np.maximum(largest.get(bucket(table), 0), (*table.own.log_weights.shape, bounds))
    return grouped([table.padded(parameters, *largest[bucket(table)]) for table in tables])
