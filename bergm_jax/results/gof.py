"""Posterior predictive checks."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bergm_jax.gof import Check
from bergm_jax.plots.gof import plot_checks
from bergm_jax.plots.selection import chosen
from bergm_jax.results.simulation import Simulation
from bergm_jax.results.table import Summarised

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from xarray import DataTree


class GoodnessOfFit(Summarised):
    """The observed network beside networks simulated from the posterior. `checks` holds every simulated value."""

    def __init__(self, checks: Mapping[str, Check]) -> None:
        self.checks = dict(checks)

    def summary(self) -> pd.DataFrame:
        """A row for each value of each summary. `p` is twice the share of simulations as extreme as the data."""
        tables = {name: _table(check) for name, check in self.checks.items()}
        return pd.concat(tables, names=["summary", "value"])

    def plot(self, summaries: str | Sequence[str] | None = None) -> "Figure":
        """A panel for each of `summaries`, by default all: the data as a line over the simulated intervals."""
        return plot_checks({name: self.checks[name] for name in chosen(summaries, list(self.checks))})

    @property
    def idata(self) -> "DataTree":
        """The groups `posterior_predictive` and `observed_data` for ArviZ, with a variable for each summary."""
        from arviz_base import from_dict

        dims = {name: "statistic" if name == "statistics" else f"{name}_value" for name in self.checks}
        groups = {
            "posterior_predictive": {name: check.simulated.to_numpy()[None] for name, check in self.checks.items()},
            "observed_data": {name: check.observed.to_numpy() for name, check in self.checks.items()},
        }
        coords = {dims[name]: list(check.observed.index) for name, check in self.checks.items()}
        named = {name: [dim] for name, dim in dims.items()}
        return from_dict(groups, coords=coords, dims=named, sample_dims=["chain", "draw"])

    def _title(self) -> str:
        return f"Goodness of fit, from {len(next(iter(self.checks.values())).simulated):,} simulated networks"

    @property
    def notes(self) -> list[str]:
        if all(check.completed is None for check in self.checks.values()):
            return []
        return ["The observed values are means over completions of the data, one for each draw."]


def _table(check: Check) -> pd.DataFrame:
    observed, simulated, completed = check
    # The chain sums real-valued statistics in single precision, so an equal value comes back nearly equal.
    gap = simulated - (observed if completed is None else completed)
    gap = gap.mask(gap.abs() <= 1e-4 * simulated.std(ddof=0), 0)
    tail = np.minimum((gap <= 0).mean(), (gap >= 0).mean())
    return Simulation(simulated, [], observed).summary().assign(p=np.minimum(2 * tail, 1))
