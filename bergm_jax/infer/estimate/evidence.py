"""The log evidence, ∫ p(θ) / Z(θ) dθ, by importance sampling from a mixture of Student t's that suits the posterior."""

import numpy as np

from bergm_jax.errors import ConvergenceError, InputError
from bergm_jax.infer.approximation.importance import ImportanceSample, LogDensity, adapt, moments
from bergm_jax.infer.approximation.mixture import Mixture
from bergm_jax.infer.coordinates.target import Target
from bergm_jax.infer.draws import Draws, thinned
from bergm_jax.infer.likelihood.exact import cheap_likelihood
from bergm_jax.infer.likelihood.surrogate import MAX_COEFFICIENTS, MAX_INVERSE_ESS, grow
from bergm_jax.infer.normaliser.ais import log_ratios
from bergm_jax.infer.normaliser.path_sampling import Measured, log_normaliser
from bergm_jax.infer.normaliser.phases.weights import Phases
from bergm_jax.infer.pilot.regime import Pilot, prepare
from bergm_jax.model.density import log_sum_exp
from bergm_jax.model.specification import Specification

# With fewer effective points, the spread of their weights is too uncertain to give a standard error.
_LEAST_SIZE = 60
_MBAR_BUDGET = 20_000  # networks, past which annealing is the quicker
_HOPELESS = 10_000, 500  # so many points, and so many for each effective one, show a proposal that will never serve
_RULED_OUT = -30  # the log-likelihood, against the mode's, below which a point is not worth simulating


def check_evidence_exists(model: Specification) -> None:
    if model.taper is not None and model.taper.is_estimated:
        raise InputError(
            "A fit with an estimated taper has no evidence: r is set by a penalty, since the likelihood always prefers"
            " a tighter taper. Fix it, as in Taper(r=2)."
        )
    model.prior.check_proper("The evidence")


def log_evidence(model: Specification, draws: Draws, tolerance: float | None, rng: np.random.Generator) -> Measured:
    """`tolerance` is the standard error to aim at. By default it costs about as much as the fit did."""
    check_evidence_exists(model)
    theta = thinned(model, draws, max(1000, 150 * len(model.names)))[0].astype(float)
    proposal = Mixture.of([moments(np.apply_along_axis(model.prior.coordinates, 1, theta))])
    if cheap_likelihood(model) is not None:
        return _integrate(_exact(model), adapt(_exact(model), proposal, rng, 1000)[0], tolerance or 0.02, rng)[0]
    # A path's length grows as the root of the network's size, and its cost as (length / error)².
    tolerance = tolerance or 0.007 * np.sqrt(model.network.n_ties + model.network.n_nodes)
    # The likelihood is found at the pilot's mode, where a taper makes the path safe, and elsewhere relative to that.
    pilot = prepare(model, model.prior, rng)
    level = log_normaliser(pilot.simulator, pilot.mode.natural, pilot.mode.trace.time, 0.8 * tolerance)
    relative = None
    if pilot.trace is None or len(model.names) <= MAX_COEFFICIENTS:
        relative = _through_mbar(pilot, 0.6 * tolerance)
    relative = relative or _integrate(_annealed(pilot), proposal, 0.6 * tolerance, rng)[0]
    return Measured(relative.value - level.value, float(np.hypot(relative.error, level.error)))


def _exact(model: Specification) -> LogDensity:
    likelihood = model.exact_likelihood
    assert likelihood is not None

    def log_density(z: np.ndarray) -> np.ndarray:
        theta, log_prior = model.prior.evaluate(z)
        return log_prior + np.array([likelihood.log_likelihood(row) for row in theta])

    return log_density


def _annealed(pilot: Pilot) -> LogDensity:
    """The log of an unbiased estimate of the posterior density, which serves importance sampling as well."""
    simulator, reference, target = pilot.simulator, pilot.mode.natural, Target.of(pilot.simulator.model)

    def log_density(z: np.ndarray) -> np.ndarray:
        assert pilot.trace is not None
        natural, log_prior = target.evaluate(z)
        phases = pilot.phases or Phases.none(natural.shape[1])
        own = np.zeros(len(z))
        viable = -phases.log_z(natural, own) > _RULED_OUT
        own[viable] = -log_ratios(simulator, pilot.trace, natural[viable], reference)
        values = -phases.log_z(natural, own)
        if simulator.imputer is not None and pilot.given is not None:
            values += log_ratios(simulator.imputer, pilot.given, reference, natural)
        return log_prior + values

    return log_density


def _through_mbar(pilot: Pilot, tolerance: float) -> Measured | None:
    """None if it does not cover the posterior and annealing might. No chain anneals between kinds of network."""
    model, reference, ess = pilot.simulator.model, pilot.mode.natural[None], 100.0
    target, budget = Target.of(model), np.inf if pilot.trace is None else _MBAR_BUDGET
    for _ in range(2):
        assessment = grow(pilot, model.tau[None], lambda mbar: target, ess, budget)
        surrogate = assessment.surrogate
        inverse_ess = max(assessment.inverse_ess, surrogate.mbar.sensitivity(reference, np.zeros((1, 0)))[1][0])
        if pilot.trace is not None and inverse_ess > MAX_INVERSE_ESS:
            return None
        (value, error), weighted = _integrate(
            surrogate.log_density, assessment.proposal, tolerance / 3, pilot.simulator.rng
        )
        points, loadings = (
            np.vstack([reference, target.evaluate(weighted.points)[0]]),
            np.append(1, -weighted.weights()),
        )
        variance = error**2 + surrogate.mbar.variance(surrogate.mbar.sensitivity(points, loadings[:, None])[0])[0]
        if variance <= tolerance**2:
            break
        ess *= min(1.5 * variance / tolerance**2, 20)
    return Measured(value + surrogate.log_normaliser(reference)[0], np.sqrt(variance))


def _integrate(
    log_density: LogDensity, proposal: Mixture, tolerance: float, rng: np.random.Generator
) -> tuple[Measured, ImportanceSample]:
    batches, more = [], 150
    while True:
        batches.append(ImportanceSample.draw(log_density, proposal, rng, more))
        weighted = ImportanceSample(*map(np.concatenate, zip(*batches, strict=True)))
        count, size = len(weighted.points), weighted.size()
        error = np.sqrt(max(1 / size - 1 / count, 0))
        shortfall = max((error / tolerance) ** 2, _LEAST_SIZE / size)
        if shortfall <= 1:
            return Measured(float(log_sum_exp(weighted.log_ratio) - np.log(count)), float(error)), weighted
        if count > _HOPELESS[0] and size < count / _HOPELESS[1]:
            raise ConvergenceError(
                f"The evidence cannot be vouched for: {count:,} importance samples are worth only {size:.0f}, because"
                " the posterior is far from normal. Give the coefficients that the data hardly bound a tighter prior."
            )
        more = int(count * np.clip(1.1 * shortfall - 1, 0.25, 3))
