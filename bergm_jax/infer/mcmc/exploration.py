"""Bringing a joint model's simulated likelihoods to where its posterior lies, by sampling and simulating in turn."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.approximation.importance import MAX_COMPONENTS, ImportanceSample, adapt, moments
from bergm_jax.infer.approximation.laplace import Gaussian
from bergm_jax.infer.approximation.mixture import Mixture
from bergm_jax.infer.coordinates.joint import Density, Frame
from bergm_jax.infer.draws import reported
from bergm_jax.infer.likelihood.site import Plan, Site
from bergm_jax.infer.mcmc.base import Run
from bergm_jax.infer.normaliser.refinement import MOST_GROWTH, Need, refine
from bergm_jax.model.density import Numbers
from bergm_jax.model.identification import listing
from bergm_jax.runtime import monitor
from bergm_jax.runtime.threads import on_cores, side_by_side

_FOR_COORDINATES = 24  # draws over which a likelihood's curvature is averaged
_BATCH, _POINTS, _IMPORTANCE_POINTS = 128, 1024, 4096  # points at once, in one call, and in an importance sample
_FOLDED = 256  # draws that show a component's shape in other coordinates
_ATTEMPTS = 2  # at adapting a mixture, before trajectories take over
_LEAST_EFFICIENCY = 0.15  # of a mixture's importance weights
_TRIAL = 800, 2000  # the fewest and the most draws from which the simulations' error is measured
_MARGIN = 1.35  # times the wanted ESS that the simulations are made worth, which leaves room for the draws' own error
_SPARE = 1.15  # on a round's estimated need, since each further round costs a warm-up
_MAX_NETWORKS, _MAX_PER_ESS = 50_000, 5  # for each observed network, whichever allows more; past that, chains are stuck


class Explorer(Protocol):
    """A sampler of a density that may change between calls."""

    density: Density
    frame: Frame
    rng: np.random.Generator

    def explore(self) -> Run:
        """Tune to the density, and give some rough draws."""

    def trial(self, draws: int) -> Run:
        """About so many draws that can be relied on."""


class Settled(NamedTuple):
    """Draws at which the tables serve, and if it was measured, what the simulations are worth. See `Draws`."""

    run: Run
    shared_ess: np.ndarray | None = None
    site_ess: np.ndarray | None = None


def settle(explorer: Explorer, sites: Sequence[Site], plan: Plan) -> Settled:
    """Sample and simulate until every site's table serves at the draws that they lead to."""
    found: list[Settled] = []

    def follow(run: Run) -> list[Need]:
        monitor.stage("simulating networks")
        jobs = [(site, run.of_site(place, site.width)) for place, site in enumerate(sites)]
        return [need for need in side_by_side(lambda job: job[0].need(job[1], plan), jobs) if need]

    def retabulate() -> None:
        tables, parameters = [site.table(plan) for site in sites], found[-1].run.parameters
        assert parameters is not None
        few = explorer.rng.choice(np.concatenate(parameters), _FOR_COORDINATES, replace=False)
        explorer.density = Density.of(explorer.density.joint.refined(tables, few), tables)

    def assess() -> list[Need]:
        nonlocal plan
        if found:
            retabulate()
        monitor.stage("warming up")
        found[:] = [Settled(explorer.explore())]
        if needs := follow(found[-1].run):
            return needs
        retabulate()
        if not plan.ess or all(site.is_exact for site in sites):
            return []
        monitor.stage("warming up")
        found[:] = [measured := _measured(explorer.trial(int(np.clip(2 * plan.ess, *_TRIAL))), sites)]
        if (enlarged := _enlarged(plan, measured, sites)) is None:
            return []
        plan = enlarged
        return follow(measured.run)

    if unmet := [need.sample for need in refine(assess)]:
        names = [site.name or "the network" for site in sites if site.sample in unmet]
        raise ConvergenceError(
            f"The simulated likelihood of {listing(names)} did not settle. Let fewer coefficients vary, give them"
            " tighter priors, or pass taper=Taper()."
        )
    return found[-1]


