"""The bridged exchange algorithm (Murray, Ghahramani and MacKay 2006), for any number of networks.

A move is proposed. For each network whose likelihood is not exact, an auxiliary one is simulated at the proposed
parameters and carried over to the current ones. Its statistics along the way stand in for the ratio of normalisers.
"""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.coordinates.joint import Point
from bergm_jax.infer.mcmc.base import Kernel, Stats
from bergm_jax.infer.mcmc.proposals import Proposal
from bergm_jax.infer.normaliser.ais import Auxiliary, Bridged, bridged
from bergm_jax.infer.normaliser.base import Link
from bergm_jax.model.density import Numbers, features
from bergm_jax.runtime.batching import Group
from bergm_jax.runtime.vectorising import vmappable
from bergm_jax.simulate.chain import Refresh, refresh
from bergm_jax.simulate.state import State

_LEAST_ACCEPTANCE = 0.45  # below which moves are shortened; the noise of the auxiliary networks leaves about this
_SHORTEST_REACH = 0.02  # past which shorter moves gain nothing
_HOPELESS = -50.0  # a log ratio at which a move is refused whatever its auxiliary network would have grown to
OUTGROWN = (
    "An auxiliary network grew to many times the data's size at coefficients that the posterior may hold. Give the"
    " coefficients tighter priors, or the Model a taper."
)


class AuxiliarySite(NamedTuple):
    """What it takes to simulate the auxiliary of one observed network."""

    auxiliary: Auxiliary
    imputation: Refresh | None  # of its unobserved dyads
    link: Link | None = None  # to the natural parameters, unless the site's are those already
    # In which a move that the bridge suits has length 1. Without it, every move gets the same bridge.
    metric: Float[Numbers, "natural natural"] | None = None

    def distance(self, current: Array, proposed: Array) -> Float[Array, ""]:
        if self.link is None or self.metric is None:
            return jnp.ones(())
        move = self.link(proposed) - self.link(current)
        return jnp.minimum(jnp.sqrt(jnp.abs(move @ self.metric @ move)), 2)

    def log_ratio(
        self, key: PRNGKeyArray, completed: State | None, current: Array, proposed: Array, whole: Array, times: Array
    ) -> tuple[Bridged, State | None]:
        """The stand-in for the log-likelihood ratio, and the data with their unobserved dyads drawn afresh.

        The burn-in is run so many `times`, and with none nothing is simulated. The bridge's length depends on the two
        ends alike, and holds the noise of all sites together constant if `whole` is the sum of their distances.
        """
        (for_data, key), distance = jax.random.split(key), self.distance(current, proposed)
        chain, data, burn, bridge = self.auxiliary
        if self.link is not None:
            current, proposed = self.link(current), self.link(proposed)
            bridge = jnp.clip(bridge * distance * whole, burn, 2**30).astype(jnp.int32)
        if self.imputation is not None:
            data = completed = vmappable(refresh)(for_data, self.imputation, completed, current)
        times = times * (distance > 0)
        result = vmappable(bridged)(key, Auxiliary(chain, data, burn * times, bridge * (times > 0)), current, proposed)
        return result._replace(log_ratio=result.log_ratio + (proposed - current) @ features(data.excess)), completed


class ExchangeState(NamedTuple):
    position: Float[Numbers, " dimensions"]
    completed: list[State | None]  # for each group of sites, the data with their unobserved dyads filled in
    reach: Float[Numbers, ""]  # from 0 to 1: it shortens the moves
    multiplier: Int[Numbers, ""]  # of the auxiliary burn-in


class ExchangeKernel(Kernel):
    """A group's places are its rows among the networks' parameters. A lone site, with one place, is not stacked."""

    proposal: Proposal
    groups: list[Group[AuxiliarySite]]
    step_size: Float[Numbers, ""]  # of a leapfrog step, if the proposal takes any

    def init(self, position: Any) -> ExchangeState:
        completed = [sites.imputation and sites.auxiliary.observed for _, sites in self.groups]
        return ExchangeState(position, completed, np.ones((), position.dtype), np.ones((), np.int32))  # type: ignore[arg-type]

    def step(self, key: PRNGKeyArray, state: ExchangeState) -> tuple[ExchangeState, Stats]:
        for_move, for_networks, for_decision = jax.random.split(key, 3)
        z = self.proposal.joint.fold(state.position)
        move = self.proposal(for_move, z, state.reach, self.step_size)
        log_ratio, stats, completed = self._log_ratio(
            for_networks, state, move.parameters[0], move.parameters[1], move.is_viable
        )
        log_ratio, moved = log_ratio + move.log_ratio, move.is_viable & (move.z != z).any()
        rate = jnp.where(moved & ~stats["overflowed"], jnp.nan_to_num(jnp.exp(jnp.minimum(log_ratio, 0))), 0)
        accepted = jax.random.uniform(for_decision) < rate
        position = jnp.where(accepted, self.proposal.joint.unfold(move.z), state.position)
        stats |= {"acceptance_rate": rate, "accepted": accepted, "diverging": move.is_divergent}
        stats["outgrown"] = stats["overflowed"] & (log_ratio > _HOPELESS)
        return state._replace(position=position, completed=completed), stats

    def _log_ratio(
        self, key: PRNGKeyArray, state: ExchangeState, current: Array, proposed: Array, is_viable: Array
    ) -> tuple[Array, Stats, list[State | None]]:
        """The sum of the sites' log ratios, their statistics, and their completions."""

        def each(function: Any, places: Array) -> Any:
            return jax.vmap(function) if places.ndim else function

        whole = sum(
            each(AuxiliarySite.distance, at)(sites, current[at], proposed[at]).sum() for at, sites in self.groups
        )
        one = partial(AuxiliarySite.log_ratio, whole=jnp.asarray(whole), times=state.multiplier * is_viable)
        total, stats, completed = jnp.zeros(()), {"overflowed": jnp.bool_(False)}, list(state.completed)
        for k, (at, sites) in enumerate(self.groups):
            keys = jax.random.split(jax.random.fold_in(key, k), at.shape)
            result, completed[k] = each(one, at)(sites, keys, completed[k], current[at], proposed[at])
            total, stats["overflowed"] = total + result.log_ratio.sum(), stats["overflowed"] | result.overflowed.any()
            if not at.ndim:
                stats["departure"] = result.departure
        return total, stats, completed

    def adapt(self, state: ExchangeState, stats: Stats, iteration: Array) -> ExchangeState:
        """A Robbins–Monro step that shortens the moves if too few are accepted."""
        factor = jnp.exp((stats["acceptance_rate"] - _LEAST_ACCEPTANCE) / jnp.sqrt(jnp.abs(iteration) + 10))
        return state._replace(reach=jnp.clip(state.reach * factor, _SHORTEST_REACH, 1))

    def record(self, state: ExchangeState) -> Point | None:
        return self.proposal.record(state.position)

    def check(self, stats: Stats) -> None:
        if stats["outgrown"].any():
            raise ConvergenceError(OUTGROWN)
