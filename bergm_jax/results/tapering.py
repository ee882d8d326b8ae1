"""How a taper's diagnostics are shown, and estimates along a path of r."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bergm_jax.infer.estimate.mple import Maximum
from bergm_jax.model.identification import listing
from bergm_jax.plots.degeneracy import taper_path
from bergm_jax.results.table import Summarised

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def taper_table(tapering: dict[str, np.ndarray] | None, names: list[str]) -> pd.DataFrame:
    columns = {name: values for name, values in (tapering or {}).items() if name != "lambda"}
    return pd.DataFrame(columns, pd.Index(names, name="term"))


def taper_notes(tapering: dict[str, np.ndarray] | None, names: list[str]) -> list[str]:
    if tapering is None:
        return []
    share = float(tapering["lambda"])
    if share < 1.2:
        reading = "it narrows a model that is concentrated already"
    elif share < 2:
        reading = "it holds the model up, and the estimates depend on r"
    else:
        reading = "the model is not bell-shaped even with it; a lower r would make it so"
    notes = [f"The taper's lambda is {share:.2f}: {reading}."]
    if flat := [
        name for name, tau, k in zip(names, tapering["tau"], tapering["kurtosis"], strict=True) if tau and k < 2
    ]:
        notes.append(f"The kurtosis of {listing(flat)} is under 2: simulated networks come in two kinds.")
    return notes


class TaperPath(Summarised):
    """Maximum likelihood estimates, with 95% intervals, against the taper's r."""

    def __init__(self, names: list[str], maxima: list[Maximum]) -> None:
        def rows(maximum: Maximum) -> pd.DataFrame:
            coef, se = maximum.coefficients, maximum.errors(maximum.covariance)
            table = taper_table(maximum.tapering, names).drop(columns="self_centred")
            columns = {"coef": coef, "se": se, "2.5%": coef - 1.96 * se, "97.5%": coef + 1.96 * se}
            return pd.DataFrame(columns, table.index).join(table)

        self._table = pd.concat({maximum.r: rows(maximum) for maximum in maxima}, names=["r"])

    def summary(self) -> pd.DataFrame:
        return self._table.copy()

    def plot(self) -> "Figure":
        return taper_path(self._table)

    def _title(self) -> str:
        return "Estimates against the taper's r"
