"""The posterior under the simulated likelihood, with the simulations grown until their measured error is small."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bergm_jax.infer.bank import Bank, Batch
from bergm_jax.infer.diagnostics import Diagnosis
from bergm_jax.infer.importance import Cloud, adapt, metropolise, moments
from bergm_jax.infer.optimise import Gaussian
from bergm_jax.infer.pilot import Pilot
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.rivals import Rivals
from bergm_jax.infer.student import Student
from bergm_jax.infer.target import Draws, Target

# The posterior mean of 1 / (networks that carry a point's estimate of Z). That estimate's log is biased by half of it.
MAX_THINNESS = 0.015
_MAX_NETWORKS = 200_000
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
            rivals = rivals._replace(entropy=rivals.entropy + bank.log_normaliser(pilot.held.natural[None]))
        return cls(target, bank, rivals)

    def log_normaliser(self, natural: np.ndarray) -> np.ndarray:
        own = self.bank.log_normaliser(natural)
        return own if self.rivals is None else np.maximum(own, self.rivals.log_normaliser(natural))

    def log_density(self, z: np.ndarray) -> np.ndarray:
        natural, log_prior = self.target.evaluate(z)
        return log_prior - self.log_normaliser(natural)


class Assessment(NamedTuple):
    surrogate: Surrogate
    shape: Gaussian
    cloud: Cloud
    ess: np.ndarray  # of each reported quantity: over independent banks its posterior mean varies by sd / √ess
    thinness: float

    def shortfall(self, ess: float) -> float:
        """By what factor the bank must grow."""
        return max(ess / self.ess.min(), self.thinness / MAX_THINNESS)


def assess(surrogate: Surrogate, start: Gaussian, rng: np.random.Generator) -> Assessment:
    target, bank, _ = surrogate
    shape, cloud = adapt(surrogate.log_density, start, rng, _CLOUD)
    weights, values = cloud.weights(), target.reported(cloud.points)
    values = values - weights @ values
    loadings = -weights[:, None] * values / np.sqrt(weights @ values**2)
    sensitivity, concentration = bank.sensitivity(target.evaluate(cloud.points)[0], loadings)
    variance = bank.variance(sensitivity + target.sensitivity(bank, cloud.points, -loadings))
    return Assessment(surrogate, shape, cloud, 1 / variance, weights @ concentration)


type Source = Callable[[Assessment | None, int], tuple[Batch, ...]]


def anchored(pilot: Pilot, target: Target) -> Source:
    """Simulates about so many networks, in runs at points drawn from the posterior as it now looks."""
    simulator, trace = pilot.simulator, pilot.trace
    assert trace is not None
    # A record costs as much to reweight as some hundreds of steps do to take.
    thin = int(max(trace.time / 2, 600))

    def simulate(last: Assessment | None, networks: int) -> tuple[Batch, ...]:
        runs = int(np.clip(networks // 128, 16, 32)) * 2
        points = pilot.points[:runs] if last is None else last.cloud.resample(simulator.rng, runs)
        anchors, records = (target if last is None else last.surrogate.target).evaluate(points)[0], networks // runs
        burn = int(np.ceil(2 * trace.time / thin)) + records // 16
        starts = [trace.states[run % len(trace.states)] for run in range(runs)]
        return (Batch(anchors[:, None], simulator.run(starts, anchors, thin, burn + records).excess[:, None, burn:]),)

    return simulate


def grow(
    pilot: Pilot,
    source: Source,
    retarget: Callable[[Bank], Target],
    ess: float,
    progress: Progress,
    patience: float = np.inf,
) -> Assessment:
    """Simulate until the bank is worth `ess` draws, or until it would need over `patience` networks to be."""
    batches: list[Batch] = []
    last, networks = None, 512
    while True:
        batches += source(last, networks)
        bank = Bank(batches)
        target = retarget(bank)
        start = target.start(moments(pilot.points)) if last is None else last.shape
        last = assess(Surrogate.of(target, bank, pilot), start, pilot.simulator.rng)
        shortfall = last.shortfall(ess)
        progress.report("simulating networks", progress.total / max(shortfall, 1) * 0.9)
        hopeless = len(bank) > 2000 and len(bank) * min(shortfall, 8) > patience
        if shortfall <= 1 or hopeless or len(bank) > max(_MAX_NETWORKS, 20 * ess) or patience == 0:
            return last
        networks = int(max(len(bank) * min(1.08 * shortfall - 1, 5), 400))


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
