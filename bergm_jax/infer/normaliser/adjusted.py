"""The adjusted pseudo-likelihood: a smooth log Z for many coefficients, fitted to simulated gradients.

Bouranis, Friel and Maire (2017) adjust its mode and curvature. Here a cubic is added to it instead, in coordinates that
stabilise the variance of counts. Those are bounded, so a rare or empty level keeps the tail that it truly has.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.approximation.laplace import inverse_root
from bergm_jax.infer.normaliser.table import Parabola
from bergm_jax.model.density import LogValue, Natural, Numbers, namespace
from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.specification import Specification

type Stabilised = Float[Numbers, "*points coefficients"]

_FACTORS = 1024, 16  # the most that are kept: so many, or so many for each coefficient
_AXES = 512  # that may be skewed; twice as many hardly lessen the misfit
_FURTHEST = 60.0  # log-odds, past which a chance is 0 or 1 in any precision
# The coordinates' Jacobian, which is 1 at the centre, below which a gradient is ignored. Far out in an empty level's
# tail it would magnify one stray tie without end.
_FLOOR = 0.05
# Design points that the belief in no skew is worth. By the marginal likelihood it is 11 to 36 on five published models.
_SHRINKAGE = 16.0
_LEAST_NOISE = 0.1  # of the mean over all axes, that is added to each one's for its misfit
_BEND = 4.0  # sds, beyond which a cubic term grows only in a line


class PseudoLikelihood(NamedTuple):
    """A sample of its factors. Each has the log-odds η · features of a dyad's less likely state."""

    features: Float[Numbers, "statistics factors"]
    counts: Float[Numbers, " factors"]
    slope: Float[Numbers, " statistics"]  # from the dyads that are in that state, all of them
    loadings: Float[Numbers, "factors coefficients"]  # of the stabilised coordinates

    @classmethod
    def around(cls, model: Specification, eta: np.ndarray, rng: np.random.Generator) -> "PseudoLikelihood":
        """The factors are chosen by their leverage at `eta`, by priority sampling (Duffield, Lund and Thorup 2007)."""
        rows, counts = model.pseudo_likelihood.rows().astype(float), model.pseudo_likelihood.counts
        is_rare = rows @ eta > 0
        slope, rows = counts[is_rare] @ rows[is_rare], np.where(is_rare[:, None], -rows, rows)
        spread, own = _spread(rows @ eta), rows @ model.mapping.linear.T
        information = (own.T * counts * spread**2) @ own
        leverage = counts * spread**2 * ((own @ inverse_root(information)) ** 2).sum(1) + 1e-300
        size = min(max(_FACTORS[0], _FACTORS[1] * len(information)), 1 << len(rows).bit_length())
        # The padding lets models of about one size share a compiled program.
        priority = np.pad(leverage / (1 - rng.random(len(rows))), (0, size + 1))
        *chosen, last = np.argsort(-priority, kind="stable")[: size + 1]
        kept = np.minimum(chosen, len(rows) - 1)
        counts = (counts * np.maximum(1, priority[last] / leverage))[kept] * (kept == chosen)
        root = inverse_root((own[kept].T * counts * spread[kept] ** 2) @ own[kept])
        return cls(rows[kept].T, counts, slope, (counts * spread[kept])[:, None] * own[kept] @ root @ root.T)

    def __call__(self, eta: Float[Numbers, "*points statistics"]) -> LogValue:
        """Minus its logarithm."""
        return namespace(eta).logaddexp(0, eta @ self.features) @ self.counts + eta @ self.slope

    def stabilised(self, eta: Float[Numbers, "*points statistics"]) -> Stabilised:
        """The dyads' 2 arcsin √chance, projected on the coefficients. Near the centre they move as θ does."""
        xp = namespace(eta)
        return 2 * xp.arctan(xp.exp(xp.clip(eta @ self.features, -_FURTHEST, _FURTHEST) / 2)) @ self.loadings

    def axes(self, linear: np.ndarray) -> Float[np.ndarray, "axes coefficients"]:
        """The log-odds of the factors of most leverage, as functions of θ."""
        return (linear @ self.features * (self.counts > 0)).T[:_AXES]

    def lacking(self, linear: np.ndarray, eta: np.ndarray, gradient: np.ndarray) -> Stabilised:
        """What its own gradient at one `eta` lacks of the rows of `gradient`, along the stabilised coordinates."""
        odds, own = eta @ self.features, linear @ self.features
        lack = (gradient - self.features @ (self.counts * _chance(odds)) - self.slope) @ linear.T
        jacobian = (own * _spread(odds) @ self.loadings).T
        inverse = np.linalg.solve(jacobian @ jacobian + _FLOOR**2 * np.eye(len(linear)), jacobian)
        # A second pass undoes the damping near the centre, where a pseudo-likelihood may lack hundreds of sds.
        return (2 * lack - lack @ inverse @ jacobian) @ inverse


def _chance(odds: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -odds))


def _spread(odds: np.ndarray) -> np.ndarray:
    """The sd of a tie with these log-odds."""
    return np.sqrt(_chance(odds) * _chance(-odds))


