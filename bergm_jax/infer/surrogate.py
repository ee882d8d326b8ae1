"""The posterior under the simulated likelihood, with the simulations grown until their measured error is small."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bergm_jax.infer.bank import Bank
from bergm_jax.infer.growing import Growing, source_of
from bergm_jax.infer.importance import Cloud, adapt, moments
from bergm_jax.infer.independence import sample_independently
from bergm_jax.infer.mixture import Mixture
from bergm_jax.infer.phases.weights import Cutoff, Phases
from bergm_jax.infer.pilot import Pilot
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.strength import EstimatedTaper
from bergm_jax.infer.target import Draws, Target
from bergm_jax.model.specification import Specification

# The posterior mean of 1 / (networks that carry a point's estimate of Z). That estimate's log is biased by half of it.
MAX_THINNESS = 0.015
# With more, networks simulated at one point of the posterior say too little about the next.
MAX_COEFFICIENTS = 14
_CLOUD = 2000


class Surrogate(NamedTuple):
    """A posterior whose log Z comes from a bank, or from another phase where that outweighs the bank's."""

    target: Target
    bank: Bank
    phases: Phases | None

    @classmethod
    def of(cls, target: Target, bank: Bank, pilot: Pilot) -> "Surrogate":
        return cls(target, bank, pilot.phases and pilot.phases.raised(bank.log_z(pilot.held.natural[None])))

    @property
    def cutoff(self) -> Cutoff | None:
        return self.phases and Cutoff(self.phases, self.bank.features, self.bank.log_weights)

    def log_normaliser(self, natural: np.ndarray) -> np.ndarray:
        log_z = self.bank.log_z(natural)
        if self.phases is not None:
            log_z = self.phases.log_z(natural, log_z)
        return log_z - (0 if self.bank.given is None else self.bank.given.log_z(natural))

    def log_density(self, z: np.ndarray) -> np.ndarray:
        natural, log_prior = self.target.evaluate(z)
        return log_prior - self.log_normaliser(natural)


class Assessment(NamedTuple):
    surrogate: Surrogate
    proposal: Mixture
    cloud: Cloud
    ess: np.ndarray  # of each reported quantity: over independent banks its posterior mean varies by sd / √ess
    table_ess: np.ndarray  # the same, counting only what the target takes from the bank
    thinness: float
    thinning_loss: float  # the share by which the error's variance would grow without every second record

    def shortfall(self, ess: float) -> float:
        """By what factor the bank must grow."""
        return max(ess / self.ess.min(), self.thinness / MAX_THINNESS)


def assess(model: Specification, surrogate: Surrogate, start: Mixture, rng: np.random.Generator) -> Assessment:
    target, bank, _ = surrogate
    proposal, cloud = adapt(surrogate.log_density, start, rng, _CLOUD)
    weights, values = cloud.weights(), cloud.scores(target.reported(cloud.points))
    values = values - weights @ values
    loadings = weights[:, None] * values / np.sqrt(weights @ values**2)
    sensitivity, concentration = bank.sensitivity(target.evaluate(cloud.points)[0], -loadings)
    of_table = target.sensitivity(model, bank, cloud.points, loadings)
    table_variance = bank.variance(of_table) if isinstance(of_table, np.ndarray) else np.zeros(loadings.shape[1])
    ess, table_ess = 1 / bank.variance(sensitivity + of_table), 1 / (table_variance + 1e-12)
    loss = bank.thinning_loss(sensitivity + of_table).max() * ess.min()
    return Assessment(surrogate, proposal, cloud, ess, table_ess, weights @ concentration, loss)


def grow(
    pilot: Pilot,
    taus: np.ndarray,
    retarget: Callable[[Bank], Target],
    ess: float,
    progress: Progress,
    patience: float = np.inf,
    only_table: bool = False,
) -> Assessment:
    """Simulate until the bank is worth `ess` draws, or until it would need over `patience` networks to be.

    The rows of `taus` span the tapers that the target may take. With `only_table`, the bank need be good enough only
    for what the target takes from it.
    """
    model, rng = pilot.simulator.model, pilot.simulator.rng
    progress.report("simulating networks")
    growing = Growing(source_of(pilot, model.prior, taus))
    last: Assessment | None = None
    shortfall = None

    def draw(count: int) -> np.ndarray:
        if last is None:
            return model.natural(model.prior.evaluate(pilot.points[:count])[0], np.resize(taus, (count, taus.shape[1])))
        target = last.surrogate.target
        natural = target.evaluate(last.cloud.resample(rng, count))[0]
        if isinstance(target, EstimatedTaper):
            # The table needs networks at every r's estimate, however unlikely that r.
            knots = target.estimates[rng.permutation(len(target.estimates))]
            return np.resize(knots, natural.shape) if only_table else np.vstack([natural[::2], knots[: count // 2]])
        return natural

    while bank := growing.grow(draw, shortfall, 1 if last is None else last.thinning_loss):
        target = retarget(bank)
        start = Mixture.of([moments(target.start(pilot.points, rng))]) if last is None else last.proposal
        last = assess(model, Surrogate.of(target, bank, pilot), start, rng)
        while pilot.cover(target.evaluate(last.cloud.resample(rng, _CLOUD))[0]):
            last = assess(model, Surrogate.of(target, bank, pilot), last.proposal, rng)
        shortfall = max(ess / last.table_ess.min(), 4000 / len(bank)) if only_table else last.shortfall(ess)
        progress.report("simulating networks", 0.9 * progress.total / max(shortfall, 1))
        if shortfall <= 1 or patience == 0 or (growing.work > 2000 and growing.work * min(shortfall, 8) > patience):
            break
    assert last is not None
    return last


def sample_surrogate(
    assessment: Assessment, ess: float, chains: int, names: list[str], rng: np.random.Generator
) -> Draws:
    """Independence Metropolis chains, long enough to leave room for the bank's own error."""
    surrogate, target = assessment.surrogate, assessment.surrogate.target
    points, stats = sample_independently(
        surrogate.log_density, assessment.proposal, target.reported, assessment.ess, ess, chains, names, rng
    )
    settings = {"simulated_networks": len(surrogate.bank), "anchors": len(surrogate.bank.anchors)}
    return Draws("simulated", target.variables(points), stats, settings, assessment.ess)
