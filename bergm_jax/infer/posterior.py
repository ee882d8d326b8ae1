"""Choosing how to sample a model's posterior."""

from contextlib import nullcontext, suppress
from typing import Literal, get_args

import numpy as np

from bergm_jax.errors import ConvergenceError, InputError
from bergm_jax.infer.bank import Bank, Batch
from bergm_jax.infer.exchange_run import ExchangeChains, auxiliary_lengths
from bergm_jax.infer.importance import moments
from bergm_jax.infer.langevin import Langevin
from bergm_jax.infer.notes import annotated
from bergm_jax.infer.nuts import sample_nuts
from bergm_jax.infer.pilot import Pilot, prepare
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.refining import sample_refined
from bergm_jax.infer.strength import EstimatedTaper
from bergm_jax.infer.surrogate import MAX_COEFFICIENTS, Assessment, grow, sample_surrogate
from bergm_jax.infer.tapering import interpret
from bergm_jax.infer.target import Draws, Target, Warp
from bergm_jax.infer.thinning import thinned
from bergm_jax.infer.warps import FEW_DIMENSIONS, Conditional, Stretch
from bergm_jax.model.factorised import Factorised
from bergm_jax.model.specification import Specification
from bergm_jax.model.taper import DEFAULT_R, R_RANGE, rescaled
from bergm_jax.options import one_of
from bergm_jax.simulate.simulator import Build, Simulator

type Method = Literal["auto", "nuts", "simulated", "langevin", "exchange"]
METHODS = get_args(Method.__value__)

# NUTS takes about 0.3 ms for each row of an exact likelihood's table, and simulation a few seconds and more with each
# coefficient. It is the quicker up to so many rows, or so many for each coefficient, if the table has no more cells.
_MOST_ROWS, _ROWS_PER_COEFFICIENT, _MOST_CELLS = 12_000, 1500, 6_000_000
_GUIDING_ESS, _GUIDING_NETWORKS = 100, 4000  # of a bank that only shapes a sampler's proposals, and its most networks
_MAX_THINNESS = 0.1  # of such a bank, for it to be a better guide than the pilot
_KINDS = (
    "the model's networks come in kinds that the chain seldom travels between. Pass a stronger taper to Model, such as"
    " taper=Taper(r=1)"
)


def check_method(model: Specification, method: Method) -> None:
    one_of(method, "method", METHODS)
    if method == "nuts" and model.exact_likelihood is None:
        raise InputError('method="nuts" needs an exact likelihood, which this model lacks. Use method="auto".')
    if method == "langevin" and model.taper is not None and model.taper.is_estimated:
        raise InputError('method="langevin" cannot estimate a taper. Give r a number, or use method="auto".')


def cheap_likelihood(model: Specification) -> Factorised | None:
    """The exact likelihood, if there is one that is quicker to sample than a simulated one."""
    if (exact := model.exact_likelihood) is None:
        return None
    most = max(_MOST_ROWS, _ROWS_PER_COEFFICIENT * len(model.names))
    return exact if len(exact.rows()) <= most and exact.alternatives.size <= _MOST_CELLS else None


def sample_posterior(
    model: Specification,
    method: Method,
    ess: float,
    chains: int,
    rng: np.random.Generator,
    progress: Progress,
    build: Build = Simulator,
) -> Draws:
    exact = model.exact_likelihood if method == "nuts" else cheap_likelihood(model) if method == "auto" else None
    if exact is not None:
        return annotated(model, sample_nuts(exact, model.prior, ess, chains, model.names, rng, progress))
    progress.report("finding the mode")
    is_estimated = model.taper is not None and model.taper.is_estimated
    names = model.names + ["r"] * is_estimated
    pilot = prepare(model, model.prior, rng, (DEFAULT_R / R_RANGE[1]) ** 2 if is_estimated else 1, build, ess)
    if pilot.trace is None and method in ("exchange", "langevin"):
        raise ConvergenceError(
            "This model's networks come in kinds that no single chain travels between, so"
            f" {'the exchange algorithm' if method == 'exchange' else 'Langevin dynamics'} would be wrong. Use"
            ' method="auto", or a stronger taper.'
        )
    while True:
        assessment = _simulate_likelihood(pilot, is_estimated, method, ess, progress)
        if method in ("auto", "simulated") and assessment and assessment.shortfall(_worth(pilot, ess)) <= 1:
            draws = sample_surrogate(assessment, ess, chains, names, rng)
        else:
            draws = _by_chains(pilot, assessment, method, ess, chains, names, progress)
        if not pilot.cover(model.natural(*thinned(model, draws, 2000))):
            break
    draws = annotated(model, draws, pilot)
    if not model.tau.any():
        return draws
    theta = draws.variables["theta"].mean((0, 1))
    tau = rescaled(model, draws.variables["r"].mean()) if is_estimated else model.tau
    bank = assessment.surrogate.bank if assessment is not None else _bank_at(pilot, model.natural(theta))
    return draws._replace(tapering=interpret(model, bank, theta, tau))


