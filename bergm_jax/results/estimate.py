"""A point estimate."""

import math

import numpy as np
import pandas as pd

from bergm_jax.infer.maximum import Maximum
from bergm_jax.model.identification import listing
from bergm_jax.model.specification import Specification
from bergm_jax.results.table import Summarised


class Estimate(Summarised):
    """Coefficients that maximise the likelihood or the pseudo-likelihood. One that does not exist is infinite."""

    def __init__(self, specification: Specification, maximum: Maximum) -> None:
        self._specification, self._maximum = specification, maximum
        self.method = maximum.method
        self.coef = self._series(
            np.where(maximum.infinite != 0, np.copysign(np.inf, maximum.infinite), maximum.theta), "coef"
        )
        self.se = self._errors(maximum.covariance, "se")
        self.log_likelihood = float(maximum.log_likelihood)
        self.log_likelihood_se = float(maximum.log_likelihood_se)

    def _series(self, values: np.ndarray, name: str) -> pd.Series:
        return pd.Series(values, pd.Index(self._specification.names, name="term"), name=name)

    def _errors(self, covariance: np.ndarray, name: str) -> pd.Series:
        return self._series(np.where(self._maximum.infinite != 0, np.nan, np.sqrt(np.abs(np.diag(covariance)))), name)

    @property
    def deviance(self) -> float:
        return -2 * self.log_likelihood

    @property
    def aic(self) -> float:
        return self.deviance + 2 * len(self.coef)

    @property
    def bic(self) -> float:
        return self.deviance + math.log(self._specification.network.n_dyads) * len(self.coef)

    def summary(self) -> pd.DataFrame:
        """Estimates, standard errors and Wald tests."""
        z = self.coef / self.se
        return pd.DataFrame({"coef": self.coef, "se": self.se, "z": z, "p": (z.abs() / math.sqrt(2)).map(math.erfc)})

    def _title(self) -> str:
        return f"{self.method} of {self._specification.formula.strip()}"

    def _notes(self) -> list[str]:
        error = f" ± {self.log_likelihood_se:.2f}" if self.log_likelihood_se else ""
        is_pseudo = self.method == "MPLE" and (self._specification.dependent.any() or self._specification.tau.any())
        kind = "Log pseudo-likelihood" if is_pseudo else "Log-likelihood"
        notes = [f"{kind} {self.log_likelihood:.2f}{error}, AIC {self.aic:.1f}, BIC {self.bic:.1f}"]
        if is_pseudo:
            notes.append("These standard errors treat ties as independent, and are usually too small.")
        if infinite := list(self.coef.index[np.isinf(self.coef)]):
            notes.append(
                f"The estimate does not exist for {listing(infinite)}: the data are as extreme there as they can be."
                " The posterior from fit() is finite."
            )
        return notes
