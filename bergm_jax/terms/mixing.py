"""Mixing matrices: ties counted by the categories of their two ends."""

from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array, Float, Int

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Graph, Node
from bergm_jax.graph.xla import read
from bergm_jax.network import Network
from bergm_jax.terms.arguments import (
    Factor,
    NothingLeftError,
    check_width,
    factor,
    finite,
    of_values,
    per_node,
    select,
    with_base,
)
from bergm_jax.terms.attributes import LARGEST_CHANGE, one_numeric
from bergm_jax.terms.collation import collation
from bergm_jax.terms.ends import FIRST_MODE, SECOND_MODE
from bergm_jax.terms.syntax import Expression
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term
from bergm_jax.terms.vectors import kind, label, plain

type Cell = tuple[int, int]

_MAX_CELLS = 250_000


class Cells(Term):
    """`table` gives the statistic that counts each pair of codes, or -1. Code 0 is for levels that were left out."""

    codes: Int[np.ndarray, "nodes 2"]  # as a tail and as a head
    table: Int[np.ndarray, "rows columns"]
    width: int = eqx.field(static=True)
    both_ways: bool = eqx.field(static=True)

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        def cell(tail: Node, head: Node) -> Array:
            return one_hot(read(self.table, read(self.codes, tail, 0), read(self.codes, head, 1)), self.width)

        return cell(i, j) + cell(j, i) if self.both_ways else cell(i, j)


class CellValues(Term):
    codes: Int[np.ndarray, "nodes 2"]  # as a tail and as a head
    values: Float[np.ndarray, "rows columns 1"]

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return read(self.values, read(self.codes, i, 0), read(self.codes, j, 1))


def one_hot(place: Array, width: int) -> Array:
    return (jnp.arange(width, dtype=jnp.int32) == place).astype(jnp.int32)


def _cells(names: list[str], tails: np.ndarray, heads: np.ndarray, table: np.ndarray, both_ways: bool = False) -> Block:
    codes = np.column_stack([tails, heads]).astype(np.int32) + 1
    table = np.pad(table.astype(np.int32), (1, 0), constant_values=-1)
    return Block(names, Cells(per_node(codes), table, len(names), both_ways), dependent=False, traits=codes)


def check_cells(rows: int, columns: int) -> None:
    if rows * columns > _MAX_CELLS:
        raise FormulaError(f"That makes a table of {rows:,} by {columns:,} values. Group them into fewer.")


def _check_shape(matrix: np.ndarray, shape: tuple[int, ...], name: str) -> None:
    if matrix.shape != shape:
        raise FormulaError(
            f"{name} must be a matrix of {shape[0]} by {shape[1]}, with a row and a column for each level."
        )