def _worth(pilot: Pilot, ess: float) -> float:
    """The ESS that the simulations must have. The excess leaves room for the error of the draws, at least cost."""
    return ess * (1 + (0.3 if pilot.trace is None else np.clip(np.sqrt(0.2 * ess / pilot.trace.time), 0.1, 0.4)))


def _target(pilot: Pilot, stretches: bool = False) -> Target:
    """The coefficients, in coordinates that suit their posterior."""
    model, is_fixed = pilot.simulator.model, np.zeros(pilot.points.shape[1], bool)
    warps: list[Warp] = []
    if stretches:
        warps.append(
            stretch := Stretch.around(model.pseudo_likelihood.rows() @ model.mapping.linear.T, moments(pilot.points))
        )
        is_fixed = stretch.scale != 0
    if model.mapping.curves and (stretches or len(model.names) > FEW_DIMENSIONS):
        centre, (eta, likelihood) = pilot.held.posterior.centre, pilot.held.likelihood
        warps.insert(0, Conditional.around(model.prior, model.mapping, centre, eta, likelihood, is_fixed))
    return Target.of(model, *warps)


def _simulate_likelihood(
    pilot: Pilot, is_estimated: bool, method: Method, ess: float, progress: Progress
) -> Assessment | None:
    """As much of a bank as is of use: enough for the posterior, or only for what another sampler needs."""
    model, start, worth = pilot.simulator.model, pilot.points.mean(0), _worth(pilot, ess)
    is_small = len(model.names) <= MAX_COEFFICIENTS
    if pilot.trace is None or method == "simulated":
        patience = np.inf
    elif is_small and method == "auto":
        # A draw costs the exchange algorithm about eight auxiliary chains, and a network costs the bank half a time.
        patience = 16 * ess * sum(auxiliary_lengths(pilot.trace)) / pilot.trace.time * (1 + 20 * is_estimated)
    elif is_estimated:
        patience = np.inf
    elif is_small or pilot.phases is not None:
        patience, worth = _GUIDING_NETWORKS * is_small, _GUIDING_ESS
    else:
        return None
    fixed = _target(pilot)

    def retarget(bank: Bank) -> Target:
        return EstimatedTaper.tabulate(model, bank, start) if is_estimated else fixed

    taus = rescaled(model, np.geomspace(*R_RANGE, 9)) if is_estimated else model.tau[None]
    by_chains = method == "exchange" or (method == "auto" and not is_small)
    only_table = is_estimated and pilot.trace is not None and by_chains
    return grow(pilot, taus, retarget, 3 * ess if only_table else worth, progress, patience, only_table)


def _by_chains(
    pilot: Pilot,
    assessment: Assessment | None,
    method: Method,
    ess: float,
    chains: int,
    names: list[str],
    progress: Progress,
) -> Draws:
    """The samplers that simulate afresh for every draw."""
    rng, target, cutoff, shared = pilot.simulator.rng, _target(pilot), None, None
    if assessment is not None:
        target, cutoff = assessment.surrogate.target, assessment.surrogate.cutoff
        shared = assessment.table_ess if isinstance(target, EstimatedTaper) else None
    if pilot.trace is None or method == "simulated" or (shared is not None and shared.min() < 1.1 * ess):
        assert assessment is not None
        cause = 'they do not cover it. Use method="auto"' if method == "simulated" and pilot.trace else _KINDS
        raise ConvergenceError(
            f"The simulations pin the posterior down only to an ESS of {ess / assessment.shortfall(ess):.0f}: {cause},"
            " or ask for a smaller ess."
        )
    if method == "langevin" or (method == "auto" and len(names) > MAX_COEFFICIENTS and shared is None):
        # Its chain may stray into another phase, which one that keeps returning to the data does not.
        with suppress(ConvergenceError) if method == "auto" else nullcontext():
            stretched = _target(pilot, stretches=True)
            langevin = Langevin(pilot, (stretched, cutoff), stretched.start(pilot.points, rng), chains, ess)
            return sample_refined(langevin, ess, chains, names, progress)
    points, mixture = target.start(pilot.points, rng), None
    if assessment is not None and assessment.thinness < _MAX_THINNESS:
        points = assessment.cloud.resample(rng, 2000)
        mixture = assessment.proposal if len(assessment.proposal.centres) > 1 else None
    lengths, imputation = auxiliary_lengths(pilot.trace, ess), 0 if pilot.given is None else pilot.given.time
    runner = ExchangeChains(pilot.simulator, (target, cutoff), points, lengths, imputation, chains, mixture)
    return sample_refined(runner, ess, chains, names, progress, shared)


def _bank_at(pilot: Pilot, natural: np.ndarray) -> Bank:
    assert pilot.trace is not None
    excess = pilot.simulator.run(pilot.trace.states, natural, int(pilot.trace.time), 512).excess
    return Bank([Batch(np.tile(natural, (len(excess), 1, 1)), excess[:, None])])
