"""log Z as a differentiable function of the natural parameters, in one form for every way of knowing it."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bergm_jax.infer.normaliser.phases.weights import Bounds, Phases
from bergm_jax.model.coefficients import Coefficients
from bergm_jax.model.density import NOTHING, Numbers, log_sum_exp, namespace
from bergm_jax.model.factorised import Factorised, Quadratic
from bergm_jax.runtime.batching import Group, grouped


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

    def __call__(self, x: Numbers) -> Numbers:
        shift = x - self.centre
        return self.level + (shift * (self.slope + (self.curvature * shift).sum(-1) / 2)).sum()


class Link(NamedTuple):
    """From a network's parameters to its natural ones. They are θ, followed by τ unless `tau` is fixed."""

    mapping: Coefficients
    tau: Float[Numbers, " statistics"] | None

    @property
    def width(self) -> int:
        coefficients, statistics = self.mapping.linear.shape[-2:]
        return coefficients + statistics * (self.tau is None)

    def __call__(self, x: Numbers) -> Numbers:
        size = self.mapping.linear.shape[-2]
        return self.mapping.natural(x[..., :size], x[..., size : self.width] if self.tau is None else self.tau)

    def jacobian(self, x: np.ndarray) -> Float[np.ndarray, "parameters natural"]:
        steps = np.eye(len(x)) * (1e-5 if self.mapping.curves else 1)
        return (self(x + steps) - self(x - steps)) / (2 * steps[0, 0])


class Table(NamedTuple):
    """Z is a product of factors, each a weighted sum over states of exp(x · features).

    Independent dyads are many factors with two or four states. An enumeration, or a sample of simulated networks, is
    one factor with many. A table that is not exact adds a `parabola` to log Z, and knows the `phases` that it misses.
    """

    features: Float[Numbers, "features factors states"]
    log_weights: Float[Numbers, "factors states"]
    counts: Float[Numbers, " factors"]
    parabola: Parabola | None = None
    phases: Phases | None = None
    given: "Table | None" = None  # the same sum over the completions of the data, if some dyads are unobserved
    link: Link | None = None  # for a curved model, whose features and parabola are those of link(x)

    @classmethod
    def of_networks(cls, features: Float[np.ndarray, "networks features"], log_weights: np.ndarray) -> "Table":
        return cls(features.T[:, None], log_weights[None], np.ones(1))

    @classmethod
    def of_dyads(cls, likelihood: Factorised) -> "Table":
        features = np.pad(likelihood.alternatives, ((0, 0), (1, 0), (0, 0))).transpose(2, 0, 1)
        offset = np.broadcast_to(likelihood.offset, likelihood.alternatives.shape[:2])
        return cls(features, np.pad(offset, ((0, 0), (1, 0))), likelihood.counts)

    @property
    def width(self) -> int:
        return self.features.shape[-3] if self.link is None else self.link.width

    def linked(self, x: Numbers) -> Numbers:
        return x if self.link is None else self.link(x)

    def logits(self, x: Numbers) -> Float[Numbers, "*points factors states"]:
        return namespace(x).tensordot(self.linked(x), self.features, 1) + self.log_weights

    def _log_z(self, x: Array) -> Array:
        total = _log_product(self.linked(x), self.features, self.log_weights, self.counts)
        return total if self.parabola is None else total + self.parabola(self.linked(x))

    def own(self, x: Float[Array, " parameters"]) -> Float[Array, ""]:
        """Minus the log-likelihood, if there were no phases but those that the table knows."""
        return self._log_z(x) - (0 if self.given is None else self.given._log_z(x))

    def log_normaliser(self, x: Float[Array, " parameters"]) -> Float[Array, ""]:
        """Minus the log-likelihood."""
        log_z = self._log_z(x)
        if self.phases is not None:
            log_z = self.phases.log_z(self.linked(x), log_z)
        return log_z - (0 if self.given is None else self.given._log_z(x))

    def cut(self, x: Float[Array, " parameters"]) -> Float[Array, ""]:
        """What other phases take from the log-likelihood."""
        assert self.phases is not None
        own = self._log_z(x)
        return self.phases.log_z(self.linked(x), own) - own

    def unlinked(self) -> "Table":
        """As a function of link(x)."""
        return self._replace(link=None, given=self.given and self.given.unlinked())

    def expand(self, x: np.ndarray) -> Quadratic:
        """−`own` near `x`, on the host, with a curvature that is made non-negative."""
        if self.link is not None:
            jacobian, (value, gradient, information) = self.link.jacobian(x), self.unlinked().expand(self.link(x))
            return Quadratic(value, jacobian @ gradient, jacobian @ information @ jacobian.T)
        logits, extra, features = self.logits(x), self.parabola or Parabola.zero(len(x)), self.features
        log_z = log_sum_exp(logits)
        weights = np.exp(logits - log_z[:, None])
        means = (weights * features).sum(-1)
        spread = ((features - means[..., None]) * np.sqrt(weights * self.counts[:, None])).reshape(len(x), -1)
        slope = means @ self.counts + extra.slope + extra.curvature @ (x - extra.centre)
        whole = Quadratic(-log_z @ self.counts - extra(x), -slope, spread @ spread.T + extra.curvature)
        if self.given is None:
            return whole
        value, gradient, information = combination([whole, self.given.expand(x)], [1, -1])
        scale = np.sqrt(np.diag(whole.information)) + 1e-12
        curvatures, axes = np.linalg.eigh(information / np.outer(scale, scale))
        return Quadratic(value, gradient, (axes * np.maximum(curvatures, 0)) @ axes.T * np.outer(scale, scale))

    def padded(self, width: int, factors: int, states: int, bounds: int = 0) -> "Table":
        rows = width if self.link is None else len(self.features)
        return self._replace(
            features=_grown(self.features, rows, factors, states),
            log_weights=_grown(self.log_weights, factors, states, fill=NOTHING),
            counts=_grown(self.counts, factors),
            parabola=self.parabola and Parabola(*(_grown(part, *[rows] * part.ndim) for part in self.parabola)),
            phases=self.phases and _padded_phases(self.phases, bounds, rows),
            given=self.given and self.given.padded(width, 1, states),
        )


def _padded_phases(phases: Phases, size: int, width: int) -> Phases:
    bounds, profiles = phases
    return Phases(
        Bounds(_grown(bounds.features, size, width), _grown(bounds.entropy, size, fill=NOTHING)),
        profiles._replace(features=_grown(profiles.features, *profiles.log_weights.shape, width)),
    )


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


def bucketed(tables: Sequence[Table], parameters: int) -> list[Group[Table]]:
    """Tables whose sizes are within a factor of about four are padded alike."""

    def bucket(table: Table) -> tuple:
        return table.phases is None, *(max(size - 1, 1).bit_length() // 2 for size in table.log_weights.shape)

    largest: dict[tuple, np.ndarray] = {}
    for table in tables:
        bounds = 0 if table.phases is None else 128 * (1 + len(table.phases.bounds.entropy) // 128)
        largest[bucket(table)] = np.maximum(largest.get(bucket(table), 0), (*table.log_weights.shape, bounds))
    return grouped([table.padded(parameters, *largest[bucket(table)]) for table in tables])
