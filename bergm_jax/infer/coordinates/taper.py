"""Estimating the taper's strength r.

The likelihood cannot choose r: it is centred on the data, so it always prefers a tighter taper. What chooses is the
penalty on kurtosis at each r's own estimate. Both are tabulated from an MBAR sample, at knots that are even in log r.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.approximation.laplace import Gaussian, maximise
from bergm_jax.infer.coordinates.target import Target
from bergm_jax.infer.normaliser.mbar import MbarSample
from bergm_jax.model.density import (
    KURTOSIS_SD,
    NORMAL_KURTOSIS,
    LogValue,
    Natural,
    Numbers,
    Position,
    Statistics,
    kurtosis_penalty,
    namespace,
)
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification
from bergm_jax.model.taper import DEFAULT_R, R_RANGE, rescaled

LOG_R = np.log(np.geomspace(R_RANGE[0], R_RANGE[1], 33))
_PRIOR_SD = 0.5  # of log r, about log 2


def mode_of(model: Specification, prior: Prior, mbar: MbarSample, tau: np.ndarray, start: np.ndarray) -> Gaussian:
    """The mode of the prior times the MBAR sample's likelihood under the taper `tau`."""
    return maximise(prior, model.mapping.pull_back(lambda eta: mbar.expand(eta, tau), tau), start)


class Profile(NamedTuple):
    """The estimate at each of several r."""

    r: np.ndarray
    modes: list[Gaussian]
    natural: Float[np.ndarray, "knots parameters"]
    log_likelihood: np.ndarray  # up to one constant
    penalty: np.ndarray

    @classmethod
    def of(
        cls, model: Specification, prior: Prior, mbar: MbarSample, start: np.ndarray, r: np.ndarray | None
    ) -> "Profile":
        """With None for `r`, the one estimate under the model's own taper."""
        modes: list[Gaussian] = []
        for tau in (taus := np.atleast_2d(rescaled(model, r))):
            modes.append(mode_of(model, prior, mbar, tau, modes[-1].centre if modes else start))
        natural = model.natural(prior.evaluate(np.array([mode.centre for mode in modes]))[0], taus)
        penalty = [kurtosis_penalty(row[: len(tau)], row[len(tau) :], mbar.excess, mbar.log_weights) for row in natural]
        return cls(
            np.full(1, np.nan) if r is None else r, modes, natural, -mbar.log_normaliser(natural), np.array(penalty)
        )

    def best(self, tapered: int) -> float:
        """Handcock's penalised likelihood, with the unit-free 1/r² for each tapered statistic in place of its τ."""
        objective, log_r = self.log_likelihood - tapered / self.r**2 - self.penalty, np.log(self.r)
        top = int(np.argmax(objective))
        if top in (0, len(log_r) - 1):
            return self.r[top]
        square, slope, _ = np.polyfit(log_r[top - 1 : top + 2], objective[top - 1 : top + 2], 2)
        return np.exp(-slope / (2 * square))


