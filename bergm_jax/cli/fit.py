"""`bergm-jax fit`."""

from pathlib import Path

from bergm_jax.cli.batch import fit_many, holds_several
from bergm_jax.cli.inputs import Modelling, Reading
from bergm_jax.cli.outputs import Output


def fit(
    network: str,
    formula: str,
    /,
    *,
    reading: Reading = Reading(),
    modelling: Modelling = Modelling(),
    output: Output = Output(),
    out: Path | None = None,
    seed: int | None = None,
    ess: int = 1000,
    chains: int = 4,
    method: str = "auto",
    timeout: float | None = None,
    progress: bool = True,
) -> None:
    """Fit a model and print its posterior.

    Args:
        network: A file, or a bundled network: flomarriage, flobusiness, samplike, kapferer or davis. A folder, or an
            edge table with a column 'network', gives a separate fit of each network.
        formula: The terms as in R's ergm, such as "edges + gwesp(0.5, fixed=TRUE)".
        out: A NetCDF file for the fit. If the run is stopped, the same command resumes it.
        seed: The same seed gives the same draws.
        ess: The effective sample size that every coefficient must reach.
        chains: How many Markov chains to run.
        method: 'auto' takes the fastest method whose error it has checked; or 'nuts', 'simulated', 'adjusted',
            'langevin' or 'exchange'.
        timeout: Give up after so many seconds.
        progress: Show the progress on standard error.
    """
    from bergm_jax.api import Model

    options = {"seed": seed, "ess": ess, "chains": chains, "method": method, "timeout": timeout, "progress": progress}
    if holds_several(network, reading):
        fit_many(network, formula, reading, modelling, output, out, options)
    else:
        output.check(out)
        output.fit(Model(formula, reading.read(network), **modelling.keywords()), out, **options)
