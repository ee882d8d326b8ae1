"""Weighted dyads that stand for all those of a large sparse network, in numbers that follow its ties.

The ties and the dyads near them are all taken. The others are sampled within pairs of classes of nodes, so the result
is exact for a term that depends only on the classes, on the reverse tie, or on shared partners.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from bergm_jax.model.classes import Cells, levels, node_classes
from bergm_jax.model.statistics import BLOCK, all_dyads, possible_ties
from bergm_jax.network import Network
from bergm_jax.network.ties import among, decode, encode
from bergm_jax.terms import Block

type Weighted = Iterator[tuple[np.ndarray, np.ndarray]]  # blocks of dyads, and how many each stands for

_LEAST_SAMPLE, _SAMPLE_PER_TIE = 1 << 20, 16
_CLASSES = 400


class Survey(NamedTuple):
    dyads: np.ndarray
    weights: np.ndarray
    exact: list[bool]  # for each block, whether it is dyad-independent and constant within the pairs of classes

    @classmethod
    def of(cls, network: Network, blocks: Sequence[Block]) -> "Survey | None":
        """None if it would save little over taking every dyad. The sample is the same every time."""
        size = max(_LEAST_SAMPLE, _SAMPLE_PER_TIE * network.n_ties)
        if network.n_dyads <= 4 * size:
            return None
        traits = [block.traits for block in blocks if block.traits is not None]
        classes = node_classes(network, traits, _CLASSES)
        if any(block.dependent for block in blocks):
            degrees = np.bincount(network.ties.ravel(), minlength=network.n_nodes)
            classes = node_classes(network, [degrees], _CLASSES, classes)
        cells, near = Cells.of(network, classes), _near(network, 4 * size)
        far, weights = _far(network, cells, near, size)
        exact = [
            not block.dependent and (block.traits is None or _is_constant(block.traits, classes)) for block in blocks
        ]
        return cls(np.vstack([near, far]), np.append(np.ones(len(near)), weights), exact)


def weighted_dyads(network: Network, allowed: np.ndarray | None, survey: Survey | None) -> Weighted:
    """Those of `survey`; without one, all that the matrix `allowed` marks."""
    if survey is None:
        return ((dyads, np.ones(len(dyads))) for dyads in all_dyads(network, allowed))
    starts = range(0, len(survey.dyads), BLOCK)
    return ((survey.dyads[start : start + BLOCK], survey.weights[start : start + BLOCK]) for start in starts)


def _is_constant(traits: np.ndarray, classes: np.ndarray) -> bool:
    return bool(levels(np.column_stack([classes, levels(traits)])).max() == classes.max())


def _near(network: Network, most: int) -> np.ndarray:
    """Dyads with a tie or a blank either way, those of sparse relations, and up to `most` with shared partners."""
    ties = (network.to_adjacency(sparse=True) != 0).astype(np.int32)
    ties = ties + ties.T
    degrees = np.diff(ties.indptr).astype(np.int64)
    order = np.argsort(degrees)
    through = ties[order[np.cumsum(degrees[order] ** 2) <= most]]
    related = [abs(matrix) for matrix in network.relations.values() if matrix.nnz <= most]
    tails, heads = sum(related, ties + through.T @ through).nonzero()
    return np.column_stack([tails, heads])[possible_ties(network, tails, heads)]


def _far(network: Network, cells: Cells, near: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """About `size` of the other dyads, half of them spread as the ties are; and their weights."""

    def tally(dyads: np.ndarray) -> np.ndarray:
        return np.bincount(cells.find(dyads), minlength=len(cells.first))

    rng, left = np.random.default_rng(0), cells.dyads - tally(near)
    wanted = 2 + size / 2 * (tally(network.ties) / max(network.n_ties, 1) + left / max(left.sum(), 1))
    draws = np.minimum(np.ceil(wanted * cells.dyads / np.maximum(left, 1)), cells.pairs).astype(int)
    far = near[:0]
    while (pending := draws * ((left > 0) & (tally(far) == 0))).any():
        cell = np.repeat(np.arange(len(pending)), pending)
        turn = np.arange(len(cell)) - (np.cumsum(pending) - pending)[cell]
        ranks = (turn + rng.random(len(cell))) * (cells.pairs / np.maximum(draws, 1))[cell]
        dyads = cells.pick(cell, np.minimum(ranks.astype(int), cells.pairs[cell] - 1))
        is_far = possible_ties(network, *dyads.T) & ~among(dyads, near, network.n_nodes)
        far = np.vstack([far, dyads[is_far]])
    # In order, they are quicker to look up.
    far = decode(np.sort(encode(far, network.n_nodes)), network.n_nodes)
    return far, (left / np.maximum(tally(far), 1))[cells.find(far)]
