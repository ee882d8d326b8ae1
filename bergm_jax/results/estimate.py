"""A point estimate."""

import math

import numpy as np
import pandas as pd

from bergm_jax.infer.estimate.mple import Maximum
from bergm_jax.model.coefficients import INFINITE
from bergm_jax.model.identification import dropped_notes, listing
from bergm_jax.model.specification import Specification
from bergm_jax.model.taper import DEFAULT_R, rescaled
from bergm_jax.results.table import Summarised
from bergm_jax.results.tapering import taper_notes, taper_table


class Estimate(Summarised):
    """Coefficients that maximise the likelihood or the pseudo-likelihood. One that does not exist is infinite."""

    def __init__(self, specification: Specification, maximum: Maximum) -> None:
        self.specification, self._maximum = specification, maximum
        self.method = maximum.method
        index = pd.Index(specification.names, name="term")
        self.coef = pd.Series(maximum.coefficients, index, name="coef")
        self.finite = pd.Series(maximum.theta, index)  # far along any infinite direction, so it keeps the contrasts
        self.se = pd.Series(maximum.errors(maximum.covariance), index, name="se")
        self.covariance = pd.DataFrame(maximum.covariance, index, index)
        self.log_likelihood = float(maximum.log_likelihood)
        self.log_likelihood_se = float(maximum.log_likelihood_se)
        self._tapering = taper_table(maximum.tapering, specification.names)
        if maximum.tapering is not None:
            # Handcock's equation 3 is about the self-centred parameter, whose Jacobian is I − DS.
            springs, information = np.diag(2 * maximum.tapering["tau"]), np.linalg.inv(maximum.covariance)
            other = maximum.covariance - 2 * springs + springs @ information @ springs
            self._tapering.insert(0, "se_eq3", maximum.errors(other))

    @property
    def r(self) -> float | None:
        """The taper's r, given or estimated; None without a taper, or if τ was given."""
        taper = self.specification.taper
        if taper is None or taper.tau is not None:
            return None
        return float(self._maximum.r or (DEFAULT_R if taper.is_estimated else taper.r))

    @property
    def tau(self) -> pd.Series:
        model = self.specification
        return pd.Series(model.by_coefficient(rescaled(model, self._maximum.r)), self.coef.index, name="tau")

    @property
    def bias(self) -> pd.Series | None:
        """The taper's mean effect on the log-odds of a tie, through each statistic."""
        return self._tapering.get("bias")

    @property
    def kurtosis(self) -> pd.Series | None:
        return self._tapering.get("kurtosis")

    @property
    def deviance(self) -> float:
        return -2 * self.log_likelihood

    @property
    def _n_finite(self) -> int:
        """As in R, an infinite coefficient is not counted as a parameter."""
        return int(np.isfinite(self.coef).sum())

    @property
    def aic(self) -> float:
        return self.deviance + 2 * self._n_finite

    @property
    def bic(self) -> float:
        """As in R, it leaves out the dyads that an infinite coefficient of a dyad-independent term decides."""
        model, offset = self.specification, self.specification.mapping.offset
        pulls = self._maximum.infinite @ model.mapping.linear + np.sign(offset) * (np.abs(offset) >= INFINITE)
        table = model.free_dyads if model.constraints.is_dependent else model.pseudo_likelihood
        decided = table.counts[~np.isclose(table.rows() @ (pulls * ~model.dependent), 0)].sum()
        return self.deviance + math.log(max(model.n_observed_dyads - decided, 1)) * self._n_finite

    def summary(self) -> pd.DataFrame:
        """Estimates, standard errors and Wald tests, and what the taper does to each term."""
        z = self.coef / self.se
        table = pd.DataFrame({"coef": self.coef, "se": self.se, "z": z, "p": (z.abs() / math.sqrt(2)).map(math.erfc)})
        return table.join(self._tapering)

    def _title(self) -> str:
        return f"{self.method} of {self.specification.formula.strip()}"

    @property
    def notes(self) -> list[str]:
        error = f" ± {self.log_likelihood_se:.2f}" if self.log_likelihood_se else ""
        model = self.specification
        is_pseudo = self.method == "MPLE" and (model.dependent.any() or model.exact_likelihood is None)
        kind = "Log pseudo-likelihood" if is_pseudo else "Log-likelihood"
        notes = [f"{kind} {self.log_likelihood:.2f}{error}, AIC {self.aic:.1f}, BIC {self.bic:.1f}"]
        notes += dropped_notes(model.dropped)
        if is_pseudo:
            notes.append("These standard errors treat ties as independent, and are usually too small.")
        if infinite := list(self.coef.index[np.isinf(self.coef)]):
            notes.append(
                f"The estimate does not exist for {listing(infinite)}: the data are as extreme there as they can be."
                " The posterior from fit() is finite."
            )
        if self._maximum.r is not None:
            notes.append(f"The kurtosis-penalised likelihood chose r = {self.r:.2f}.")
        return notes + taper_notes(self._maximum.tapering, self.specification.names)
