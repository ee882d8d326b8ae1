"""Likelihoods that are products over dyads: the pseudo-likelihood, and the exact one when dyads are independent."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from bergm_jax.model.density import Numbers, log_sum_exp, namespace
from bergm_jax.model.statistics import Terms, all_dyads, change_statistics, to_graph
from bergm_jax.network import Network


class Quadratic(NamedTuple):
    """A log density near one point."""

    value: float
    gradient: np.ndarray
    information: np.ndarray  # minus the Hessian


class Factorised(NamedTuple):
    """Each factor is a dyad's choice between its observed state and some alternatives. Equal factors are merged."""

    alternatives: Float[np.ndarray, "factors alternatives statistics"]  # how each would change the statistics
    counts: Float[np.ndarray, " factors"]
    signs: Float[np.ndarray, " factors"]  # 1 where the first alternative adds a tie, -1 where it removes one
    offset: Numbers = 0.0  # added to each alternative's log-odds

    def _odds(self, theta: Numbers) -> tuple[Numbers, Numbers]:
        odds = self.alternatives @ theta + self.offset
        return odds, namespace(odds).logaddexp(0, log_sum_exp(odds))

    def log_likelihood(self, theta: Numbers) -> Numbers:
        return -self.counts @ self._odds(theta)[1]

    def expand(self, theta: np.ndarray) -> Quadratic:
        odds, normaliser = self._odds(theta)
        weighted = np.exp(odds - normaliser[:, None])[..., None] * self.alternatives
        mean = weighted.sum(1)
        second = np.tensordot(weighted * self.counts[:, None, None], self.alternatives, ((0, 1), (0, 1)))
        return Quadratic(-self.counts @ normaliser, -self.counts @ mean, second - (mean.T * self.counts) @ mean)

    def rows(self) -> Float[np.ndarray, "rows statistics"]:
        return self.alternatives.reshape(-1, self.alternatives.shape[-1])

    def spread(self, k: int) -> tuple[float, float]:
        """A covariate's mean and standard deviation over the dyads; for an indicator, its low value and its step."""
        values = self.alternatives[:, 0, k] * self.signs
        if len(levels := np.unique(values)) <= 2:
            low = levels[np.argmin(np.abs(levels))]
            return (low, np.ptp(levels)) if len(levels) == 2 else (0.0, abs(low) or 1.0)
        centre = np.average(values, weights=self.counts)
        return centre, np.sqrt(np.average((values - centre) ** 2, weights=self.counts))

    def through(self, linear: np.ndarray, offset: np.ndarray) -> "Factorised":
        """As a function of θ, where η = θ @ linear + offset."""
        return self._replace(alternatives=self.alternatives @ linear.T, offset=self.offset + self.alternatives @ offset)

    def select(self, kept: np.ndarray) -> "Factorised":
        return self._replace(alternatives=self.alternatives[..., kept])


def _merge(pieces: Iterable[tuple[np.ndarray, np.ndarray]]) -> Factorised:
    def distinct(alternatives: np.ndarray, counts: np.ndarray, signs: np.ndarray) -> Factorised:
        table = pd.DataFrame(alternatives.reshape(len(counts), np.prod(alternatives.shape[1:])), copy=False).assign(
            sign=signs
        )
        codes, seen = pd.factorize(pd.util.hash_pandas_object(table, index=False))
        example = np.empty(len(seen), int)
        example[codes] = np.arange(len(codes))
        return Factorised(alternatives[example], np.bincount(codes, counts), signs[example])

    parts = [distinct(piece, np.ones(len(signs)), signs) for piece, signs in pieces]
    return distinct(*map(np.concatenate, zip(*(part[:3] for part in parts), strict=True)))


def _toggles(terms: Terms, network: Network, ties: np.ndarray, dyads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How the statistics of the network with `ties` change when each of `dyads` is toggled, and the toggle's sign."""
    key = np.array([network.n_nodes, 1])
    sign = np.where(np.isin(dyads @ key, ties @ key), -1, 1)
    return (sign[:, None] * change_statistics(terms, to_graph(network, ties), dyads))[:, None], sign


def by_tie(terms: Terms, network: Network, among: np.ndarray | None = None) -> Factorised:
    """The pseudo-likelihood: each tie given all others. It is the likelihood if no term looks at other ties."""
    return _merge(_toggles(terms, network, network.ties, dyads) for dyads in all_dyads(network, among))


def by_pair(terms: Terms, network: Network) -> Factorised:
    """The likelihood of a directed model in which a tie depends on its reverse alone."""
    ties, key = network.ties, np.array([network.n_nodes, 1])

    def alternatives(dyads: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        forward = dyads[dyads[:, 0] < dyads[:, 1]]
        toggled = np.column_stack(np.divmod(np.setxor1d(ties @ key, forward @ key), network.n_nodes))
        (first, signs), (second, _) = (_toggles(terms, network, ties, arcs) for arcs in (forward, forward[:, ::-1]))
        both = first + _toggles(terms, network, toggled, forward[:, ::-1])[0]
        return np.concatenate([first, second, both], axis=1), signs

    return _merge(map(alternatives, all_dyads(network)))
