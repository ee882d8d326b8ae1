"""The posterior under the simulated likelihood, with the simulations grown until their measured error is small."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bergm_jax.infer.bank import Bank, Batch
from bergm_jax.infer.diagnostics import Diagnosis
from bergm_jax.infer.importance import Cloud, adapt, metropolise, moments
from bergm_jax.infer.ladder import Ladder, ladder_axis
from bergm_jax.infer.optimise import Gaussian
from bergm_jax.infer.pilot import Pilot
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.rivals import Rivals
from bergm_jax.infer.sources import Source, anchored
from bergm_jax.infer.strength import EstimatedTaper, mode_of
from bergm_jax.infer.student import Student
from bergm_jax.infer.target import Draws, Target
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification

# The posterior mean of 1 / (networks that carry a point's estimate of Z). That estimate's log is biased by half of it.
MAX_THINNESS = 0.015
_ROOMY = 60_000  # networks
_MAX_ROUNDS, _MAX_STRIDE = 16, 128
_CLOUD = 2000


class Surrogate(NamedTuple):
    """A posterior whose log Z comes from a bank, or from another phase where that outweighs the bank's."""

    target: Target
    bank: Bank
    rivals: Rivals | None

    @classmethod
    def of(cls, target: Target, bank: Bank, pilot: Pilot) -> "Surrogate":
        rivals = pilot.rivals
        if rivals is not None:
            rivals = rivals._replace(entropy=rivals.entropy + bank.log_z(pilot.held.natural[None]))
        return cls(target, bank, rivals)

    def log_normaliser(self, natural: np.ndarray) -> np.ndarray:
        log_z = self.bank.log_z(natural)
        if self.rivals is not None:
            log_z = np.maximum(log_z, self.rivals.log_normaliser(natural))
        return log_z - (0 if self.bank.given is None else self.bank.given.log_z(natural))

    def log_density(self, z: np.ndarray) -> np.ndarray:
        natural, log_prior = self.target.evaluate(z)
        return log_prior - self.log_normaliser(natural)


class Assessment(NamedTuple):
    surrogate: Surrogate
    shape: Gaussian
    cloud: Cloud
    ess: np.ndarray  # of each reported quantity: over independent banks its posterior mean varies by sd / √ess
    table_ess: np.ndarray  # the same, counting only what the target takes from the bank
    thinness: float
    thinning_loss: float  # the share by which the error's variance would grow without every second record

    def shortfall(self, ess: float) -> float:
        """By what factor the bank must grow."""
        return max(ess / self.ess.min(), self.thinness / MAX_THINNESS)


def assess(model: Specification, surrogate: Surrogate, start: Gaussian, rng: np.random.Generator) -> Assessment:
    target, bank, _ = surrogate
    shape, cloud = adapt(surrogate.log_density, start, rng, _CLOUD)
    weights, values = cloud.weights(), target.reported(cloud.points)
    values = values - weights @ values
    loadings = weights[:, None] * values / np.sqrt(weights @ values**2)
    sensitivity, concentration = bank.sensitivity(target.evaluate(cloud.points)[0], -loadings)
    of_table = target.sensitivity(model, bank, cloud.points, loadings)
    table_variance = bank.variance(of_table) if isinstance(of_table, np.ndarray) else np.zeros(loadings.shape[1])
    ess, table_ess = 1 / bank.variance(sensitivity + of_table), 1 / (table_variance + 1e-12)
    loss = bank.thinning_loss(sensitivity + of_table).max() * ess.min()
    return Assessment(surrogate, shape, cloud, ess, table_ess, weights @ concentration, loss)


