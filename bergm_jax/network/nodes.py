"""Node ids and node tables."""

import re
from collections.abc import Iterable
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError, suggest

NOT_AVAILABLE = ("NA", "N/A", "n/a", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "NaN", "nan", "NULL", "null", "<NA>")
_NUMBER = re.compile(r"[-+]?((?!0\d)\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?|[-+]?inf(inity)?", re.IGNORECASE)


def some(items: Iterable[object], count: int | np.integer) -> str:
    """The first few of `count` items, for a message."""
    shown = ", ".join(map(str, islice(items, 5)))
    return shown if count <= 5 else f"{shown} and {count - 5:,} more"


def spelling(ids: Iterable[Any]) -> pd.Index:
    """Ids as text, so that 7, 7.0 and "7" are one node in every table, and "007" is another."""
    if isinstance(ids, pd.Index) and isinstance(ids.dtype, pd.StringDtype):
        return ids.astype(object)
    ids = ids.tolist() if isinstance(ids, pd.Index | pd.Series | np.ndarray) else ids
    return pd.Index([str(int(x) if isinstance(x, float) and x.is_integer() else x) for x in ids], dtype=object)


def as_ids(ids: Any) -> pd.Index:
    """Ids as integers if that changes the spelling of none, and otherwise as they are."""
    index = pd.Index(ids, tupleize_cols=False)
    if index.dtype.kind not in "iu":
        spelt = spelling(index)
        try:
            numbers = pd.Index(spelt.to_numpy().astype(np.int64))
        except (ValueError, OverflowError):
            return pd.Index(index.tolist(), tupleize_cols=False, name="node")
        index = numbers if spelling(numbers).equals(spelt) else pd.Index(index.tolist())
    return index.rename("node")


def typed(column: pd.Series) -> pd.Series:
    """A column as booleans or numbers if all its filled cells are such. Codes like "007" stay text."""
    if not pd.api.types.is_string_dtype(column.dtype):
        return column
    codes, distinct = pd.factorize(column if pd.api.types.infer_dtype(column) == "string" else column.astype("string"))
    cells = [cell.strip() for cell in distinct.tolist()]
    filled = np.array([cell != "" and cell not in NOT_AVAILABLE for cell in cells], bool)
    values = _parsed([cell for cell, keep in zip(cells, filled, strict=True) if keep])
    # The last place serves the code -1, which marks a cell that was already blank.
    places = np.append(np.where(filled, filled.cumsum() - 1, -1), -1)[codes]
    if (places < 0).any() and values.dtype == bool:
        values = values.astype("boolean")
    return pd.Series(values.array.take(places, allow_fill=True), index=column.index, name=column.name)


def _parsed(cells: list[str]) -> pd.Series:
    if cells and all(cell.upper() in ("TRUE", "FALSE") for cell in cells):
        return pd.Series([cell.upper() == "TRUE" for cell in cells])
    if all(map(_NUMBER.fullmatch, cells)):
        whole = all(cell.lstrip("+-").isdigit() for cell in cells)
        if whole and max(map(len, cells), default=0) < 19:
            return pd.Series([int(cell) for cell in cells], dtype=np.int64)
        if not whole:
            return pd.Series([float(cell) for cell in cells])
    return pd.Series(cells)


def attribute(column: pd.Series) -> pd.Series:
    """A column in its source's type: the text "7" stays text. Only empty text is blank."""
    if pd.api.types.infer_dtype(column) != "string":
        return typed(column)
    cells = column.to_numpy(object, na_value="")
    return pd.Series(np.where(cells == "", np.nan, cells).tolist())


def node_table(nodes: Any) -> pd.DataFrame:
    """Attributes indexed by node id, from a table that starts with the ids, or from the ids alone."""
    if not isinstance(nodes, pd.DataFrame):
        if not pd.api.types.is_list_like(nodes):
            raise InputError(f"nodes must be a data frame that starts with the node ids, not {nodes!r}.")
        nodes = pd.DataFrame(nodes if isinstance(nodes, dict) else {"node": list(nodes)})
    if nodes.index.name == "node" or nodes.shape[1] == 0:
        ids, attributes = nodes.index, nodes
    else:
        ids, attributes = pd.Index(nodes.iloc[:, 0]), nodes.iloc[:, 1:]
    if ids.hasnans:
        rows = nodes.index[ids.isna()]
        raise InputError(f"The node table has no id in row {some(rows, len(rows))}. Fill it in or delete the row.")
    if (again := spelling(ids).duplicated(keep=False)).any():
        where = (f"{node} (row {row})" for node, row in zip(ids[again], nodes.index[again], strict=True))
        raise InputError(
            f"Node ids are repeated: {some(where, again.sum())}. The first column of a node table must name each "
            "node once."
        )
    names = attributes.columns.map(str)
    if names.has_duplicates:
        raise InputError(f"The node table has two columns named {names[names.duplicated()][0]!r}. Rename one.")
    columns = {name: attribute(attributes.iloc[:, k]).array for k, name in enumerate(names)}
    return pd.DataFrame(columns, index=as_ids(ids), copy=True)


def second_mode(nodes: pd.DataFrame, column: str) -> np.ndarray:
    """Which nodes are of the second mode: the greater number, the later category, or the word that is met second."""
    if column not in nodes:
        raise InputError(f"bipartite={column!r} is not a column of the node table. {suggest(column, nodes.columns)}")
    codes, modes = pd.factorize(nodes[column], sort=not pd.api.types.is_string_dtype(nodes[column].dtype))
    if (blank := codes < 0).any():
        raise InputError(f"Column {column!r} gives no mode for {some(nodes.index[blank], blank.sum())}. Fill it in.")
    if len(modes) != 2:
        raise InputError(f"A bipartite network has two modes, but column {column!r} holds {some(modes, len(modes))}.")
    return codes == 1
