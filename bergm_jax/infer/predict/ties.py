"""A tie's probability given the rest of the network, and how the model's statistics move it."""

from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from bergm_jax.errors import InputError
from bergm_jax.infer.predict.networks import networks_at
from bergm_jax.model.density import features
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import Terms, toggle_changes
from bergm_jax.model.survey import weighted_dyads
from bergm_jax.network import Network

_CELLS = 1 << 23  # of the matrix of dyads by draws that is held at once


class Context(NamedTuple):
    """A complete network and its terms, and the posterior draws that go with them."""

    terms: Terms
    network: Network
    excess: Float[np.ndarray, " statistics"]
    natural: Float[np.ndarray, "draws parameters"]


class _Toggles(NamedTuple):
    """Kinds of dyad in one context. Most dyads of a large network are alike, and are worked out once."""

    after: Float[np.ndarray, "kinds statistics"]  # the excess statistics once the dyad is toggled
    signs: Float[np.ndarray, " kinds"]  # 1 where that adds a tie, -1 where it removes one
    allowed: np.ndarray  # whether the constraints let it be toggled

    def probabilities(self, context: Context, rows: np.ndarray) -> Float[np.ndarray, "rows draws"]:
        from scipy.special import expit

        log_odds = (features(self.after[rows]) - features(context.excess)) @ context.natural.T
        return expit(self.signs[rows, None] * np.where(self.allowed[rows, None], log_odds, -np.inf))


def contexts(
    model: Specification, natural: np.ndarray, rng: np.random.Generator, fillings: list[Specification] | None = None
) -> list[Context]:
    """The observed network; or one for each draw, if it has `fillings` of blanks or unobserved dyads that matter."""
    if model.constraints.kept is not None:
        raise InputError(
            f"Under the constraint {model.given_constraints!r} no tie can change by itself, so it has no probability"
            " given the others. Count how often it appears in the networks of model.simulate instead."
        )
    if fillings is not None:
        return [
            Context(each.terms, model.network, 0 * each.observed, row[None])
            for each, row in zip(fillings, natural, strict=True)
        ]
    is_dependent = model.dependent.any() or model.tau.any() or model.constraints.is_dependent
    if not (len(model.network.missing) and is_dependent):
        return [Context(model.terms, model.network, 0 * model.observed, natural)]
    excess, ties = networks_at(model, natural, rng, imputing=True)
    return list(map(partial(Context, model.terms), map(model.network.with_ties, ties), excess, natural[:, None]))


def _toggles(model: Specification, context: Context, dyads: np.ndarray) -> _Toggles:
    changes, signs = toggle_changes(context.terms, context.network, dyads)
    return _Toggles(context.excess + changes, signs, model.constraints.may_toggle(context.network, dyads))


def _merged(toggles: _Toggles) -> tuple[_Toggles, np.ndarray]:
    """One dyad of each kind, and the kind of each dyad."""
    table = pd.DataFrame(np.column_stack(toggles))
    kind = table.groupby(list(table), sort=False).ngroup().to_numpy()
    example = np.unique(kind, return_index=True)[1]
    return _Toggles(*(column[example] for column in toggles)), kind


def _blocks(rows: int, draws: int) -> list[np.ndarray]:
    return np.array_split(np.arange(rows), 1 + rows * draws // _CELLS)


def describe(draws: Float[np.ndarray, "quantities draws"]) -> pd.DataFrame:
    """The posterior mean, sd and 95% interval of each row."""
    low, high = np.quantile(draws, [0.025, 0.975], axis=1)
    return pd.DataFrame({"mean": draws.mean(1), "sd": draws.std(1, ddof=1), "2.5%": low, "97.5%": high})


def tie_probabilities(model: Specification, given: list[Context], dyads: np.ndarray) -> pd.DataFrame:
    """The posterior of each dyad's probability."""

    def in_one(dyads: np.ndarray) -> pd.DataFrame:
        toggles, kind = _merged(_toggles(model, given[0], dyads))
        blocks = _blocks(len(toggles.signs), len(given[0].natural))
        return pd.concat([describe(toggles.probabilities(given[0], rows)) for rows in blocks]).iloc[kind]

    def in_each(dyads: np.ndarray) -> pd.DataFrame:
        rows = np.arange(len(dyads))
        return describe(np.hstack([_toggles(model, each, dyads).probabilities(each, rows) for each in given]))

    blocks = _blocks(len(dyads), max(len(given), len(model.observed)))
    return pd.concat([(in_one if len(given) == 1 else in_each)(dyads[rows]) for rows in blocks], ignore_index=True)


def marginal_effects(model: Specification, given: list[Context], theta: np.ndarray) -> pd.DataFrame:
    """For each coefficient but a decay, the posterior of the mean slope of a tie's probability in its statistic.

    The log-odds rise by η − 2τ × (the excess once the dyad is toggled) for each unit of a change statistic, and the
    probability by p (1 − p) times that.
    """
    slopes, pulls = map(np.concatenate, zip(*(_mean_slopes(model, each) for each in given), strict=True))
    eta, tau = np.split(np.concatenate([each.natural for each in given]), 2, axis=1)
    effects = model.by_coefficient(eta * slopes[:, None] - 2 * tau * pulls)
    for curve in model.mapping.curves:
        effects += theta * curve.coefficient * slopes[:, None]
    table = describe(effects.T).set_axis(pd.Index(model.names, name="term"))
    return table[table.index.isin(model.statistic_names)]


def _mean_slopes(model: Specification, context: Context) -> tuple[np.ndarray, np.ndarray]:
    """For each draw, the means over the dyads that are not fixed of p (1 − p), and of that times the toggled excess."""
    draws, count = len(context.natural), 0
    slopes, pulls = np.zeros(draws), np.zeros((draws, len(context.excess)))
    for dyads, weights in weighted_dyads(model.network, model.constraints.free, model.survey):
        toggles, kind = _merged(_toggles(model, context, dyads))
        sizes, count = np.bincount(kind, weights), count + weights.sum()
        for rows in _blocks(len(sizes), draws):
            chance = toggles.probabilities(context, rows)
            slope = sizes[rows, None] * chance * (1 - chance)
            slopes, pulls = slopes + slope.sum(0), pulls + slope.T @ toggles.after[rows]
    return slopes / count, pulls / count
