"""The exchange algorithm for a joint model, with proposals that tabulated likelihoods guide.

A move is a reversible one on the posterior that the tables give: a few steps from a mixture that is fitted to it, or in
many dimensions a step of Hamiltonian Monte Carlo. So accepting it by the exchange ratio over the tables' ratio leaves
the true posterior invariant, however wrong they are (Liu 2001, the surrogate transition). Their error costs acceptance
alone.
"""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from bergm_jax.errors import ConvergenceError
from bergm_jax.graph.xla import host
from bergm_jax.infer.exchange import Auxiliary, Refresh, log_likelihood_ratio, propose, refresh
from bergm_jax.infer.exchange_run import auxiliary_lengths
from bergm_jax.infer.explorer import Explorer, MixtureExplorer, Sample, Unsuited
from bergm_jax.infer.importance import MAX_COMPONENTS
from bergm_jax.infer.joint import Density, Frame, Joint
from bergm_jax.infer.member import Member, Plan, naming
from bergm_jax.infer.mixture import Mixture
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.refining import NEVER_MIXED, drifts, lags
from bergm_jax.infer.ridges import Straightened
from bergm_jax.infer.stacking import Group, grouped
from bergm_jax.infer.tabulated import Link
from bergm_jax.infer.vectorising import vmappable
from bergm_jax.infer.warps import FEW_DIMENSIONS
from bergm_jax.model.density import Numbers, features
from bergm_jax.simulate.mixing import uncorrelated
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import State

# A table that only guides may be rough, and past a few parameters a bank guides worse than a parabola.
GUIDANCE = Plan(networks=0, thinness=0.1, bank_limit=8, one_chain=True)
_LEAST_ACCEPTANCE = 0.45
_MAX_DENSE = 128
_MIXTURE_DIMENSIONS = 15  # up to which a mixture is tried
_TRIES = 8  # steps from a mixture in one move, after which nearly every move has left its start
_TRIALS, _MAX_TRIPLINGS = 512, 3  # auxiliary networks that check a burn-in, and how often it may be lengthened
_HOPELESS = -50.0  # a log ratio at which a move is refused whatever its auxiliary network would have grown to
_OUTGROWN = (
    "An auxiliary network grew to many times the data's size at coefficients that the posterior may hold. Give the"
    " coefficients tighter priors, or the Model a taper."
)


def _care(simulator: Simulator, natural: np.ndarray, burn: float) -> int:
    """The factor on `burn` after which chains at these parameters get hardly further from the data by running on."""
    for care in 3 ** np.arange(_MAX_TRIPLINGS + 1):
        excess = simulator.run([simulator.start()] * len(natural), natural, int(care * burn), 3, resumable=False).excess
        moves = (excess - simulator.home.excess)[:, [0, 2]][..., simulator.model.holdable].swapaxes(0, 1)
        moves = np.dstack([moves, uncorrelated(moves)])
        if not lags(np.abs(moves)) and not drifts(moves[1:] - moves[:1]):
            return int(care)
    raise ConvergenceError(NEVER_MIXED)


class Site(NamedTuple):
    """What it takes to simulate one network's auxiliary."""

    auxiliary: Auxiliary  # whose bridge suits a move between two independent draws from the likelihood
    imputation: Refresh | None
    link: Link
    metric: Float[Numbers, "natural natural"]  # in which such a move has length 1

    @classmethod
    def of(cls, member: Member, points: np.ndarray) -> "Site":
        """`points` are posterior draws of the network's parameters."""
        pilot, bank, centre = member.pilot, member.bank, np.median(points, axis=0)
        assert pilot is not None and pilot.trace is not None and bank is not None
        simulator, (burn, bridge) = pilot.simulator, auxiliary_lengths(pilot.trace)
        natural = member.link(member.rng.choice(points, _TRIALS))
        with naming(member.name):
            care = _care(simulator, natural, 2 * burn)
        # Traced code cannot start again with more room.
        simulator.room = simulator.room.ample(member.model.network)
        lengths = np.array([2 * care * burn, 1.5 * care * bridge], np.int32)
        auxiliary = Auxiliary(simulator.chain, simulator.start(), *lengths)
        imputation = None
        if pilot.given is not None and simulator.imputer is not None:
            imputation = Refresh(simulator.imputer.chain, np.int32(2 * care * pilot.given.time))  # type: ignore[arg-type]
        metric = np.cov(bank.features.T, aweights=bank.weights(member.link(centre)), ddof=0) / (2 * member.size)
        return jax.device_get(cls(auxiliary, imputation, member.link, metric))

    def distance(self, current: Array, proposed: Array) -> Array:
        move = self.link(proposed) - self.link(current)
        return jnp.minimum(jnp.sqrt(jnp.abs(move @ self.metric @ move)), 2)

    def log_ratio(
        self, key: PRNGKeyArray, completed: State | None, current: Array, proposed: Array, whole: Array
    ) -> tuple[Array, Array, State | None]:
        """Also whether the auxiliary overflowed, and the data with their unobserved dyads drawn afresh.

        The bridge's length depends on the two ends alike, and holds the noise of all sites together constant.
        """
        (for_data, key), distance = jax.random.split(key), self.distance(current, proposed)
        chain, data, burn, bridge = self.auxiliary
        current, proposed = self.link(current), self.link(proposed)
        if self.imputation is not None:
            data = completed = vmappable(refresh)(for_data, self.imputation, completed, current)
        steps = jnp.clip(bridge * distance * whole, burn, 2**30).astype(jnp.int32)
        auxiliary = Auxiliary(chain, data, burn * (distance > 0), steps * (distance > 0))
        log_ratio, overflowed = vmappable(log_likelihood_ratio)(key, auxiliary, current, proposed)
        return log_ratio + (proposed - current) @ features(data.excess), overflowed, completed


