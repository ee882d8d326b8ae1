"""Tuning the exchange algorithm for a joint model once and for all, so that it can run in traced code."""

from collections.abc import Sequence
from contextlib import suppress

import jax
import jax.numpy as jnp
import numpy as np

from bergm_jax.graph.xla import host
from bergm_jax.infer.approximation.importance import MAX_COMPONENTS
from bergm_jax.infer.coordinates.joint import Density, Frame, Joint
from bergm_jax.infer.coordinates.ridges import Straightened
from bergm_jax.infer.coordinates.warps import FEW_DIMENSIONS
from bergm_jax.infer.likelihood.site import Plan, Site, naming
from bergm_jax.infer.mcmc.base import Run, Tuned
from bergm_jax.infer.mcmc.bias import burn_in_multiplier
from bergm_jax.infer.mcmc.exchange import AuxiliarySite, ExchangeKernel
from bergm_jax.infer.mcmc.exploration import MixtureExplorer, UnsuitedError, settle
from bergm_jax.infer.mcmc.nuts import FIRST_STEP, WINDOW, Nuts
from bergm_jax.infer.mcmc.proposals import SurrogateTransition
from bergm_jax.infer.normaliser.ais import Auxiliary, auxiliary_lengths
from bergm_jax.infer.problem import JointProblem
from bergm_jax.runtime import monitor
from bergm_jax.runtime.batching import Group, grouped
from bergm_jax.simulate.chain import Refresh

# A table that only guides may be rough, and past a few parameters an MBAR sample guides worse than a parabola.
GUIDANCE = Plan(networks=0, inverse_ess=0.1, mbar_limit=8, one_chain=True)
_MIXTURE_DIMENSIONS = 15  # up to which a mixture is tried
_CHAINS = 4  # of NUTS, which explores where no mixture does
_TRIALS = 512  # auxiliary networks that check a burn-in
# Times a single fit's burn-in and bridge. No longer chains run beside these, and the moves are longer.
_BURN, _BRIDGE = 2, 1.5
_SHORTEST_TRAJECTORY = 2.0  # in posterior sds, which about crosses a normal law


def tune_exchange(problem: JointProblem) -> Tuned:
    """The kernel whose moves are surrogate transitions on rough tables of the sites' likelihoods."""
    sites, rng = problem.sites, problem.request.rng
    with host():
        explorer, run = _explore(*problem.begin(GUIDANCE), sites, rng)
        if run.positions.shape[2] > FEW_DIMENSIONS and any(site.model.mapping.curves for site in sites):
            explorer, run = _explore(*_straightened(explorer, run, sites), sites, rng)
        monitor.stage("checking the auxiliary chains")
        places = np.flatnonzero([not site.is_exact for site in sites])
        auxiliaries = [_auxiliary(sites[k], run.of_site(k, sites[k].width)) for k in places.tolist()]
        density = explorer.density
        starts = np.asarray(jax.jit(jax.vmap(lambda z: density.joint.unfold(z)))(jnp.concatenate(run.positions)), float)
    if isinstance(explorer, Nuts):
        step_size, mixture = explorer.step_size, None
    else:
        step_size, mixture = FIRST_STEP, explorer.proposal.padded(MAX_COMPONENTS)
    time = max(_SHORTEST_TRAJECTORY, step_size * np.mean(run.stats.get("n_steps", 0)) / 2)
    proposal = SurrogateTransition(density, explorer.frame, np.asarray(time), mixture)
    kernel = ExchangeKernel(
        proposal, [Group(places[at], each) for at, each in grouped(auxiliaries)], np.asarray(step_size)
    )
    cost = density.cells + sum(float(each.auxiliary.burn) + float(each.auxiliary.bridge) for each in auxiliaries)
    return Tuned(kernel, starts, explorer.frame, step_size, cost)


def _explore(
    joint: Joint, frame: Frame, sites: Sequence[Site], rng: np.random.Generator
) -> tuple[Nuts | MixtureExplorer, Run]:
    """A sampler of the tables' posterior, once those serve where it leads; and its draws."""

    def density() -> Density:
        return Density.of(joint, [site.table(GUIDANCE) for site in sites])

    if len(frame.centre) <= _MIXTURE_DIMENSIONS:
        with suppress(UnsuitedError):
            mixture = MixtureExplorer(density(), frame, rng)
            return mixture, settle(mixture, sites, GUIDANCE)
    nuts = Nuts(density(), frame, _CHAINS, rng)
    settle(nuts, sites, GUIDANCE)
    nuts.advance(WINDOW, adapting=True)
    return nuts, nuts.advance(WINDOW)


def _straightened(explorer: Nuts | MixtureExplorer, run: Run, sites: Sequence[Site]) -> tuple[Joint, Frame]:
    """Coordinates without the ridges of estimated decays, around the most central draw."""
    assert run.parameters is not None
    middle = np.argmin((explorer.frame.standardise(z := np.concatenate(run.positions)) ** 2).sum(1))
    tables, parameters = [site.table(GUIDANCE) for site in sites], np.concatenate(run.parameters)[middle]
    joint = Straightened.around(explorer.density.joint, tables, z[middle], parameters.astype(float))
    return joint, Frame.unit(np.where(joint.warp.picks.any(0), 0, z[middle]))


def _auxiliary(site: Site, points: np.ndarray) -> AuxiliarySite:
    """`points` are posterior draws of the network's parameters. The bridge suits a move between two such draws."""
    pilot, mbar, centre = site.pilot, site.mbar, np.median(points, axis=0)
    assert pilot is not None and pilot.trace is not None and mbar is not None
    simulator, (burn, bridge) = pilot.simulator, auxiliary_lengths(pilot.trace)
    with naming(site.name):
        multiplier = burn_in_multiplier(simulator, site.link(site.rng.choice(points, _TRIALS)), _BURN * burn)
    # Traced code cannot start again with more storage.
    simulator.capacity = simulator.capacity.ample(site.model.network)
    lengths = (multiplier * np.array([_BURN * burn, _BRIDGE * bridge])).astype(np.int32)
    imputation = None
    if pilot.given is not None and simulator.imputer is not None:
        imputation = Refresh(simulator.imputer.chain, np.int32(_BURN * multiplier * pilot.given.time))  # type: ignore[arg-type]
    metric = np.cov(mbar.features.T, aweights=mbar.weights(site.link(centre)), ddof=0) / (2 * site.size)
    auxiliary = Auxiliary(simulator.chain, simulator.start(), *lengths)
    return jax.device_get(AuxiliarySite(auxiliary, imputation, site.link, metric))