def _marked(matrix: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    """`levels2` as a logical matrix: it is one, or its rows give the row and the column of each cell."""
    if matrix.dtype == bool:
        _check_shape(matrix, shape, "levels2")
        return matrix
    places = finite(matrix, "levels2") - 1
    if places.shape[1] != 2 or not ((places >= 0) & (places < shape) & (places % 1 == 0)).all():
        raise FormulaError(f"Each row of levels2 must give a row up to {shape[0]} and a column up to {shape[1]}.")
    marked = np.zeros(shape, bool)
    marked[tuple(places.astype(int).T)] = True
    return marked


def _pooled(matrix: np.ndarray, cells: list[Cell], symmetric: bool) -> list[tuple[str, list[Cell]]]:
    """Cells with the same text are one statistic, those with "" stay apart and come last, and NA leaves one out."""
    pools: dict[str, list[Cell]] = {}
    for a, b in cells:
        texts = {matrix[a, b], matrix[(b, a) if symmetric else (a, b)]} - {None}
        if len(texts) > 1:
            raise FormulaError("Without direction, levels2 must be symmetric or have NA below its diagonal.")
        for each in texts:
            pools.setdefault(str(each), []).append((a, b))
    apart = [("", [cell]) for cell in pools.pop("", [])]
    return [(name, pools[name]) for name in sorted(pools, key=collation)] + apart


def _chosen(rows: Factor, columns: Factor, levels2: Any, symmetric: bool) -> list[tuple[str, list[Cell]]]:
    """The cells that each statistic counts, after the name of their pool if they have one.

    Cells are listed column by column, as in R; of a symmetric matrix, those on and above the diagonal.
    """
    shape = len(rows.levels), len(columns.levels)
    cells = [(a, b) for b, a in np.ndindex(shape[::-1]) if a <= b or not symmetric]
    is_mirrored = symmetric and rows.levels == columns.levels
    given = np.empty(0) if levels2 is None or isinstance(levels2, tuple) else plain(levels2)
    if kind(given) == "text":
        _check_shape(given, shape, "To pool cells by text, levels2")
        return _pooled(given, cells, is_mirrored)
    if given.ndim < 2:
        known = [f"{rows.levels[a]}.{columns.levels[b]}" for a, b in cells]
        return [("", [cells[k]]) for k in select(levels2, known, "the mixing matrix")]
    marked = _marked(given, shape)
    marked = marked | marked.T if is_mirrored else marked
    return [("", [cell]) for cell in cells if marked[cell]]


def _matrix(network: Network, rows: Factor, columns: Factor, levels2: Any, name: Callable[..., str]) -> Block:
    """`name` takes the two levels of a cell, or the name of a pool."""
    check_cells(len(rows.levels), len(columns.levels))
    unordered = Kind.of(network) == Kind.UNDIRECTED
    symmetric = unordered and rows.name == columns.name
    if not (chosen := _chosen(rows, columns, levels2, symmetric)):
        raise NothingLeftError("levels2 leaves no cell.")
    check_width(len(chosen))
    table, names = np.full((len(rows.levels), len(columns.levels)), -1), []
    for place, (pool, cells) in enumerate(chosen):
        table[tuple(np.transpose(cells))] = place
        names.append(name(pool) if pool else name(rows.levels[cells[0][0]], columns.levels[cells[0][1]]))
    if symmetric:
        block = _folded(names, rows, columns, table)
    else:
        block = _cells(names, rows.codes, columns.codes, table, both_ways=unordered)
    return block._replace(sources=(*rows.levels, *columns.levels) if chosen[0][0] else ())


def _folded(names: list[str], rows: Factor, columns: Factor, table: np.ndarray) -> Block:
    """A tie counts once, whichever end is in the row. The rows may have other levels than the columns."""
    levels = pd.Index(dict.fromkeys(rows.levels + columns.levels))
    check_cells(len(levels), len(levels))
    places, square = levels.get_indexer(columns.levels), np.full((len(levels),) * 2, -1)
    square[: len(rows.levels), places] = table
    if ((square != square.T) & (np.minimum(square, square.T) >= 0)).any():
        raise FormulaError("Two of its cells count the same ties. Give rows and columns their levels in one order.")
    codes = np.where(columns.codes < 0, rows.codes, places[columns.codes])
    return _cells(names, codes, codes, np.maximum(square, square.T))


def nodemix(
    network: Network,
    attr: Any,
    base: Any = None,
    b1levels: Any = None,
    b2levels: Any = None,
    levels: Any = None,
    levels2: Any = -1,
) -> Block:
    """The number of ties for each pair of levels but the first. `levels2` picks among the pairs, or pools them."""
    if network.first_mode is None and (b1levels is not None or b2levels is not None):
        raise FormulaError("b1levels and b2levels are for bipartite networks. Use levels.")
    if network.first_mode is not None and levels is not None:
        raise FormulaError("In a bipartite network use b1levels and b2levels in place of levels.")
    rows, columns = (
        factor(network, attr, levels if own is None else own, ends.nodes(network))
        for ends, own in ((FIRST_MODE, b1levels), (SECOND_MODE, b2levels))
    )
    # Unlike other terms, R's takes base=0 for no base at all, and so leaves out the first cell.
    picked = with_base(levels2, base)
    picked = levels2 if picked is None else picked
    return _matrix(network, rows, columns, picked, lambda *parts: ".".join(["mix", rows.name, *parts]))


def mm(network: Network, attrs: Any, levels: Any = None, levels2: Any = -1) -> Block:
    """Cells of a mixing matrix but the first: `mm(A~B)` crosses two attributes, and `mm(A~.)` gives a margin."""
    picked = [side.as_formula() for side in levels.sides()] if isinstance(levels, Expression) else [levels] * 2
    sides = [side.as_formula() for side in attrs.sides()] if isinstance(attrs, Expression) else [attrs] * 2
    margin = Factor("", ["."], np.zeros(network.n_nodes, int))
    rows, columns = (
        margin if str(side) == "~." else factor(network, side, own, ends.nodes(network))
        for side, own, ends in zip(sides, picked, (FIRST_MODE, SECOND_MODE), strict=True)
    )

    def name(*pair: str) -> str:
        if len(pair) == 1:
            raise FormulaError("It cannot pool cells. Use nodemix.")
        parts = (
            f"{side.name}={level}" if side.name else "." for side, level in zip((rows, columns), pair, strict=True)
        )
        return f"mm[{','.join(parts)}]"

    return _matrix(network, rows, columns, levels2, name)


def absdiffcat(network: Network, attr: Any, base: Any = None, levels: Any = None) -> Block:
    """The number of ties for each absolute difference in a numeric attribute, other than zero."""
    name, values = one_numeric(network, attr)
    seen, codes = np.unique(values, return_inverse=True)
    check_cells(len(seen), len(seen))
    gaps, table = np.unique(np.abs(seen[:, None] - seen), return_inverse=True)
    # Gaps that differ by rounding alone, as 0.3 − 0.2 and 0.2 − 0.1 do, are one gap.
    rounded = np.array([float(f"{gap:.12g}") for gap in gaps])
    gaps, merged = np.unique(rounded, return_inverse=True)
    levels = of_values(with_base(levels, base), gaps[1:], gaps[1:])
    kept = np.array(select(levels, list(map(label, gaps[1:])), f"the differences in {name}")) + 1
    check_width(len(kept))
    places = np.full(len(gaps), -1)
    places[kept] = np.arange(len(kept))
    return _cells([f"absdiff.{name}.{label(gap)}" for gap in gaps[kept]], codes, codes, places[merged][table])


def attrcov(network: Network, attr: Any, mat: Any) -> Block:
    """The sum over ties of the entry of the matrix `mat` for the levels of their tail and head."""
    rows, columns = (factor(network, attr, None, ends.nodes(network)) for ends in (FIRST_MODE, SECOND_MODE))
    _check_shape(values := finite(mat, "mat"), (len(rows.levels), len(columns.levels)), "mat")
    if Kind.of(network) == Kind.UNDIRECTED and (values != values.T).any():
        raise FormulaError("Without direction, mat must be symmetric.")
    if np.abs(values).max() >= LARGEST_CHANGE:
        raise FormulaError("The entries of mat are too large. Rescale them.")
    codes = np.column_stack([rows.codes, columns.codes]).clip(0)
    term, levels = CellValues(per_node(codes), values[..., None]), (*rows.levels, *columns.levels)
    return Block([f"attrcov.{rows.name}"], term, dependent=False, covariate=True, traits=codes, sources=levels)


TERMS.update({build.__name__: Entry(build, Kind.ANY) for build in (nodemix, mm, absdiffcat, attrcov)})