def _measured(run: Run, sites: Sequence[Site]) -> Settled:
    """The variance that the simulations add to a reported quantity's mean is summed over the networks.

    A network's own coefficient, in a model that has such, gets its own network's, and at most the others' besides.
    """
    shown = np.concatenate(reported(run.variables) if run.variables else run.positions)
    theta = np.concatenate(run.variables.get("theta", run.positions))
    theta = theta if theta.ndim == 3 else np.zeros((len(theta), len(sites), 0))

    def variance(place: int) -> np.ndarray:
        site, quantities = sites[place], np.hstack([shown, theta[:, place]], dtype=float)
        if site.is_exact:
            return np.zeros(quantities.shape[1])
        return site.error(run.of_site(place, site.width), quantities)[0]

    shared, own = np.split(np.stack(side_by_side(variance, range(len(sites)))), [shown.shape[1]], axis=1)
    shared = shared.sum(0) + 1e-300
    return Settled(run, 1 / shared, 1 / (own + shared.max()) if own.size else None)


def _enlarged(plan: Plan, measured: Settled, sites: Sequence[Site]) -> Plan | None:
    """The plan under which the simulations would be worth enough; None if they are."""
    assert measured.shared_ess is not None
    sizes, worth = [len(site.mbar) for site in sites if site.mbar is not None], measured.shared_ess.min()
    if (shortfall := _MARGIN * plan.ess / worth) <= 1:
        return None
    monitor.decide("simulate more", f"{sum(sizes):,} networks are worth an ESS of {worth:,.0f}")
    networks = int(_SPARE * min(shortfall, MOST_GROWTH) * min(sizes))
    if networks > max(_MAX_NETWORKS, _MAX_PER_ESS * plan.ess):
        raise ConvergenceError(
            "The networks' simulated likelihoods are too noisy for this ESS: their chains mix slowly."
            " Lower ess, or pass taper=Taper()."
        )
    return plan._replace(networks=networks)


class UnsuitedError(Exception):
    """No mixture suits a density."""


@eqx.filter_jit
def _evaluate(density: Density, z: Float[Numbers, "points dimensions"]) -> tuple[Array, Array]:
    return lax.map(lambda own: (density(own), density.joint.evaluate(own).parameters), z, batch_size=_BATCH)


class MixtureExplorer:
    """Draws by importance sampling. In few dimensions a mixture reaches ridges and tails that trajectories miss."""

    def __init__(self, density: Density, frame: Frame, rng: np.random.Generator) -> None:
        self.density, self.frame, self.rng = density, frame, rng
        self.proposal = Mixture.of([Gaussian(frame.centre, np.eye(len(frame.centre)))])

    def take_over(self, other: "MixtureExplorer") -> None:
        """Also propose wherever `other` does, whose positions are those that this one's model unfolds to."""
        draws = np.stack([each.draw(self.rng, _FOLDED) for each in other.proposal.components])
        folded = np.asarray(jax.jit(jax.vmap(jax.vmap(lambda z: self.density.joint.fold(z))))(draws), float)
        theirs = [moments(each) for each in folded if np.isfinite(each).all()]
        self.proposal = Mixture.of([*self.proposal.components, *theirs][:MAX_COMPONENTS])

    def _evaluated(self, z: np.ndarray) -> list[np.ndarray]:
        """The log density and the networks' parameters, in blocks of one size for the sake of one compiled program."""
        blocks = np.resize(z.astype(jnp.result_type(float)), (-(-len(z) // _POINTS), _POINTS, z.shape[1]))
        parts = jax.device_get(on_cores(lambda block: _evaluate(self.density, block), blocks))
        return [np.concatenate(part).astype(float)[: len(z)] for part in zip(*parts, strict=True)]

    def explore(self) -> Run:
        """Raises `UnsuitedError` if no mixture is found that suits the density."""
        for _ in range(_ATTEMPTS):
            self.proposal, weighted = adapt(
                lambda z: self._evaluated(z)[0], self.proposal, self.rng, _IMPORTANCE_POINTS
            )
            if weighted.size() > _LEAST_EFFICIENCY * len(weighted.points) and weighted.log_density.max() > -1e30:
                run = self._resampled(weighted, _POINTS)
                self.frame = Frame(*moments(run.positions[0]), np.ones(0))
                return run
        raise UnsuitedError

    def trial(self, draws: int) -> Run:
        weighted = ImportanceSample.draw(lambda z: self._evaluated(z)[0], self.proposal, self.rng, _IMPORTANCE_POINTS)
        return self._resampled(weighted, draws)

    def _resampled(self, weighted: ImportanceSample, draws: int) -> Run:
        z = self.rng.permutation(weighted.resample(self.rng, draws))
        return Run(z[None], {}, {}, self._evaluated(z)[1][None])
