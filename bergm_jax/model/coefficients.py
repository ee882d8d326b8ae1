"""From the coefficients θ that are estimated to the natural parameters that the statistics carry."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
import pandas as pd
from jaxtyping import Array, Bool, Float

from bergm_jax.errors import InputError, suggest
from bergm_jax.graph import Graph, Node
from bergm_jax.graph.xla import total
from bergm_jax.model.density import Natural, Statistics, Theta, namespace, natural
from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.identification import listing
from bergm_jax.terms import Block, Term
from bergm_jax.terms.geometric import geometric_weights, weights_and_slopes
from bergm_jax.terms.term import coefficient_names

INFINITE = 200.0  # a coefficient that stands for an infinite one: no chain ever makes a move that costs so much


class Curved(NamedTuple):
    """A geometrically weighted term whose decay is estimated. Its arrays pick it out of the model's vectors."""

    coefficient: Float[np.ndarray, " coefficients"]
    decay: Float[np.ndarray, " coefficients"]
    counts: Float[np.ndarray, " statistics"]  # of ties or partners that each of its statistics is about; else 0


class Coefficients(eqx.Module):
    linear: Float[np.ndarray, "coefficients statistics"]
    offset: Float[np.ndarray, " statistics"]
    # Where the taper is centred, as an excess over the observed statistics. It is 0 unless it is fixed elsewhere,
    # or some dyads are unobserved.
    centre: Float[np.ndarray, " statistics"]
    curves: tuple[Curved, ...] = ()

    def eta(self, theta: Theta) -> Statistics:
        eta = theta @ self.linear + self.offset
        for curve in self.curves:
            weights = geometric_weights(curve.counts, (theta @ curve.decay)[..., None])
            eta = eta + (theta @ curve.coefficient)[..., None] * weights
        return eta

    def natural(self, theta: Theta, tau: Statistics) -> Natural:
        """Up to a constant, a taper about `centre` is one about 0 and a shift in η."""
        return natural(self.eta(theta) + 2 * tau * self.centre, tau)

    def centred(self, centre: np.ndarray) -> "Coefficients":
        return eqx.tree_at(lambda own: own.centre, self, centre)

    def among(self, kept: Bool[np.ndarray, " coefficients"]) -> "Coefficients":
        """With the other coefficients at 0. A curved term keeps both of its own or neither."""
        curves = (Curved(own[kept], decay[kept], counts) for own, decay, counts in self.curves if own[kept].any())
        return Coefficients(self.linear[kept], self.offset, self.centre, tuple(curves))

    def jacobian(self, theta: np.ndarray) -> Float[np.ndarray, "coefficients statistics"]:
        jacobian = self.linear
        for coefficient, decay, counts in self.curves:
            weights, slopes = weights_and_slopes(counts, theta @ decay)
            jacobian = jacobian + np.outer(coefficient, weights) + (theta @ coefficient) * np.outer(decay, slopes)
        return jacobian

    def pull_back(
        self, function: Callable[[np.ndarray], Quadratic], tau: Statistics = 0.0
    ) -> Callable[[np.ndarray], Quadratic]:
        """A function of η, the first half of `natural`, as one of θ, with Fisher's information as its curvature."""

        def of_theta(theta: np.ndarray) -> Quadratic:
            jacobian = self.jacobian(theta)
            value, gradient, information = function(np.split(self.natural(theta, tau), 2)[0])
            return Quadratic(value, jacobian @ gradient, jacobian @ information @ jacobian.T)

        return of_theta


class WithSummary(Term):
    """A curved term's counts, then their weighted sum at a frozen decay: that is what a taper holds."""

    term: Term
    weights: Float[np.ndarray, " counts"]

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        counts = self.term.change(graph, i, j)
        return namespace(counts).append(counts, total(counts * self.weights))


def with_summary(block: Block) -> Block:
    if block.curve is None:
        return block
    weights = geometric_weights(np.arange(1.0, len(block.names) + 1), block.curve.start)
    empty = np.broadcast_to(block.empty, len(weights))
    names, term = [*block.names, block.curve.names[0]], WithSummary(block.term, weights)
    return block._replace(names=names, term=term, empty=np.append(empty, empty @ weights))


def build_coefficients(blocks: Sequence[Block], offset: Any) -> Coefficients:
    """Offsets that the user has not given are NaN."""
    names = [name for block in blocks if not block.offset for name in coefficient_names(block)]
    fixed = _offsets(offset, [name for block in blocks if block.offset for name in coefficient_names(block)])
    size, rows = sum(len(block.names) for block in blocks), dict(zip(names, np.eye(len(names)), strict=True))
    linear, shift, curves, start = np.zeros((len(names), size)), np.zeros(size), [], 0
    for block in blocks:
        own, span, counts = coefficient_names(block), slice(start, start + len(block.names)), np.zeros(size)
        counts[span][:-1], start = np.arange(1, len(block.names)), span.stop
        if block.offset:
            values = np.array([fixed[name] for name in own])
            shift[span] = values if block.curve is None else values[0] * geometric_weights(counts[span], values[1])
        elif block.curve is None:
            linear[:, span] = np.transpose([rows[name] for name in own])
        else:
            curves.append(Curved(rows[own[0]], rows[own[1]], counts))
    return Coefficients(linear, shift, np.zeros(size), tuple(curves))


def finite_stand_ins(theta: np.ndarray, names: list[str], rows: Float[np.ndarray, "moves coefficients"]) -> np.ndarray:
    """`theta` with each infinite coefficient so large that none of the moves in `rows` is made against it."""
    signs = np.sign(theta) * np.isinf(theta)
    pulls = rows * signs
    if (opposed := pulls[(pulls > 0).any(1) & (pulls < 0).any(1)].any(0)).any():
        raise InputError(
            f"The infinite coefficients of {listing(np.array(names)[opposed].tolist())} pull some ties both ways, which"
            " leaves their odds open. Pass the result of mle() itself, not its coef; or give finite numbers."
        )
    return np.where(signs, signs * INFINITE / np.abs(rows).min(0, where=rows != 0, initial=1), theta)


def _offsets(given: Any, names: list[str]) -> dict[str, float]:
    if given is None:
        return dict.fromkeys(names, np.nan)
    if isinstance(given, Mapping) or (isinstance(given, pd.Series) and given.index.dtype.kind not in "iu"):
        given = {name if name in names else f"offset({name})": value for name, value in given.items()}
        if unknown := [name for name in given if name not in names]:
            raise InputError(f"The formula has no {unknown[0]}. {suggest(unknown[0], names)}")
        given = [given[name] for name in names if name in given]
    try:
        values = np.atleast_1d(np.asarray(given, float))
    except (TypeError, ValueError):
        values = np.array([np.nan])
    if values.shape != (len(names),) or np.isnan(values).any():
        raise InputError(f"offset needs one number for each offset() term: {', '.join(names) or 'there is none'}.")
    return dict(zip(names, np.nan_to_num(values, posinf=INFINITE, neginf=-INFINITE), strict=True))
