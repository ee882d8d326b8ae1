"""The log evidence, ∫ p(θ) / Z(θ) dθ, by importance sampling from a mixture of Student t's that suits the posterior."""

from functools import partial

import numpy as np

from bergm_jax.errors import ConvergenceError, InputError
from bergm_jax.infer.approximation.importance import ImportanceSample, LogDensity, adapt, moments
from bergm_jax.infer.approximation.mixture import Mixture
from bergm_jax.infer.coordinates.target import Target
from bergm_jax.infer.draws import Draws, thinned
from bergm_jax.infer.likelihood.exact import cheap_likelihood
from bergm_jax.infer.likelihood.surrogate import MAX_COEFFICIENTS, MAX_INVERSE_ESS, Assessment, grow
from bergm_jax.infer.normaliser.ais import log_ratios
from bergm_jax.infer.normaliser.base import LogNormaliser, Summing
from bergm_jax.infer.normaliser.mbar import MbarSample
from bergm_jax.infer.normaliser.path_sampling import Measured, log_normaliser
from bergm_jax.infer.normaliser.phases.weights import Phases
from bergm_jax.infer.pilot.regime import Pilot, prepare
from bergm_jax.model.density import log_sum_exp
from bergm_jax.model.specification import Specification

# The default errors: of an exact likelihood's integral; and for the root of each tie or node, since a path's length
# grows as that root and its cost as (length / error)².
_EXACT_ERROR, _ERROR = 0.02, 0.007
_SHARES = 0.8, 0.6  # of the error, for the path and for the integral; their squares sum to 1
_POINTS, _POINTS_EACH = 1000, 150  # that shape a proposal: at least, and for each coefficient
# With fewer effective points, the spread of their weights is too uncertain to give a standard error.
_LEAST_SIZE = 60
_COVERING_ESS = 100  # of an MBAR sample that covers the posterior, before the evidence's own error is judged
_MOST_ESS = 2000  # past which the evidence is given with the error that it has, since it would cost more than the fit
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
    proposal = suited_proposal(model, draws)
    if cheap_likelihood(model) is not None:
        proposal = adapt(_exact(model), proposal, rng, _POINTS)[0]
        return _integrate(_exact(model), proposal, tolerance or _EXACT_ERROR, rng)[0]
    tolerance = tolerance or _ERROR * np.sqrt(model.network.n_ties + model.network.n_nodes)
    pilot = prepare(model, model.prior, rng)
    return by_simulation(pilot, proposal, tolerance, not pilot.is_one_chain or len(model.names) <= MAX_COEFFICIENTS)


def suited_proposal(model: Specification, draws: Draws) -> Mixture:
    theta = thinned(model, draws, max(_POINTS, _POINTS_EACH * len(model.names)))[0].astype(float)
    return Mixture.of([moments(np.apply_along_axis(model.prior.coordinates, 1, theta))])


def by_simulation(pilot: Pilot, proposal: Mixture, tolerance: float, reweights: bool) -> Measured:
    """The likelihood is found at the pilot's mode, where a taper makes a path safe, and elsewhere relative to that.

    If it `reweights`, that is from an MBAR sample as long as one covers the posterior. Otherwise it is by annealing.
    """
    of_level, of_rest = tolerance * np.array(_SHARES)
    level = log_normaliser(pilot.simulator, pilot.mode.natural, pilot.mode.trace.time, of_level)
    relative = _through_mbar(pilot, of_rest) if reweights else None
    relative = relative or _integrate(_annealed(pilot), proposal, of_rest, pilot.simulator.rng)[0]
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
    phases, imputer = pilot.phases or Phases.none(len(reference)), simulator.imputer

    def own(natural: np.ndarray) -> np.ndarray:
        log_z = np.zeros(len(natural))
        viable = -phases.log_z(natural, log_z) > _RULED_OUT
        log_z[viable] = -log_ratios(simulator, pilot.trace, natural[viable], reference)
        return log_z

    given = partial(log_ratios, imputer, pilot.given, reference) if imputer and pilot.given else None

    def log_density(z: np.ndarray) -> np.ndarray:
        natural, log_prior = target.evaluate(z)
        return log_prior - LogNormaliser[Summing](own, phases, given)(natural)

    return log_density


def _through_mbar(pilot: Pilot, tolerance: float) -> Measured | None:
    """None if it does not cover the posterior and annealing might. No chain anneals between kinds of network."""
    model, reference = pilot.simulator.model, pilot.mode.natural[None]
    target, budget = Target.of(model), _MBAR_BUDGET if pilot.is_one_chain else np.inf
    found: dict[MbarSample, Measured | None] = {}

    def measure(assessment: Assessment) -> Measured | None:
        surrogate, mbar, rng = assessment.surrogate, assessment.surrogate.mbar, pilot.simulator.rng
        inverse_ess = max(assessment.inverse_ess, mbar.sensitivity(reference, np.zeros((1, 0)))[1][0])
        if pilot.is_one_chain and inverse_ess > MAX_INVERSE_ESS:
            return None
        (value, error), weighted = _integrate(surrogate.log_density, assessment.proposal, tolerance / 3, rng)
        points = np.vstack([reference, target.evaluate(weighted.points)[0]])
        variance = mbar.variance(mbar.sensitivity(points, np.append(1, -weighted.weights())[:, None])[0])[0]
        return Measured(value + surrogate.log_normaliser(reference)[0], np.sqrt(error**2 + variance))

    def shortfall(assessment: Assessment) -> float:
        found.clear()  # or it would keep every round's sample alive
        measured = found[assessment.surrogate.mbar] = measure(assessment)
        return 0 if measured is None else min((measured.error / tolerance) ** 2, _MOST_ESS / assessment.ess.min())

    last = grow(pilot, model.tau[None], lambda mbar: target, _COVERING_ESS, budget, beyond=shortfall)
    return found[last.surrogate.mbar] if last.surrogate.mbar in found else measure(last)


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
