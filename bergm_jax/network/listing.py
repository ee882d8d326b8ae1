"""What a table, matrix or graph object says, in one form and before any check of its ties."""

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
    return replace(listing, ends=listing.ends[keep], weights=weights, rows=rows)


def with_reverses(listing: Listing, edges: np.ndarray) -> Listing:
    """The listing with each of the chosen pairs in both directions."""
    turned = np.flatnonzero(edges & (listing.ends[:, 0] != listing.ends[:, 1]))
    doubled = select(listing, np.concatenate([np.arange(len(edges)), turned]))
    return replace(doubled, ends=np.concatenate([listing.ends, listing.ends[turned, ::-1]]))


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


def weights_of(columns: pd.DataFrame) -> np.ndarray | None:
    """Among the attributes of ties, the one named like a weight, or else the only one if it is numeric."""
    names = [str(name).strip().casefold() for name in columns]
    if named := [names.index(name) for name in WEIGHT_NAMES if name in names]:
        column = typed(columns.iloc[:, named[0]])
    elif len(names) == 1 and names != ["id"]:
        column = typed(columns.iloc[:, 0])
        if not pd.api.types.is_numeric_dtype(column) or column.isna().all():
            return None
    else:
        return None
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


def list_matrix(matrix: Any, two_mode: bool = False) -> Listing:
    """From an adjacency or incidence matrix, in which NaN marks an unobserved dyad."""
    (height, width), ends, values = _entries(matrix)
    labelled = isinstance(matrix, pd.DataFrame) and not all(isinstance(axis, pd.RangeIndex) for axis in matrix.axes)
    if labelled:
        ids, columns, two_mode = _labels(matrix, two_mode)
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


def _labels(matrix: pd.DataFrame, two_mode: bool) -> tuple[list[Any], np.ndarray, bool]:
    """The node ids, the position of each column among them, and whether the columns are a mode of their own."""
    rows, columns = spelling(matrix.index), spelling(matrix.columns)
    square = len(rows) == len(columns) and not two_mode
    if square and matrix.index.identical(pd.RangeIndex(len(rows))) and set(rows) != set(columns):
        matrix, rows = matrix.set_axis(matrix.columns), columns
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
        return matrix.index.tolist(), position, False
    if (position < 0).all():
        return [*matrix.index, *matrix.columns], len(rows) + np.arange(len(columns)), True
    if two_mode and all(as_ids(labels).dtype.kind == "i" for labels in (rows, columns)):
        return [*("row " + rows), *("column " + columns)], len(rows) + np.arange(len(columns)), True
    odd = rows.symmetric_difference(columns)
    raise InputError(
        "The rows and columns of a matrix must name the same nodes, or two separate modes. Here some labels are "
        f"shared, and these are on one side only: {some(odd, len(odd)) or 'none'}. Correct the labels, or pass "
        "bipartite=True if two modes are each numbered from the start."
    )


def list_networkx(graph: Any) -> Listing:
    """From a NetworkX graph of any class."""
    nodes = pd.DataFrame([data for _, data in graph.nodes(data=True)], index=range(len(graph)))
    position = {node: k for k, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = [(position[tail], position[head]) for tail, head, _ in edges]
    ties = pd.DataFrame([data for _, _, data in edges], index=range(len(edges)))
    return list_graph(list(graph), nodes, ends, ties, graph.is_directed(), "bipartite")


def list_igraph(graph: Any) -> Listing:
    """From an igraph graph, whose vertices are known by the attribute `node` or `name` if they have one."""
    nodes = pd.DataFrame({name: graph.vs[name] for name in graph.vs.attributes()}, index=range(graph.vcount()))
    ties = pd.DataFrame({name: graph.es[name] for name in graph.es.attributes()}, index=range(graph.ecount()))
    ids = next((nodes.pop(column) for column in ("node", "name") if column in nodes), nodes.index)
    return list_graph(ids, nodes, graph.get_edgelist(), ties, graph.is_directed(), "type")


def list_graph(
    ids: Any, attributes: pd.DataFrame, ends: Any, ties: pd.DataFrame, directed: bool | None, mode: str | None = None
) -> Listing:
    """From the parts of a graph object. As in statnet, a true tie attribute `na` marks an unobserved dyad.

    `mode` is the node attribute by which the library marks a bipartite graph. It is obeyed if every tie crosses it.
    """
    nodes = node_table(attributes.set_axis(pd.Index(list(ids), name="node", tupleize_cols=False)))
    ends = np.asarray(ends, np.int64).reshape(-1, 2)
    if ((ends < 0) | (ends >= len(nodes))).any():
        raise InputError(f"A tie refers to a node beyond the {len(nodes)} that are declared. Correct the count.")
    first_mode = None
    if mode in nodes and not directed and set(nodes[mode].dropna()) == {0, 1} and not nodes[mode].hasnans:
        second = nodes[mode].to_numpy(bool)
        if (second[ends[:, 0]] != second[ends[:, 1]]).all():
            order = np.argsort(second, kind="stable")
            nodes, ends, first_mode = nodes.iloc[order], np.argsort(order)[ends], int((~second).sum())
    unobserved = ties["na"].isin([True]).to_numpy() if "na" in ties else np.zeros(len(ends), bool)
    weights = weights_of(ties.drop(columns="na", errors="ignore")[~unobserved])
    # Graph formats leave out a weight of one.
    weights = None if weights is None else np.where(np.isnan(weights), 1.0, weights)
    return Listing(nodes, ends[~unobserved], weights, None, ends[unobserved], directed, first_mode)
