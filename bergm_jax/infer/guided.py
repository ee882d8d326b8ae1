"""The exchange algorithm for a joint model, with proposals that tabulated likelihoods guide.

A move is one step of Hamiltonian Monte Carlo on the posterior that the tables give. That step is reversible, so
accepting it by the exchange ratio over the tables' ratio leaves the true posterior invariant, however wrong they are
(Liu 2001, the surrogate transition). Their error costs acceptance alone.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, PRNGKeyArray

from bergm_jax.graph.xla import host
from bergm_jax.infer.exchange import Auxiliary, Refresh, log_likelihood_ratio, refresh
from bergm_jax.infer.exchange_run import auxiliary_lengths
from bergm_jax.infer.explorer import Explorer
from bergm_jax.infer.joint import Density, Frame, Joint
from bergm_jax.infer.member import Member, Plan
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.stacking import Group, grouped
from bergm_jax.infer.tabulated import Link
from bergm_jax.infer.vectorising import vmappable
from bergm_jax.model.density import Numbers, features
from bergm_jax.simulate.state import State

# A table that only guides may be rough, and past a few parameters a bank guides worse than a parabola.
GUIDANCE = Plan(networks=0, thinness=0.1, bank_limit=8, one_chain=True)
_LEAST_ACCEPTANCE = 0.45
_MAX_DENSE = 128


class Site(NamedTuple):
    """What it takes to simulate one network's auxiliary."""

    auxiliary: Auxiliary  # whose bridge suits a move between two independent draws from the likelihood
    imputation: Refresh | None
    link: Link
    metric: Float[Numbers, "natural natural"]  # in which such a move has length 1

    @classmethod
    def of(cls, member: Member, centre: np.ndarray) -> "Site":
        pilot, bank = member.pilot, member.bank
        assert pilot is not None and pilot.trace is not None and bank is not None
        simulator, (burn, bridge) = pilot.simulator, auxiliary_lengths(pilot.trace)
        # No second chain checks these lengths, so the burn-in is twice the one that `Model.fit` starts with.
        auxiliary = Auxiliary(simulator.chain, simulator.start(), np.int32(2 * burn), np.int32(1.5 * bridge))  # type: ignore[arg-type]
        imputation = None
        if pilot.given is not None and simulator.imputer is not None:
            imputation = Refresh(simulator.imputer.chain, np.int32(2 * pilot.given.time))  # type: ignore[arg-type]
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


class GuidedState(NamedTuple):
    position: Float[Array, " dimensions"]
    completed: list[State | None]  # for each group of sites, the data with their unobserved dyads filled in


class GuidedInfo(NamedTuple):
    acceptance_rate: Float[Array, ""]
    is_accepted: Bool[Array, ""]
    is_divergent: Bool[Array, ""]
    overflowed: Bool[Array, ""]  # an auxiliary network grew to several times the data's size, so the move was refused


def tune(
    joint: Joint,
    members: Sequence[Member],
    start: np.ndarray,
    rng: np.random.Generator,
    progress: Progress | None = None,
) -> tuple[Guide, np.ndarray]:
    """The kernel, and draws to start from."""
    with host():
        explorer = Explorer(joint, members, Frame.unit(start, min(len(start), _MAX_DENSE)), 4, GUIDANCE, rng)
        explorer.anchor(Progress(1, False) if progress is None else progress)
        explorer.sample(1, adapt=True)
        sample = explorer.sample(1)
        simulated = [(k, member) for k, member in enumerate(members) if not member.is_exact]
        sites = grouped([Site.of(member, sample.points(k, member.width).mean(0)) for k, member in simulated])
    time = max(2.0, 0.5 * explorer.step_size * sample.stats["n_steps"].mean())
    places = np.array([k for k, _ in simulated], int)
    guide = Guide(explorer.density, explorer.frame, np.asarray(explorer.step_size), np.asarray(time), places, sites)
    return guide, np.concatenate(sample.z)


def _propose(key: PRNGKeyArray, guide: Guide, z: Array, reach: Array) -> tuple[Array, Array]:
    """The next point of the guide's own chain, and whether it diverged."""
    import blackjax

    for_move, for_jitter = jax.random.split(key)
    frame, (shorter, longer, doubt) = guide.frame._replace(centre=z), jax.random.uniform(for_jitter, (3,))
    # A guide that needs shorter moves is worst in the tails, from which only much shorter ones lead back.
    reach = reach ** (3 * doubt)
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
    guide, z = jax.tree.map(jnp.asarray, guide), state.position
    proposed, is_divergent = _propose(for_move, guide, z, jnp.asarray(reach))
    current, new = jax.vmap(guide.density.joint.evaluate)(jnp.stack([z, proposed])).parameters
    log_ratio, overflowed, completed = _log_ratio(for_networks, guide, state.completed, current, new)
    chance = jnp.where(overflowed, 0, jnp.nan_to_num(jnp.exp(jnp.minimum(log_ratio, 0))))
    moved = (proposed != z).any()
    accepted = moved & (jax.random.uniform(for_decision) < chance)
    info = GuidedInfo(moved * chance, accepted, is_divergent, overflowed)
    return GuidedState(jnp.where(accepted, proposed, z), completed), info


def adapted(reach: Array, info: GuidedInfo, iteration: Array) -> Array:
    """A Robbins–Monro step that shortens the moves if too few are accepted."""
    return jnp.clip(reach * jnp.exp((info.acceptance_rate - _LEAST_ACCEPTANCE) / jnp.sqrt(iteration + 10)), 0.02, 1)
