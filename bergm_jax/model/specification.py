"""A checked model on the host: its terms, observed statistics, prior and taper."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from bergm_jax.errors import InputError, suggest
from bergm_jax.model.factorised import Factorised, by_pair, by_tie
from bergm_jax.model.formula import build_blocks
from bergm_jax.model.identification import check_identified
from bergm_jax.model.prior import Prior, build_prior
from bergm_jax.model.statistics import increments
from bergm_jax.model.taper import Taper
from bergm_jax.network import Network

MAX_NODES = 10_000


class Specification:
    def __init__(self, formula: str, network: Network, prior: Any = None, taper: Taper | None = None) -> None:
        _check_inputs(network, taper)
        self.formula, self.network, self.taper, self.given_prior = formula, network, taper, prior
        labels, self.blocks = zip(*build_blocks(formula, network), strict=True)
        self.names = [name for block in self.blocks for name in block.names]
        self.statistic_names = self.names
        self.terms = tuple(block.term for block in self.blocks)
        self.dependent = self._per_statistic([block.dependent for block in self.blocks])
        self.empty = self._per_statistic([block.empty for block in self.blocks]).astype(float)
        self.observed = self.statistics(network.ties)
        self.tau = np.zeros(len(self.names))
        if taper is not None:
            self.tau = taper.strengths(self.names, self._per_statistic(labels).tolist(), self.dependent, self.observed)
        if prior is not None:
            build_prior(prior, self.names, 0 * self.tau, 1 + 0 * self.tau)

    def _per_statistic(self, per_block: Any) -> np.ndarray:
        return np.concatenate([np.broadcast_to(x, len(b.names)) for x, b in zip(per_block, self.blocks, strict=True)])

    def statistics(self, ties: np.ndarray) -> np.ndarray:
        return self.empty + increments(self.terms, self.network, ties).sum(0)

    def coefficients(self, theta: Any) -> np.ndarray:
        """A user's coefficients as a vector: they may come in order, or by name."""
        if isinstance(theta, Mapping) or (hasattr(theta, "keys") and theta.index.dtype.kind != "i"):
            theta = dict(theta)
            for name in theta:
                if name not in self.names:
                    raise InputError(f"{name!r} is not a coefficient. {suggest(name, self.names)}")
            theta = [theta[name] for name in self.names if name in theta]
        try:
            vector = np.atleast_1d(np.asarray(theta, float))
        except (TypeError, ValueError):
            vector = np.array([np.nan])
        if vector.shape != self.observed.shape or not np.isfinite(vector).all():
            raise InputError(f"theta needs one finite number for each of {', '.join(self.names)}.")
        return vector

    @cached_property
    def pseudo_likelihood(self) -> Factorised:
        return by_tie(self.terms, self.network)

    @cached_property
    def units(self) -> np.ndarray:
        """The least that one tie changes each statistic by, if that is more than 1."""
        sizes = np.abs(self.pseudo_likelihood.rows())
        return np.maximum(np.where(sizes.any(0), np.where(sizes > 0, sizes, np.inf).min(0), 1), 1)

    @cached_property
    def exact_likelihood(self) -> Factorised | None:
        """The likelihood, if it is a product over dyads."""
        if self.tau.any() or any(block.dependent and not block.reciprocal for block in self.blocks):
            return None
        return by_pair(self.terms, self.network) if self.dependent.any() else self.pseudo_likelihood

    @cached_property
    def prior(self) -> Prior:
        centres, units = np.zeros(len(self.names)), np.ones(len(self.names))
        for k in np.flatnonzero(self._per_statistic([block.covariate for block in self.blocks])):
            centres[k], units[k] = self._spread(int(k))
        return build_prior(self.given_prior, self.names, centres, units)

    def _spread(self, k: int) -> tuple[float, float]:
        """A covariate's mean and standard deviation over the dyads; for an indicator, its low value and its step."""
        table = self.pseudo_likelihood
        values = table.rows()[:, k] * table.signs
        if len(levels := np.unique(values)) <= 2:
            low = levels[np.argmin(np.abs(levels))]
            return (low, np.ptp(levels)) if len(levels) == 2 else (0.0, abs(low))
        centre = np.average(values, weights=table.counts)
        return centre, np.sqrt(np.average((values - centre) ** 2, weights=table.counts))

    def check_identified(self) -> None:
        check_identified(self.names, self.terms, self.network, self.pseudo_likelihood.rows())


def _check_inputs(network: Network, taper: Taper | None) -> None:
    if not isinstance(network, Network):
        raise InputError(
            f"The network is a {type(network).__name__}. Make a Network with read_network or a Network.from_ method."
        )
    if not isinstance(taper, Taper | None):
        raise InputError(f"taper must be a Taper, such as Taper(r=2); not {taper!r}.")
    if network.n_dyads == 0:
        raise InputError("The network has no pair of nodes that could be tied.")
    if network.n_nodes > MAX_NODES:
        raise InputError(
            f"The network has {network.n_nodes:,} nodes; the limit is {MAX_NODES:,}. A fit visits every dyad, and"
            f" would need about {16 * network.n_dyads / 1e9:,.1f} GB."
        )
    if len(network.missing):
        raise InputError(
            f"The network has {len(network.missing):,} unobserved dyads, which models do not support."
            " Leave out the nodes that they belong to."
        )
