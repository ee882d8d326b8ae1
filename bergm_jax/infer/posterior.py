"""Choosing how to sample a model's posterior."""

from contextlib import suppress
from typing import Literal

import numpy as np

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.bank import Bank, Batch
from bergm_jax.infer.exchange_run import ExchangeChains, auxiliary_lengths
from bergm_jax.infer.importance import moments
from bergm_jax.infer.langevin import Langevin
from bergm_jax.infer.nuts import sample_nuts
from bergm_jax.infer.pilot import Pilot, prepare
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.refining import sample_refined
from bergm_jax.infer.strength import EstimatedTaper
from bergm_jax.infer.surrogate import MAX_COEFFICIENTS, Assessment, grow, sample_surrogate
from bergm_jax.infer.tapering import interpret
from bergm_jax.infer.target import Draws, Target
from bergm_jax.model.specification import Specification
from bergm_jax.model.taper import DEFAULT_R, R_RANGE, rescaled
from bergm_jax.simulate.simulator import Build, Simulator

type Method = Literal["auto", "exchange"]


def sample_posterior(
    model: Specification,
    method: Method,
    ess: float,
    chains: int,
    rng: np.random.Generator,
    progress: Progress,
    build: Build = Simulator,
) -> Draws:
    if method == "auto" and model.exact_likelihood is not None:
        return sample_nuts(model.exact_likelihood, model.prior, ess, chains, model.names, rng, progress)
    progress.report("finding the mode")
    is_estimated = model.taper is not None and model.taper.is_estimated
    names = model.names + ["r"] * is_estimated
    pilot = prepare(model, model.prior, rng, (DEFAULT_R / R_RANGE[1]) ** 2 if is_estimated else 1, build)
    if pilot.trace is None and method == "exchange":
        raise ConvergenceError(
            "This model's networks come in kinds that no auxiliary chain travels between, so the exchange algorithm"
            ' would be wrong. Use method="auto", or a stronger taper.'
        )
    assessment = _simulate_likelihood(pilot, is_estimated, method, ess, progress)
    if method == "auto" and assessment is not None and assessment.shortfall(_worth(pilot, ess)) <= 1:
        draws = sample_surrogate(assessment, ess, chains, names, rng)
    else:
        draws = _by_chains(pilot, assessment, method, ess, chains, names, progress)
    if not model.tau.any():
        return draws
    theta = draws.variables["theta"].mean((0, 1))
    tau = rescaled(model, draws.variables["r"].mean()) if is_estimated else model.tau
    bank = assessment.surrogate.bank if assessment is not None else _bank_at(pilot, model.natural(theta))
    return draws._replace(tapering=interpret(model, bank, theta, tau))


def _worth(pilot: Pilot, ess: float) -> float:
    """The ESS that the simulations must have. The excess leaves room for the error of the draws, at least cost."""
    return ess * (1 + (0.3 if pilot.trace is None else np.clip(np.sqrt(0.2 * ess / pilot.trace.time), 0.1, 0.4)))


def _simulate_likelihood(
    pilot: Pilot, is_estimated: bool, method: Method, ess: float, progress: Progress
) -> Assessment | None:
    """As much of a bank as is of use: enough for the posterior, or only for what the exchange algorithm needs."""
    model, start = pilot.simulator.model, pilot.points.mean(0)
    is_small = len(model.names) <= MAX_COEFFICIENTS
    if pilot.trace is None:
        patience = np.inf
    elif is_small and method == "auto":
        # A draw costs the exchange algorithm about eight auxiliary chains, and a network costs the bank half a time.
        patience = 16 * ess * sum(auxiliary_lengths(pilot.trace)) / pilot.trace.time * (1 + 20 * is_estimated)
    elif is_small or pilot.phases is not None or is_estimated:
        patience = np.inf if is_estimated else 0
    else:
        return None

    def retarget(bank: Bank) -> Target:
        return EstimatedTaper.tabulate(model, bank, start) if is_estimated else Target.of(model)

    taus = rescaled(model, np.geomspace(*R_RANGE, 9)) if is_estimated else model.tau[None]
    only_table = is_estimated and pilot.trace is not None and (method == "exchange" or not is_small)
    return grow(pilot, taus, retarget, 3 * ess if only_table else _worth(pilot, ess), progress, patience, only_table)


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
    target, cutoff, points, shared = Target.of(pilot.simulator.model), None, pilot.points, None
    mixture = None
    if assessment is not None:
        target, cutoff = assessment.surrogate.target, assessment.surrogate.cutoff
        if isinstance(target, EstimatedTaper):
            shared = assessment.table_ess
            points = target.start(moments(points)).draw(pilot.simulator.rng, 2000)
        if assessment.thinness < 0.1:
            points = assessment.cloud.resample(pilot.simulator.rng, 2000)
            mixture = assessment.proposal if len(assessment.proposal.centres) > 1 else None
    if pilot.trace is None or (shared is not None and shared.min() < 1.1 * ess):
        assert assessment is not None
        raise ConvergenceError(
            f"The simulations pin the posterior down only to an ESS of {ess / assessment.shortfall(ess):.0f}: the"
            " model's networks come in kinds that the chain seldom travels between. Pass a stronger taper to Model,"
            " such as taper=Taper(r=1), or ask for a smaller ess."
        )
    if method == "auto" and len(names) > MAX_COEFFICIENTS and not isinstance(target, EstimatedTaper):
        # Its chain may stray into another phase, which one that keeps returning to the data does not.
        with suppress(ConvergenceError):
            return sample_refined(Langevin(pilot, cutoff, points, chains), ess, chains, names, progress)
    lengths, imputation = auxiliary_lengths(pilot.trace), 0 if pilot.given is None else pilot.given.time
    runner = ExchangeChains(pilot.simulator, (target, cutoff), points, lengths, imputation, chains, mixture)
    return sample_refined(runner, ess, chains, names, progress, shared)


def _bank_at(pilot: Pilot, natural: np.ndarray) -> Bank:
    assert pilot.trace is not None
    excess = pilot.simulator.run(pilot.trace.states, natural, int(pilot.trace.time), 512).excess
    return Bank([Batch(np.tile(natural, (len(excess), 1, 1)), excess[:, None])])
