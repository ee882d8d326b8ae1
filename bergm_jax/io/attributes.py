"""Node tables in files, and the slips in typed ids and levels that would otherwise pass unseen."""

import re
import unicodedata
import warnings
from collections.abc import Collection, Iterable

import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.io.cells import (
    as_whole,
    below_titles,
    compact,
    decimal_points,
    is_number,
    key,
    refuse_doubtful_points,
    whole_numbers,
)
from bergm_jax.network.nodes import NOT_AVAILABLE, typed

ID_NAMES = ("id", "node", "nodeid", "vertex", "vertexid", "vertexnames")
LABEL_NAMES = ("name", "names", "label")
_STRAIGHT = str.maketrans("‘’“”–—‐", "''\"\"---")


def attribute_table(grid: pd.DataFrame, known: Collection[str]) -> pd.DataFrame:
    """The grid under its header, with the ids first and each attribute in the type of its cells.

    `known` holds the ids that the ties mention.
    """
    if grid.empty:
        raise InputError("The node table is empty. It needs a header, and a row for each node.")
    table = _from_header(grid, known)
    names = table.iloc[0].tolist()
    if names[0] in known and len(names) == 1:
        return table.set_axis(["node"], axis=1)
    column = _id_column(table, known)
    if names[column] in known:
        raise InputError(f"The node table starts with the node {names[column]!r}. Add a row of column names above it.")
    names = [name or f"column {k + 1}" for k, name in enumerate(names)]
    body = table.iloc[1:].set_axis(names, axis=1)
    ids = whole_numbers(body.iloc[:, column])
    attributes = body.iloc[:, [k for k in range(len(names)) if k != column]]
    _refuse_stray_rows(body, ids, known)
    columns = [_attribute(attributes.iloc[:, [k]]) for k in range(attributes.shape[1])]
    return pd.concat([ids.mask(ids == ""), *columns], axis=1)


def covariate_table(grid: pd.DataFrame) -> pd.DataFrame:
    """A row for each network: the grid under its header, with all columns but `network` in the type of their cells."""
    if grid.empty:
        raise InputError("The table is empty. It needs a header, and a row for each network.")
    table = below_titles(grid)
    body = table.iloc[1:].set_axis([name or f"column {k + 1}" for k, name in enumerate(table.iloc[0])], axis=1)
    return pd.concat([_attribute(body.iloc[:, [k]]) for k in range(body.shape[1])], axis=1)


def _attribute(cells: pd.DataFrame) -> pd.Series:
    name = cells.columns[0]
    if key(name) == "network":
        return cells[name]  # These are names, which stay as typed.
    refuse_doubtful_points(cells, f"Column {name!r}")
    values = decimal_points(cells)[name]
    levels = values.unique()
    if len(levels) <= max(len(values) // 2, 5) and (pair := lookalikes(levels)):
        warnings.warn(f"Column {name!r} has both {pair[0]!r} and {pair[1]!r}, which count as two levels.", stacklevel=3)
    return typed(values)


def _from_header(grid: pd.DataFrame, known: Collection[str]) -> pd.DataFrame:
    widest = (grid.head(30) != "").sum(axis=1).max()
    for k, row in enumerate(grid.head(30).to_numpy()):
        if any(key(cell) in ID_NAMES + LABEL_NAMES for cell in row) and (row != "").sum() >= widest - 1:
            return compact(grid.iloc[k:])
        if row[0] in known:
            break
    return below_titles(grid)


def _id_column(table: pd.DataFrame, known: Collection[str]) -> int:
    """Of the first column and those named like ids, the one that holds most of the known ids."""
    keys = [key(name) for name in table.iloc[0]]
    first = next((k for k, name in enumerate(keys) if name != "network"), 0)
    exact = [k for k, name in enumerate(keys) if name in ID_NAMES]
    labels = [k for k, name in enumerate(keys) if name in LABEL_NAMES]
    # An unnamed first column is as likely to hold row numbers as ids.
    candidates = [*exact, first, *labels] if keys[first] else [*exact, *labels, first]
    return max(candidates, key=lambda k: sum(cell in known for cell in set(table.iloc[1:, k])))


def _refuse_stray_rows(body: pd.DataFrame, ids: pd.Series, known: Collection[str]) -> None:
    """A row of units or totals would become an isolate, and change every estimate."""
    if len(body) and ids.iloc[-1] not in known and re.fullmatch("(grand)?totals?|sum|mean|average", key(ids.iloc[-1])):
        raise InputError(f"Row {body.index[-1]} of the node table ({ids.iloc[-1]}) sums up the others. Delete it.")
    cells = body.head(200).to_numpy()
    for k in range(min(5, len(cells) - 2)):
        if ids.iloc[k] in known:
            break
        numeric = [j for j, column in enumerate(cells[k + 1 :].T) if all(map(is_number, column))]
        if numeric and not any(is_number(cell) or cell in ("", *NOT_AVAILABLE) for cell in cells[k, numeric]):
            raise InputError(
                f"Row {body.index[k]} of the node table has words where the rows below have numbers. "
                "Leave one row of column names, with the nodes right below it."
            )


def lookalikes(words: Iterable[str]) -> tuple[str, str] | None:
    """Two words that differ only in case, spacing, the style of quotes and dashes, or a final full stop."""
    seen: dict[str, str] = {}
    for word in words:
        plain = word if word.isascii() else unicodedata.normalize("NFKC", word).translate(_STRAIGHT)
        plain = as_whole(plain)  # R writes the id 100000 as 1e+05.
        if (other := seen.setdefault(" ".join(plain.casefold().split()).removesuffix("."), word)) != word and other:
            return other, word
    return None


def refuse_doubtful_ids(ids: pd.Index) -> None:
    """Without a node table, nothing else would catch a slip in an edge list."""
    if ids.dtype.kind in "iu":
        return
    if pair := lookalikes(map(str, ids.tolist())):
        raise InputError(
            f"The ids {pair[0]!r} and {pair[1]!r} look like one node. Spell them alike, or give a node table that "
            "lists both."
        )
    if blank := ids.intersection(NOT_AVAILABLE).tolist():
        raise InputError(
            f"The id {blank[0]!r} looks like a missing value. Delete its rows, or give a node table that lists it."
        )
