"""Many networks on the command line: separate fits for `bergm-jax fit`, and `bergm-jax multilevel`."""

from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from cyclopts import Parameter

from bergm_jax.cli.inputs import Modelling, Reading
from bergm_jax.cli.outputs import Output
from bergm_jax.errors import BergmError, InputError
from bergm_jax.files import writable

if TYPE_CHECKING:
    import pandas as pd


def holds_several(source: str, reading: Reading) -> bool:
    """Whether `source` is a folder, or an edge table with a column `network`."""
    from bergm_jax.io.cells import key
    from bergm_jax.io.files import Grid, choose, contents

    path = Path(source).expanduser()
    if not path.is_file():
        return path.is_dir()
    try:
        part = choose(contents(path), reading.sheet, path)
    except BergmError:
        return False  # reading it as one network will say what is wrong
    header = part.cells[:1].to_numpy().ravel() if isinstance(part, Grid) else getattr(part, "columns", ())
    return "network" in map(key, header)


def fit_many(
    source: str,
    formula: str,
    reading: Reading,
    modelling: Modelling,
    output: Output,
    out: Path | None,
    settings: dict[str, Any],
) -> None:
    """Fit each network by itself, print the posteriors, and save each in the folder `out`.

    If any was refused, that is raised once the others are done.
    """
    from urllib.parse import quote

    from bergm_jax.api import Model
    from bergm_jax.io import read_networks
    from bergm_jax.multilevel import fit_batch

    if out is not None and (out.is_file() or not out.parent.is_dir()):
        raise InputError(f"With several networks, --out names a folder for their fits, which {out} cannot be.")
    models, failures, options = {}, {}, modelling.keywords()
    networks = read_networks(source, **reading.keywords())
    files = {name: out / f"{quote(name, safe=' ')}.nc" for name in networks} if out is not None else {}
    if out is not None:
        writable(out / "any" if out.is_dir() else out, overwrite=True)
        out.mkdir(exist_ok=True)
    output.check(*files.values())
    for name, network in networks.items():
        try:
            models[name] = Model(formula, network, **options)
        except BergmError as error:
            failures[name] = error
    if not models:
        raise next(iter(failures.values()))
    batch = fit_batch(models, **settings)
    failures |= batch.failures
    batch.failures = {}
    with output.showing(batch) if len(batch) else nullcontext():
        for name in files.keys() & batch.keys():
            batch[name].save(files[name], overwrite=output.overwrite)
    if failures:
        lines = [f"  {name}: {failures[name]}" for name in networks if name in failures]
        raise BergmError("\n".join([f"{len(failures)} of {len(networks)} networks were not fitted.", *lines]))


def multilevel(
    networks: str,
    formula: str,
    /,
    *,
    varying: str = "edges",
    data: Path | None = None,
    covariate: Annotated[tuple[str, ...], Parameter(negative="")] = (),
    groups: str | None = None,
    size_offset: bool = False,
    correlated: bool = False,
    reading: Reading = Reading(),
    modelling: Modelling = Modelling(),
    output: Output = Output(),
    seed: int | None = None,
    ess: int = 1000,
    chains: int = 4,
    method: str = "auto",
    timeout: float | None = None,
    out: Path | None = None,
    progress: bool = True,
) -> None:
    """Fit one model to many networks, with partial pooling, and print the population's posterior.

    Args:
        networks: An edge table with a column 'network', or a folder with a file for each network.
        formula: The terms as in R's ergm.
        varying: The coefficients that vary by network: names separated by commas, 'all' or 'none'.
        data: A table with a column 'network', and the networks' covariates.
        covariate: COLUMN, which shifts the coefficient of edges, or TERM=COLUMN. May be repeated.
        groups: A column whose groups differ in the mean of every coefficient.
        size_offset: Add -log(nodes) to the coefficient of edges.
        correlated: Estimate the correlations between the varying coefficients.
        seed: The same seed gives the same draws.
        ess: The effective sample size that the population's parameters must reach.
        chains: How many Markov chains to run.
        method: 'auto', 'nuts', 'simulated' or 'exchange'.
        timeout: Give up after so many seconds.
        out: A NetCDF file for the fit. If the run is stopped, the same command resumes it.
        progress: Show the progress on standard error.
    """
    from bergm_jax.io import read_networks
    from bergm_jax.multilevel import MultilevelModel

    output.check(out)
    covariates: dict[str, list[str]] = {}
    for term, _, column in (item.rpartition("=") for item in covariate):
        covariates.setdefault(term or "edges", []).append(column)
    model = MultilevelModel(
        formula,
        read_networks(networks, **reading.keywords()),
        varying=None if varying == "none" else [name.strip() for name in varying.split(",")],
        data=None if data is None else _table(data),
        covariates=covariates,
        groups=groups,
        size_offset=size_offset,
        correlated=correlated,
        **modelling.keywords(),
    )
    fit = output.fit(model, out, seed=seed, ess=ess, chains=chains, method=method, timeout=timeout, progress=progress)
    if groups is not None and not output.json:
        print(f"\n{fit.groups().to_string(float_format='{:.4g}'.format)}")


def _table(path: Path) -> "pd.DataFrame":
    from bergm_jax.io.attributes import covariate_table
    from bergm_jax.io.files import Grid, about, node_source

    with about(path):
        table = node_source(path)
        return covariate_table(table.cells) if isinstance(table, Grid) else table
