"""Mixing matrices: ties counted by the categories of their two ends."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Int

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Graph, Node
from bergm_jax.graph.xla import read
from bergm_jax.network import Network
from bergm_jax.terms.arguments import Factor, check_width, factor, label, one_numeric, per_node, select, with_base
from bergm_jax.terms.ends import FIRST_MODE, SECOND_MODE
from bergm_jax.terms.syntax import Expression
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term
from bergm_jax.terms.values import evaluate

_MAX_CELLS = 250_000


class Cells(Term):
    """`table` gives the statistic that counts each pair of codes, or -1. Code 0 is for levels that were left out."""

    codes: Int[np.ndarray, "nodes 2"]  # as a tail and as a head
    table: Int[np.ndarray, "rows columns"]
    width: int = eqx.field(static=True)
    both_ways: bool = eqx.field(static=True)

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        def cell(tail: Node, head: Node) -> Array:
            place = read(self.table, read(self.codes, tail, 0), read(self.codes, head, 1))
            return (jnp.arange(self.width, dtype=jnp.int32) == place).astype(jnp.int32)

        return cell(i, j) + cell(j, i) if self.both_ways else cell(i, j)


def _cells(names: list[str], tails: np.ndarray, heads: np.ndarray, table: np.ndarray, both_ways: bool = False) -> Block:
    codes = np.column_stack([tails, heads]).astype(np.int32) + 1
    table = np.pad(table.astype(np.int32), (1, 0), constant_values=-1)
    return Block(names, Cells(per_node(codes), table, len(names), both_ways), dependent=False, traits=codes)


def _check_cells(rows: int, columns: int) -> None:
    if rows * columns > _MAX_CELLS:
        raise FormulaError(f"That makes a table of {rows:,} by {columns:,} values. Group them into fewer.")


def _matrix(network: Network, rows: Factor, columns: Factor, levels2: Any, name: Any) -> Block:
    """Cells are listed column by column, as in R; of a symmetric matrix, those on and above the diagonal."""
    _check_cells(len(rows.levels), len(columns.levels))
    if not isinstance(levels2, tuple) and np.asarray(levels2).dtype.kind == "U":
        raise FormulaError(
            "Text in levels2, with which R pools cells, is not supported. Pick cells by position, or pool levels in the"
            " attribute, as in ~ifelse(Grade > 9, 'old', 'young')."
        )
    unordered = Kind.of(network) == Kind.UNDIRECTED
    symmetric = unordered and rows[:2] == columns[:2]
    table = np.full((len(rows.levels), len(columns.levels)), -1)
    cells = [(a, b) for b, a in np.ndindex(table.T.shape) if a <= b or not symmetric]
    known = [f"{rows.levels[a]}.{columns.levels[b]}" for a, b in cells]
    kept = [cells[k] for k in select(levels2, known, "the mixing matrix")]
    check_width(len(kept))
    table[tuple(np.transpose(kept))] = np.arange(len(kept))
    names = [name(rows.levels[a], columns.levels[b]) for a, b in kept]
    table = np.maximum(table, table.T) if symmetric else table
    return _cells(names, rows.codes, columns.codes, table, both_ways=unordered and not symmetric)


def nodemix(
    network: Network,
    attr: Any,
    base: Any = None,
    b1levels: Any = None,
    b2levels: Any = None,
    levels: Any = None,
    levels2: Any = -1,
) -> Block:
    """The number of ties for each pair of levels but the first. `levels2` picks among the pairs."""
    if network.first_mode is None and (b1levels is not None or b2levels is not None):
        raise FormulaError("b1levels and b2levels are for bipartite networks. Use levels.")
    if network.first_mode is not None and levels is not None:
        raise FormulaError("In a bipartite network use b1levels and b2levels in place of levels.")
    rows, columns = (
        factor(network, attr, levels if own is None else own, ends.nodes(network))
        for ends, own in ((FIRST_MODE, b1levels), (SECOND_MODE, b2levels))
    )
    return _matrix(network, rows, columns, with_base(levels2, base), lambda a, b: f"mix.{rows.name}.{a}.{b}")


def mm(network: Network, attrs: Any, levels: Any = None, levels2: Any = -1) -> Block:
    """Cells of a mixing matrix but the first: `mm(A~B)` crosses two attributes, and `mm(A~.)` gives a margin."""
    picked = [evaluate(side) for side in levels.sides()] if isinstance(levels, Expression) else [levels] * 2
    sides = [side.as_formula() for side in attrs.sides()] if isinstance(attrs, Expression) else [attrs] * 2
    margin = Factor("", ["."], np.zeros(network.n_nodes, int))
    rows, columns = (
        margin if str(side) == "~." else factor(network, side, own, ends.nodes(network))
        for side, own, ends in zip(sides, picked, (FIRST_MODE, SECOND_MODE), strict=True)
    )

    def name(*pair: str) -> str:
        parts = (
            f"{side.name}={level}" if side.name else "." for side, level in zip((rows, columns), pair, strict=True)
        )
        return f"mm[{','.join(parts)}]"

    return _matrix(network, rows, columns, levels2, name)


def absdiffcat(network: Network, attr: Any, base: Any = None, levels: Any = None) -> Block:
    """The number of ties for each absolute difference in a numeric attribute, other than zero."""
    name, values = one_numeric(network, attr)
    seen, codes = np.unique(values, return_inverse=True)
    _check_cells(len(seen), len(seen))
    gaps, table = np.unique(np.abs(seen[:, None] - seen), return_inverse=True)
    # Gaps that differ by rounding alone, as 0.3 − 0.2 and 0.2 − 0.1 do, are one gap.
    rounded = np.array([float(f"{gap:.12g}") for gap in gaps])
    gaps, merged = np.unique(rounded, return_inverse=True)
    kept = np.array(select(with_base(levels, base), list(map(label, gaps[1:])), f"the differences in {name}")) + 1
    check_width(len(kept))
    places = np.full(len(gaps), -1)
    places[kept] = np.arange(len(kept))
    return _cells([f"absdiff.{name}.{label(gap)}" for gap in gaps[kept]], codes, codes, places[merged][table])


TERMS.update({build.__name__: Entry(build, Kind.ANY) for build in (nodemix, mm, absdiffcat)})
