"""Statistics made from those of other terms: products, weighted sums and slices."""

from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Graph, Node
from bergm_jax.graph.xla import total
from bergm_jax.terms.arguments import check_width, choice, finite
from bergm_jax.terms.attributes import LARGEST_CHANGE
from bergm_jax.terms.term import Block, Term
from bergm_jax.terms.values import AsIs


def _changes(terms: tuple[Term, ...], graph: Graph, i: Node, j: Node) -> Array:
    return jnp.concatenate([term.change(graph, i, j).astype(float) for term in terms])


class Interaction(Term):
    """The products of the changes on one side with those on the other. The left side varies fastest, as in R."""

    left: tuple[Term, ...]
    right: tuple[Term, ...]

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        left, right = (_changes(side, graph, i, j) for side in (self.left, self.right))
        return jnp.outer(right, left).ravel()


class WeightedSum(Term):
    """The changes of `terms` times a vector, one by one, or times a matrix."""

    terms: tuple[Term, ...]
    weights: Float[np.ndarray, "*sums statistics"]

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        # A dot product would keep XLA from fusing the chain's loop.
        products = self.weights * _changes(self.terms, graph, i, j)
        return products if products.ndim == 1 else jax.vmap(total)(products)


class Added(Term):
    terms: tuple[Term, ...]

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        first, *others = (term.change(graph, i, j) for term in self.terms)
        return sum(others, first)


class Slice(Term):
    term: Term
    start: int = eqx.field(static=True)
    stop: int = eqx.field(static=True)

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return self.term.change(graph, i, j)[self.start : self.stop]


def joint_traits(*each: np.ndarray | None) -> np.ndarray | None:
    given = [traits for traits in each if traits is not None]
    return np.unique(np.column_stack(given), axis=1) if given else None


def _terms(blocks: list[Block]) -> tuple[Term, ...]:
    return tuple(block.term for block in blocks)


def _combined(names: list[str], term: Term, blocks: list[Block], what: str) -> Block:
    """The block of a term that is computed from `blocks`."""
    if any(block.offset for block in blocks):
        raise FormulaError(f"Put offset() around the whole {what}.")
    dependent = [block for block in blocks if block.dependent]
    return Block(
        names,
        term,
        dependent=bool(dependent),
        covariate=any(block.covariate for block in blocks),
        traits=joint_traits(*(block.traits for block in blocks)),
        reciprocal=bool(dependent) and all(block.reciprocal for block in dependent),
        closure=any(block.closure for block in blocks),
        sources=tuple(source for block in blocks for source in (*block.names, *block.sources)),
    )


def interaction(left: list[Block], right: list[Block]) -> Block:
    for block in (*left, *right):
        if block.dependent:
            raise FormulaError(
                f"{block.names[0]} depends on other ties, so a product with it is no statistic. To count it on"
                " some ties only, use F(~term, ~filter)."
            )
    first, second = ([name for block in side for name in block.names] for side in (left, right))
    check_width(len(first) * len(second))
    names = [f"{a}:{b}" for b in second for a in first]
    return _combined(names, Interaction(_terms(left), _terms(right)), [*left, *right], "interaction")


def _weights(given: Any, width: int) -> np.ndarray:
    """A vector or a matrix with `width` columns, from the left side of a formula."""
    if isinstance(given, str):
        return np.full((1, width), 1 if choice(given, "The left side", ("sum", "mean")) == "sum" else 1 / width)
    weights = finite(given, "The left side")
    weights = np.repeat(weights, width) if weights.size == 1 and weights.ndim < 2 else weights
    if weights.shape[-1] != width or np.abs(weights).max() >= LARGEST_CHANGE:
        raise FormulaError(
            f"A formula with {width} statistics takes one weight, {width}, or a matrix of {width} columns."
        )
    return weights


def _sum_names(label: Any, width: int) -> list[str]:
    """As in R, a label in I() stands without the prefix."""
    prefix, label = ("", label.values) if isinstance(label, AsIs) else ("Sum~", label)
    labels = np.ravel(label if isinstance(label, str | np.ndarray) else 0)
    if labels.dtype.kind != "U" or len(labels) not in (1, width):
        raise FormulaError(f"label must be text: one for all {width} sums, or one for each.")
    if len(labels) == width:
        return [prefix + each for each in labels.tolist()]
    return [f"{prefix}{labels[0]}{k + 1}" for k in range(width)]


def weighted_sum(parts: list[tuple[Any, list[Block]]], label: Any) -> Block:
    """R's `Sum`. Each part is the left side of a formula, and the blocks of its right side."""
    blocks, terms, empties = [block for _, own in parts for block in own], [], []
    if any(block.curve for block in blocks):
        raise FormulaError("It cannot add up a curved term. Write fixed=TRUE.")
    for given, own in parts:
        empty = np.concatenate([np.broadcast_to(block.empty, len(block.names)) for block in own])
        terms.append(WeightedSum(_terms(own), weights := _weights(given, len(empty))))
        empties.append(weights * empty if weights.ndim == 1 else weights @ empty)
    if len(widths := set(map(len, empties))) != 1:
        raise FormulaError(f"It needs formulas that give equally many statistics, and they give {sorted(widths)}.")
    check_width(width := widths.pop())
    block = _combined(_sum_names(label, width), Added(tuple(terms)), blocks, "sum")
    is_rescaled = not all(np.isin(term.weights, (-1, 0, 1)).all() for term in terms)
    return block._replace(
        empty=np.sum(empties, axis=0), covariate=block.covariate or (is_rescaled and not block.dependent)
    )
