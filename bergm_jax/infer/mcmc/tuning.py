"""Tuning a kernel for a joint model once and for all, so that it can run in traced code."""

from collections.abc import Sequence
from contextlib import suppress

import jax
import jax.numpy as jnp
import numpy as np

from bergm_jax.graph.xla import host
from bergm_jax.infer.approximation.importance import MAX_COMPONENTS
from bergm_jax.infer.coordinates.joint import Density, Frame, Joint
from bergm_jax.infer.coordinates.ridges import Straightened
from bergm_jax.infer.likelihood.site import Plan, Site, naming
from bergm_jax.infer.mcmc.base import Run, Tuned
from bergm_jax.infer.mcmc.bias import burn_in_multiplier
from bergm_jax.infer.mcmc.exchange import AuxiliarySite, ExchangeKernel
from bergm_jax.infer.mcmc.exploration import Explorer, MixtureExplorer, UnsuitedError, settle
from bergm_jax.infer.mcmc.nuts import FIRST_STEP, WINDOW, Nuts
from bergm_jax.infer.mcmc.proposals import SurrogateTransition
from bergm_jax.infer.mcmc.surrogate import SurrogateKernel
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
_MOST_STEPS = 512  # of a typical trajectory, as in NUTS at its greatest depth; a tiny step must not stall a chain
_SHORTEST_TRAJECTORY = 2.0  # in posterior sds, which about crosses a normal law


def tune_exchange(problem: JointProblem) -> Tuned:
    """The kernel whose moves are surrogate transitions on rough tables of the sites' likelihoods."""
    (tuned, run), sites = _tune(problem, GUIDANCE), problem.sites
    monitor.stage("checking the auxiliary chains")
    places = np.flatnonzero([not site.is_exact for site in sites])
    with host():
        auxiliaries = [_auxiliary(sites[k], run.of_site(k, sites[k].width)) for k in places.tolist()]
    surrogate = tuned.kernel
    assert isinstance(surrogate, SurrogateKernel)
    groups = [Group(places[at], each) for at, each in grouped(auxiliaries)]
    cost = tuned.cost + sum(float(each.auxiliary.burn) + float(each.auxiliary.bridge) for each in auxiliaries)
    return tuned._replace(kernel=ExchangeKernel(surrogate.transition, groups, surrogate.step_size), cost=cost)


def tune_surrogate(problem: JointProblem) -> Tuned:
    """The same moves with nothing to correct them, on tables that are worth the wanted ESS."""
    return _tune(problem, Plan.worth(problem.request.ess))[0]


def _tune(problem: JointProblem, plan: Plan) -> tuple[Tuned, Run]:
    """A `SurrogateKernel`, and some draws from its posterior."""
    sites, rng = problem.sites, problem.request.rng
    with host():
        explorer, run = _explore(*problem.begin(plan), sites, plan, rng)
        if any(site.model.mapping.curves for site in sites):
            plain = explorer if isinstance(explorer, MixtureExplorer) else None
            explorer, run = _explore(*_straightened(explorer, run, sites, plan), sites, plan, rng, plain)
        density = explorer.density
        starts = np.asarray(jax.jit(jax.vmap(lambda z: density.joint.unfold(z)))(jnp.concatenate(run.positions)), float)
    if isinstance(explorer, Nuts):
        step_size, mixture = explorer.step_size, None
    else:
        step_size, mixture = FIRST_STEP, explorer.proposal.padded(MAX_COMPONENTS)
    time = max(_SHORTEST_TRAJECTORY, step_size * np.mean(run.stats.get("n_steps", 0)) / 2)
    time = min(time, _MOST_STEPS * step_size)
    transition = SurrogateTransition(density, explorer.frame, np.asarray(time), mixture)
    kernel = SurrogateKernel(transition, np.asarray(step_size))
    return Tuned(kernel, starts, explorer.frame, step_size, density.cells), run


def _explore(
    joint: Joint,
    frame: Frame,
    sites: Sequence[Site],
    plan: Plan,
    rng: np.random.Generator,
    plain: MixtureExplorer | None = None,
) -> tuple[Nuts | MixtureExplorer, Run]:
    """A sampler of the tables' posterior, once those serve where it leads; and its draws.

    `plain` suited it before it was straightened, which may bend a tail. So that one's tails are the first to be tried,
    and it is kept if no other suits.
    """

    def density() -> Density:
        return Density.of(joint, [site.table(plan) for site in sites])

    if len(frame.centre) <= _MIXTURE_DIMENSIONS:
        first = MixtureExplorer(density(), frame, rng)
        if plain is not None:
            first.take_over(plain)
        for mixture in filter(None, [first, plain]):
            with suppress(UnsuitedError):
                return mixture, settle(mixture, sites, plan).run
    nuts = Nuts(density(), frame, _CHAINS, rng)
    settled = settle(nuts, sites, plan)
    return nuts, nuts.trial(_CHAINS * WINDOW) if settled.shared_ess is None else settled.run


def _straightened(explorer: Explorer, run: Run, sites: Sequence[Site], plan: Plan) -> tuple[Joint, Frame]:
    """Coordinates without the ridges of estimated decays, around the most central draw."""
    assert run.parameters is not None
    middle = np.argmin((explorer.frame.standardise(z := np.concatenate(run.positions)) ** 2).sum(1))
    tables, parameters = [site.table(plan) for site in sites], np.concatenate(run.parameters)[middle]
    joint = Straightened.around(explorer.density.joint, tables, z[middle], parameters.astype(float))
    return joint, Frame.unit(np.where(joint.warp.picks.any(0), 0, z[middle]))


def _auxiliary(site: Site, points: np.ndarray) -> AuxiliarySite:
    """`points` are posterior draws of the network's parameters. The bridge suits a move between two such draws."""
    pilot, mbar, centre = site.pilot, site.mbar, np.median(points, axis=0)
    assert pilot is not None and mbar is not None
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
