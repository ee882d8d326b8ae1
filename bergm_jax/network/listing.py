"""What a source says, in one form and before any check of its ties; and that form for tables and matrices."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.network.nodes import as_ids, node_table, some, spelling, typed

WEIGHT_NAMES = ("weight", "weights", "value", "strength", "count", "freq", "frequency", "tie")


@dataclass(frozen=True)
class Listing:
    """Pairs of nodes as a source lists them. Every reader makes one, so all share the same checks."""

    nodes: pd.DataFrame
    ends: np.ndarray
    """Positions in `nodes`, of shape (m, 2)."""
    weights: np.ndarray | None = None
    rows: pd.Index | None = None
    """Where each pair stands in the source, for messages."""
    missing: np.ndarray = field(default_factory=lambda: np.empty((0, 2), np.int64))
    directed: bool | None = None
    first_mode: int | None = None
    is_matrix: bool = False
    """Both directions of each dyad are stated, so an unreturned arc contradicts `directed=False`."""
    labelled: bool = True
    """Without labels, nodes are matched to a node table by position."""
    tie_attributes: pd.DataFrame | None = None
    """A graph's edge attributes, with a row for each pair. Tables and matrices have only weights."""
    relations: dict[str, "Listing"] = field(default_factory=dict)
    """The dyadic covariates that are stored with the ties."""
    remarks: tuple[str, ...] = ()
    """What the user should be told about how the source was read."""

    def name(self, which: np.ndarray) -> str:
        """The pairs that a mask or positions select, for a message."""
        chosen = np.arange(len(self.ends))[which]
        pairs = (f"({self.nodes.index[i]}, {self.nodes.index[j]})" for i, j in self.ends[chosen])
        if self.rows is not None:
            pairs = (f"row {row} {pair}" for row, pair in zip(self.rows[chosen], pairs, strict=True))
        return some(pairs, len(chosen))


def select(listing: Listing, keep: np.ndarray) -> Listing:
    """The listing with only some of its pairs."""
    weights = None if listing.weights is None else listing.weights[keep]
    rows = None if listing.rows is None else listing.rows[keep]
    attributes = None if listing.tie_attributes is None else listing.tie_attributes.iloc[keep]
    return replace(listing, ends=listing.ends[keep], weights=weights, rows=rows, tie_attributes=attributes)


def with_reverses(listing: Listing, edges: np.ndarray) -> Listing:
    """The listing with each of the chosen pairs in both directions."""
    turned = np.flatnonzero(edges & (listing.ends[:, 0] != listing.ends[:, 1]))
    doubled = select(listing, np.concatenate([np.arange(len(edges)), turned]))
    return replace(doubled, ends=np.concatenate([listing.ends, listing.ends[turned, ::-1]]))


def as_two_modes(square: Listing) -> Listing:
    """A square matrix without labels as an incidence matrix, whose columns are other nodes than its rows."""
    n = len(square.nodes)
    ends, missing = (pairs + np.array([0, n]) for pairs in (square.ends, square.missing))
    return replace(square, nodes=node_table(range(2 * n)), ends=ends, missing=missing, first_mode=n, labelled=False)


def list_edges(edges: Any, missing: Any = None) -> Listing:
    """From tables that start with two columns of node ids. Nodes are put in the order of their ids."""
    tables = [_pairs(edges, "edge table"), _pairs([] if missing is None else missing, "table of missing dyads")]
    cells = [table.iloc[:, :2].to_numpy().ravel() for table in tables]
    codes, found = pd.factorize(np.concatenate([part.astype(object) for part in cells]) if len(cells[1]) else cells[0])
    merged, spelt = pd.factorize(spelling(found))
    ids = as_ids(found[np.unique(merged, return_index=True)[1]])
    order = (ids if ids.dtype.kind in "iu" else spelt).argsort()
    ends = np.argsort(order)[merged][codes].reshape(-1, 2)
    count = len(tables[0])
    nodes = pd.DataFrame(index=ids[order])
    return Listing(nodes, ends[:count], weights_of(tables[0].iloc[:, 2:]), tables[0].index, ends[count:])


def _pairs(table: Any, what: str) -> pd.DataFrame:
    if not pd.api.types.is_list_like(table):
        raise InputError(f"The {what} must be a data frame or a list of pairs, not {table!r}.")
    frame = table if isinstance(table, pd.DataFrame) else pd.DataFrame(table)
    if frame.shape[1] < 2:
        if len(frame):
            raise InputError(f"The {what} must start with two columns of node ids, but it has {frame.shape[1]}.")
        return pd.DataFrame(np.empty((0, 2), np.int64))
    if len(rows := frame.index[frame.iloc[:, :2].isna().any(axis=1)]):
        raise InputError(
            f"The {what} lacks a node id in row {some(rows, len(rows))}. Fill it in or delete the row; "
            "nodes without ties belong in the node table."
        )
    return frame


def weight_column(columns: pd.DataFrame) -> int | None:
    """The position of the tie attribute that is named like a weight, or else of the only one if it is numeric."""
    names = [str(name).strip().casefold() for name in columns]
    if named := [names.index(name) for name in WEIGHT_NAMES if name in names]:
        return named[0]
    if len(names) != 1 or names == ["id"]:
        return None
    column = typed(columns.iloc[:, 0])
    return 0 if pd.api.types.is_numeric_dtype(column) and column.notna().any() else None


