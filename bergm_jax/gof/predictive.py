"""Posterior predictive draws of a model's statistics and of the summaries that it was not fitted to."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from bergm_jax.gof.summaries import summarise
from bergm_jax.infer.predict.networks import networks_at
from bergm_jax.model.specification import Specification


class Check(NamedTuple):
    """One summary: its observed values, and a row of them for each simulated network."""

    observed: pd.Series
    simulated: pd.DataFrame
    # If the data have gaps, their values with those filled in at each draw. `observed` is their mean.
    completed: pd.DataFrame | None = None


def posterior_predictive(
    model: Specification,
    theta: Float[np.ndarray, "draws coefficients"],
    rng: np.random.Generator,
    tau: Float[np.ndarray, "draws statistics"] | None = None,
    fillings: list[Specification] | None = None,
) -> dict[str, Check]:
    """The checks by name, from one network for each row of `theta`.

    `tau` is for a taper that was estimated, and `fillings` holds the model at each draw of any blank attributes.
    """
    natural, network = model.natural(theta, tau), model.network
    excess, ties = networks_at(model, natural, rng, fillings=fillings)
    own_excess, own_ties = 0 * model.observed, [network.ties]
    if len(network.missing):
        own_excess, own_ties = networks_at(model, natural, rng, imputing=True)
    if fillings is not None:
        own_excess = np.array([each.observed for each in fillings]) - model.observed
    tables = {"statistics": model.table(model.observed + np.vstack([excess, own_excess]))}
    tables |= summarise(network, [*ties, *own_ties])

    def check(table: pd.DataFrame) -> Check:
        simulated, own = table.iloc[: len(ties)], table.iloc[len(ties) :].reset_index(drop=True)
        return Check(own.mean(), simulated, own) if len(own) > 1 else Check(own.iloc[0], simulated)

    return {name: check(table) for name, table in tables.items()}
