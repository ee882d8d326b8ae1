"""R's .rds and .rda files: statnet networks, igraph graphs, matrices and data frames."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.io.cells import parsing
from bergm_jax.network.listing import Listing, list_graph


@dataclass(frozen=True)
class _Graph:
    kind: str
    parts: Any


def read_r(path: Path) -> dict[str, Any]:
    """The objects that could be networks, by name, as listings, data frames or arrays."""
    import rdata

    classes: dict[Any, Any] = {kind: lambda parts, _, kind=kind: _Graph(kind, parts) for kind in ("network", "igraph")}
    with parsing("an R data file"):
        content = rdata.conversion.convert(
            rdata.parser.parse_file(path), {**rdata.conversion.DEFAULT_CLASS_MAP, **classes}
        )
        found = _objects(content, "")
        graphs = {name: item for name, item in found.items() if isinstance(item, _Graph)}
        if graphs:
            return {name: (_statnet if g.kind == "network" else _igraph)(g.parts) for name, g in graphs.items()}
    if not found:
        raise InputError("The file holds no network, igraph graph, matrix or data frame.")
    return found


def _objects(item: Any, name: str) -> dict[str, Any]:
    if isinstance(item, dict | list):
        members = item.items() if isinstance(item, dict) else enumerate(item, 1)
        nested = (_objects(member, f"{name}${label}".removeprefix("$")) for label, member in members)
        return {label: member for found in nested for label, member in found.items()}
    if isinstance(item, _Graph | pd.DataFrame):
        return {name: item}
    if getattr(item, "ndim", 0) == 2:
        return {name: item.to_pandas() if hasattr(item, "to_pandas") else item}
    return {}


def _cells(vector: Any) -> list[Any]:
    """An R vector as Python values, with None for NA."""
    if isinstance(vector, list):
        return [_scalar(item) for item in vector]
    return (vector if isinstance(vector, pd.Categorical) else np.ma.ravel(vector)).tolist()


def _scalar(vector: Any) -> Any:
    cells = _cells(vector)
    return cells[0] if len(cells) == 1 else (cells or None)


def _records(records: list[Any]) -> pd.DataFrame:
    rows = [{str(name): _scalar(value) for name, value in (record or {}).items()} for record in records]
    return pd.DataFrame(rows, index=range(len(rows)))


def _statnet(parts: dict[str, Any]) -> Listing:
    if _scalar(parts["gal"].get("hyper")):
        raise InputError("This network is a hypergraph. Save it as a bipartite network of nodes and groups.")
    # statnet leaves NULL in the place of a deleted tie.
    edges = [edge for edge in parts["mel"] if edge is not None]
    ends = [(_scalar(edge["outl"]) - 1, _scalar(edge["inl"]) - 1) for edge in edges]
    nodes = _records(parts["val"]).drop(columns="na", errors="ignore")
    ties = _records([edge["atl"] for edge in edges])
    listing = list_graph(_ids(nodes, "vertex.names"), nodes, ends, ties, bool(_scalar(parts["gal"]["directed"])))
    return replace(listing, first_mode=int(_scalar(parts["gal"].get("bipartite")) or 0) or None)


def _igraph(parts: list[Any]) -> Listing:
    n, directed, tails, heads, *_ = parts
    ends = np.column_stack([tails, heads])
    nodes, ties = (
        pd.DataFrame({str(name): _cells(vector) for name, vector in (table or {}).items()}, index=range(size))
        for table, size in zip(parts[8][2:4], (int(_scalar(n)), len(ends)), strict=True)
    )
    return list_graph(_ids(nodes, "name"), nodes, ends, ties, bool(_scalar(directed)), "type")


def _ids(nodes: pd.DataFrame, column: str) -> Any:
    """Takes out the column of names if they tell the nodes apart. R does not require that they do."""
    if column in nodes and nodes[column].is_unique and not nodes[column].hasnans:
        return nodes.pop(column)
    return range(1, len(nodes) + 1)
