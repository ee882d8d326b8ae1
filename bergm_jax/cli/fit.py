"""`bergm-jax fit`."""

from typing import Literal

from bergm_jax.cli.inputs import Modelling, Reading


def fit(
    network: str,
    formula: str,
    /,
    *,
    reading: Reading | None = None,
    modelling: Modelling | None = None,
    seed: int | None = None,
    ess: int = 1000,
    chains: int = 4,
    method: Literal["auto", "exchange"] = "auto",
    progress: bool = True,
) -> None:
    """Fit a model and print its posterior.

    Args:
        network: A file, or a bundled network: flomarriage, flobusiness, samplike, kapferer or davis.
        formula: The terms as in R's ergm, such as "edges + gwesp(0.5, fixed=TRUE)".
        seed: The same seed gives the same draws.
        ess: The effective sample size that every coefficient must reach.
        chains: How many Markov chains to run.
        method: 'auto' takes the fastest method whose error it has checked.
        progress: Show a progress bar on standard error.
    """
    from bergm_jax.api import Model

    model = Model(formula, (reading or Reading()).read(network), **(modelling or Modelling()).keywords())
    print(model.fit(seed, ess=ess, chains=chains, method=method, progress=progress))