class EstimatedTaper(Target):
    """The coefficients and r together.

    The last coordinate is log r, stretched over the real line. The others are standardised by the posterior at that r,
    which takes the funnel out of the joint one.
    """

    centres: Float[np.ndarray, "knots coefficients"]
    roots: Float[np.ndarray, "knots coefficients coefficients"]  # lower triangular
    adjustment: Float[np.ndarray, " knots"]
    estimates: Float[np.ndarray, "knots parameters"]
    by_coefficient: Float[np.ndarray, "statistics coefficients"]

    @classmethod
    def tabulate(cls, model: Specification, mbar: MbarSample, start: np.ndarray) -> "EstimatedTaper":
        """The log density of r gains log det S − penalty. The first undoes the likelihood's pull toward small r."""
        posterior = Profile.of(model, model.prior, mbar, start, np.exp(LOG_R))
        excess = mbar.excess[:, model.holdable] - (
            0 if mbar.given is None else mbar.given.excess[:, model.holdable].mean(0)
        )
        exists = not model.mapping.curves and (excess.min(0) < 0).all() and (excess.max(0) > 0).all()
        estimate = posterior
        if exists:
            theta = model.prior.evaluate(posterior.modes[0].centre)[0]
            estimate = Profile.of(model, faint_prior(model), mbar, theta, np.exp(LOG_R))
        log_det = [np.linalg.slogdet(_information(model, mbar, row))[1] for row in estimate.natural]
        return cls(
            model.prior,
            model.tau,
            model.mapping,
            np.array([mode.centre for mode in posterior.modes]),
            np.array([np.linalg.cholesky(mode.covariance) for mode in posterior.modes]),
            np.array(log_det) - estimate.penalty,
            estimate.natural,
            model.by_coefficient(np.eye(len(model.tau))),
        )

    def _unfold(self, z: Position) -> tuple[Position, LogValue, Float[Numbers, "*points knots"], LogValue]:
        """The prior's coordinates, log r, the weights that interpolate between knots, and the log Jacobian."""
        xp, s = namespace(z, self.centres), z[..., -1]
        log_r = LOG_R[0] + (LOG_R[-1] - LOG_R[0]) * xp.exp(-xp.logaddexp(0, -s))
        hats = xp.maximum(1 - xp.abs(log_r[..., None] - LOG_R) / (LOG_R[1] - LOG_R[0]), 0)
        root = xp.tensordot(hats, self.roots, 1)
        log_jacobian = xp.log(xp.diagonal(root, 0, -2, -1)).sum(-1) - xp.logaddexp(0, s) - xp.logaddexp(0, -s)
        return hats @ self.centres + (root @ z[..., :-1, None])[..., 0], log_r, hats, log_jacobian

    def _tau(self, log_r: LogValue) -> Statistics:
        return self.tau * namespace(log_r).exp(2 * (np.log(DEFAULT_R) - log_r[..., None]))

    def evaluate(self, z: Position) -> tuple[Natural, LogValue]:
        coordinates, log_r, hats, log_jacobian = self._unfold(z)
        theta, log_prior = self.prior.evaluate(coordinates)
        of_r = hats @ self.adjustment - ((log_r - np.log(DEFAULT_R)) / _PRIOR_SD) ** 2 / 2
        return self.mapping.natural(theta, self._tau(log_r)), log_prior + of_r + log_jacobian

    def variables(self, z: np.ndarray) -> dict[str, np.ndarray]:
        coordinates, log_r, _, _ = self._unfold(z)
        tau = self._tau(log_r) @ self.by_coefficient
        return {"theta": self.prior.evaluate(coordinates)[0], "r": np.exp(log_r), "tau": tau}

    def reported(self, z: np.ndarray) -> np.ndarray:
        variables = self.variables(z)
        return np.concatenate([variables["theta"], variables["r"][..., None]], axis=-1)

    def start(self, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return rng.standard_normal((len(points), points.shape[1] + 1))

    def sensitivity(self, model: Specification, mbar: MbarSample, z: np.ndarray, loadings: np.ndarray) -> np.ndarray:
        knots = np.transpose([_influence(model, mbar, row) for row in self.estimates])
        return np.pad(knots @ (self._unfold(z)[2].T @ loadings), ((0, mbar.columns - len(mbar)), (0, 0)))


def faint_prior(model: Specification) -> Prior:
    """One that leaves a maximum of the likelihood where it is, and keeps a search finite where there is none."""
    scale = np.abs(model.pseudo_likelihood.rows() @ model.mapping.jacobian(model.start).T).max(0)
    return Prior(np.diag(np.clip(scale, 1e-12, None) / model.network.n_nodes * 1e-3), np.zeros(()))


def _information(model: Specification, mbar: MbarSample, natural: np.ndarray) -> np.ndarray:
    return mbar.expand(*np.split(natural, 2)).information[np.ix_(model.holdable, model.holdable)]


def _influence(model: Specification, mbar: MbarSample, natural: np.ndarray) -> np.ndarray:
    """How log det S − penalty moves with each network's log weight, when the estimate moves to keep the means."""
    weights = mbar.weights(natural)
    z = (mbar.excess - weights @ mbar.excess)[:, model.holdable]
    solved = z @ np.linalg.pinv((z.T * weights) @ z, hermitian=True)
    squares = z[:, model.tau[model.holdable] > 0] ** 2
    squares = squares / np.maximum(weights @ squares, 1e-12)
    kurtosis = weights @ squares**2
    of_kurtosis = squares**2 - 2 * kurtosis * squares
    influence = (z * solved).sum(1) - (of_kurtosis * (kurtosis - NORMAL_KURTOSIS)).mean(1) / KURTOSIS_SD**2
    influence -= weights @ influence
    return weights * (influence - solved @ ((weights * influence) @ z))
