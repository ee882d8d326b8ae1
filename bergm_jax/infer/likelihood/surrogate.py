"""The posterior under the simulated likelihood, with the simulations grown until their measured error is small."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bergm_jax.infer.approximation.importance import ImportanceSample, adapt, moments
from bergm_jax.infer.approximation.mixture import Mixture
from bergm_jax.infer.coordinates.taper import EstimatedTaper
from bergm_jax.infer.coordinates.target import Target
from bergm_jax.infer.likelihood.refinement import Refinement, source_of
from bergm_jax.infer.normaliser.mbar import MbarSample
from bergm_jax.infer.normaliser.phases.weights import Cutoff, Phases
from bergm_jax.infer.pilot.regime import Pilot
from bergm_jax.model.specification import Specification
from bergm_jax.runtime import monitor

# The posterior mean of 1 / (networks that carry a point's estimate of Z). That estimate's log is biased by half of it.
MAX_INVERSE_ESS = 0.015
# With more, networks simulated at one point of the posterior say too little about the next.
MAX_COEFFICIENTS = 14
_IMPORTANCE_POINTS = 2000
_TABLE_NETWORKS = 4000  # at least, for the kurtoses of an estimated taper
# The budget is judged only from so many networks, and by a shortfall of at most this: a small sample overstates it.
_JUDGED, _MOST_SHORTFALL = 2000, 8
_STAGE = "simulating networks"


class Surrogate(NamedTuple):
    """A posterior whose log Z comes from an MBAR sample, or from another phase where that weighs more."""

    target: Target
    mbar: MbarSample
    phases: Phases | None

    @classmethod
    def of(cls, target: Target, mbar: MbarSample, pilot: Pilot) -> "Surrogate":
        return cls(target, mbar, pilot.phases and pilot.phases.raised(mbar.log_z(pilot.mode.natural[None])))

    @property
    def cutoff(self) -> Cutoff | None:
        return self.phases and Cutoff(self.phases, self.mbar.features, self.mbar.log_weights)

    def log_normaliser(self, natural: np.ndarray) -> np.ndarray:
        log_z = self.mbar.log_z(natural)
        if self.phases is not None:
            log_z = self.phases.log_z(natural, log_z)
        return log_z - (0 if self.mbar.given is None else self.mbar.given.log_z(natural))

    def log_density(self, z: np.ndarray) -> np.ndarray:
        natural, log_prior = self.target.evaluate(z)
        return log_prior - self.log_normaliser(natural)


class Assessment(NamedTuple):
    """A surrogate posterior, a way to draw from it, and its Monte Carlo error."""

    surrogate: Surrogate
    proposal: Mixture
    weighted: ImportanceSample
    ess: np.ndarray  # of each reported quantity: over independent MBAR samples its posterior mean varies by sd / √ess
    table_ess: np.ndarray  # the same, counting only what the target takes from the MBAR sample
    inverse_ess: float
    thinning_loss: float  # the share by which the error's variance would grow without every second record

    def shortfall(self, ess: float) -> float:
        """By what factor the MBAR sample must grow."""
        return max(ess / self.ess.min(), self.inverse_ess / MAX_INVERSE_ESS)

    def too_noisy(self, ess: float, is_one_chain: bool = False) -> str:
        """Why it falls short of `ess`, and the remedy."""
        cause = (
            'they do not cover it. Use method="auto"'
            if is_one_chain
            else "the model's networks come in kinds that the chain seldom travels between. Pass a stronger taper to"
            " Model, such as taper=Taper(r=1)"
        )
        return (
            f"The simulations pin the posterior down only to an ESS of {ess / self.shortfall(ess):.0f}: {cause}, or ask"
            " for a smaller ess."
        )


def assess(model: Specification, surrogate: Surrogate, start: Mixture, rng: np.random.Generator) -> Assessment:
    """The error of each posterior mean, from each simulated network's influence on it. Ranks serve any tails."""
    target, mbar, _ = surrogate
    proposal, weighted = adapt(surrogate.log_density, start, rng, _IMPORTANCE_POINTS)
    weights, values = weighted.weights(), weighted.scores(target.reported(weighted.points))
    values = values - weights @ values
    loadings = weights[:, None] * values / np.sqrt(weights @ values**2)
    sensitivity, concentration = mbar.sensitivity(target.evaluate(weighted.points)[0], -loadings)
    of_table = target.sensitivity(model, mbar, weighted.points, loadings)
    table_variance = mbar.variance(of_table) if isinstance(of_table, np.ndarray) else np.zeros(loadings.shape[1])
    ess, table_ess = 1 / mbar.variance(sensitivity + of_table), 1 / (table_variance + 1e-12)
    loss = mbar.thinning_loss(sensitivity + of_table).max() * ess.min()
    return Assessment(surrogate, proposal, weighted, ess, table_ess, weights @ concentration, loss)


def grow(
    pilot: Pilot,
    taus: np.ndarray,
    retarget: Callable[[MbarSample], Target],
    ess: float,
    budget: float = np.inf,
    only_table: bool = False,
) -> Assessment:
    """Simulate until the MBAR sample is worth `ess` draws, or until it would need over `budget` networks to be.

    The rows of `taus` span the tapers that the target may take. With `only_table`, the sample need be good enough
    only for what the target takes from it.
    """
    model, rng = pilot.simulator.model, pilot.simulator.rng
    # An independent network is worth about one draw, so the first forecast rests on the pilot's autocorrelation time.
    monitor.stage(_STAGE, 0 if pilot.trace is None else min(ess, budget / 2) * pilot.trace.time)
    refinement = Refinement(source_of(pilot, model.prior, taus))
    last: Assessment | None = None
    shortfall = None

    def draw(count: int) -> np.ndarray:
        if last is None:
            return model.natural(model.prior.evaluate(pilot.points[:count])[0], np.resize(taus, (count, taus.shape[1])))
        target = last.surrogate.target
        natural = target.evaluate(last.weighted.resample(rng, count))[0]
        if isinstance(target, EstimatedTaper):
            # The table needs networks at every r's estimate, however unlikely that r.
            knots = target.estimates[rng.permutation(len(target.estimates))]
            return np.resize(knots, natural.shape) if only_table else np.vstack([natural[::2], knots[: count // 2]])
        return natural

    while mbar := refinement.grow(draw, shortfall, 1 if last is None else last.thinning_loss):
        target = retarget(mbar)
        start = Mixture.of([moments(target.start(pilot.points, rng))]) if last is None else last.proposal
        last = assess(model, Surrogate.of(target, mbar, pilot), start, rng)
        while pilot.cover(target.evaluate(last.weighted.resample(rng, _IMPORTANCE_POINTS))[0]):
            last = assess(model, Surrogate.of(target, mbar, pilot), last.proposal, rng)
        shortfall = max(ess / last.table_ess.min(), _TABLE_NETWORKS / len(mbar)) if only_table else last.shortfall(ess)
        monitor.stage(_STAGE, detail=f"{len(mbar):,} so far", growth=shortfall)
        is_too_dear = refinement.work > _JUDGED and refinement.work * min(shortfall, _MOST_SHORTFALL) > budget
        if shortfall <= 1 or budget == 0 or is_too_dear:
            break
    assert last is not None
    return last
