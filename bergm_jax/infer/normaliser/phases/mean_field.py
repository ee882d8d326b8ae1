"""Mean-field bounds on log Z, from distributions with independent ties that range from empty to complete.

For any distribution q over networks, log Z ≥ E_q[log f − log q]. Where such a bound beats the weight of the networks
near the data, the likelihood is smaller by that much, whether or not a chain would find out.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from bergm_jax.graph import Bitset
from bergm_jax.infer.normaliser.phases.extremes import extreme_networks
from bergm_jax.infer.normaliser.phases.weights import Bounds
from bergm_jax.model.bounds import DegreeBounds
from bergm_jax.model.classes import Cells
from bergm_jax.model.constraints import Constraints, matrix
from bergm_jax.model.density import features
from bergm_jax.model.excerpt import MAX_EXCERPT, Excerpt
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import all_dyads, change_statistics, increments, possible_ties, to_graph
from bergm_jax.network import Network
from bergm_jax.network.ties import encode

# What some of a list of ties add to the statistics, when all are added in order to the empty network.
type Increments = Callable[[np.ndarray, np.ndarray], np.ndarray]

_REACH = 1.5  # how far above its own log-odds a family is followed
_EXACT_TIES = 8192  # past this many, only a sample of the ties' increments is computed
_MOST_EXACT = 16384  # up to which that number grows with the observed ties


class _Latent(NamedTuple):
    """Logistic thresholds for the dyads. A dyad is tied when its threshold is under the shift in its log-odds."""

    dyads: np.ndarray
    thresholds: np.ndarray
    reach: float  # all dyads with a threshold under this are here
    totals: np.ndarray  # the free dyads of each cell


def find_bounds(
    model: Specification, cells: Cells, eta: np.ndarray, covariance: np.ndarray, rng: np.random.Generator
) -> Bounds:
    """Networks shaped as the model would shape them near `eta`, were they nearly empty or nearly complete.

    In a large network the dense ones are confined to an excerpt of the nodes. Where ties or degrees are kept, no ties
    are independent, and the most concentrated networks stand alone.
    """
    network, table, (free, _, kept) = model.network, model.free_dyads, model.constraints
    families = [_concentrated(model)] if model.constraints.has_floor else []
    if kept is not None:
        return families[0]
    ties, possible = round(table.counts[table.signs < 0].sum()), round(table.counts.sum())
    least = min(2 * ties + 1, (ties + possible + 1) // 2)

    when_empty = change_statistics(model.terms, to_graph(network, network.ties[:0]), cells.examples())
    is_sampled = free is None and possible > max(100 * ties, 10 * _EXACT_TIES)
    draw = partial(_some, cells, least) if is_sampled else partial(_every, network, cells, free)
    whole = partial(increments, model.terms, network)
    nodes = np.arange(network.n_nodes)
    families.append(_family(model, whole, cells, when_empty @ eta, partial(draw, rng), (0, least - 1), nodes))

    excerpt = Excerpt.of(model.terms, network, MAX_EXCERPT if free is None else network.n_nodes, cells.classes)
    own = Cells.of(excerpt.network, np.unique(cells.classes[excerpt.members], return_inverse=True)[1])
    when_full = change_statistics(excerpt.terms, _complete(model, excerpt.network), own.examples())
    direction = covariance @ when_full.mean(0)
    denser = eta + 4 * direction / np.sqrt(max(when_full.mean(0) @ direction, 1e-12))
    sizes = min(least, excerpt.network.n_dyads // 2) if len(excerpt.members) < network.n_nodes else least, possible
    for allowed in (free, *_within_bounds(model, excerpt)):
        draw = partial(_every, excerpt.network, own, allowed, rng)
        families.append(_family(model, excerpt.increments, own, when_full @ denser, draw, sizes, excerpt.members))
    if len(excerpt.members) < network.n_nodes and not model.constraints.has_ceiling:
        families.append(_extrapolated(model, excerpt, own, rng))
    return Bounds.joined(families)


def _concentrated(model: Specification) -> Bounds:
    """The data and the most concentrated networks, each as a distribution by itself."""
    networks = [model.completed.ties, *extreme_networks(model.network, model.constraints)]
    return Bounds(features(np.array(list(map(model.statistics, networks))) - model.observed), np.zeros(len(networks)))


def _within_bounds(model: Specification, excerpt: Excerpt) -> list[np.ndarray]:
    """Matrices of free dyads that could all be tied at once under the upper bounds on degrees."""
    (free, bounds, _), members = model.constraints, excerpt.members
    if bounds is None or bounds.most.min() >= len(members) - 1:
        return []
    network = model.network if len(members) == model.network.n_nodes else excerpt.network
    most = bounds.most[:, members]
    limits = Constraints(free, DegreeBounds(bounds.groups[members], 0 * most, most))
    return [matrix(network, ties) & (free is None or free) for ties in extreme_networks(network, limits)]


def _complete(model: Specification, network: Network) -> Bitset:
    nodes = np.arange(network.n_nodes)
    adjacency = possible_ties(network, nodes[:, None], nodes)
    if (free := model.constraints.free) is not None:
        adjacency &= free | matrix(network, model.network.ties)
    return Bitset.from_matrix(adjacency if network.directed else adjacency | adjacency.T, network.directed)


def _extrapolated(model: Specification, excerpt: Excerpt, cells: Cells, rng: np.random.Generator) -> Bounds:
    """The complete network. Its statistics grow as whole powers of its size, which two small ones show."""
    outer, inner = cells.members[::4], cells.members[::8]
    dyads = np.concatenate(list(all_dyads(excerpt.network)))
    dyads = rng.permutation(dyads[np.isin(dyads, outer).all(1)])
    is_inner = np.isin(dyads, inner).all(1)
    ties, counts = np.vstack([dyads[is_inner], dyads[~is_inner]]), np.array([is_inner.sum(), len(dyads)])
    small, large = _excess_along(model, excerpt.increments, ties, counts) + model.observed - model.empty
    power = np.log2((np.abs(large) + 1) / (np.abs(small) + 1)).round().clip(0)
    complete = model.empty + large * (model.network.n_nodes / len(outer)) ** power
    return Bounds(features(complete - model.observed)[None], np.zeros(1))


def _every(
    network: Network, cells: Cells, free: np.ndarray | None, rng: np.random.Generator, log_odds: np.ndarray
) -> _Latent:
    pieces, totals = [], np.zeros(len(log_odds))
    reach = np.inf if (network.n_dyads if free is None else free.sum()) <= _EXACT_TIES else _REACH
    for dyads in all_dyads(network, free):
        cell = cells.find(dyads)
        totals += np.bincount(cell, minlength=len(totals))
        thresholds = rng.logistic(size=len(dyads)) - log_odds[cell]
        pieces.append((dyads[thresholds < reach].astype(np.int32), thresholds[thresholds < reach]))
    dyads, thresholds = map(np.concatenate, zip(*pieces, strict=True))
    return _Latent(dyads, thresholds, reach, totals)


def _some(cells: Cells, most: int, rng: np.random.Generator, log_odds: np.ndarray) -> _Latent:
    """About the `most` lowest thresholds, drawn without a visit to the other dyads."""
    from scipy.special import expit, logit, logsumexp

    reach = min(_REACH, np.log(1.1 * most) - logsumexp(log_odds, b=cells.dyads))
    chance = expit(log_odds + reach)
    cell = np.repeat(np.arange(len(chance)), rng.binomial(cells.dyads, chance))
    dyads, thresholds = cells.pick(cell, rng.integers(cells.pairs[cell])), logit(rng.random(len(cell)) * chance[cell])
    tails, heads = dyads.T
    kept = np.unique(encode(dyads, len(cells.classes)), return_index=True)[1]
    kept = kept[(tails != heads)[kept]]
    return _Latent(dyads[kept], (thresholds - log_odds[cell])[kept], reach, cells.dyads)


def _family(
    model: Specification,
    added: Increments,
    cells: Cells,
    log_odds: np.ndarray,
    draw: Callable[[np.ndarray], _Latent],
    sizes: tuple[int, int],
    members: np.ndarray,
) -> Bounds:
    """The distributions with the cells' `log_odds` plus some shift whose number of ties is within `sizes`.

    Adding dyads in the order of their thresholds passes through a draw from every one of them. Those with a draw
    that breaks the bounds on degrees are left out. The cells are those of the nodes `members`.
    """
    draws: list[tuple[np.ndarray, np.ndarray]] = []
    shifts, work, is_lawful = np.zeros(0), 0.0, np.ones(1, bool)
    while len(draws) < 8 and work < 40_000:
        latent = draw(log_odds)
        order = np.argsort(latent.thresholds)
        thresholds = latent.thresholds[order]
        shifts = shifts if draws else _shifts(thresholds, *sizes, round(latent.totals.sum()), latent.reach)
        counts = np.searchsorted(thresholds, shifts)
        ties = latent.dyads[order[: counts.max(initial=0)]]
        first, last = _lawful(model, members[ties])
        is_lawful = is_lawful & (first <= counts) & (counts <= last)
        ties, counts = ties[:last], np.minimum(counts, last)
        log_z = np.logaddexp(0, np.add.outer(shifts, log_odds)) @ latent.totals
        present = np.append(0, log_odds[cells.find(ties)].cumsum())
        draws.append((features(_excess_along(model, added, ties, counts)), log_z - present[counts] - counts * shifts))
        work += max(latent.totals.sum(), 1)
    return Bounds(*(np.mean(part, axis=0)[is_lawful] for part in zip(*draws, strict=True)))


def _lawful(model: Specification, ties: np.ndarray) -> tuple[float, int]:
    """The fewest and the most of `ties` that, after the fixed ones, leave all degrees within their bounds."""
    bounds, fixed = model.constraints.bounds, model.constraints.fixed_ties(model.network)
    if bounds is None:
        return 0, len(ties)
    places, which = bounds.tallies(model.network, np.vstack([fixed, ties]))
    least, most = bounds.least.ravel(), bounds.most.ravel()
    # The number of ties after which each of these tallies is there, and the value that it gives its count.
    counts, reached = places + 1 - len(fixed), pd.Series(which).groupby(which).cumcount().to_numpy() + 1
    is_met = (np.bincount(which, minlength=len(least)) >= least).all()
    first = counts[reached == least[which]].max(initial=0) if is_met else np.inf
    return first, counts[reached > most[which]].min(initial=len(ties) + 1) - 1


def _shifts(thresholds: np.ndarray, least: int, most: int, every: int, reach: float) -> np.ndarray:
    """Shifts whose tie counts are spread geometrically, away from the empty and from the complete network."""
    spread = np.append(0, np.geomspace(1, every, 60)).round()
    counts = np.unique([spread, every - spread]).astype(int)
    counts = counts[(counts >= least) & (counts <= min(most, len(thresholds)))]
    edges = np.concatenate([thresholds[:1] - 20, thresholds, thresholds[-1:] + 20]) if len(thresholds) else [-20, -20]
    shifts = np.array([(edges[count] + edges[count + 1]) / 2 for count in counts])
    return shifts if len(thresholds) == every else np.minimum(shifts, reach)


def _excess_along(model: Specification, added: Increments, ties: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The excess statistics of the networks made of the fixed ties and the first `counts` of `ties`."""
    ties, counts = np.vstack([fixed := model.constraints.fixed_ties(model.network), ties]), counts + len(fixed)
    rank, exact = np.arange(len(ties)), max(_EXACT_TIES, min(4 * model.network.n_ties, _MOST_EXACT))
    stride = 2 ** np.log2(np.maximum(2 * rank // exact, 1)).astype(int)
    wanted = rank % stride == 0
    changes = np.vstack([0 * model.empty, added(ties, wanted)])
    totals = (changes * np.append(0, stride[wanted])[:, None]).cumsum(0)
    # The last increment sampled stands for a whole stride, of which only a part may be within the count.
    done = np.searchsorted(rank[wanted], counts)
    beyond = np.append(0, (rank + stride)[wanted])[done] - counts
    return model.empty - model.observed + totals[done] - beyond[:, None] * changes[done]
