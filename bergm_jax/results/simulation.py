"""Simulated networks."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import totals
from bergm_jax.network import Network
from bergm_jax.results.table import Summarised


@dataclass(frozen=True, repr=False, eq=False)
class Simulation(Summarised):
    """Simulated `networks`, their `statistics`, and the `observed` ones."""

    statistics: pd.DataFrame
    """One nearly independent row for each network."""
    networks: list[Network]
    observed: pd.Series

    @classmethod
    def of(cls, model: Specification, ties: list[np.ndarray]) -> "Simulation":
        """The statistics are counted afresh: a chain's running sums are in single precision, and drift."""
        statistics = model.table(np.vstack([model.observed, model.empty + totals(model.terms, model.network, ties)]))
        observed = statistics.iloc[0].rename("observed").rename_axis("term")
        return cls(statistics[1:].reset_index(drop=True), list(map(model.network.with_ties, ties)), observed)

    def summary(self) -> pd.DataFrame:
        """The observed statistics beside the simulated ones."""
        table = self.statistics
        spread = {
            "mean": table.mean(),
            "sd": table.std(),
            "2.5%": table.quantile(0.025),
            "97.5%": table.quantile(0.975),
        }
        return pd.DataFrame({"observed": self.observed, **spread})

    def _title(self) -> str:
        return f"{len(self.statistics):,} simulated networks"