def source_of(pilot: Pilot, prior: Prior, taus: np.ndarray) -> Source:
    """Plain runs if one chain visits all that matters, else umbrella windows that cover the estimate at each τ."""
    if pilot.trace is not None:
        return anchored(pilot.simulator, pilot.trace, pilot.given)
    model, taus = pilot.simulator.model, taus[[len(taus) // 2, -1]]
    modes = [pilot.held.posterior] * 2
    at = model.natural(prior.evaluate(modes[0].centre)[0], taus[0])
    ladder = Ladder(pilot.simulator, at, ladder_axis(model, at))

    def matter(bank: Bank) -> np.ndarray:
        modes[:] = [mode_of(model, prior, bank, tau, mode.centre) for mode, tau in zip(modes, taus, strict=True)]
        axes = [mode.covariance / np.sqrt(np.diag(mode.covariance))[:, None] for mode in modes]
        points = np.stack(
            [m.centre + np.vstack([0 * a[0], 2 * a, -2 * a]) for m, a in zip(modes, axes, strict=True)], 1
        )
        return np.concatenate(model.natural(prior.evaluate(points)[0], taus))

    ladder.tune(matter)
    ladder.spread(model.natural(prior.evaluate(modes[0].draw(pilot.simulator.rng, 500))[0], taus[0]))
    return ladder.source


class Growing:
    """A bank that grows by rounds. Past a size it is thinned, if its records are much alike, so that it stays quick."""

    def __init__(self, source: Source) -> None:
        self._source, self._stride, self._rounds = source, 1, 0
        self._batches: list[Batch] = []

    @property
    def work(self) -> int:
        """The number of networks that it would hold without thinning."""
        return self._stride * sum(batch.excess[..., 0].size for batch in self._batches)

    def grow(self, draw: Callable[[int], np.ndarray], shortfall: float | None, thinning_loss: float = 1) -> Bank | None:
        """The bank after a round that makes up `shortfall`, or None once it has had its chances.

        `thinning_loss` is the share by which halving the records would add to the variance.
        """
        self._rounds += 1
        size = self.work // self._stride
        if self._rounds > _MAX_ROUNDS or self._stride > _MAX_STRIDE or size > 10 * _ROOMY:
            return None
        networks = 512 if shortfall is None else max(size * min(1.08 * shortfall - 1, 4), 400)
        while size + networks > _ROOMY and thinning_loss < 0.15 and self._batches[-1].excess.shape[2] >= 16:
            self._batches = [batch.thinned() for batch in self._batches]
            self._batches = [batch for batch in self._batches if batch.excess.shape[2] >= 8]
            self._stride, size, networks = 2 * self._stride, size // 2, networks // 2
            thinning_loss *= 3
        self._batches.append(self._source(draw, int(networks), self._stride))
        return Bank(self._batches)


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
        start = target.start(moments(pilot.points)) if last is None else last.shape
        last = assess(model, Surrogate.of(target, bank, pilot), start, rng)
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
    surrogate, proposal = assessment.surrogate, Student.around(assessment.shape)
    efficiency = assessment.cloud.size() / _CLOUD
    own = max(1 / (1 / ess - 1 / assessment.ess.min()), 1000)
    length, burn = int(1.5 * own / efficiency**1.5 / chains), int(20 / efficiency)
    clouds, uniforms = [], []
    while True:
        clouds.append(Cloud.draw(surrogate.log_density, proposal, rng, (length + burn) * chains))
        uniforms.append(np.log(rng.random((length + burn) * chains)))
        points, log_density, log_ratio, log_uniform = (
            np.concatenate(part).reshape(-1, chains, *part[0].shape[1:]).swapaxes(0, 1)
            for part in (*zip(*clouds, strict=True), uniforms)
        )
        held = np.stack(list(map(metropolise, log_ratio, log_uniform)))
        index = np.arange(chains)[:, None], held[:, burn:]
        diagnosis = Diagnosis.of(surrogate.target.reported(points[index]), assessment.ess)
        if diagnosis.is_done(ess):
            stats = {"lp": log_density[index], "accepted": (held == np.arange(held.shape[1]))[:, burn:]}
            settings = {"simulated_networks": len(surrogate.bank), "anchors": len(surrogate.bank.anchors)}
            return Draws("simulated", surrogate.target.variables(points[index]), stats, settings, assessment.ess)
        if held.size > 100 * own:
            raise diagnosis.failure(names, ess)
        length = held.shape[1] // 2
