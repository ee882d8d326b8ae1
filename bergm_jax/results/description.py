"""A model as plain data: JSON and arrays, from which it can be built again without running anything in them."""

import hashlib
import inspect
import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.model.specification import Specification
from bergm_jax.model.taper import Taper
from bergm_jax.network import Network

type Arrays = dict[str, np.ndarray]


def describe(model: Specification) -> tuple[str, Arrays]:
    network, prior = model.network, model.given_prior
    arrays, relations = {"ties": network.ties, "missing": network.missing}, network.relations
    for number, matrix in enumerate(relations.values()):
        entries = matrix.tocoo()
        arrays[f"relation_{number}"] = np.column_stack([*entries.coords, entries.data])
    nodes = network.nodes
    outline = {
        "formula": model.formula,
        "constraints": model.given_constraints,
        "offset": model.given_offset,
        "taper": model.taper and asdict(model.taper),
        "prior": {"by_name": {k: _of_prior(v) for k, v in prior.items()}}
        if isinstance(prior, Mapping)
        else _of_prior(prior),
        "directed": network.directed,
        "first_mode": network.first_mode,
        "relations": list(relations),
        "ids": _of_column(nodes.index.to_flat_index().to_series()),
        "attributes": [_of_column(column) for _, column in nodes.items()],
    }
    return json.dumps(outline, default=_plain), arrays


def fingerprint(model: Specification, *options: Any) -> str:
    outline, arrays = describe(model)
    return hashlib.sha256(
        b"".join([(outline + repr(options)).encode(), *(a.tobytes() for a in arrays.values())])
    ).hexdigest()


def rebuild(text: str, arrays: Arrays) -> dict[str, Any]:
    """The arguments of `Model`."""
    from scipy.sparse import csr_array

    outline = json.loads(text)
    ids = pd.Index(_to_column(outline["ids"]))
    nodes = pd.DataFrame({each["name"]: _to_column(each).array for each in outline["attributes"]}, ids)
    relations = {}
    for number, name in enumerate(outline["relations"]):
        rows, columns, values = arrays[f"relation_{number}"].T
        relations[name] = csr_array((values, (rows.astype(int), columns.astype(int))), shape=(len(ids),) * 2)
    prior = outline["prior"]
    is_by_name = prior is not None and "by_name" in prior
    return {
        "formula": outline["formula"],
        "network": Network(
            nodes, arrays["ties"], arrays["missing"], outline["directed"], outline["first_mode"], relations
        ),
        "prior": {k: _to_prior(v) for k, v in prior["by_name"].items()} if is_by_name else _to_prior(prior),
        "taper": outline["taper"] and Taper(**outline["taper"]),
        "constraints": outline["constraints"],
        "offset": outline["offset"],
    }


def _plain(value: Any) -> Any:
    if isinstance(value, pd.Series | Mapping):
        return dict(value)
    if value is pd.NA or value is pd.NaT:
        return None
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _of_column(column: pd.Series) -> dict[str, Any]:
    levels = (
        {"levels": column.cat.categories.tolist(), "ordered": column.cat.ordered} if column.dtype == "category" else {}
    )
    return {"name": column.name, "dtype": str(column.dtype), "values": column.tolist(), **levels}


def _to_column(column: dict[str, Any]) -> pd.Series:
    def hashable(value: Any) -> Any:
        return tuple(map(hashable, value)) if isinstance(value, list) else value

    dtype = pd.CategoricalDtype(column["levels"], column["ordered"]) if "levels" in column else column["dtype"]
    return pd.Series(list(map(hashable, column["values"])), name=column["name"], dtype=object).astype(dtype)


def _family(name: str) -> Any:
    """One of NumPyro's own distributions. A file can name nothing else."""
    import numpyro.distributions as public
    from numpyro.distributions import Distribution, distribution

    family = getattr(public, name, None) or getattr(distribution, name, None)
    if not (inspect.isclass(family) and issubclass(family, Distribution)):
        raise InputError(f"{name} is not one of NumPyro's distributions.")
    return family


def _of_prior(value: Any) -> Any:
    """A distribution as its family and its constructor's arguments."""
    if not hasattr(value, "log_prob"):
        return value
    name = type(value).__name__
    try:
        parameters = [key for key in inspect.signature(_family(name).__init__).parameters if key not in _UNSTORED]
        arguments = {key: _of_prior(getattr(value, key)) for key in parameters}
    except (InputError, AttributeError):
        raise InputError(
            f"A {name} prior cannot be stored without pickling it. Use one of NumPyro's named families, or keep the"
            " draws alone with fit.idata.to_netcdf(path)."
        ) from None
    return {"family": name, "arguments": arguments}


# A multivariate normal is stored by its Cholesky factor.
_UNSTORED = "self", "validate_args", "covariance_matrix", "precision_matrix"


def _to_prior(value: Any) -> Any:
    if isinstance(value, dict):
        arguments = {key: tuple(x) if key == "batch_shape" else _to_prior(x) for key, x in value["arguments"].items()}
        return _family(value["family"])(**arguments)
    return np.array(value) if isinstance(value, list) else value
