"""What the degeneracy tools return."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bergm_jax.infer.estimate.taper import taper_share
from bergm_jax.infer.predict.degeneracy import STARTS
from bergm_jax.model.density import kurtosis
from bergm_jax.model.identification import listing
from bergm_jax.model.specification import Specification
from bergm_jax.plots import degeneracy as plots
from bergm_jax.results.table import Summarised

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Degeneracy(Summarised):
    """Chains begun at the empty, the observed and a dense network, all at the coefficients `theta`."""

    def __init__(self, model: Specification, theta: np.ndarray, excess: np.ndarray, thin: int) -> None:
        self.theta = pd.Series(theta, model.names)
        index = pd.MultiIndex.from_product(
            [STARTS, range(excess.shape[1]), thin * np.arange(excess.shape[2])], names=["start", "chain", "step"]
        )
        self.statistics = model.table(model.observed + excess.reshape(-1, excess.shape[-1])).set_axis(index)
        self.observed = model.table(model.observed[None]).iloc[0]
        self._late = model.observed[model.shown] + excess[:, :, excess.shape[2] // 4 :, model.shown]
        self._dependent = model.dependent[model.shown]
        sample = excess[1, :, excess.shape[2] // 4 :].reshape(-1, excess.shape[-1])
        self.lambda_max = taper_share(model.tau, np.atleast_2d(np.cov(sample.T)))

    def summary(self) -> pd.DataFrame:
        """Each start's mean, and the shape of all the draws together.

        `bimodality` is Sarle's (skewness² + 1) / kurtosis: 1/3 for a normal law, 5/9 for a uniform one, 1 for two
        points. `apart` is the gap between the starts' means, in standard deviations within a start.
        """
        pooled, means = self._late.reshape(-1, self._late.shape[-1]), self._late.mean((1, 2))
        standard = (pooled - pooled.mean(0)) / np.maximum(pooled.std(0), 1e-9)
        peakedness = kurtosis(pooled, np.zeros(len(pooled)))
        columns = {
            "observed": self.observed.to_numpy(),
            **{f"from_{start}": mean for start, mean in zip(STARTS, means, strict=True)},
            "sd": pooled.std(0),
            "kurtosis": peakedness,
            "bimodality": ((standard**3).mean(0) ** 2 + 1) / peakedness,
            "apart": np.ptp(means, axis=0) / np.maximum(np.sqrt(self._late.var((1, 2)).mean(0)), 0.1),
        }
        return pd.DataFrame(columns, self.observed.index.rename("term"))

    @property
    def findings(self) -> list[str]:
        """The signs of degeneracy, in words. A sound model has none."""
        table, pooled = self.summary(), self._late.reshape(-1, self._late.shape[-1])
        signs = {
            "Chains from different starts disagree about": table["apart"] > 2,
            # A rare event's count is two-valued too, and harmless.
            "There are two kinds of network, by": (table["kurtosis"] < 2) & (table["sd"] > 1),
            "No simulated network is as extreme as the observed": (self.observed < pooled.min(0) - 1e-3)
            | (self.observed > pooled.max(0) + 1e-3),
        }
        return [f"{text} {listing(list(table.index[seen]))}." for text, seen in signs.items() if seen.any()]

    @property
    def is_degenerate(self) -> bool:
        return bool(self.findings)

    def plot(self) -> "Figure":
        """Each statistic along the chains, and its distribution."""
        return plots.chains_from_afar(self.statistics, self.observed)

    def _title(self) -> str:
        return "Chains from three starts at " + ", ".join(f"{name} = {value:.3g}" for name, value in self.theta.items())

    @property
    def notes(self) -> list[str]:
        return self.findings or ["No sign of degeneracy."]


@dataclass(frozen=True, repr=False, eq=False)
class PriorPredictive(Summarised):
    """One network for each of some coefficients drawn from the prior."""

    theta: pd.DataFrame
    statistics: pd.DataFrame
    density: pd.Series
    observed: pd.Series
    resolved: pd.Series
    """False where chains froze in different networks. The draw is then the most probable of those."""

    def summary(self) -> pd.DataFrame:
        """Quantiles of each statistic, beside the observed one."""
        quantiles = self.statistics.quantile([0.05, 0.25, 0.5, 0.75, 0.95]).T.rename(columns="{:.0%}".format)
        return pd.concat([self.observed.rename("observed"), quantiles], axis=1)

    def plot(self) -> "Figure":
        """A histogram of the density and of each statistic."""
        return plots.histograms(pd.concat([self.density, self.statistics], axis=1), self.observed)

    def _title(self) -> str:
        return f"{len(self.density):,} networks from the prior"

    @property
    def notes(self) -> list[str]:
        empty, complete = (self.density < 0.01).mean(), (self.density > 0.99).mean()
        notes = [f"{empty:.0%} have under 1% of the possible ties, and {complete:.0%} have over 99%."]
        if frozen := (~self.resolved).sum():
            notes.append(
                f"{frozen} are not resolved: chains froze in different networks, and the most probable is shown."
            )
        return notes
