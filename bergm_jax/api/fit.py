"""`Fit`: the posterior of a model of one network, and what it says about that network."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bergm_jax.api.fitting import Fittable
from bergm_jax.api.posterior import Kept
from bergm_jax.gof import posterior_predictive
from bergm_jax.infer.draws import Draws, thinned
from bergm_jax.infer.predict.ties import Context, contexts, marginal_effects, tie_probabilities
from bergm_jax.model.conditional import labelled_dyads
from bergm_jax.model.identification import dropped_notes
from bergm_jax.model.specification import Specification
from bergm_jax.network.ties import among
from bergm_jax.options import generator, whole
from bergm_jax.results.evidence import Evidence
from bergm_jax.results.fit import Layout
from bergm_jax.results.gof import GoodnessOfFit
from bergm_jax.results.report import Contents
from bergm_jax.results.tapering import taper_notes, taper_table
from bergm_jax.runtime.threads import working

if TYPE_CHECKING:
    from bergm_jax.api.model import Model

MAX_DRAWS = 100_000


class Fit(Kept):
    """The posterior of a `Model`."""

    def __init__(self, model: "Model", draws: Draws, source: Fittable | None = None, is_part: bool = False) -> None:
        """`source` is what was fitted, if that is more than `model`.

        A model that `is_part` of a hierarchy drops no coefficient, since the rest of the hierarchy bounds them all.
        """
        self.model, self.specification = model, model.specification if is_part else model.fitted
        super().__init__(source or model, draws, self.specification.names + ["r"] * ("r" in draws.variables))

    def summary(self) -> pd.DataFrame:
        """Means, sds, 95% intervals and diagnostics. The ESS counts every source of Monte Carlo error."""
        return super().summary().join(taper_table(self.draws.tapering, self.specification.names))

    @property
    def notes(self) -> list[str]:
        """What a reader of the summary should know, in sentences. They are printed under it."""
        model = self.specification
        return [*dropped_notes(model.dropped), *super().notes, *taper_notes(self.draws.tapering, model.names)]

    def gof(self, seed: int | None = None, *, draws: int = 200) -> GoodnessOfFit:
        """Posterior predictive checks, from one simulated network for each of so many posterior `draws`.

        They cover the model's statistics, degrees, shared partners, geodesic distances and the triad census, and
        are also put in `idata`, as `posterior_predictive` and `observed_data`.
        """
        rng, (theta, tau) = generator(seed), self._thinned(draws)
        with working():
            result = GoodnessOfFit(
                posterior_predictive(self.specification, theta, rng, tau, self._fillings(len(theta)))
            )
        for name, group in result.idata.children.items():
            self.idata[name] = group.to_dataset()
        return result

    def evidence(self, seed: int | None = None, *, se: float | None = None) -> Evidence:
        """The log marginal likelihood, with its Monte Carlo standard error.

        `se` is the error to aim at. By default it grows with the network, so that this costs about what the fit did.
        """
        return Evidence(self.specification, self.draws, se, generator(seed))

    def predict(self, dyads: Any = None, seed: int | None = None, *, draws: int = 1000) -> pd.DataFrame:
        """Each tie's probability given the rest of the network: its posterior mean, sd and 95% interval.

        `dyads` are pairs of node ids, by default all of them. `tie` is missing for an unobserved dyad, whose `mean` is
        the probability of a tie given all that was observed. Only such dyads make use of `seed`.
        """
        network = self.specification.network
        positions, index = labelled_dyads(network, dyads)
        with working():
            table = tie_probabilities(self.specification, self._contexts(draws, seed), positions)
        tied, unknown = (among(positions, pairs, network.n_nodes) for pairs in (network.ties, network.missing))
        table.insert(0, "tie", pd.arrays.BooleanArray(tied, unknown) if len(network.missing) else tied)
        return table.set_axis(index)

    def effects(self, seed: int | None = None, *, draws: int = 1000) -> pd.DataFrame:
        """Average marginal effects: by how much one unit of each change statistic raises a tie's probability.

        Unlike coefficients, they can be compared between models and between networks.
        """
        with working():
            return marginal_effects(self.specification, self._contexts(draws, seed), self._thinned(draws)[0])

    def _thinned(self, draws: int) -> tuple[np.ndarray, np.ndarray]:
        return thinned(self.specification, self.draws, whole(draws, "draws", 2, MAX_DRAWS))

    def _fillings(self, draws: int) -> list[Specification] | None:
        """The model at each of so many draws, if its terms differ between them."""
        return None

    def _contexts(self, draws: int, seed: int | None) -> list[Context]:
        natural = self.specification.natural(*self._thinned(draws))
        return contexts(self.specification, natural, generator(seed), self._fillings(len(natural)))

    def _layout(self) -> Layout:
        model = self.specification
        coords = {"term": model.names, "statistic": np.array(model.statistic_names)[model.shown].tolist()}
        return Layout(
            model.observed[model.shown], coords, {"theta": ["term"], "tau": ["term"], "statistics": ["statistic"]}
        )

    def _contents(self, seed: int | None) -> Contents:
        model = self.specification
        priors = dict(zip(model.names, model.prior.describe(), strict=True))
        return Contents(model.formula, {"": model}, priors, self.effects(seed), {"": self.gof(seed)})

    def _title(self) -> str:
        return f"Posterior of {self.specification.formula.strip()} (method: {self.method})"
