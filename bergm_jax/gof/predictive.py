"""Posterior predictive draws of a model's statistics and of the summaries that it was not fitted to."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from bergm_jax.gof.summaries import summarise
from bergm_jax.infer.thinning import naturals
from bergm_jax.model.specification import Specification
from bergm_jax.simulate.mixing import settle
from bergm_jax.simulate.simulator import Simulator


class Check(NamedTuple):
    """One summary: its observed values, and a row of them for each simulated network."""

    observed: pd.Series
    simulated: pd.DataFrame


def posterior_predictive(
    model: Specification,
    theta: Float[np.ndarray, "draws coefficients"],
    rng: np.random.Generator,
    tau: Float[np.ndarray, "draws statistics"] | None = None,
) -> dict[str, Check]:
    """The checks by name, from one network for each row of `theta`. `tau` is for a taper that was estimated."""
    natural = naturals(model, theta, tau)
    simulator = Simulator(model, theta.mean(0), rng)
    trace = settle(simulator, [simulator.start()] * 4, natural.mean(0), 40)
    starts = [trace.states[k % 4] for k in range(len(natural))]
    runs = simulator.run(starts, natural, int(3 * trace.time), 1, keep=True)
    excess, ties = runs.excess[:, 0], [each[0] for each in runs.ties]
    statistics = model.observed + np.vstack([0 * model.observed, excess])
    tables = {"statistics": pd.DataFrame(statistics, columns=model.statistic_names)}
    tables |= summarise(model.network, [model.network.ties, *ties])
    return {name: Check(table.iloc[0], table.iloc[1:].reset_index(drop=True)) for name, table in tables.items()}