class Adjusted(NamedTuple):
    """log Z: minus the log pseudo-likelihood, plus a `parabola` and cubic terms in its stabilised coordinates."""

    pseudo: PseudoLikelihood
    centre: Float[Numbers, " coefficients"]
    whiten: Float[Numbers, "coefficients coefficients"]  # to coordinates x, in which the rest is written
    parabola: Parabola
    axes: Float[Numbers, "axes coefficients"]  # of unit length
    skews: Float[Numbers, " axes"]

    @classmethod
    def matched(cls, pseudo: PseudoLikelihood, linear: np.ndarray, eta: np.ndarray, near: Quadratic) -> "Adjusted":
        """With the gradient and the curvature of a log-likelihood `near` `eta`, and no skew of its own."""
        odds, own, size = eta @ pseudo.features, linear @ pseudo.features, len(linear)
        slope, spread = pseudo.lacking(linear, eta, -near.gradient), _spread(odds)
        bends = pseudo.counts * spread**2 + (pseudo.loadings @ slope) * spread * (0.5 - _chance(odds))
        curvature = linear @ near.information @ linear.T - (own * bends) @ own.T
        axes = 0 * pseudo.axes(linear)
        parabola = Parabola.zero(size)._replace(slope=slope, curvature=curvature)
        return cls(pseudo, pseudo.stabilised(eta), np.eye(size), parabola, axes, axes[:, 0])

    @property
    def features(self) -> Float[Numbers, "statistics factors"]:
        return self.pseudo.features

    def __call__(self, natural: Natural) -> LogValue:
        eta = natural[..., : len(self.features)]
        x = (self.pseudo.stabilised(eta) - self.centre) @ self.whiten
        return self.pseudo(eta) + self.parabola(x) + _cubes(x @ self.axes.T) @ self.skews

    def slopes(self, points: Stabilised) -> Stabilised:
        """The gradient of what is added to the pseudo-likelihood."""
        x = (points - self.centre) @ self.whiten
        cubic = (_squares(x @ self.axes.T) * self.skews) @ self.axes
        return (self.parabola.slope + x @ self.parabola.curvature + cubic) @ self.whiten.T

    @classmethod
    def fitted(
        cls, pseudo: PseudoLikelihood, linear: np.ndarray, points: Stabilised, slopes: Stabilised, noise: np.ndarray
    ) -> list["Adjusted"]:
        """For each set of `slopes` at the rows of `points`, whose errors have about the covariance `noise`.

        It is weighted least squares, in coordinates that whiten the points and in which the errors are uncorrelated.
        """
        whiten = inverse_root(np.atleast_2d(np.cov(points.T, ddof=0)))
        variances, turn = np.linalg.eigh(np.linalg.solve(whiten, np.linalg.solve(whiten, noise).T))
        weights = (1 + _LEAST_NOISE) / (variances / variances.mean() + _LEAST_NOISE)
        x, root = (points - points.mean(0)) @ whiten @ turn, np.linalg.inv(whiten @ turn).T
        axes = pseudo.axes(linear) @ root
        axes /= np.linalg.norm(axes, axis=1, keepdims=True) + 1e-300
        skews = _fitted_skews(x, slopes @ root, weights, axes)
        rests = slopes @ root - (_squares(x @ axes.T) * skews[:, None]) @ axes
        return [
            cls(pseudo, points.mean(0), whiten @ turn, _fitted_parabola(x, rest, weights), axes, own)
            for rest, own in zip(rests, skews, strict=True)
        ]

    def widened(self, covariance: np.ndarray) -> "Adjusted":
        """With its curvature less by the `covariance` of some slopes."""
        root = np.linalg.inv(self.whiten).T
        curvature = self.parabola.curvature - root.T @ covariance @ root
        return self._replace(parabola=self.parabola._replace(curvature=curvature))


def _cubes(along: Numbers) -> Numbers:
    """A sixth of the cubes, bent to grow in a line far out."""
    return _BEND**2 / 2 * (along - _BEND * namespace(along).arctan(along / _BEND))


def _squares(along: np.ndarray) -> np.ndarray:
    """The derivative of `_cubes`."""
    return along**2 / (2 + 2 * (along / _BEND) ** 2)


def _symmetric(trends: Float[np.ndarray, "... slopes coordinates"], weights: np.ndarray) -> np.ndarray:
    """The curvature, of which each entry is measured twice: as one slope's trend along another's coordinate."""
    weighted = weights[:, None] * trends
    return (weighted + weighted.mT) / (weights[:, None] + weights)


def _fitted_parabola(x: np.ndarray, slopes: np.ndarray, weights: np.ndarray) -> Parabola:
    return Parabola(0 * x[0], np.zeros(()), slopes.mean(0), _symmetric(slopes.T @ x / len(x), weights))


def _fitted_skews(x: np.ndarray, slopes: np.ndarray, weights: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """For each set of slopes, by ridge regression with the parabola projected out of the normal equations.

    Where the slopes have little noise the likelihood has little curvature, as for an empty level, and as little skew.
    """
    squares, parabolas = _squares(x @ axes.T), [_fitted_parabola(x, each, weights) for each in slopes]
    centred = squares - squares.mean(0)
    curvatures = _symmetric(axes[:, :, None] * (centred.T @ x / len(x))[:, None], weights) * np.sqrt(weights)
    projected = len(x) * np.tensordot(curvatures, curvatures, ((1, 2), (1, 2)))
    gram = centred.T @ centred * (axes * weights @ axes.T) - projected
    residuals = slopes - [each.slope + x @ each.curvature for each in parabolas]
    shrinkage = _SHRINKAGE / (axes**2 @ (1 / weights)).clip(_LEAST_NOISE, 1) ** 2
    return np.linalg.solve(gram + np.diag(shrinkage), (squares * (residuals * weights @ axes.T)).sum(1).T).T
