"""Likelihoods that are products over dyads: the pseudo-likelihood, and the exact one when dyads are independent."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from bergm_jax.model.density import LogValue, Numbers, Theta, log_sum_exp, namespace
from bergm_jax.model.statistics import Terms, all_dyads, toggle_changes
from bergm_jax.model.survey import Weighted
from bergm_jax.network import Network
from bergm_jax.network.ties import decode, encode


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
    offset: Float[Numbers, "factors alternatives"] = 0.0  # added to each alternative's log-odds

    def _odds(self, theta: Theta) -> tuple[Float[Numbers, "factors alternatives"], Float[Numbers, " factors"]]:
        odds = self.alternatives @ theta + self.offset
        return odds, namespace(odds).logaddexp(0, log_sum_exp(odds))

    def log_likelihood(self, theta: Theta) -> LogValue:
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


def _merge(pieces: Iterable[tuple[np.ndarray, np.ndarray, np.ndarray]]) -> Factorised:
    def distinct(alternatives: np.ndarray, counts: np.ndarray, signs: np.ndarray) -> Factorised:
        table = pd.DataFrame(alternatives.reshape(len(counts), np.prod(alternatives.shape[1:])), copy=False).assign(
            sign=signs
        )
        codes, seen = pd.factorize(pd.util.hash_pandas_object(table, index=False))
        example = np.empty(len(seen), int)
        example[codes] = np.arange(len(codes))
        return Factorised(alternatives[example], np.bincount(codes, counts), signs[example])

    parts = [distinct(*piece) for piece in pieces]
    return distinct(*map(np.concatenate, zip(*(part[:3] for part in parts), strict=True)))


def by_tie(terms: Terms, network: Network, weighted: Weighted) -> Factorised:
    """The pseudo-likelihood: each tie given all others. It is the likelihood if no term looks at other ties."""

    def factors(dyads: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        changes, signs = toggle_changes(terms, network, dyads)
        return changes[:, None], weights, signs

    return _merge(factors(*block) for block in weighted)


def by_pair(terms: Terms, network: Network) -> Factorised:
    """The likelihood of a directed model in which a tie depends on its reverse alone."""
    n = network.n_nodes

    def factors(dyads: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tails, heads = dyads.T
        forward = dyads[tails < heads]
        toggled = network.with_ties(decode(np.setxor1d(encode(network.ties, n), encode(forward, n)), n))
        (first, signs), (second, _) = (toggle_changes(terms, network, arcs) for arcs in (forward, forward[:, ::-1]))
        both = first + toggle_changes(terms, toggled, forward[:, ::-1])[0]
        return np.stack([first, second, both], axis=1), np.ones(len(signs)), signs

    return _merge(map(factors, all_dyads(network)))
