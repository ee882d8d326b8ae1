"""Exact likelihoods, and their posteriors by sequential Monte Carlo. Nothing here shares code with the package.

A network here is made of independent units: itself, its blocks, or its rows. Each unit's states can be listed.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp

type Density = Callable[[np.ndarray], np.ndarray]

_PARTICLES = 6000
_MOVES, _LAST_MOVES = 4, 30  # at each temperature, and at the last


class Table(NamedTuple):
    """Some alike units: their distinct statistics, the log number of states with each, and how many units there are.

    Units whose states are the completions of the data count negatively.
    """

    statistics: np.ndarray
    log_ways: np.ndarray
    units: float

    @classmethod
    def of(cls, statistics: np.ndarray, units: float, log_ways: np.ndarray | float = 0.0) -> "Table":
        distinct, which = np.unique(statistics.round(9), axis=0, return_inverse=True)
        merged = np.full(len(distinct), -np.inf)
        np.logaddexp.at(merged, which, np.broadcast_to(log_ways, len(which)))
        return cls(distinct, merged, units)


def log_likelihood(tables: list[Table], eta: np.ndarray) -> np.ndarray:
    def log_z(table: Table) -> np.ndarray:
        logits = eta @ table.statistics.T + table.log_ways
        top = logits.max(1)
        return top + np.log(np.exp(np.maximum(logits - top[:, None], -50)).sum(1))

    return -sum(table.units * log_z(table) for table in tables)


def log_coefficient(log_weights: np.ndarray, power: int, degree: int) -> float:
    """The log of the coefficient of x^degree in (Σ exp(log_weights[k]) x^k)^power."""
    gap = np.arange(degree + 1)[:, None] - np.arange(degree + 1)

    def times(a: np.ndarray, b: np.ndarray) -> np.ndarray:
        return logsumexp(np.where(gap >= 0, a[gap] + b, -np.inf), 1)

    base, result = np.full((2, degree + 1), -np.inf)
    base[: len(log_weights)], result[0] = log_weights[: degree + 1], 0
    while power:
        result, base, power = times(result, base) if power & 1 else result, times(base, base), power >> 1
    return result[degree]


def posterior(
    likelihood: Density,
    log_prior: Density,
    prior_draws: Callable[[int], np.ndarray],
    rng: np.random.Generator,
    effort: int,
) -> tuple[np.ndarray, float]:
    """Draws, and the log evidence: by tempering from the prior, with differential-evolution moves at many scales."""
    x, power, log_evidence = prior_draws(_PARTICLES), 0.0, 0.0
    values, kept = np.column_stack([log_prior(x), likelihood(x)]), []

    def move(holding_last: bool) -> None:
        """Steps among particles with a similar last coordinate, which stays, follow a ridge that turns with a decay."""
        order = np.argsort(x[:, -1]) if holding_last else rng.permutation(len(x))
        for own, others in ((order[::2], order[1::2]), (order[1::2], order[::2])):
            first, second = np.clip(np.arange(len(own)) + rng.integers(-40, 41, (2, len(own))), 0, len(own) - 1)
            step = (x[others[first]] - x[others[second]]) * np.exp(rng.uniform(-2.5, 0.7, (len(own), 1)))
            step[:, -1] *= not holding_last
            new = np.column_stack([log_prior(x[own] + step), likelihood(x[own] + step)])
            accepted = -rng.exponential(size=len(own)) < np.nan_to_num((new - values[own]) @ [1, power], nan=-np.inf)
            x[own[accepted]] += step[accepted]
            values[own[accepted]] = new[accepted]

    while power < 1:
        rise = 1 - power
        while 2 * logsumexp(rise * values[:, 1]) - logsumexp(2 * rise * values[:, 1]) < np.log(0.7 * len(x)):
            rise /= 1.3
        total = logsumexp(rise * values[:, 1])
        ends = np.cumsum(np.exp(rise * values[:, 1] - total))
        chosen = np.searchsorted(ends, (rng.random() + np.arange(len(x))) / len(x) * ends[-1])
        x, values, log_evidence = x[chosen], values[chosen], log_evidence + total - np.log(len(x))
        power = 1.0 if rise == 1 - power else power + rise
        for count in range(effort * (_MOVES if power < 1 else _LAST_MOVES)):
            move(holding_last=count % 2 == 1 and x.shape[1] > 1)
            kept += [x.copy()] * (power == 1 and count % (3 * effort) == 3 * effort - 1)
    return np.concatenate(kept), log_evidence
