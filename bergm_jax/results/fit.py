"""A posterior."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bergm_jax.infer.diagnostics import Diagnosis
from bergm_jax.infer.target import Draws
from bergm_jax.model.identification import dropped_notes
from bergm_jax.model.specification import Specification
from bergm_jax.results.table import Summarised
from bergm_jax.results.tapering import taper_notes, taper_table

if TYPE_CHECKING:
    from xarray import DataTree


class Posterior(Summarised):
    """Posterior draws of a model's coefficients."""

    def __init__(self, specification: Specification, draws: Draws) -> None:
        self._specification, self._draws = specification, draws
        self._idata: DataTree | None = None

    @property
    def method(self) -> str:
        """How the draws were made: "nuts", "simulated", "langevin" or "exchange"."""
        return self._draws.method

    @property
    def idata(self) -> "DataTree":
        """The draws for ArviZ. `posterior["theta"]` has the dims (chain, draw, term)."""
        if self._idata is None:
            self._idata = to_idata(self._specification, self._draws)
        return self._idata

    def summary(self) -> pd.DataFrame:
        """Means, sds, 95% intervals and diagnostics. The ESS counts every source of Monte Carlo error."""
        names = self._specification.names + ["r"] * ("r" in self._draws.variables)
        table = summary_table(self._values(), names, self._draws.shared_ess)
        return table.join(taper_table(self._draws.tapering, self._specification.names))

    def _values(self) -> np.ndarray:
        return self._draws.reported

    @property
    def notes(self) -> list[str]:
        model = self._specification
        return [*dropped_notes(model.dropped), *self._draws.notes, *taper_notes(self._draws.tapering, model.names)]

    def _title(self) -> str:
        return f"Posterior of {self._specification.formula.strip()} (method: {self.method})"


def summary_table(values: np.ndarray, names: list[str], shared_ess: np.ndarray | None = None) -> pd.DataFrame:
    ess, r_hat = Diagnosis.of(values, shared_ess)
    sd, (low, high) = values.std((0, 1), ddof=1), np.quantile(values, [0.025, 0.975], axis=(0, 1))
    columns = {"mean": values.mean((0, 1)), "sd": sd, "2.5%": low, "97.5%": high, "mcse_mean": sd / np.sqrt(ess)}
    return pd.DataFrame(columns | {"ess_bulk": ess, "r_hat": r_hat}, pd.Index(names, name="term"))


def to_idata(model: Specification, draws: Draws) -> "DataTree":
    from arviz_base import from_dict

    groups = {
        "posterior": draws.variables,
        "sample_stats": draws.sample_stats,
        "observed_data": {"statistics": model.observed[model.shown]},
    }
    dims = {"theta": ["term"], "tau": ["term"], "statistics": ["statistic"]}
    coords = {"term": model.names, "statistic": np.array(model.statistic_names)[model.shown].tolist()}
    idata = from_dict(groups, coords=coords, dims=dims, sample_dims=["chain", "draw"])
    idata["posterior"].attrs |= {"inference_library": "bergm-jax", "method": draws.method, **draws.settings}
    if draws.shared_ess is not None:
        idata["posterior"].attrs["simulation_ess"] = draws.shared_ess
    return idata
