"""Sampling a multilevel posterior, with each network's simulations grown until their error is small."""

from collections.abc import Sequence

import numpy as np

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.concurrency import side_by_side
from bergm_jax.infer.diagnostics import Diagnosis
from bergm_jax.infer.explorer import BLOCK, Explorer, Sample
from bergm_jax.infer.joint import Frame
from bergm_jax.infer.member import Member, Plan
from bergm_jax.infer.optimise import maximise
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.stacking import joined
from bergm_jax.infer.surrogate import MAX_THINNESS
from bergm_jax.infer.tabulated import combination
from bergm_jax.infer.target import Draws
from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.prior import Prior
from bergm_jax.multilevel.population import Population

# The simulations are made worth this many times the wanted ESS, which leaves room for the error of the draws.
_BANK_MARGIN = 1.35
_MAX_NETWORKS = 50_000  # for each observed one
_MAX_DIVERGING = 0.002


def _begin(population: Population, members: Sequence[Member], plan: Plan) -> tuple[Population, Frame]:
    """Coordinates from the fit in which nothing varies."""
    tables, size = [member.table(plan) for member in members], population.design.shape[2]
    designs = [
        rows[own[: m.width]] for rows, own, m in zip(population.design, population.columns, members, strict=True)
    ]
    offsets = np.take_along_axis(population.offset, population.columns, axis=1)

    def likelihood(beta: np.ndarray) -> Quadratic:
        parts = [t.expand(d @ beta + o[: len(d)]) for t, d, o in zip(tables, designs, offsets, strict=True)]
        terms = [Quadratic(v, g @ d, d.T @ i @ d) for (v, g, i), d in zip(parts, designs, strict=True)]
        return combination(terms, [1] * len(terms))

    weak = Prior(np.diag(np.abs(population.design).max((0, 1))) / 10, np.zeros(()))
    start = np.zeros(size)
    start[population.columns[0, : members[0].width]] = members[0].model.start
    pooled = maximise(weak, likelihood, start)
    frame = Frame.unit(np.zeros(population.head + len(members) * len(population.varying)), population.head)
    free = population.prior.coordinates(np.pad(pooled.centre, (0, len(population.varying))))
    frame.centre[: len(free)], frame.head[:size, :size] = free, 2 * pooled.root
    frame.head[size:, size:] /= 4
    centres = np.take_along_axis(population.design @ pooled.centre + population.offset, population.columns, axis=1)
    return population.refined(tables, centres[None]), frame


def _simulation_variance(members: Sequence[Member], sample: Sample) -> tuple[np.ndarray, np.ndarray]:
    """What the banks add to the variance of each posterior mean, in units of the posterior's variance.

    For the population it is summed over the banks. A network's own coefficient has its own bank's, and at most
    the population's besides.
    """
    population, theta = (np.concatenate(sample.values[name]).astype(float) for name in ("population", "theta"))
    size, stride = population.shape[1], 1 + len(population) // 2500

    def variance(n: int) -> np.ndarray:
        if members[n].is_exact:
            return np.zeros(size + theta.shape[2])
        quantities = np.hstack([population, theta[:, n]])[::stride]
        return members[n].error(sample.points(n, members[n].width)[::stride], quantities)[0]

    shared, own = np.split(np.stack(side_by_side(variance, range(len(members)))), [size], axis=1)
    return shared.sum(0) + 1e-300, own + shared.sum(0).max() + 1e-300


def _trial(explorer: Explorer, ess: float, progress: Progress) -> tuple[Sample, np.ndarray, np.ndarray]:
    """First draws from a tuned sampler whose banks are large enough, and the variances that these add."""
    while True:
        explorer.anchor(progress)
        explorer.sample(1, tune=True)
        progress.report("NUTS")
        sample = explorer.sample(-(-int(np.clip(2 * ess, 800, 2000)) // (BLOCK * len(explorer.positions))))
        shared, own = _simulation_variance(explorer.members, sample)
        if (shortfall := _BANK_MARGIN * ess * shared.max()) <= 1:
            return sample, shared, own
        smallest = min(len(member.bank) for member in explorer.members if member.bank is not None)
        explorer.plan = explorer.plan._replace(networks=int(1.15 * min(shortfall, 4) * smallest))
        if explorer.plan.networks > max(_MAX_NETWORKS, 5 * ess):
            raise ConvergenceError(
                "The networks' simulated likelihoods are too noisy for this ESS: their chains mix slowly."
                " Lower ess, or pass taper=Taper()."
            )


def sample_population(
    population: Population,
    members: Sequence[Member],
    names: tuple[list[str], list[str]],
    ess: float,
    chains: int,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[Draws, np.ndarray]:
    """`names` are those of the population's parameters, and of each network's varying coefficients in turn.

    Also returns the simulations' effective size for each network's coefficients.
    """
    plan, varying = Plan(int(2 * ess), MAX_THINNESS), list(population.varying)
    population, frame = _begin(population, members, plan)
    explorer = Explorer(population, members, frame, chains, plan, rng)
    for explorer.goal in (0.8, 0.95, 0.99):
        sample, shared, own = _trial(explorer, ess, progress)
        while sample.stats["diverging"].mean() <= _MAX_DIVERGING:
            values = {name: each.astype(float) for name, each in sample.values.items()}
            top = Diagnosis.of(values["population"], 1 / shared)
            progress.report("NUTS", top.ess.min())
            judged = top, names[0], ess
            if top.is_done(ess) and varying:
                each = values["theta"][..., varying].reshape(*sample.z.shape[:2], -1)
                judged = Diagnosis.of(each, 1 / own[:, varying].ravel()), names[1], min(ess / 4, 100)
            diagnosis, judged_names, wanted = judged
            if diagnosis.is_done(wanted):
                simulated = sum(len(member.bank or ()) for member in members)
                method, settings = "simulated" if simulated else "nuts", {"simulated_networks": simulated}
                return Draws(method, values, sample.stats, settings, 1 / shared if simulated else None), 1 / own
            if sample.z[..., 0].size > 50 * max(ess, 400):
                raise diagnosis.failure(judged_names, wanted)
            more = int(sample.z.shape[1] * max(2 * diagnosis.more(wanted), 0.25) / BLOCK) + 1
            sample = joined([sample, explorer.sample(more)], 1)
    raise ConvergenceError("NUTS diverged even with small steps. Give the sds, or the rarest terms, tighter priors.")
