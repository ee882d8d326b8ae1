"""A tie's probability given the rest of the observed network, and how the model's statistics move it."""

import numpy as np
import pandas as pd
from jaxtyping import Float

from bergm_jax.model.density import features
from bergm_jax.model.factorised import Factorised

_CELLS = 1 << 21  # of the matrix of dyads by draws that is held at once

type Naturals = Float[np.ndarray, "draws parameters"]


def _probabilities(toggles: np.ndarray, signs: np.ndarray, natural: Naturals) -> Float[np.ndarray, "dyads draws"]:
    """`toggles` says how toggling each dyad changes the statistics, and `signs` whether that adds a tie."""
    from scipy.special import expit

    return expit(signs[:, None] * (features(toggles) @ natural.T))


def _blocks(rows: int, draws: int) -> list[np.ndarray]:
    return np.array_split(np.arange(rows), 1 + rows * draws // _CELLS)


def describe(draws: Float[np.ndarray, "quantities draws"]) -> dict[str, np.ndarray]:
    """The posterior mean, sd and 95% interval of each row."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=1)
    return {"mean": draws.mean(1), "sd": draws.std(1, ddof=1), "2.5%": low, "97.5%": high}


def tie_probabilities(toggles: np.ndarray, signs: np.ndarray, natural: Naturals) -> dict[str, np.ndarray]:
    """The posterior of each dyad's probability. Most dyads of a large network are alike, and are worked out once."""
    table = pd.DataFrame(toggles).assign(sign=signs)
    kind = table.groupby(list(table), sort=False).ngroup().to_numpy()
    example = np.unique(kind, return_index=True)[1]
    parts = [
        describe(_probabilities(toggles[example[rows]], signs[example[rows]], natural))
        for rows in _blocks(len(example), len(natural))
    ]
    return {name: np.concatenate([part[name] for part in parts])[kind] for name in parts[0]}


def marginal_effects(table: Factorised, natural: Naturals) -> Float[np.ndarray, "statistics draws"]:
    """The mean over dyads of the probability's slope in each change statistic.

    The log-odds are Σ Δ (η − sign τ Δ), so the slope is p (1 − p) (η − 2 τ sign Δ).
    """
    toggles, (eta, tau) = table.rows(), np.split(natural.T, 2)
    total = np.zeros(eta.shape)
    for rows in _blocks(len(toggles), len(natural)):
        chance = _probabilities(toggles[rows], table.signs[rows], natural)
        slope = table.counts[rows, None] * chance * (1 - chance)
        total += eta * slope.sum(0) - 2 * tau * (toggles[rows].T @ slope)
    return total / table.counts.sum()