def weights_of(columns: pd.DataFrame) -> np.ndarray | None:
    """The weights among the attributes of ties, with NaN for a blank."""
    if (position := weight_column(columns)) is None:
        return None
    column = typed(columns.iloc[:, position])
    numbers = pd.to_numeric(column, errors="coerce")
    if len(wrong := column[numbers.isna() & column.notna()]):
        cells = some((f"{value!r} in row {row}" for row, value in wrong.items()), len(wrong))
        raise InputError(f"Column {column.name!r} holds weights that are not numbers: {cells}. Correct or remove them.")
    return numbers.to_numpy(float, na_value=np.nan)


def is_matrix(table: Any) -> bool:
    """Whether a Python object is a matrix rather than a list of pairs."""
    if isinstance(table, list) and all(isinstance(row, tuple) for row in table):
        return False
    if not isinstance(table, pd.DataFrame):
        shape = getattr(table, "shape", None) or np.shape(np.array(table, dtype=object))
        return hasattr(table, "tocoo") or (len(shape) == 2 and (shape[0] == shape[1] or shape[1] > 2))
    if table.shape[0] == table.shape[1] > 2 and set(spelling(table.index)) == set(spelling(table.columns)):
        return True
    numeric = all(map(pd.api.types.is_numeric_dtype, table.dtypes))
    return numeric and table.shape[1] > 1 and pd.api.types.is_string_dtype(table.index.dtype)


def list_matrix(matrix: Any, two_mode: bool = False, axes: Sequence[pd.Index] = ()) -> Listing:
    """From an adjacency or incidence matrix, in which NaN marks an unobserved dyad.

    `axes` labels the rows and the columns of a matrix that is not a data frame.
    """
    (height, width), ends, values = _entries(matrix)
    axes = matrix.axes if isinstance(matrix, pd.DataFrame) else axes
    labelled = not all(isinstance(axis, pd.RangeIndex) for axis in axes)
    if labelled:
        ids, columns, two_mode = _labels(axes[0], axes[1], two_mode)
    else:
        two_mode = two_mode or height != width
        ids, columns = list(range(height + two_mode * width)), two_mode * height + np.arange(width)
    ends[:, 1] = columns.take(ends[:, 1])
    observed = ~np.isnan(values)
    return Listing(
        node_table(ids),
        ends[observed],
        values[observed],
        missing=ends[~observed],
        first_mode=height if two_mode else None,
        is_matrix=True,
        labelled=labelled,
    )


def _entries(matrix: Any) -> tuple[tuple[int, int], np.ndarray, np.ndarray]:
    if hasattr(matrix, "tocoo") and matrix.ndim == 2:
        sparse = matrix.astype(float).tocoo()
        sparse.sum_duplicates()
        sparse.eliminate_zeros()
        return sparse.shape, np.column_stack([sparse.row, sparse.col]).astype(np.int64), sparse.data
    try:
        is_frame = isinstance(matrix, pd.DataFrame)
        dense = matrix.astype(float).to_numpy() if is_frame else np.ma.filled(np.ma.asarray(matrix, float), np.nan)
    except (TypeError, ValueError) as error:
        raise InputError(f"A matrix must hold only numbers, with node ids in its labels: {error}.") from error
    if dense.ndim != 2:
        raise InputError(f"A matrix has two dimensions, but this one has the shape {dense.shape}.")
    dense = np.asarray(dense)
    return dense.shape, np.argwhere(dense != 0), dense[dense != 0]


def _labels(left: pd.Index, top: pd.Index, two_mode: bool) -> tuple[list[Any], np.ndarray, bool]:
    """The node ids, the position of each column among them, and whether the columns are a mode of their own."""
    rows, columns = spelling(left), spelling(top)
    square = len(rows) == len(columns) and not two_mode
    if square and left.identical(pd.RangeIndex(len(rows))) and set(rows) != set(columns):
        left, rows = top, columns
    for labels in (rows, columns):
        if len(again := labels[labels.duplicated()]):
            raise InputError(f"The matrix repeats the labels {some(again, len(again))}. Give each node its own.")
    position = rows.get_indexer(columns)
    if square and (position < 0).all():
        # R's read.csv turns the column 1 into X1, and its write.csv numbers rows beside columns named V1.
        for prefix in "XV":
            if (prefix + rows).equals(columns):
                position = np.arange(len(rows))
    if square and (position >= 0).all():
        return left.tolist(), position, False
    if (position < 0).all():
        return [*left, *top], len(rows) + np.arange(len(columns)), True
    if two_mode and all(as_ids(labels).dtype.kind == "i" for labels in (rows, columns)):
        return [*("row " + rows), *("column " + columns)], len(rows) + np.arange(len(columns)), True
    odd = rows.symmetric_difference(columns)
    raise InputError(
        "The rows and columns of a matrix must name the same nodes, or two separate modes. Here some labels are "
        f"shared, and these are on one side only: {some(odd, len(odd)) or 'none'}. Correct the labels, or pass "
        "bipartite=True if two modes are each numbered from the start."
    )
