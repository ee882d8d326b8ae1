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
from bergm_jax.infer.draws import Draws
from bergm_jax.results.description import Arrays, Description, describe, rebuild, rebuild_networks
from bergm_jax.results.fit import Posterior
from bergm_jax.results.migration import from_version_1
from bergm_jax.runtime.monitor import Decision

if TYPE_CHECKING:
    from xarray import DataTree

FORMAT_VERSION = 2
_GROUP = "bergm_jax"


class SavedModel(NamedTuple):
    """What one network's model came to, which a later version must match or take over."""

    observed: pd.Series  # the statistics by name, and NaN where they are not known
    centre: np.ndarray  # of the taper, which unobserved dyads make a result of simulation
    dropped: tuple[str, ...]  # coefficients whose statistics cannot vary


class Stored(NamedTuple):
    kind: str
    data: dict[str, Any]  # the formula as it was written, and the network or networks
    arguments: Callable[[], dict[str, Any]]  # the draws do not depend on whether these can be made
    names: list[str]  # of the summary's rows
    models: list[SavedModel]
    draws: Draws
    idata: "DataTree"


def write_fit(path: PathLike, source: Description, models: list[SavedModel], fit: Posterior, overwrite: bool) -> None:
    import xarray as xr

    (outline, arrays), draws = describe(source), fit.draws
    run = {
        name: getattr(draws, name)
        for name in ("method", "settings", "shared_ess", "site_ess", "tapering", "notes", "log")
    }
    run |= {"variables": list(draws.variables), "names": fit.parameters}
    run["models"] = [
        {"observed": list(each.observed.items()), "centre": each.centre, "dropped": each.dropped} for each in models
    ]
    texts = {"model": outline, "run": json.dumps(run, default=lambda array: array.tolist())}
    arrays |= {name: np.frombuffer(text.encode(), np.uint8) for name, text in texts.items()}
    variables = {name: ([f"{name}_{axis}" for axis in range(array.ndim)], array) for name, array in arrays.items()}
    tree = fit.idata.copy()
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
        raise InputError(f"{path} holds no fit that fit.save() wrote. ArviZ may open it, with from_netcdf.")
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
    run, text = json.loads(arrays["run"].tobytes()), arrays["model"].tobytes().decode()
    if is_first := tree[_GROUP].attrs["format_version"] == 1:
        run |= _run_of_version_1(tree, arrays)
    draws = Draws(
        run["method"],
        {name: tree["posterior"][name].to_numpy() for name in run["variables"]},
        {str(name): data.to_numpy() for name, data in tree["sample_stats"].data_vars.items()},
        run["settings"],
        shared_ess=run["shared_ess"] and np.array(run["shared_ess"]),
        site_ess=run["site_ess"] and np.array(run["site_ess"]),
        tapering=run["tapering"] and {name: np.array(values) for name, values in run["tapering"].items()},
        notes=tuple(run["notes"]),
        log=tuple(Decision(*each) for each in run["log"]),
    )
    outline, models = json.loads(text), list(map(_saved_model, run["models"]))

    def arguments() -> dict[str, Any]:
        if not is_first:
            return rebuild(text, arrays)
        return from_version_1(
            text, arrays, draws, tree["posterior"]["term"].to_numpy().tolist(), list(models[0].observed.index)
        )

    data = {"formula": outline["formula"]} | rebuild_networks(outline, arrays)
    return Stored(outline.get("kind", "Model"), data, arguments, run["names"], models, draws, tree.drop_nodes(_GROUP))


def _saved_model(data: dict[str, Any]) -> SavedModel:
    names, values = zip(*data["observed"], strict=True)
    return SavedModel(pd.Series(values, names, float), np.array(data["centre"], float), tuple(data["dropped"]))


def _run_of_version_1(tree: "DataTree", arrays: Arrays) -> dict[str, Any]:
    """What version 1 kept elsewhere, or lacked."""
    observed = tree["observed_data"]["statistics"].to_pandas()
    # With unobserved dyads, `gof` replaces the values in ArviZ's group with means over completions.
    if len(arrays["missing"]) and "posterior_predictive" in tree.children:
        observed = np.nan * observed
    return {
        "names": tree["posterior"]["term"].to_numpy().tolist() + ["r"] * ("r" in tree["posterior"]),
        "models": [{"observed": list(observed.items()), "centre": arrays["centre"], "dropped": ()}],
        "site_ess": None,
        "notes": (),
        "log": (),
    }