class Guide(NamedTuple):
    """A tuned kernel's constants."""

    density: Density
    frame: Frame
    step_size: Float[Numbers, ""]
    time: Float[Numbers, ""]  # of a typical trajectory
    members: np.ndarray  # the networks that are simulated
    sites: list[Group[Site]]
    mixture: Mixture | None  # that takes the place of trajectories


class GuidedState(NamedTuple):
    position: Float[Array, " dimensions"]
    completed: list[State | None]  # for each group of sites, the data with their unobserved dyads filled in


class GuidedInfo(NamedTuple):
    acceptance_rate: Float[Array, ""]
    is_accepted: Bool[Array, ""]
    is_divergent: Bool[Array, ""]
    overflowed: Bool[Array, ""]  # an auxiliary network outgrew its storage, in a move that was hopeless anyway


def tune(
    joint: Joint,
    members: Sequence[Member],
    start: np.ndarray,
    rng: np.random.Generator,
    progress: Progress | None = None,
) -> tuple[Guide, np.ndarray]:
    """The kernel, and draws to start from."""
    progress = progress or Progress(1, False)
    with host():
        explorer, sample = _explore(joint, members, start, rng, progress)
        if len(start) > FEW_DIMENSIONS and any(member.model.mapping.curves for member in members):
            middle = np.argmin((explorer.frame.standardise(z := np.concatenate(sample.z)) ** 2).sum(1))
            tables, parameters = [member.table(GUIDANCE) for member in members], np.concatenate(sample.parameters)
            joint = Straightened.around(joint, tables, z[middle], parameters[middle].astype(float))
            explorer, sample = _explore(joint, members, np.where(joint.warp.picks.any(0), 0, z[middle]), rng, progress)
        places = np.flatnonzero([not member.is_exact for member in members])
        sites = grouped([Site.of(members[k], sample.points(k, members[k].width)) for k in places.tolist()])
        starts = np.asarray(jax.jit(jax.vmap(lambda z: joint.unfold(z)))(jnp.concatenate(sample.z))).astype(float)
    mixture = explorer.proposal.padded(MAX_COMPONENTS) if isinstance(explorer, MixtureExplorer) else None
    time = max(2.0, 0.5 * explorer.step_size * np.mean(sample.stats.get("n_steps", 0)))
    tuning = np.asarray(explorer.step_size), np.asarray(time)
    return Guide(explorer.density, explorer.frame, *tuning, places, sites, mixture), starts


def _explore(
    joint: Joint, members: Sequence[Member], start: np.ndarray, rng: np.random.Generator, progress: Progress
) -> tuple[Explorer, Sample]:
    """A sampler of the tables' posterior, once those serve where it leads; and its draws."""
    frame = Frame.unit(start, min(len(start), _MAX_DENSE))
    if len(start) <= _MIXTURE_DIMENSIONS:
        with suppress(Unsuited):
            explorer: Explorer = MixtureExplorer(joint, members, frame, GUIDANCE, rng)
            return explorer, explorer.anchor(progress)
    explorer = Explorer(joint, members, frame, 4, GUIDANCE, rng)
    explorer.anchor(progress)
    explorer.sample(1, tune=True)
    return explorer, explorer.sample(1)


