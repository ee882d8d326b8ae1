"""A differentiable log-likelihood, for samplers that know nothing of networks."""

from collections.abc import Mapping
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float

from bergm_jax.api import Model
from bergm_jax.errors import ConvergenceError, InputError
from bergm_jax.infer.approximation.importance import ImportanceSample, adapt, moments
from bergm_jax.infer.approximation.mixture import Mixture
from bergm_jax.infer.likelihood.site import Plan, Site, check_supported
from bergm_jax.infer.likelihood.surrogate import MAX_INVERSE_ESS
from bergm_jax.infer.normaliser.refinement import Need, refine
from bergm_jax.infer.normaliser.table import Tabulated
from bergm_jax.infer.pilot.mode import pseudo_mode
from bergm_jax.options import generator, in_order, whole
from bergm_jax.runtime.threads import working

_LEAST_NETWORKS = 5  # that must carry the estimate at a valid point, whose error is then about 0.45
_MOST_OUTSIDE = 0.002  # of the posterior
_WIDENING = 1.5  # the pilot looks for other phases this far beyond the posterior's most distant draws
_LEAST_ROUND = 512  # networks that first show where the posterior is
_MAX_NETWORKS, _MAX_PER_ESS = 200_000, 20  # whichever allows more; past that, exchange is the quicker
_EDGE = 0.9, 0.5  # of the region's radius, and of the most inverse ESS, from which a draw is at its edge
_MOST_AT_EDGE = 0.03  # of a sampler's draws, past which the region cuts its posterior off
_IMPORTANCE_POINTS = 4000


