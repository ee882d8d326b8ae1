"""A posterior of any kind of model."""

from abc import abstractmethod
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from bergm_jax.infer.draws import Draws
from bergm_jax.infer.mcmc.convergence import Diagnosis
from bergm_jax.results.table import Summarised
from bergm_jax.runtime.monitor import Decision

if TYPE_CHECKING:
    from xarray import DataTree


class Layout(NamedTuple):
    """What ArviZ is told besides the draws."""

    observed: np.ndarray  # the statistics
    coords: dict[str, list]
    dims: dict[str, list[str]]  # of each variable, after chain and draw


class Posterior(Summarised):
    """Draws, and the `parameters` that name the rows of their summary."""

    def __init__(self, draws: Draws, names: list[str]) -> None:
        self.draws, self.parameters = draws, names

    @abstractmethod
    def _layout(self) -> Layout: ...

    @property
    def method(self) -> str:
        """How the draws were made: "nuts", "simulated", "adjusted", "langevin" or "exchange"."""
        return self.draws.method

    @cached_property
    def idata(self) -> "DataTree":
        """The draws for ArviZ. The attributes of `posterior` hold the method, the seed and the versions."""
        return self._to_idata()

    @property
    def log(self) -> pd.DataFrame:
        """The decisions that the fit took, with their reasons and the seconds since it began."""
        return pd.DataFrame(list(self.draws.log), columns=list(Decision._fields))

    @property
    def notes(self) -> list[str]:
        """What a reader of the summary should know, in sentences. They are printed under it."""
        return list(self.draws.notes)

    def summary(self) -> pd.DataFrame:
        """Means, sds, 95% intervals and diagnostics. The ESS counts every source of Monte Carlo error."""
        return summary_table(self.draws.reported, self.parameters, self.draws.shared_ess)

    def _to_idata(self) -> "DataTree":
        from arviz_base import from_dict

        draws, (observed, coords, dims) = self.draws, self._layout()
        groups = {
            "posterior": draws.variables,
            "sample_stats": draws.sample_stats,
            "observed_data": {"statistics": observed},
        }
        idata = from_dict(groups, coords=coords, dims=dims, sample_dims=["chain", "draw"])
        idata["posterior"].attrs |= {"inference_library": "bergm-jax", "method": draws.method, **draws.settings}
        if draws.shared_ess is not None:
            idata["posterior"].attrs["simulation_ess"] = draws.shared_ess
        return idata


def summary_table(
    values: Float[np.ndarray, "chains draws quantities"], names: list[str], shared_ess: np.ndarray | None = None
) -> pd.DataFrame:
    ess, r_hat = Diagnosis.of(values, shared_ess)
    sd, (low, high) = values.std((0, 1), ddof=1), np.quantile(values, [0.025, 0.975], axis=(0, 1))
    columns = {"mean": values.mean((0, 1)), "sd": sd, "2.5%": low, "97.5%": high, "mcse_mean": sd / np.sqrt(ess)}
    return pd.DataFrame(columns | {"ess_bulk": ess, "r_hat": r_hat}, pd.Index(names, name="term"))
