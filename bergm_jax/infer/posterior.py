"""Choosing how to sample a model's posterior."""

from typing import Literal

import numpy as np

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.exchange_run import Overruling, auxiliary_lengths, sample_exchange
from bergm_jax.infer.nuts import sample_nuts
from bergm_jax.infer.pilot import prepare
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.surrogate import anchored, grow, sample_surrogate
from bergm_jax.infer.target import Draws, Target
from bergm_jax.model.specification import Specification

type Method = Literal["auto", "exchange"]

# The simulations are made worth this many times the wanted ESS, which leaves room for the error of the draws.
_BANK_MARGIN = 1.3
# With more coefficients, networks simulated at one point of the posterior say too little about the next.
_MAX_BANK_COEFFICIENTS = 14


def sample_posterior(
    model: Specification, method: Method, ess: float, chains: int, rng: np.random.Generator, progress: Progress
) -> Draws:
    names = model.names
    if method == "auto" and model.exact_likelihood is not None:
        return sample_nuts(model.exact_likelihood, model.prior, ess, chains, names, rng, progress)
    progress.report("finding the mode")
    pilot, target = prepare(model, model.prior, rng), Target(model.prior, model.tau)
    if pilot.trace is None:
        raise ConvergenceError("unmixed")
    lengths, points, surrogate = auxiliary_lengths(pilot.trace), pilot.points, None
    is_small = len(names) <= _MAX_BANK_COEFFICIENTS
    if is_small or pilot.rivals is not None:
        # A draw costs the exchange algorithm about six auxiliary chains, and a network costs the bank half a time.
        patience = 12 * ess * sum(lengths) / pilot.trace.time if is_small and method == "auto" else 0
        assessment = grow(pilot, anchored(pilot, target), lambda bank: target, _BANK_MARGIN * ess, progress, patience)
        if method == "auto" and assessment.shortfall(_BANK_MARGIN * ess) <= 1:
            return sample_surrogate(assessment, ess, chains, names, rng)
        surrogate = assessment.surrogate
        if assessment.thinness < 0.1:
            points = assessment.cloud.resample(rng, 2000)
    density = target, Overruling.of(surrogate)
    return sample_exchange(pilot.simulator, density, points, lengths, ess, chains, names, progress)
