"""The prosphoric array: for each dyad, who controls it and what each of them has chosen."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from jaxtyping import Bool, Float, Int

from bergm_jax.errors import InputError
from bergm_jax.games.rules import Rule
from bergm_jax.model.statistics import all_dyads
from bergm_jax.network import Network
from bergm_jax.network.limits import check_by_dyad
from bergm_jax.network.nodes import some, spelling
from bergm_jax.network.ties import among


class Board:
    """The dyads of a network, their controllers and their rule. A dyad's profile holds its choices as bits."""

    def __init__(self, network: Network, rule: Rule, controllers: Any = None) -> None:
        if not isinstance(network, Network) or not network.n_dyads:
            raise InputError("A game needs a Network with at least one pair of nodes that could be tied.")
        check_by_dyad(network, "A game", "Fit its potential as a Model.")
        self.network, self.rule = network, rule
        self._given = None if controllers is None else self._checked(controllers)
        self.has_own_controllers = controllers is not None

    @cached_property
    def dyads(self) -> Int[np.ndarray, "dyads 2"]:
        return np.concatenate(list(all_dyads(self.network)))

    @property
    def controllers(self) -> Int[np.ndarray, "layers dyads"]:
        """By default the sender, and after it the receiver."""
        if self._given is None and self.rule.size > 2:
            raise InputError(
                f"The {self.rule.name} rule gives a tie {self.rule.size} controllers, but it has only two ends. Say who"
                " they are, as in controllers=lambda source, target: (source, target, boss[source])."
            )
        return self.dyads.T[: self.rule.size] if self._given is None else self._given

    def _checked(self, controllers: Any) -> np.ndarray:
        size, n = self.rule.size, self.network.n_nodes
        if callable(controllers):
            named = [controllers(*ends) for ends in self.network.nodes.index.to_numpy(object)[self.dyads]]
            rows = [list(each) if isinstance(each, tuple | list | np.ndarray) else [each] for each in named]
            if any(len(row) != size for row in rows):
                raise InputError(f"controllers must return {size} node id(s) for each dyad, as the rule has {size}.")
            return self._positions(actor for row in rows for actor in row).reshape(-1, size).T
        positions = self._per_dyad(controllers, "controllers")
        if not np.isin(positions, np.arange(n)).all():
            raise InputError(f"An array of controllers holds positions of nodes, from 0 to {n - 1}.")
        return positions.astype(int)

    def _positions(self, ids: Iterable[Any]) -> np.ndarray:
        given = spelling(list(ids))
        positions = spelling(self.network.nodes.index).get_indexer(given)
        if len(unknown := given[positions < 0].unique()):
            raise InputError(f"The network has no node {some(unknown, len(unknown))}. Give ids from its nodes.index.")
        return positions

    def index(self, dyads: np.ndarray) -> pd.MultiIndex:
        """The ids of the ends of `dyads`, which are places in `self.dyads`."""
        return pd.MultiIndex([self.network.nodes.index] * 2, list(self.dyads[dyads].T), names=["source", "target"])

    def _per_dyad(self, array: Any, name: str) -> np.ndarray:
        """An undirected dyad is read above the diagonal."""
        shape = (self.rule.size, self.network.n_nodes, self.network.n_nodes)
        if np.shape(array) != shape:
            raise InputError(f"The array of {name} must have the shape {shape}, not {np.shape(array)}.")
        return np.asarray(array)[:, *self.dyads.T]

    def square(self, per_dyad: np.ndarray, fill: Any = 0) -> np.ndarray:
        """Values on a last axis of dyads, laid out as matrices."""
        array = np.full((*per_dyad.shape[:-1], self.network.n_nodes, self.network.n_nodes), fill, per_dyad.dtype)
        for ends in (self.dyads.T, self.dyads.T[::-1])[: 2 - self.network.directed]:
            array[..., *ends] = per_dyad
        return array

    def profiles(self, prosphoric: Bool[np.ndarray, "layers nodes nodes"]) -> Int[np.ndarray, " dyads"]:
        choices = self._per_dyad(prosphoric, "choices")
        if not np.isin(choices, (0, 1)).all():
            raise InputError("The prosphoric array holds choices: True or False.")
        return (1 << np.arange(self.rule.size)) @ choices.astype(int)

    def resolve(self, profiles: np.ndarray) -> Network:
        return self.network.with_ties(self.dyads[self.rule.table[profiles]])

    def ties(self, network: Network | None) -> Bool[np.ndarray, " dyads"]:
        """Which dyads are tied in `network`, by default the observed one."""
        network, own = self.network if network is None else network, self.network
        if not (
            isinstance(network, Network)
            and (network.directed, network.first_mode) == (own.directed, own.first_mode)
            and network.nodes.index.equals(own.nodes.index)
        ):
            raise InputError("That is not a Network on the game's nodes. Make one with game.network.with_ties(...).")
        if len(network.missing):
            raise InputError("The network has unobserved dyads. Give a complete one, from network.with_ties(...).")
        return among(self.dyads, network.ties, network.n_nodes)

    def behind(self, ties: np.ndarray, rng: np.random.Generator) -> Int[np.ndarray, " dyads"]:
        """Profiles that resolve to `ties`. In equilibrium all those that do are equally likely."""
        absent, present = (rng.choice(np.flatnonzero(self.rule.table == tie), len(ties)) for tie in (False, True))
        return np.where(ties, present, absent)

    def rates(self, given: Any) -> Float[np.ndarray, " nodes"]:
        """Each actor's rate, from one number, one for each in order or by id, or the name of a node attribute."""
        nodes = self.network.nodes
        given = nodes[given].to_numpy() if isinstance(given, str) and given in nodes else given
        if isinstance(given, Mapping | pd.Series):
            by_id = dict(given)
            given = np.full(len(nodes), np.nan, object)
            given[self._positions(by_id)] = list(by_id.values())
        try:
            rates = np.broadcast_to(np.asarray(given, float), len(nodes))
        except (TypeError, ValueError):
            rates = np.zeros(1)
        if not (np.isfinite(rates) & (rates > 0)).all():
            raise InputError("rates must be positive: one number, one for every actor, or a node attribute's name.")
        return rates
