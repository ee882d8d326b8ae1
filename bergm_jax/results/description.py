"""A model as plain data: JSON and arrays, from which it can be built again without running anything in them."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.model.families import from_data, to_data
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
        "prior": {"by_name": {k: to_data(v) for k, v in prior.items()}}
        if isinstance(prior, Mapping)
        else to_data(prior),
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
    outline = json.loads(text)
    prior = outline["prior"]
    is_by_name = prior is not None and "by_name" in prior
    return {
        "formula": outline["formula"],
        "network": rebuild_network(outline, arrays),
        "prior": {k: from_data(v) for k, v in prior["by_name"].items()} if is_by_name else from_data(prior),
        "taper": outline["taper"] and Taper(**outline["taper"]),
        "constraints": outline["constraints"],
        "offset": outline["offset"],
    }


def rebuild_network(outline: dict[str, Any], arrays: Arrays) -> Network:
    from scipy.sparse import csr_array

    ids = pd.Index(_to_column(outline["ids"]))
    nodes = pd.DataFrame({each["name"]: _to_column(each).array for each in outline["attributes"]}, ids)
    relations = {}
    for number, name in enumerate(outline["relations"]):
        rows, columns, values = arrays[f"relation_{number}"].T
        relations[name] = csr_array((values, (rows.astype(int), columns.astype(int))), shape=(len(ids),) * 2)
    return Network(nodes, arrays["ties"], arrays["missing"], outline["directed"], outline["first_mode"], relations)


def _plain(value: Any) -> Any:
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
