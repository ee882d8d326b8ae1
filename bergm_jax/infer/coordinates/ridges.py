"""A joint model in coordinates that straighten the ridges of its estimated decays."""

from collections.abc import Sequence

import equinox as eqx
import jax
import numpy as np
from jaxtyping import Array

from bergm_jax.infer.coordinates.joint import Joint, Point
from bergm_jax.infer.coordinates.warps import Conditional
from bergm_jax.infer.normaliser.table import Tabulated
from bergm_jax.model.coefficients import Coefficients, Curved
from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.prior import derivatives, expansion


class _Stacked(eqx.Module):
    """All networks' parameters as one vector, with the interface of a `Prior`."""

    joint: Joint
    places: np.ndarray  # among the parameters, flattened

    def evaluate(self, z: Array) -> tuple[Array, Array]:
        if z.ndim > 1:
            return jax.jit(jax.vmap(lambda row: self.evaluate(row)))(z)
        point = self.joint.evaluate(z)
        return point.parameters.ravel()[self.places], point.log_density

    def expand(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, Quadratic]:
        return expansion(*jax.device_get(derivatives(self, z)))


class Straightened(Joint):
    joint: Joint
    warp: Conditional

    @classmethod
    def around(
        cls, joint: Joint, tables: Sequence[Tabulated], centre: np.ndarray, parameters: np.ndarray
    ) -> "Straightened":
        """`parameters` are the networks' at the position `centre`, which is near the mode."""
        from scipy.linalg import block_diag

        parts = [_of_eta(table, own[: table.width]) for table, own in zip(tables, parameters, strict=True)]
        mappings, etas, likelihoods = zip(*parts, strict=True)
        linear = block_diag(*(each.linear for each in mappings))
        corners = np.cumsum([(0, 0), *(each.linear.shape for each in mappings)], axis=0)
        curves = tuple(
            Curved(
                *(
                    np.pad(part, (corner[axis], linear.shape[axis] - corner[axis] - len(part)))
                    for part, axis in zip(curve, (0, 0, 1), strict=True)
                )
            )
            for each, corner in zip(mappings, corners, strict=False)
            for curve in each.curves
        )
        offset = np.concatenate([each.offset for each in mappings])
        places = [n * parameters.shape[1] + np.arange(len(each.linear)) for n, each in enumerate(mappings)]
        _, gradients, informations = zip(*likelihoods, strict=True)
        likelihood = Quadratic(0.0, np.concatenate(gradients), block_diag(*informations))
        source, mapping = _Stacked(joint, np.concatenate(places)), Coefficients(linear, offset, 0 * offset, curves)
        return cls(joint, Conditional.around(source, mapping, centre, np.concatenate(etas), likelihood, np.False_))

    def evaluate(self, z: Array) -> Point:
        position, log_jacobian = self.warp.unfold(z)
        point = self.joint.evaluate(position)
        return point._replace(log_density=point.log_density + log_jacobian)

    def fold(self, position: Array) -> Array:
        return self.warp.fold(position)

    def unfold(self, z: Array) -> Array:
        return self.warp.unfold(z)[0]


def _of_eta(table: Tabulated, x: np.ndarray) -> tuple[Coefficients, np.ndarray, Quadratic]:
    """A network's map to η, its η at `x`, and its likelihood near there. Without a curve, `x` itself serves as η."""
    if table.link is None:
        return Coefficients(np.eye(len(x)), 0 * x, 0 * x), x, table.expand(x)
    mapping, (value, gradient, information) = table.link.mapping, table._replace(link=None).expand(table.link(x))
    size = len(mapping.offset)
    return mapping, mapping.eta(x[: len(mapping.linear)]), Quadratic(value, gradient[:size], information[:size, :size])
