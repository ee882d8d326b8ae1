"""The density of a multilevel model, apart from the networks' likelihoods."""

import dataclasses
from collections.abc import Sequence
from typing import Self

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bergm_jax.infer.coordinates.joint import Joint, Point
from bergm_jax.infer.normaliser.table import Tabulated, combination
from bergm_jax.model.density import Numbers
from bergm_jax.model.prior import Prior
from bergm_jax.multilevel.spread import correlation_root


class Population(Joint):
    """Network n has the coefficients design[n] @ β + offset[n], plus a normal deviation in those that vary.

    A position holds β, the log sds, the correlations, and a residual for each deviation: what is left of it after
    standardising by its conditional mean and covariance under a normal likelihood. So the coordinates are centred
    for a network that says much, non-centred for one that says little, and nearly independent for all.
    """

    prior: Prior  # of β and the sds
    design: Float[Numbers, "networks terms population"]
    offset: Float[Numbers, "networks terms"]
    columns: Int[Numbers, "networks width"]  # the terms that each network has
    # Each network's log-likelihood is about linear · θ − θ' information θ / 2. Any values give the same posterior.
    linear: Float[Numbers, "networks terms"]
    information: Float[Numbers, "networks terms terms"]
    varying: tuple[int, ...] = eqx.field(static=True)
    pairs: int = eqx.field(static=True)  # of correlated terms

    @property
    def head(self) -> int:
        return self.design.shape[2] + len(self.varying) + self.pairs

    def evaluate(self, z: Array) -> Point:
        free, tangled, residuals = jnp.split(z, [self.head - self.pairs, self.head])
        values, log_density = self.prior.evaluate(free)
        beta, sigma = jnp.split(values, [self.design.shape[2]])
        theta = self.design @ beta + self.offset
        root, correlations, log_lkj = correlation_root(tangled, len(sigma))
        if self.varying:
            loading = jnp.eye(theta.shape[1])[:, np.array(self.varying)] @ (sigma[:, None] * root)
            deviations, log_densities = jax.vmap(_deviation, (None, 0, 0, 0, 0))(
                loading, theta, self.linear, self.information, residuals.reshape(len(theta), -1)
            )
            theta, log_density = theta + deviations, log_density + log_densities.sum()
        recorded = {"population": jnp.concatenate([values, correlations]), "theta": theta}
        return Point(jnp.take_along_axis(theta, self.columns, axis=1), log_density + log_lkj, recorded)

    def refined(self, tables: Sequence[Tabulated], draws: np.ndarray) -> Self:
        linear, information = np.zeros(self.linear.shape), np.zeros(self.information.shape)
        for n, table in enumerate(tables):
            own, points = self.columns[n, : table.width], draws[:, n, : table.width].astype(float)
            _, gradient, curvature = combination(list(map(table.expand, points)), [1 / len(points)] * len(points))
            linear[n, own], information[n][np.ix_(own, own)] = gradient + curvature @ points.mean(0), curvature
        return dataclasses.replace(self, linear=linear, information=information)


def _deviation(loading: Array, mean: Array, linear: Array, information: Array, residual: Array) -> tuple[Array, Array]:
    """`loading` takes a standard normal vector to the deviation. Returns that, and the residual's log density.

    The Cholesky factor is written out because LAPACK's, called for each network, would cost more than its likelihood.
    """
    precision = jnp.eye(len(residual)) + loading.T @ information @ loading
    pull, rows = (linear - information @ mean) @ loading, []
    for k in range(len(residual)):
        row = precision[k] / jnp.sqrt(precision[k, k])
        rows.append((row, pull[k] / row[k]))
        precision, pull = precision - jnp.outer(row, row), pull - row * rows[k][1]
    standard, log_jacobian = jnp.zeros(len(residual)), jnp.zeros(())
    for k, (row, centre) in reversed(list(enumerate(rows))):
        standard += (jnp.arange(len(residual)) == k) * (centre + residual[k] - (row * standard).sum()) / row[k]
        log_jacobian -= jnp.log(row[k])
    return loading @ standard, log_jacobian - (standard**2).sum() / 2
