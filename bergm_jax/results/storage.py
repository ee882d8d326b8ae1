"""A fit as one NetCDF file: ArviZ's groups, and the group `bergm_jax` with the network and the model.

A change to the layout takes a new `FORMAT_VERSION`, a migration in `read_fit`, and a fixture in the tests.
"""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.files import PathLike, write
from bergm_jax.infer.target import Draws
from bergm_jax.model.specification import Specification
from bergm_jax.network import Network
from bergm_jax.results.description import describe, rebuild, rebuild_network
from bergm_jax.results.migration import from_version_1

if TYPE_CHECKING:
    from xarray import DataTree

FORMAT_VERSION = 2
_GROUP = "bergm_jax"


class Stored(NamedTuple):
    formula: str  # as it was written
    network: Network
    arguments: Callable[[], dict[str, Any]]  # of `Model`; the draws do not depend on whether they can be made
    names: list[str]  # of the coefficients
    observed: pd.Series  # the statistics by name, and NaN where the file does not have them
    centre: np.ndarray  # of the taper, which unobserved dyads make a result of simulation
    draws: Draws
    idata: "DataTree"


def write_fit(path: PathLike, model: Specification, draws: Draws, idata: "DataTree", overwrite: bool) -> None:
    import xarray as xr

    outline, arrays = describe(model)
    run = {
        "method": draws.method,
        "settings": draws.settings,
        "shared_ess": draws.shared_ess,
        "tapering": draws.tapering,
        "variables": list(draws.variables),
        "notes": draws.notes,
    }
    texts = {"model": outline, "run": json.dumps(run, default=lambda array: array.tolist())}
    arrays |= {"centre": model.mapping.centre, "observed": model.observed[model.shown]} | {
        name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()
    }
    variables = {name: ([f"{name}_{axis}" for axis in range(array.ndim)], array) for name, array in arrays.items()}
    tree = idata.copy()
    tree[_GROUP] = xr.Dataset(variables, attrs={"format_version": FORMAT_VERSION})
    # The checksums make a damaged file an error, not other draws.
    encoding = {
        group.path: {name: {"fletcher32": True} for name, data in group.data_vars.items() if data.size and data.ndim}
        for group in tree.children.values()
    }
    write(path, tree.to_netcdf(engine="h5netcdf", encoding=encoding), overwrite)


def read_fit(path: PathLike) -> Stored:
    import xarray as xr

    path = Path(path).expanduser()
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        with xr.open_datatree(path, engine="h5netcdf") as opened:
            tree = opened.load()
    except (OSError, ValueError, KeyError, RuntimeError) as error:
        raise InputError(f"{path} is not a whole NetCDF file: it is cut short, damaged or of another kind.") from error
    if _GROUP not in tree.children:
        raise InputError(f"{path} holds no fit that Fit.save wrote. ArviZ may open it, with from_netcdf.")
    if (version := tree[_GROUP].attrs.get("format_version", 0)) > FORMAT_VERSION:
        raise InputError(
            f"{path} has format version {version}, and this bergm-jax reads up to {FORMAT_VERSION}. Upgrade bergm-jax."
        )
    try:
        return _stored(tree)
    except (KeyError, ValueError, TypeError) as error:
        raise InputError(f"{path} lacks a part of a saved fit, or has been edited: {error!r}.") from error


def _stored(tree: "DataTree") -> Stored:
    arrays = {str(name): data.to_numpy() for name, data in tree[_GROUP].data_vars.items()}
    run = json.loads(arrays["run"].tobytes())
    draws = Draws(
        run["method"],
        {name: tree["posterior"][name].to_numpy() for name in run["variables"]},
        {str(name): data.to_numpy() for name, data in tree["sample_stats"].data_vars.items()},
        run["settings"],
        run["shared_ess"] and np.array(run["shared_ess"]),
        run["tapering"] and {name: np.array(values) for name, values in run["tapering"].items()},
        tuple(run.get("notes", ())),
    )
    text, names = arrays["model"].tobytes().decode(), tree["posterior"]["term"].to_numpy().tolist()
    outline, observed = json.loads(text), tree["observed_data"]["statistics"].to_pandas()
    # With unobserved dyads, `gof` replaces the values in ArviZ's group with means over completions.
    is_replaced = len(arrays["missing"]) and "posterior_predictive" in tree.children
    observed = pd.Series(arrays.get("observed", np.nan if is_replaced else observed), observed.index)

    def arguments() -> dict[str, Any]:
        if tree[_GROUP].attrs["format_version"] == 1:
            return from_version_1(text, arrays, draws, names, observed.index.tolist())
        return rebuild(text, arrays)

    network, idata = rebuild_network(outline, arrays), tree.drop_nodes(_GROUP)
    return Stored(outline["formula"], network, arguments, names, observed, arrays["centre"], draws, idata)
