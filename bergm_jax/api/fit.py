"""`Fit`: a model's posterior, and what can be done with it."""

import copy
import zlib
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from bergm_jax.files import PathLike, writable, write
from bergm_jax.gof import posterior_predictive
from bergm_jax.infer.pooling import joined
from bergm_jax.infer.posterior import Method
from bergm_jax.infer.prediction import contexts, marginal_effects, tie_probabilities
from bergm_jax.infer.target import Draws
from bergm_jax.infer.thinning import thinned
from bergm_jax.model.conditional import labelled_dyads
from bergm_jax.network.ties import among
from bergm_jax.options import MAX_ESS, generator, whole
from bergm_jax.results.evidence import Evidence
from bergm_jax.results.fit import Posterior
from bergm_jax.results.gof import GoodnessOfFit
from bergm_jax.results.report import report_page
from bergm_jax.results.storage import write_fit
from bergm_jax.simulate.threads import working

if TYPE_CHECKING:
    from bergm_jax.api.model import Model

MAX_DRAWS = 100_000


class Fit(Posterior):
    """The posterior of a `Model`."""

    def __init__(self, model: "Model", draws: Draws) -> None:
        super().__init__(model._fitted, draws)
        self.model = model

    def gof(self, seed: int | None = None, *, draws: int = 200) -> GoodnessOfFit:
        """Posterior predictive checks, from one simulated network for each of so many posterior `draws`.

        They cover the model's statistics, degrees, shared partners, geodesic distances and the triad census, and
        are also put in `idata`, as `posterior_predictive` and `observed_data`.
        """
        rng, (theta, tau) = generator(seed), self._thinned(draws)
        with working():
            result = GoodnessOfFit(posterior_predictive(self._specification, theta, rng, tau))
        for name, group in result.idata.children.items():
            self.idata[name] = group.to_dataset()
        return result

    def evidence(self, seed: int | None = None, *, se: float | None = None) -> Evidence:
        """The log marginal likelihood, with its Monte Carlo standard error.

        `se` is the error to aim at. By default it grows with the network, so that this costs about what the fit did.
        """
        return Evidence(self._specification, self._draws, se, generator(seed))

    def predict(self, dyads: Any = None, seed: int | None = None, *, draws: int = 1000) -> pd.DataFrame:
        """Each tie's probability given the rest of the network: its posterior mean, sd and 95% interval.

        `dyads` are pairs of node ids, by default all of them. `tie` is missing for an unobserved dyad, whose `mean` is
        the probability of a tie given all that was observed. Only such dyads make use of `seed`.
        """
        model, network, rng = self._specification, self._specification.network, generator(seed)
        positions, index = labelled_dyads(network, dyads)
        with working():
            table = tie_probabilities(model, contexts(model, model.natural(*self._thinned(draws)), rng), positions)
        tied, unknown = (among(positions, pairs, network.n_nodes) for pairs in (network.ties, network.missing))
        table.insert(0, "tie", pd.arrays.BooleanArray(tied, unknown) if len(network.missing) else tied)
        return table.set_axis(index)

    def effects(self, seed: int | None = None, *, draws: int = 1000) -> pd.DataFrame:
        """Average marginal effects: by how much one unit of each change statistic raises a tie's probability.

        Unlike coefficients, they can be compared between models and between networks.
        """
        model, rng, (theta, tau) = self._specification, generator(seed), self._thinned(draws)
        with working():
            return marginal_effects(model, contexts(model, model.natural(theta, tau), rng), theta)

    def extend(self, ess: float, seed: int | None = None, *, progress: bool = True) -> Self:
        """A fit with these draws and more, whose every coefficient has a bulk ESS of `ess` and an R-hat under 1.01."""
        ess, draws, chains = whole(ess, "ess", 1, MAX_ESS), self._draws, len(self._values())
        # The present draws are mixed into the seed, so that the seed which made them does not make them again.
        rng = np.random.default_rng([int(generator(seed).integers(2**63)), zlib.crc32(self._values().tobytes())])
        method: Method = "exchange" if self.method == "exchange" else "auto"
        while (lacking := ess - Posterior(self._specification, draws).summary()["ess_bulk"].min()) > 0:
            wanted = min(max(int(1.05 * lacking), 400), MAX_ESS)
            more = self.model.fit(int(rng.integers(2**63)), ess=wanted, chains=chains, method=method, progress=progress)
            draws = joined(draws, more._draws, list(self.summary().index))
        longer = copy.copy(self)
        longer._draws, longer._idata = draws, None
        return longer

    def save(self, path: PathLike, *, overwrite: bool = False) -> None:
        """Write the draws, the network and the model to one NetCDF file, which `load` and ArviZ both open."""
        write_fit(path, self._specification, self._draws, self.idata, overwrite)

    def report(self, path: PathLike, seed: int | None = None, *, overwrite: bool = False) -> None:
        """Write one HTML page: the network, the coefficients, their chains, goodness of fit and a methods paragraph."""
        writable(path, overwrite)
        write(path, report_page(self, self.effects(seed), self.gof(seed)), overwrite)

    def _thinned(self, draws: int) -> tuple[np.ndarray, np.ndarray]:
        return thinned(self._specification, self._draws, whole(draws, "draws", 2, MAX_DRAWS))
