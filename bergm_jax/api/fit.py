"""`Fit`: a model's posterior, and what can be done with it."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bergm_jax.gof import posterior_predictive
from bergm_jax.graph.xla import host
from bergm_jax.infer.target import Draws
from bergm_jax.infer.thinning import naturals, thinned
from bergm_jax.options import generator, whole
from bergm_jax.results.fit import Posterior
from bergm_jax.results.gof import GoodnessOfFit
from bergm_jax.results.prediction import effects_table, prediction_table

if TYPE_CHECKING:
    from bergm_jax.api.model import Model

MAX_DRAWS = 100_000


class Fit(Posterior):
    """The posterior of a `Model`."""

    def __init__(self, model: "Model", draws: Draws) -> None:
        super().__init__(model._specification, draws)
        self.model = model

    def gof(self, seed: int | None = None, *, draws: int = 200) -> GoodnessOfFit:
        """Posterior predictive checks, from one simulated network for each of so many posterior `draws`.

        They cover the model's statistics, degrees, shared partners, geodesic distances and the triad census, and
        are also put in `idata`, as `posterior_predictive` and `observed_data`.
        """
        rng, sample = generator(seed), thinned(self._draws, whole(draws, "draws", 2, MAX_DRAWS))
        with host():
            result = GoodnessOfFit(posterior_predictive(self._specification, rng=rng, **sample))
        for name, group in result.idata.children.items():
            self.idata[name] = group.to_dataset()
        return result

    def predict(self, dyads: Any = None, seed: int | None = None, *, draws: int = 1000) -> pd.DataFrame:
        """Each tie's probability given the rest of the observed network: its posterior mean, sd and 95% interval.

        `dyads` are pairs of node ids, by default all of them.
        """
        generator(seed)
        with host():
            return prediction_table(self._specification, self._naturals(draws), dyads)

    def effects(self, seed: int | None = None, *, draws: int = 1000) -> pd.DataFrame:
        """Average marginal effects: by how much one unit of each change statistic raises a tie's probability.

        Unlike coefficients, they can be compared between models and between networks.
        """
        generator(seed)
        with host():
            return effects_table(self._specification, self._naturals(draws))

    def _naturals(self, draws: int) -> np.ndarray:
        return naturals(self._specification, **thinned(self._draws, whole(draws, "draws", 2, MAX_DRAWS)))