def _from_mixture(key: PRNGKeyArray, guide: Guide, z: Array, reach: Array) -> Array:
    def advance(carry: tuple[Array, Array], key: PRNGKeyArray) -> tuple[tuple[Array, Array], None]:
        assert guide.mixture is not None
        for_move, for_decision = jax.random.split(key)
        moved, log_hastings = propose(for_move, carry[0], guide.mixture, reach)
        value = log_density(moved)
        accepted = -jax.random.exponential(for_decision) < value - carry[1] + log_hastings
        return jax.tree.map(partial(jnp.where, accepted), (moved, value), carry), None

    log_density = jax.jit(guide.density.__call__)
    return lax.scan(advance, (z, log_density(z)), jax.random.split(key, _TRIES))[0][0]


def _propose(key: PRNGKeyArray, guide: Guide, z: Array, reach: Array) -> tuple[Array, Array]:
    """The next point of the guide's own chain, and whether it diverged."""
    for_move, for_jitter = jax.random.split(key)
    frame, (shorter, longer, doubt) = guide.frame._replace(centre=z), jax.random.uniform(for_jitter, (3,))
    # A guide that needs shorter moves is worst in the tails, from which only much shorter ones lead back.
    reach = reach ** (3 * doubt)
    if guide.mixture is not None:
        return _from_mixture(for_move, guide, z, reach), jnp.bool_(False)
    import blackjax

    # Now and then a much shorter step gets into a funnel's neck, or out of it.
    time, size = reach * guide.time * (0.7 + 0.6 * longer), guide.step_size * 0.8 * 0.15 ** (shorter**2)
    steps = jnp.ceil(time / size).astype(jnp.int32)
    log_density = jax.jit(lambda x: guide.density(frame.place(x)))
    start = blackjax.hmc.init(jnp.zeros_like(z), log_density)
    state, info = blackjax.hmc.build_kernel()(for_move, start, log_density, time / steps, jnp.ones_like(z), steps)
    return frame.place(state.position), info.is_divergent


def _log_ratio(
    key: PRNGKeyArray, guide: Guide, completed: list[State | None], current: Array, proposed: Array
) -> tuple[Array, Array, list[State | None]]:
    """The exchange algorithm's log-likelihood ratio less the tables', and what else `Site.log_ratio` gives."""
    total = guide.density.approximated(proposed) - guide.density.approximated(current)
    ends = [(current[guide.members[places]], proposed[guide.members[places]]) for places, _ in guide.sites]
    whole = sum(
        jax.vmap(Site.distance)(group.stacked, *end).sum() for group, end in zip(guide.sites, ends, strict=True)
    )
    overflowed, completed = jnp.bool_(False), list(completed)
    for k, (places, sites) in enumerate(guide.sites):
        keys = jax.random.split(jax.random.fold_in(key, k), len(places))
        ratios, full, completed[k] = jax.vmap(partial(Site.log_ratio, whole=jnp.asarray(whole)))(
            sites, keys, completed[k], *ends[k]
        )
        total, overflowed = total + ratios.sum(), overflowed | full.any()
    return total, overflowed, completed


def init(guide: Guide, position: Array) -> GuidedState:
    completed = [sites.imputation and sites.auxiliary.observed for _, sites in guide.sites]
    return jax.tree.map(jnp.asarray, GuidedState(position, completed))  # type: ignore[arg-type]


def step(
    key: PRNGKeyArray, guide: Guide, state: GuidedState, reach: Array | float = 1.0
) -> tuple[GuidedState, GuidedInfo]:
    """`reach`, from 0 to 1, shortens the moves."""
    for_move, for_networks, for_decision = jax.random.split(key, 3)
    guide = jax.tree.map(jnp.asarray, guide)
    z = guide.density.joint.fold(state.position)
    proposed, is_divergent = _propose(for_move, guide, z, jnp.asarray(reach))
    current, new = jax.vmap(guide.density.joint.evaluate)(jnp.stack([z, proposed])).parameters
    log_ratio, overflowed, completed = _log_ratio(for_networks, guide, state.completed, current, new)
    log_ratio = eqx.error_if(log_ratio, overflowed & (log_ratio > _HOPELESS), _OUTGROWN)
    chance = jnp.where(overflowed, 0, jnp.nan_to_num(jnp.exp(jnp.minimum(log_ratio, 0))))
    moved = (proposed != z).any()
    accepted = moved & (jax.random.uniform(for_decision) < chance)
    info = GuidedInfo(moved * chance, accepted, is_divergent, overflowed)
    return GuidedState(jnp.where(accepted, guide.density.joint.unfold(proposed), state.position), completed), info


def adapted(reach: Array, info: GuidedInfo, iteration: Array) -> Array:
    """A Robbins–Monro step that shortens the moves if too few are accepted."""
    return jnp.clip(reach * jnp.exp((info.acceptance_rate - _LEAST_ACCEPTANCE) / jnp.sqrt(iteration + 10)), 0.02, 1)