class SimulatedLikelihood:
    """A Model's log-likelihood, up to a constant, as a JAX function of its coefficients.

        likelihood = SimulatedLikelihood(model, seed=1)
        numpyro.factor("y", likelihood(theta))

    It reweights networks that were simulated over the Model's posterior, until a posterior mean computed from it
    is as precise as one from `ess` independent draws. Outside the region that they cover it is −inf, with a
    gradient that leads back: start samplers at `centre`, and pass their draws to `check`. To move the region, give
    the Model another prior. Where the likelihood is known exactly it is used instead, and is valid everywhere.
    """

    def __init__(self, model: Model, seed: int | None = None, *, ess: float = 1000) -> None:
        if not isinstance(model, Model):
            raise InputError(f"SimulatedLikelihood takes a bergm_jax.Model; not a {type(model).__name__}.")
        self.model, self._rng, ess = model, generator(seed), whole(ess, "ess", 1, 100_000)
        self.names = model.specification.names
        check_supported(model.specification, "SimulatedLikelihood")
        with working():
            self._build(ess)

    def _build(self, ess: int) -> None:
        model, rng = self.model.at_estimated_r.specification, self._rng
        model.check_identified()
        self._site = site = Site("", model, rng)
        points = None if site.is_exact else site.look_under(model.prior)
        proposal = Mixture.of([pseudo_mode(model, model.prior) if points is None else moments(points)])

        def log_density(z: np.ndarray) -> np.ndarray:
            theta, log_prior = model.prior.evaluate(z)
            return log_prior - site.log_normaliser()(theta)

        def needs() -> list[Need]:
            nonlocal proposal
            if points is not None and site.mbar is None:
                return [site.more(model.prior.evaluate(points)[0], _LEAST_ROUND)]
            proposal = adapt(log_density, proposal, rng, _IMPORTANCE_POINTS // 2)[0]
            z = ImportanceSample.draw(log_density, proposal, rng, _IMPORTANCE_POINTS).resample(rng, _IMPORTANCE_POINTS)
            theta = model.prior.evaluate(z)[0]
            self._table, self._region = site.table(Plan.worth(ess)), moments(theta)
            self._radius = _WIDENING * np.linalg.norm(self._region.standardise(theta), axis=1).max()
            return [] if site.is_exact else self._needs(theta, ess)

        if refine(needs):
            raise self._uncovered()

    def _needs(self, theta: np.ndarray, ess: int) -> list[Need]:
        """What is lacking at these posterior draws."""
        if (site := self._site).cover(theta):
            return [site.more(theta, 0)]
        sizes, inverse_ess = self._assess(theta)
        outside = (inverse_ess > 1 / _LEAST_NETWORKS).mean()
        shortfall = max(ess / sizes.min(), inverse_ess.mean() / MAX_INVERSE_ESS, min(outside / _MOST_OUTSIDE, 2))
        if shortfall <= 1:
            return []
        if site.sample.work > max(_MAX_NETWORKS, _MAX_PER_ESS * ess):
            raise self._uncovered()
        # Half go where the estimate is thinnest, which is what widens the region.
        points = np.vstack([theta, self._rng.choice(theta, len(theta), p=inverse_ess / inverse_ess.sum())])
        return [site.sample.need(site.source(points), shortfall)]

    def _uncovered(self) -> ConvergenceError:
        return ConvergenceError(
            f"{self._site.sample.work:,} networks do not cover the posterior of {len(self.names)} coefficients."
            " Use Exchange, which needs no such cover."
        )

    def _assess(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The simulations' ESS for each coefficient's mean over these draws, and 1 / the importance ESS at each."""
        variance, inverse_ess = self._site.error(theta, theta)
        return 1 / variance, inverse_ess

    @property
    def centre(self) -> np.ndarray:
        """The Model's posterior mean, roughly: a valid place to start."""
        return self._region.centre.copy()

    @property
    def is_exact(self) -> bool:
        return self._site.is_exact

    def __call__(self, theta: Float[Array, "*batch coefficients"]) -> Float[Array, "*batch"]:
        return self._map(theta)[0]

    def is_valid(self, theta: Float[Array, "*batch coefficients"]) -> Array:
        return self._map(theta)[1]

    def _map(self, theta: Any) -> tuple[Array, Array]:
        theta = self._shaped(theta, jnp)
        region = None if self.is_exact else (self._region.centre, np.linalg.inv(self._region.root), self._radius)
        results = _evaluate(self._table, region, theta.reshape(-1, theta.shape[-1]))
        return results[0].reshape(theta.shape[:-1]), results[1].reshape(theta.shape[:-1])

    def _shaped(self, given: Any, xp: ModuleType) -> Any:
        ordered = in_order(given, self.names, "theta")
        theta = xp.asarray(ordered, float)
        theta = xp.moveaxis(theta, 0, -1) if isinstance(given, Mapping) else theta
        if theta.shape[-1:] != (len(self.names),):
            raise InputError(f"theta needs one number for each of {', '.join(self.names)} on its last axis.")
        return theta

    def error(self, theta: Any) -> np.ndarray:
        """The Monte Carlo standard error of `self(theta) - self(self.centre)`."""
        theta = self._shaped(theta, np)
        if (mbar := self._site.mbar) is None:
            return np.zeros(theta.shape[:-1])
        rows, errors = theta.reshape(-1, theta.shape[-1]), []
        for part in np.array_split(rows, 1 + len(rows) // 128):
            at = self._site.link(np.vstack([self.centre, part]))
            contrasts = np.vstack([-np.ones(len(part)), np.eye(len(part))])
            errors.append(np.sqrt(mbar.variance(mbar.sensitivity(at, contrasts)[0])))
        return np.where(self.is_valid(theta), np.concatenate(errors).reshape(theta.shape[:-1]), np.inf)

    def check(self, draws: Any) -> pd.Series:
        """Raises if these posterior draws of the coefficients press against the edge of the valid region.

        Returns, for each coefficient, the number of independent draws that the simulations are worth.
        """
        theta = self._shaped(draws, np).reshape(-1, len(self.names))
        theta, sizes = theta[:: 1 + len(theta) // _IMPORTANCE_POINTS], np.full(len(self.names), np.inf)
        if not self.is_exact:
            sizes, inverse_ess = self._assess(theta)
            far = np.linalg.norm(self._region.standardise(theta), axis=1) > _EDGE[0] * self._radius
            near_edge = (far | (inverse_ess > _EDGE[1] / _LEAST_NETWORKS)).mean()
            if near_edge > _MOST_AT_EDGE or inverse_ess.mean() > 2 * MAX_INVERSE_ESS:
                raise ConvergenceError(
                    f"{near_edge:.0%} of the draws are at or beyond the edge of the simulated networks, so the"
                    " posterior is cut off. Give the Model a prior like the one in use, raise ess, or use Exchange."
                )
        return pd.Series(sizes, pd.Index(self.names, name="term"), name="simulation_ess")

    def __repr__(self) -> str:
        source = "exact" if self._site.mbar is None else f"{len(self._site.mbar):,} networks"
        return f"SimulatedLikelihood({self.model.formula!r}, {source})"


@jax.jit
def _evaluate(table: Tabulated, region: tuple | None, rows: Float[Array, "points coefficients"]) -> tuple[Array, Array]:
    def at(theta: Array) -> tuple[Array, Array]:
        value = -table(theta)
        if region is None:
            return value, jnp.bool_(True)
        centre, inverse_root, radius = region
        distance = ((inverse_root @ (theta - centre)) ** 2).sum()
        sums = [each for each in (table.own, table.given) if each is not None]
        weights = jnp.stack([jax.nn.softmax(each.logits(table.linked(theta))[0]) for each in sums])
        valid = (distance <= radius**2) & ((weights**2).sum() <= 1 / _LEAST_NETWORKS)
        return jnp.where(valid, value, -jnp.inf - distance / 2), valid

    return jax.lax.map(at, rows, batch_size=min(len(rows), 256))
