"""The commands that work on saved fits: `gof`, `compare` and `report`."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from bergm_jax.cli.outputs import Output
from bergm_jax.errors import InputError


def gof(
    fit: Path, /, *, draws: int = 200, plot: Path | None = None, seed: int | None = None, output: Output = Output()
) -> None:
    """Set the observed network beside networks simulated from a saved fit.

    Args:
        fit: A file from 'fit --out'.
        draws: How many networks.
        plot: A .png, .pdf or .svg file for the figure.
        seed: The same seed gives the same networks.
    """
    from bergm_jax.loading import load

    if plot is not None and plot.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"--plot names a .png, .pdf or .svg file; {plot} is none.")
    output.check(plot)
    loaded = load(fit)
    if plot is not None and hasattr(loaded, "networks"):
        raise InputError(f"{fit} is a fit of several networks. Leave out --plot, or use 'report' for figures.")
    result = loaded.gof(seed, draws=draws)
    if plot is not None:
        output.save(result.plot(), plot)
    output.show(result)


def compare(*fits: Path, seed: int | None = None, output: Output = Output()) -> None:
    """Rank saved fits of one network by their evidence.

    Args:
        fits: Files from 'fit --out'.
        seed: The same seed gives the same result.
    """
    from bergm_jax.loading import load
    from bergm_jax.results.comparison import compare

    if not fits:
        raise InputError("Name the files of the fits to compare.")
    output.check()
    output.show(compare({str(path): load(path) for path in fits}, seed))


def report(
    fit: Path,
    /,
    *,
    out: Path | None = None,
    seed: int | None = None,
    overwrite: Annotated[bool, Parameter(negative="")] = False,
) -> None:
    """Write a saved fit up as one HTML page, and print the page's path.

    Args:
        fit: A file from 'fit --out'.
        out: The page. By default the fit's name, ending in .html.
        seed: The same seed gives the same page.
        overwrite: Replace a page that exists.
    """
    from bergm_jax.loading import load

    out = out or fit.with_suffix(".html")
    if out.resolve() == fit.resolve():
        raise InputError(f"The page would replace the fit {fit}. Give --out another name.")
    load(fit).report(out, seed, overwrite=overwrite)
    print(out)
