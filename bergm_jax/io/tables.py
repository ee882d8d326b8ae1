"""Edge lists in a grid of cells: their header, their columns of ids and their direction."""

import re
from collections.abc import Collection, Iterable
from dataclasses import replace

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.io.cells import (
    below_titles,
    compact,
    decimal_points,
    is_number,
    key,
    refuse_doubtful_points,
    whole_numbers,
)
from bergm_jax.io.matrices import looks_like_matrix, matrix_of
from bergm_jax.network.listing import Listing, list_edges, list_matrix, weight_column, with_reverses
from bergm_jax.network.nodes import NOT_AVAILABLE

ENDS = {
    "source": "target",
    "sourceid": "targetid",
    "from": "to",
    "fromid": "toid",
    "fromnode": "tonode",
    "fromnodeid": "tonodeid",
    "sender": "receiver",
    "ego": "alter",
    "egoid": "alterid",
    "tail": "head",
    "src": "dst",
    "origin": "destination",
    "actor": "event",
    "person": "event",
}
_NUMBERED_ENDS = re.compile(r"(node|vertex|id|name|actor|person|v|x)(?:1 \1(?:2)|a \1b)")


def named_ends(names: Iterable[object]) -> list[int] | None:
    """The positions of the two columns of ids, if their names give them away."""
    keys = [key(name) for name in names]
    return next(
        ([keys.index(tail), keys.index(head)] for tail, head in ENDS.items() if tail in keys and head in keys), None
    )


def header_row(grid: pd.DataFrame) -> int | None:
    """The position of a row near the top that names the two ends of a tie."""
    return next((k for k, row in enumerate(grid.head(30).to_numpy()) if named_ends(row)), None)


def list_grid(
    grid: pd.DataFrame, known: Collection[str], two_mode: bool, layout: str | None, header: bool | None
) -> Listing:
    """The ties of a grid. `known` holds the ids that other tables mention, which a header would not."""
    if grid.empty:
        raise InputError("The file is empty. For a network without ties, write the header source,target.")
    if layout == "matrix" or (layout is None and header_row(grid) is None and looks_like_matrix(grid)):
        return list_matrix(matrix_of(grid, header, two_mode), two_mode)
    return list_table(edge_table(grid, known, header))


def edge_table(grid: pd.DataFrame, known: Collection[str], header: bool | None) -> pd.DataFrame:
    """The rows below the header, under its names."""
    if header is False:
        return grid.set_axis([f"column {k + 1}" for k in range(grid.shape[1])], axis=1)
    named = header_row(grid)
    table = below_titles(grid) if named is None else compact(grid.iloc[named:]) if named else grid
    if table.shape[1] < 2:
        raise InputError("An edge list needs two columns of node ids, and this has one. Check the separator.")
    if table.iloc[0, 0] == "" and table.shape[1] > 2 and table.iloc[:, 0].is_unique:
        # R and pandas write row names under a blank header.
        table, header = table.iloc[:, 1:], True
    if named is not None or header or _starts_with_header(table, known):
        return table.iloc[1:].set_axis(table.iloc[0].tolist(), axis=1)
    above = grid.loc[: table.index[0] - 1]
    if ((above != "").sum(axis=1) > 1).any():
        raise InputError(
            f"Row {above.index[0]} is shorter than those below it, and may be a tie or a title. Add the header "
            "source,target above the first tie, or pass header=False to read every row as a tie."
        )
    return edge_table(table, known, False)


def _starts_with_header(table: pd.DataFrame, known: Collection[str]) -> bool:
    first, below = table.iloc[0].tolist(), table.iloc[1:]
    ids = below.iloc[:, :2].to_numpy()
    if any(cell in known or is_number(cell) or (ids == cell).any() for cell in first[:2]):
        return False
    sample = below.head(200).to_numpy().T
    words = [k for k, name in enumerate(first) if not is_number(name) and name not in ("", *NOT_AVAILABLE)]
    if len(below) and any(all(map(is_number, sample[k])) for k in words):
        return True
    numbered = _NUMBERED_ENDS.fullmatch(f"{key(first[0])} {key(first[1])}")
    if numbered and not any(key(cell).startswith(numbered[1]) and key(cell)[-1:].isdigit() for cell in sample[0]):
        return True
    if len(known) and all(cell in known for cell in ids[:200].ravel()):
        return True
    raise InputError(
        f"Row {table.index[0]} ({first[0]}, {first[1]}) may be a header or a tie. Pass header=True or header=False, "
        "or name the columns source and target."
    )


def list_table(table: pd.DataFrame) -> Listing:
    """The ties of an edge table with named columns. Gephi's column `Type` says whether they are directed."""
    keys = [key(name) for name in table]
    if "network" in keys and table.iloc[:, keys.index("network")].nunique() > 1:
        raise InputError("The column 'network' names several networks. Use read_networks, or rename the column.")
    others = [k for k, name in enumerate(keys) if name != "network"]
    ends = named_ends(table.columns) or others[:2]
    if len(ends) < 2:
        raise InputError("An edge list needs two columns of node ids. Check the separator.")
    ids, rest = table.iloc[:, ends], table.iloc[:, [k for k in others if k not in ends]]
    ids = pd.concat([whole_numbers(column) for _, column in ids.items()], axis=1)
    if rest.shape[1] and all(pd.api.types.infer_dtype(column, skipna=False) == "string" for _, column in rest.items()):
        if (weight := 0 if rest.shape[1] == 1 else weight_column(rest)) is not None:
            refuse_doubtful_points(rest.iloc[:, [weight]], f"Column {rest.columns[weight]!r}")
        rest = decimal_points(rest)
    listing = list_edges(pd.concat([ids.mask(ids.isin(["", "#N/A"])), rest], axis=1))
    if "type" not in keys or table.empty:
        return listing
    codes, kinds = pd.factorize(table.iloc[:, keys.index("type")].astype(str), use_na_sentinel=False)
    kinds = pd.Index([key(kind) for kind in kinds])
    if not kinds.isin(["directed", "undirected"]).all():
        return listing
    return with_direction(listing, (kinds == "directed")[codes])


def with_direction(listing: Listing, is_arc: np.ndarray) -> Listing:
    """Undirected if no pair is an arc. Otherwise directed, with each edge as two arcs."""
    return replace(with_reverses(listing, ~is_arc), directed=True) if is_arc.any() else replace(listing, directed=False)
