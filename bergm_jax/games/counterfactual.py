"""The equilibrium under another rule or other utilities."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from bergm_jax.errors import InputError
from bergm_jax.games.rules import Rule
from bergm_jax.infer.predict.drawing import Phase, at_each
from bergm_jax.infer.predict.ties import describe
from bergm_jax.model.density import natural
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import totals
from bergm_jax.network import Network
from bergm_jax.options import one_of
from bergm_jax.results.table import Summarised
from bergm_jax.runtime.threads import working


class Scenario(NamedTuple):
    theta: Float[np.ndarray, "draws coefficients"]
    rule: Rule


@dataclass(frozen=True, repr=False, eq=False)
class Counterfactual(Summarised):
    """A game's expected statistics without a change (`baseline`) and with it (`statistics`)."""

    baseline: pd.DataFrame
    """The mean statistics of the fitted game's equilibrium, with a row for each posterior draw."""
    statistics: pd.DataFrame
    """Those of the changed game."""
    change: pd.DataFrame
    """Their difference, drawn in towards its mean by the share of its spread that is simulation noise."""
    networks: list[Network]
    """One network of the changed game for each draw."""

    def summary(self) -> pd.DataFrame:
        """The expected statistics without and with the change, and the posterior of their difference."""
        table = describe(self.change.to_numpy().T).set_axis(self.change.columns).rename(columns={"mean": "change"})
        means = {"baseline": self.baseline.mean(), "counterfactual": self.statistics.mean()}
        return pd.DataFrame({**means, **table})

    def _title(self) -> str:
        return f"Expected statistics in equilibrium, over {len(self.change):,} posterior draws"


def altered(theta: np.ndarray, names: list[str], utility: Mapping[str, Any] | None) -> np.ndarray:
    if not isinstance(utility, Mapping | None):
        raise InputError('utility maps coefficients\' names to values or functions, as in {"mutual": lambda x: 2 * x}.')
    theta = theta.copy()
    for name, new in (utility or {}).items():
        one_of(name, "A coefficient", tuple(names))
        column = theta[:, names.index(name)]
        values = np.asarray(new(column.copy()) if callable(new) else new)
        if values.dtype.kind not in "fi" or values.shape not in ((), column.shape) or not np.isfinite(values).all():
            raise InputError(f"The new utility of {name} must be a finite number, or one for each draw.")
        column[:] = values
    return theta


def contrast(
    potential: Specification, fitted: Scenario, changed: Scenario, repeats: int, rng: np.random.Generator, phase: Phase
) -> Counterfactual:
    model = potential
    if "edges" not in potential.statistic_names:
        model = Specification(f"{potential.formula.strip()} + edges", potential.network)
    names = model.statistic_names

    def equilibrium(scenario: Scenario) -> tuple[Float[np.ndarray, "draws repeats statistics"], list[np.ndarray]]:
        eta = potential.mapping.eta(scenario.theta)
        eta = np.pad(eta, ((0, 0), (0, len(names) - eta.shape[1])))
        eta[:, names.index("edges")] += scenario.rule.offset
        with working():
            ties = at_each(model, np.repeat(natural(eta, 0 * eta), repeats, axis=0), rng, phase)
        return model.empty + totals(model.terms, model.network, ties).reshape(len(eta), repeats, -1), ties[::repeats]

    (before, _), (after, ties) = equilibrium(fitted), equilibrium(changed)
    change, noise = (after - before).mean(1), (after - before).var(1, ddof=1).mean(0) / repeats
    signal = np.sqrt(np.maximum(1 - noise / np.maximum(change.var(0, ddof=1), 1e-300), 0))
    change = change.mean(0) + signal * (change - change.mean(0))
    tables = map(model.table, (before.mean(1), after.mean(1), change))
    return Counterfactual(*tables, [model.network.with_ties(each) for each in ties])  # type: ignore[call-arg, arg-type]
