"""Other phases of the model, such as the near-complete networks, which a chain started at the data may never visit.

For any distribution q over networks, log Z ≥ E_q[log f − log q]. Where such a bound beats the weight of the networks
near the data, the likelihood is smaller by that much, whether or not a chain would find out.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.graph import Bitset, padded_size
from bergm_jax.model.constraints import matrix
from bergm_jax.model.density import Numbers, features
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import all_dyads, change_statistics, increments, possible_ties, to_graph
from bergm_jax.simulate.births import class_dyads

_REACH = 1.5  # how far above its own log-odds a family is followed
_EXACT_TIES = 8192  # past this many, only a sample of the ties' increments is computed


class Rivals(NamedTuple):
    """Distributions with independent ties: the mean of their features, and their entropy."""

    features: Float[np.ndarray, "rivals parameters"]
    entropy: Float[np.ndarray, " rivals"]

    def bounds(self, natural: Numbers) -> Numbers:
        return natural @ self.features.T + self.entropy

    def log_normaliser(self, natural: Numbers) -> Numbers:
        return self.bounds(natural).max(-1)


def find_rivals(
    model: Specification, classes: np.ndarray, eta: np.ndarray, covariance: np.ndarray, rng: np.random.Generator
) -> Rivals:
    """Networks shaped as the model would shape them near `eta`, were they nearly empty or nearly complete."""
    network, table = model.network, model.free_dyads
    ties, possible = round(table.counts[table.signs < 0].sum()), round(table.counts.sum())
    first, second, dyads = class_dyads(network, classes)

    def by_class(log_odds: np.ndarray) -> np.ndarray:
        table = np.zeros((classes.max() + 1,) * 2)
        table[first, second] = log_odds
        return table if network.directed else table + np.triu(table, 1).T

    when_full = change_statistics(model.terms, _complete(model), dyads)
    direction = covariance @ when_full.mean(0)
    denser = eta + 4 * direction / np.sqrt(max(when_full.mean(0) @ direction, 1e-12))
    when_empty = change_statistics(model.terms, to_graph(network, network.ties[:0]), dyads)
    least = min(2 * ties + 1, (ties + possible + 1) // 2)
    sparse = _family(model, classes, by_class(when_empty @ eta), (0, least - 1), rng)
    dense = _family(model, classes, by_class(when_full @ denser), (least, possible), rng)
    return Rivals(*map(np.concatenate, zip(sparse, dense, strict=True)))


def _complete(model: Specification) -> Bitset:
    network, nodes = model.network, np.arange(padded_size(model.network.n_nodes))
    adjacency = possible_ties(network, nodes[:, None], nodes) & (nodes < network.n_nodes)
    adjacency[network.n_nodes :] = False
    if (free := model.constraints.free) is not None:
        adjacency[: len(free), : len(free)] &= free | matrix(network, network.ties)
    return Bitset.from_matrix(adjacency if network.directed else adjacency | adjacency.T, network.directed)


def _family(
    model: Specification, classes: np.ndarray, log_odds: np.ndarray, sizes: tuple[int, int], rng: np.random.Generator
) -> Rivals:
    """The distributions with `log_odds` plus some shift whose number of ties is within `sizes`.

    Adding dyads in the order of their latent logistic thresholds passes through a draw from every one of them.
    """
    network, width, possible = model.network, len(log_odds), round(model.free_dyads.counts.sum())
    draws: list[tuple[np.ndarray, np.ndarray]] = []
    shifts, work = None, 0
    while len(draws) < 8 and work < 40_000:
        pieces, dyad_counts = [], np.zeros(log_odds.size)
        for dyads in all_dyads(network, model.constraints.free):
            cell = classes[dyads[:, 0]] * width + classes[dyads[:, 1]]
            dyad_counts += np.bincount(cell, minlength=log_odds.size)
            threshold = rng.logistic(size=len(dyads)) - log_odds.flat[cell]
            near = (threshold < _REACH) | (possible <= _EXACT_TIES)
            pieces.append((dyads[near].astype(np.int32), threshold[near], log_odds.flat[cell[near]]))
        dyads, threshold, own_odds = map(np.concatenate, zip(*pieces, strict=True))
        order = np.argsort(threshold)
        if shifts is None:
            shifts = _shifts(threshold[order], *sizes, possible)
            log_z = np.logaddexp(0, log_odds.ravel()[dyad_counts > 0] + shifts[:, None]) @ dyad_counts[dyad_counts > 0]
        counts = np.searchsorted(threshold[order], shifts)
        order = order[: counts.max(initial=0)]
        odds_present = np.append(0, np.cumsum(own_odds[order]))[counts] + counts * shifts
        surprise = log_z - odds_present
        draws.append((features(_excess_along(model, dyads[order], counts)), surprise))
        work += network.n_dyads
    return Rivals(*(np.mean(part, axis=0) for part in zip(*draws, strict=True)))


def _shifts(thresholds: np.ndarray, least: int, most: int, every: int) -> np.ndarray:
    """Shifts whose tie counts are spread geometrically, away from the empty and from the complete network."""
    spread = np.append(0, np.geomspace(1, every, 60)).round()
    counts = np.unique([spread, every - spread]).astype(int)
    counts = counts[(counts >= least) & (counts <= min(most, len(thresholds)))]
    edges = np.concatenate([thresholds[:1] - 20, thresholds, thresholds[-1:] + 20]) if len(thresholds) else [-20, -20]
    shifts = np.array([(edges[count] + edges[count + 1]) / 2 for count in counts])
    return shifts if len(thresholds) == every else np.minimum(shifts, _REACH)


def _excess_along(model: Specification, ties: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The excess statistics of the networks made of the fixed ties and the first `counts` of `ties`."""
    if (free := model.constraints.free) is not None:
        fixed = model.network.ties[~free[tuple(model.network.ties.T)]]
        ties, counts = np.vstack([fixed, ties]), counts + len(fixed)
    rank, exact = np.arange(len(ties)), max(_EXACT_TIES, 4 * model.network.n_ties)
    stride = 2 ** np.log2(np.maximum(2 * rank // exact, 1)).astype(int)
    wanted = rank % stride == 0
    added = increments(model.terms, model.network, ties, wanted)
    totals = np.vstack([0 * model.empty, np.cumsum(added * stride[wanted, None], axis=0)])
    # The last increment sampled stands for a whole stride, of which only a part may be within the count.
    done = np.searchsorted(rank[wanted], counts)
    beyond = np.append(0, (rank + stride)[wanted])[done] - counts
    return model.empty - model.observed + totals[done] - beyond[:, None] * np.vstack([0 * model.empty, added])[done]
