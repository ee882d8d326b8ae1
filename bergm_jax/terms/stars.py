"""Stars of a bipartite network, counted by the levels of their centre and their leaves."""

from functools import partial
from itertools import combinations, product
from typing import Any

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float, Int

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Graph, Neighbours, Node
from bergm_jax.graph.xla import read
from bergm_jax.network import Network
from bergm_jax.terms.arguments import Factor, check_width, counts, factor, flag, number, per_node, select, with_base
from bergm_jax.terms.degree import increments, star_counts
from bergm_jax.terms.ends import FIRST_MODE, SECOND_MODE, Ends
from bergm_jax.terms.mixing import check_cells, one_hot
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term

_MODES = FIRST_MODE, SECOND_MODE


class Stars(Term):
    """`table` gives the statistic that counts a star, or -1. Code 0 is for levels that were left out."""

    codes: Int[np.ndarray, " nodes"]
    table: Int[np.ndarray, "centres leaves *leaves"]
    width: int = eqx.field(static=True)
    centre: int = eqx.field(static=True)  # the end of a tie


class AlikeStars(Stars):
    """Stars whose leaves share a level."""

    increments: Float[np.ndarray, "leaves 1"]  # by the number of leaves of that level that the centre has already

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        centre, level = (i, j)[self.centre], read(self.codes, (j, i)[self.centre])
        alike = graph.sum(lambda k: read(self.codes, k) == level, Neighbours(centre))
        return read(self.increments, alike) * one_hot(read(self.table, read(self.codes, centre), level), self.width)


class TwoStars(Stars):
    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        centre, level = (i, j)[self.centre], read(self.codes, (j, i)[self.centre])
        own = read(self.codes, centre)
        return graph.sum(
            lambda k: one_hot(read(self.table, own, level, read(self.codes, k)), self.width), Neighbours(centre)
        )


def _codes(centres: Factor, leaves: Factor) -> np.ndarray:
    return per_node(np.maximum(centres.codes, leaves.codes).astype(np.int32) + 1)


def _table(shape: tuple[int, ...], cells: list[tuple[int, ...]]) -> np.ndarray:
    """Each of `cells` holds its place in the list. One that is short of an index stands for a whole row."""
    check_width(len(cells))
    table = np.full(shape, -1, np.int32)
    table[tuple(np.transpose(cells))] = np.arange(len(cells)).reshape(-1, *[1] * (len(shape) - len(cells[0])))
    return np.pad(table, (1, 0), constant_values=-1)


def starmix(ends: Ends, network: Network, k: Any, attr: Any, base: Any = None, diff: Any = True) -> Block:
    """The number of stars with `k` ties whose leaves share a level, for each level of the centre and, with `diff`, of
    the leaves."""
    size, end = int(number(counts(k, "k", least=1), "k")), _MODES.index(ends)
    centres, leaves = (factor(network, attr, None, among) for among in (ends.nodes(network), ends.partners(network)))
    check_cells(*(shape := (len(centres.levels), len(leaves.levels))))
    cells = list(np.ndindex(shape if flag(diff, "diff") else shape[:1]))
    # The first mode's level varies fastest.
    cells = cells if end else sorted(cells, key=lambda cell: cell[::-1])
    labels = [".".join(side.levels[k] for side, k in zip((centres, leaves), cell, strict=False)) for cell in cells]
    kept = select(with_base(None, base), labels, "the stars")
    steps = increments(star_counts(np.array([size]), network), ends, network)
    term = AlikeStars(_codes(centres, leaves), _table(shape, [cells[k] for k in kept]), len(kept), end, steps)
    return Block([f"{ends.prefix}starmix.{size}.{centres.name}.{labels[k]}" for k in kept], term)


def _two_stars(names: list[str], centres: Factor, leaves: Factor, cells: list[tuple[int, ...]], end: int) -> Block:
    table = _table((len(centres.levels), len(leaves.levels), len(leaves.levels)), cells)
    return Block(names, TwoStars(_codes(centres, leaves), np.maximum(table, table.swapaxes(1, 2)), len(cells), end))


def twostar(
    ends: Ends,
    network: Network,
    b1attr: Any,
    b2attr: Any = None,
    base: Any = None,
    b1levels: Any = None,
    b2levels: Any = None,
    levels2: Any = None,
) -> Block:
    """The number of two-stars for each level of the centre and each pair of levels of the leaves. `b2attr` is `b1attr`
    unless it is given."""
    first = factor(network, b1attr, b1levels, FIRST_MODE.nodes(network))
    second = factor(network, b1attr if b2attr is None else b2attr, b2levels, SECOND_MODE.nodes(network))
    centres, leaves = (second, first) if (end := _MODES.index(ends)) else (first, second)
    check_cells(len(centres.levels) * len(leaves.levels), len(leaves.levels))
    cells = [(c, a, b) for b, a, c in product(*(range(len(x.levels)) for x in (leaves, leaves, centres))) if a <= b]
    labels = [f"{centres.levels[c]}.{leaves.name}.{leaves.levels[a]}.{leaves.levels[b]}" for c, a, b in cells]
    if not isinstance(levels2, tuple) and np.ndim(levels2) > 1:
        raise FormulaError("Its levels2 takes positions, or TRUE and FALSE, but no matrix.")
    kept = select(with_base(levels2, base), labels, "the two-stars")
    names = [f"{ends.prefix}twostar.{centres.name}.{labels[k]}" for k in kept]
    return _two_stars(names, centres, leaves, [cells[k] for k in kept], end)


def coincidence(network: Network, levels: Any = None, active: Any = 0) -> Block:
    """The number of shared partners of each pair of second-mode nodes: of the pairs that `levels` picks, or else of
    those observed to have at least `active`."""
    is_leaf = SECOND_MODE.nodes(network)
    check_cells(size := int(is_leaf.sum()), size)
    pairs = list(combinations(range(size), 2))
    labels = [f"{a + 1}.{b + 1}" for a, b in pairs]
    if levels is None and pairs:
        ties = network.with_ties(network.ties).to_adjacency(sparse=True)[is_leaf]
        levels = (ties @ ties.T).toarray()[tuple(np.transpose(pairs))] >= number(active, "active")
    kept = sorted(select(levels, labels, "the pairs"))
    centres = Factor("", [""], np.where(is_leaf, -1, 0))
    leaves = Factor("", [""] * size, np.cumsum(is_leaf) - 1)
    return _two_stars([f"coincidence.{labels[k]}" for k in kept], centres, leaves, [(0, *pairs[k]) for k in kept], 0)


for _family in (starmix, twostar):
    TERMS.update({_ends.prefix + _family.__name__: Entry(partial(_family, _ends), Kind.BIPARTITE) for _ends in _MODES})
TERMS["coincidence"] = Entry(coincidence, Kind.BIPARTITE)
