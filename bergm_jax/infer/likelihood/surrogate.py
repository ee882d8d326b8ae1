"""The posterior under the simulated likelihood, with the simulations grown until their measured error is small."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bergm_jax.infer.approximation.importance import ImportanceSample, adapt, moments
from bergm_jax.infer.approximation.mixture import Mixture
from bergm_jax.infer.coordinates.taper import EstimatedTaper
from bergm_jax.infer.coordinates.target import Target
from bergm_jax.infer.likelihood.sources import source_of
from bergm_jax.infer.normaliser.base import LogNormaliser
from bergm_jax.infer.normaliser.mbar import MbarSample
from bergm_jax.infer.normaliser.refinement import GrowingSample, Need, refine
from bergm_jax.infer.normaliser.table import Table, Tabulated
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
    """A posterior whose log normaliser comes from an MBAR sample."""

    target: Target
    mbar: MbarSample
    log_normaliser: LogNormaliser

    @property
    def cutoff(self) -> Tabulated | None:
        """For traced code, whose `cut` corrects a sampler that stays among the data's own kind of network."""
        phases = self.log_normaliser.phases
        return phases and Tabulated(Table.of_networks(self.mbar.features, self.mbar.log_weights), phases)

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
    beyond: Callable[[Assessment], float] = lambda assessment: 0,
) -> Assessment:
    """Simulate until the MBAR sample is worth `ess` draws, or until it would need over `budget` networks to be.

    The rows of `taus` span the tapers that the target may take. With `only_table`, the sample need be good enough
    only for what the target takes from it. `beyond` gives the factor by which it must then grow for some other use.
    """
    model, rng = pilot.simulator.model, pilot.simulator.rng
    # An independent network is worth about one draw, so the first forecast rests on the pilot's autocorrelation time.
    monitor.stage(_STAGE, pilot.is_one_chain * min(ess, budget / 2) * pilot.trace.time)
    sample, source = GrowingSample(), source_of(pilot, model.prior, taus)
    last: Assessment | None = None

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

    def needs() -> list[Need]:
        nonlocal last
        if (mbar := sample.mbar) is None:
            return [sample.need(source(draw))]
        target = retarget(mbar)
        start = Mixture.of([moments(target.start(pilot.points, rng))]) if last is None else last.proposal
        last = assess(model, Surrogate(target, mbar, pilot.normaliser(mbar)), start, rng)
        while pilot.cover(target.evaluate(last.weighted.resample(rng, _IMPORTANCE_POINTS))[0]):
            last = assess(model, Surrogate(target, mbar, pilot.normaliser(mbar)), last.proposal, rng)
        shortfall = max(ess / last.table_ess.min(), _TABLE_NETWORKS / len(mbar)) if only_table else last.shortfall(ess)
        shortfall = shortfall if shortfall > 1 else max(shortfall, beyond(last))
        monitor.stage(_STAGE, detail=f"{len(mbar):,} so far", growth=shortfall)
        is_too_dear = sample.work > _JUDGED and sample.work * min(shortfall, _MOST_SHORTFALL) > budget
        is_over = shortfall <= 1 or budget == 0 or is_too_dear
        return [] if is_over else [sample.need(source(draw), shortfall, last.thinning_loss)]

    refine(needs)
    assert last is not None
    return last
