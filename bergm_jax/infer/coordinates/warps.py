"""Changes of coordinates that bring a posterior nearer to normal. Any of them leaves the posterior as it is."""

from typing import Any

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.approximation.laplace import Gaussian, inverse_root
from bergm_jax.infer.coordinates.target import Warp
from bergm_jax.model.coefficients import Coefficients
from bergm_jax.model.density import LogValue, Numbers, Position, namespace
from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.specification import Specification
from bergm_jax.terms.geometric import geometric_weights

_JITTER = 1e-6  # added to a precision, which single-precision rounding could otherwise leave singular
# A prior's own scale is the first of these steps over which it falls by so many nats, as a normal law does in two sds.
_STEPS, _FALL = np.geomspace(0.01, 1000, 34), 2.0
_FLATTER = 1.1  # the ratio of two curvatures that rounding does not give
_WIDE = 2.0  # log-odds: a posterior sd that the data alone do not leave
_FAR, _HEAVY = 10.0, 6.0  # log-odds into a tail, and the nats by which a heavy-tailed prior has not yet fallen there
_CLIFF = 2.0  # log-odds from the mode, about where the likelihood of an empty level falls away
_STRETCHED = -1.8, 0.6  # the mean and sd of such a coefficient under the default prior, once it is stretched


class Stretch(Warp):
    """For coefficients that the data bound on one side only, as that of a level with no ties.

    Such a posterior is the prior, cut off by a cliff. A coordinate u stands for `cliff + scale × (u − exp(−u))`, so
    that steps are short near the cliff and long elsewhere; or for itself, where the scale is 0.
    """

    cliff: Float[np.ndarray, " coefficients"]
    scale: Float[np.ndarray, " coefficients"]

    @classmethod
    def around(cls, model: Specification, posterior: Gaussian) -> "Stretch":
        """`posterior` is a normal approximation, whose width does not show a prior's heavy tail."""
        linear = model.mapping.linear
        rows = model.pseudo_likelihood.rows() @ linear.T
        unit = np.maximum(np.abs(rows).max(0), 1e-12)
        scale = (np.all(rows >= 0, 0).astype(int) - np.all(rows <= 0, 0)) / unit
        fall = (
            model.prior.evaluate(posterior.centre)[1]
            - model.prior.evaluate(posterior.centre - _FAR * np.diag(scale))[1]
        )
        is_heavy = (fall < _HEAVY) & ~linear[:, model.dependent].any(1)
        scale *= is_heavy | (np.sqrt(np.diag(posterior.covariance)) * unit > _WIDE)
        return cls(posterior.centre + _CLIFF * scale, scale)

    def unfold(self, u: Position) -> tuple[Position, LogValue]:
        xp, is_stretched = namespace(u, self.scale), self.scale != 0
        own = xp.where(is_stretched, u, 0)
        return xp.where(is_stretched, self.cliff + self.scale * (own - xp.exp(-own)), u), xp.logaddexp(0, -own).sum(-1)

    def start(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.where(self.scale != 0, rng.normal(*_STRETCHED, points.shape), points)


class Conditional(Warp):
    """For estimated decays. As one grows, its term comes to repeat others, and their posterior widens into a ridge.

    So the other coordinates are standardised by their posterior given the decays, under a normal likelihood for η.
    """

    source: Any  # whose `evaluate` leads from the coordinates to θ, and to anything else
    mapping: Coefficients
    centre: Float[np.ndarray, " dimensions"]
    picks: Float[np.ndarray, "moved dimensions"]  # the coordinates that are standardised
    basis: Float[np.ndarray, "moved dimensions"]  # the same, whitened at the centre
    slopes: Float[np.ndarray, "moved coefficients"]  # of θ along `basis`
    prior_gradient: Float[np.ndarray, " moved"]
    prior_information: Float[np.ndarray, "moved moved"]
    eta: Float[np.ndarray, " statistics"]  # where the likelihood has this gradient, and this root of its curvature
    gradient: Float[np.ndarray, " statistics"]
    root: Float[np.ndarray, "statistics statistics"]

    @classmethod
    def around(
        cls,
        source: Any,
        mapping: Coefficients,
        centre: np.ndarray,
        eta: np.ndarray,
        likelihood: Quadratic,
        is_fixed: Any,
    ) -> "Conditional":
        """`source` is like a `Prior`, and `likelihood` is near `eta`. What `is_fixed`, or moves a decay, stays."""
        theta, to_theta, own = source.expand(centre)
        decays = np.array([curve.decay for curve in mapping.curves])
        picks = np.eye(len(centre))[~is_fixed & to_theta.any(0) & ~(decays @ to_theta).any(0)]
        own = _on_its_own_scale(source, centre, picks, own)
        jacobian = picks @ to_theta.T @ mapping.jacobian(theta)
        basis = (
            inverse_root(picks @ own.information @ picks.T + jacobian @ likelihood.information @ jacobian.T).T @ picks
        )
        values, axes = np.linalg.eigh(likelihood.information)
        of_prior = basis @ own.gradient, basis @ own.information @ basis.T
        of_likelihood = eta, likelihood.gradient, axes * np.sqrt(values.clip(0))
        return cls(source, mapping, centre, picks, basis, basis @ to_theta.T, *of_prior, *of_likelihood)

    def _given_decays(
        self, z: Position
    ) -> tuple[Position, Float[Numbers, "*points moved moved"], Float[Numbers, "*points moved"]]:
        """`z` with its moved coordinates at the centre; the root of their precision; and that root times their mean."""
        xp, base = namespace(z, self.centre), z + ((self.centre - z) @ self.picks.T) @ self.picks
        theta, rows = self.source.evaluate(base)[0], self.slopes @ self.mapping.linear
        for curve in self.mapping.curves:
            weights = geometric_weights(curve.counts, (theta @ curve.decay)[..., None])
            rows = rows + (self.slopes @ curve.coefficient)[:, None] * weights[..., None, :]
        spread, away = rows @ self.root, (self.mapping.eta(theta) - self.eta) @ self.root
        pull = self.prior_gradient + rows @ self.gradient - (spread * away[..., None, :]).sum(-1)
        lower = xp.linalg.cholesky(spread @ spread.mT + self.prior_information + _JITTER * np.eye(len(self.basis)))
        return base, lower.mT, xp.linalg.solve(lower, pull[..., None])[..., 0]

    def unfold(self, u: Position) -> tuple[Position, LogValue]:
        xp, (base, root, shift) = namespace(u, self.centre), self._given_decays(u)
        moved = xp.linalg.solve(root, (shift + u @ self.picks.T)[..., None])[..., 0]
        return base + moved @ self.basis, -xp.log(xp.diagonal(root, 0, -2, -1)).sum(-1)

    def fold(self, z: Float[Numbers, " dimensions"]) -> Float[Numbers, " dimensions"]:
        """The inverse of `unfold`."""
        xp, (base, root, shift) = namespace(z, self.centre), self._given_decays(z)
        moved = xp.linalg.solve(self.picks @ self.basis.T, self.picks @ (z - base))
        return z + (root @ moved - shift - self.picks @ z) @ self.picks

    def start(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return np.where(self.picks.any(0), rng.standard_normal(points.shape), points)


def _on_its_own_scale(source: Any, centre: np.ndarray, picks: np.ndarray, local: Quadratic) -> Quadratic:
    """A log prior's `local` parabola, or along those of `picks` where that is the flatter, one through far points.

    Along a ridge only the prior holds the coefficients. Laplace's has a slope and no curvature, so its local parabola
    would put them ever further out.
    """
    steps = _STEPS[:, None, None] * picks
    ends = source.evaluate((centre + np.stack([steps, -steps])).reshape(-1, len(centre)))[1]
    above, below = np.asarray(ends, float).reshape(2, len(_STEPS), len(picks)) - float(local.value)
    gradient, information = np.array(local.gradient), np.array(local.information)
    for k, place in enumerate(picks.argmax(1)):
        for row in np.flatnonzero(np.isfinite(fall := -(above + below)[:, k] / 2) & (fall > _FALL))[:1]:
            if (curvature := 2 * fall[row] / _STEPS[row] ** 2) > _FLATTER * information[place, place]:
                gradient[place], information[place, place] = (above - below)[row, k] / (2 * _STEPS[row]), curvature
    return Quadratic(local.value, gradient, information)
