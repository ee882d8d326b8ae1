"""A model as plain data: JSON and arrays, from which it can be built again without running anything in them."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bergm_jax.model.families import from_data, to_data
from bergm_jax.model.taper import Taper
from bergm_jax.network import Network

type Arrays = dict[str, np.ndarray]
type Codec = tuple[Callable[[Any], Any], Callable[[Any], Any]]  # the way to JSON's types, and the way back

_NETWORK = "directed", "first_mode", "relations", "ids", "attributes"


class Description(NamedTuple):
    kind: str  # the name of the model's class
    arguments: dict[str, Any]


def describe(description: Description) -> tuple[str, Arrays]:
    """JSON text, and the arrays that are too large for it. Several networks share each array, by rows."""
    arguments, pieces = dict(description.arguments), defaultdict[str, list[np.ndarray]](list)
    outline: dict[str, Any] = {"kind": description.kind}
    if "network" in arguments:
        outline |= _of_network(arguments.pop("network"), pieces)
    if "networks" in arguments:
        outline["networks"] = {name: _of_network(each, pieces) for name, each in arguments.pop("networks").items()}
    for name, value in arguments.items():
        if isinstance(value, np.ndarray) and value.ndim > 1:
            pieces[f"argument_{name}"].append(value)
        else:
            outline[name] = value if value is None or name not in _CODECS else _CODECS[name][0](value)
    return json.dumps(outline, default=_plain), {name: np.concatenate(parts) for name, parts in pieces.items()}


def fingerprint(description: Description, *options: Any) -> str:
    outline, arrays = describe(description)
    return hashlib.sha256(
        b"".join([(outline + repr(options)).encode(), *(a.tobytes() for a in arrays.values())])
    ).hexdigest()


def rebuild(text: str, arrays: Arrays) -> dict[str, Any]:
    """The arguments of the model's class."""
    outline = json.loads(text)
    arguments = {name.removeprefix("argument_"): each for name, each in arrays.items() if name.startswith("argument_")}
    for name in outline.keys() - {"kind", "rows", "networks", *_NETWORK}:
        arguments[name] = (
            outline[name] if outline[name] is None or name not in _CODECS else _CODECS[name][1](outline[name])
        )
    return arguments | rebuild_networks(outline, arrays)


def rebuild_networks(outline: dict[str, Any], arrays: Arrays) -> dict[str, Any]:
    """The argument `network` or `networks`."""
    if "networks" in outline:
        return {"networks": {name: _to_network(each, arrays) for name, each in outline["networks"].items()}}
    return {"network": _to_network(outline, arrays)}


def _of_network(network: Network, pieces: dict[str, list[np.ndarray]]) -> dict[str, Any]:
    own, rows = {"ties": network.ties, "missing": network.missing}, {}
    for number, matrix in enumerate(network.relations.values()):
        entries = matrix.tocoo()
        own[f"relation_{number}"] = np.column_stack([*entries.coords, entries.data])
    for name, array in own.items():
        rows[name] = (start := sum(map(len, pieces[name]))), start + len(array)
        pieces[name].append(array)
    shape = {"directed": network.directed, "first_mode": network.first_mode, "relations": list(network.relations)}
    return shape | {"rows": rows} | _of_table(network.nodes)


def _to_network(outline: dict[str, Any], arrays: Arrays) -> Network:
    from scipy.sparse import csr_array

    arrays = arrays | {name: arrays[name][start:stop] for name, (start, stop) in outline.get("rows", {}).items()}
    nodes, relations = _to_table(outline), {}
    for number, name in enumerate(outline["relations"]):
        rows, columns, values = arrays[f"relation_{number}"].T
        relations[name] = csr_array((values, (rows.astype(int), columns.astype(int))), shape=(len(nodes),) * 2)
    return Network(nodes, arrays["ties"], arrays["missing"], outline["directed"], outline["first_mode"], relations)


def _of_table(table: pd.DataFrame) -> dict[str, Any]:
    ids = _of_column(table.index.to_flat_index().to_series())
    return {"ids": ids, "attributes": [_of_column(column) for _, column in table.items()]}


def _to_table(outline: dict[str, Any]) -> pd.DataFrame:
    columns = {each["name"]: _to_column(each).array for each in outline["attributes"]}
    return pd.DataFrame(columns, pd.Index(_to_column(outline["ids"])))


def _one_or_by_name(there: Callable[[Any], Any], back: Callable[[Any], Any]) -> Codec:
    """For an argument that is one such thing, or a dict of them."""
    return (
        lambda x: {"by_name": {name: there(each) for name, each in x.items()}} if isinstance(x, Mapping) else there(x),
        lambda x: {name: back(each) for name, each in x["by_name"].items()} if "by_name" in x else back(x),
    )


def _of_impute(impute: dict[str, Any]) -> dict[str, Any]:
    """Levels stand in pairs with their probabilities, since JSON's keys are all text."""
    return {name: list(each.items()) if isinstance(each, dict) else to_data(each) for name, each in impute.items()}


def _to_impute(data: dict[str, Any]) -> dict[str, Any]:
    return {name: dict(each) if isinstance(each, list) else from_data(each) for name, each in data.items()}


# For each argument that JSON cannot hold as it is.
_CODECS: dict[str, Codec] = {
    "prior": _one_or_by_name(to_data, from_data),
    "taper": _one_or_by_name(asdict, lambda data: Taper(**data)),
    "impute": (_of_impute, _to_impute),
    "data": (_of_table, _to_table),
}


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
