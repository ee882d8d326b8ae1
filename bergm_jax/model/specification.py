"""A checked model on the host: its terms, observed statistics, prior, taper and constraints."""

import copy
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.model.coefficients import (
    INFINITE,
    Coefficients,
    build_coefficients,
    coefficient_names,
    finite_stand_ins,
    with_summary,
)
from bergm_jax.model.constraint_text import build_constraints
from bergm_jax.model.density import Natural, Statistics, Theta
from bergm_jax.model.factorised import Factorised, by_pair, by_tie
from bergm_jax.model.formula import build_blocks
from bergm_jax.model.identification import check_identified, listing, unvarying
from bergm_jax.model.neighbourhood import pseudo_likelihood
from bergm_jax.model.prior import Prior, build_prior, frozen, is_by_place
from bergm_jax.model.statistics import increments
from bergm_jax.model.survey import Survey, weighted_dyads
from bergm_jax.model.taper import Taper
from bergm_jax.network import Network
from bergm_jax.network.limits import check_by_dyad, check_size
from bergm_jax.options import by_label, in_order
from bergm_jax.terms import Block


class Specification:
    """`names` are those of the coefficients θ that are estimated, and `statistic_names` those of the statistics.

    They differ where the model has offsets or curved terms; `natural` leads from the one to the other.
    """

    dropped: tuple[str, ...] = ()  # the formula's coefficients that `without` has taken out

    def __init__(
        self,
        formula: str,
        network: Network,
        prior: Any = None,
        taper: Taper | None = None,
        constraints: str | None = None,
        offset: Any = None,
    ) -> None:
        _check_inputs(network, taper)
        self.formula, self.network, self.taper = formula, network, taper
        prior, offset = frozen(prior), copy.deepcopy(by_label(offset) or offset)
        self.given_prior, self.given_constraints, self.given_offset = prior, constraints, offset
        labels, blocks = zip(*build_blocks(formula, network), strict=True)
        self.blocks = [with_summary(block) for block in blocks]
        self.constraints = build_constraints(constraints, network)
        self.completed = self.constraints.completed(network)  # one of the possible networks
        self._mapping = build_coefficients(self.blocks, offset)
        self.names = [name for block in self.blocks if not block.offset for name in coefficient_names(block)]
        self.statistic_names = [name for block in self.blocks for name in block.names]
        self.terms = tuple(block.term for block in self.blocks)
        self.dependent = self._per_statistic([block.dependent for block in self.blocks])
        self.reciprocal = self._per_statistic([block.reciprocal for block in self.blocks])
        last = [np.arange(len(block.names)) == len(block.names) - 1 for block in self.blocks]
        curved = self._per_statistic([block.curve is not None for block in self.blocks])
        self.shown = ~(curved & np.concatenate(last))  # the statistics that R has too
        self.holdable = ~(curved & self.shown) & ~self._per_statistic([block.offset for block in self.blocks])
        self._taperable = self.holdable  # those of dropped coefficients stay here, since a taper may name them
        self.empty = self._per_statistic([block.empty for block in self.blocks]).astype(float)
        self.observed = self.statistics(network.ties)
        self._labels = self._per_statistic(labels)
        self._mapping, self.tau = self._tapered(self._mapping)
        if prior is not None:
            build_prior(prior, self.names, np.zeros(len(self.names)), np.ones(len(self.names)), self.decays)

    def _per_statistic(self, per_block: Any) -> np.ndarray:
        return np.concatenate([np.broadcast_to(x, len(b.names)) for x, b in zip(per_block, self.blocks, strict=True)])

    def _tapered(self, mapping: Coefficients) -> tuple[Coefficients, np.ndarray]:
        """`mapping`, with any centre that the taper fixes in place of its own; and τ."""
        tau, centre, held = np.zeros(len(self.observed)), self.observed + mapping.centre, self._taperable
        if self.taper is None:
            return mapping, tau
        names = np.array(self.statistic_names)[held].tolist()
        centre[held] = self.taper.centred(names, centre[held])
        tau[held] = self.taper.strengths(names, self._labels[held].tolist(), self.dependent[held], centre[held])
        return mapping.centred(centre - self.observed), tau * self.holdable

    @property
    def decays(self) -> list[str]:
        return [self.names[curve.decay.argmax()] for curve in self._mapping.curves]

    def statistics(self, ties: np.ndarray) -> np.ndarray:
        return self.empty + increments(self.terms, self.network, ties).sum(0)

    def table(self, statistics: np.ndarray) -> pd.DataFrame:
        """Rows of statistics as users see them."""
        return pd.DataFrame(statistics[:, self.shown], columns=np.array(self.statistic_names)[self.shown].tolist())

    @property
    def mapping(self) -> Coefficients:
        if np.isnan(self._mapping.offset).any():
            missing = [name for block in self.blocks if block.offset for name in coefficient_names(block)]
            raise InputError(f"Give the coefficient of {listing(missing)} with Model(..., offset=[...]).")
        return self._mapping

    def natural(self, theta: Theta, tau: Statistics | None = None) -> Natural:
        """The natural parameters at `theta`, under the model's own taper or under `tau`. Leading axes are kept."""
        return self.mapping.natural(theta, self.tau if tau is None else tau)

    def with_mapping(self, mapping: Coefficients) -> "Specification":
        """The same model with other offsets, or with its taper centred elsewhere."""
        other = copy.copy(self)
        other._mapping, other.tau = self._tapered(mapping)
        return other

    def untapered(self) -> "Specification":
        other = copy.copy(self)
        other.taper, other.tau = None, 0 * self.tau
        return other

    @cached_property
    def constant(self) -> tuple[str, ...]:
        """The coefficients that a fit drops, because their statistics cannot vary.

        There are none if that would leave no coefficient, or a prior with a place for each. Such a model is refused.
        """
        rows, jacobian = self.pseudo_likelihood.rows(), self.mapping.jacobian(self.start)
        if not len(rows) or is_by_place(self.given_prior):
            return ()
        still = unvarying(self.terms, self.network, rows, jacobian, self.constraints, lambda: self.free_dyads)
        for curve in self._mapping.curves:
            still[curve.decay > 0] &= still[curve.coefficient > 0]
        return () if still.all() else tuple(np.array(self.names)[still].tolist())

    def without(self, dropped: tuple[str, ...]) -> "Specification":
        """The model whose `dropped` coefficients are 0, and not among `names`. It keeps their statistics."""
        if not dropped:
            return self
        other, kept = copy.copy(self), ~np.isin(self.names, dropped)
        for cached in ("constant", "start", "_by_dyad", "prior", "default_prior"):
            vars(other).pop(cached, None)
        other.dropped, other.names = dropped, [name for name in self.names if name not in dropped]
        other._mapping = self._mapping.among(kept)
        is_idle = np.concatenate(
            [np.broadcast_to(_is_among(block, dropped), len(block.names)) for block in self.blocks]
        )
        other.holdable, other.dependent, other.tau = (x * ~is_idle for x in (self.holdable, self.dependent, self.tau))
        return other if other.tau.any() else other.untapered()

    def by_coefficient(self, values: np.ndarray) -> np.ndarray:
        """Values for the statistics, along the last axis, as values for the coefficients of the same names; else 0."""
        return values @ np.equal.outer(self.statistic_names, self.names)

    def coefficients(self, theta: Any, infinite: bool = False) -> np.ndarray:
        """A user's coefficients as a vector: they may come in order or by name, and lack those that a fit drops.

        If they may be `infinite`, such ones are replaced by finite ones with the same effect.
        """
        values = in_order(theta, self.names, "theta")
        try:
            vector = np.atleast_1d(np.asarray(values, float))
        except (TypeError, ValueError):
            vector = np.array([np.nan])
        if len(vector) < len(self.names) and len(vector) + len(self.constant) == len(self.names):
            fitted = self.without(self.constant)
            return fitted.coefficients(theta, infinite) @ np.equal.outer(fitted.names, self.names)
        if infinite and vector.shape == (len(self.names),) and np.isinf(vector).any():
            if np.isinf(vector[np.isin(self.names, self.decays)]).any():
                raise InputError("A decay must be finite.")
            rows = self.pseudo_likelihood.rows() @ self.mapping.jacobian(self.start).T
            vector = finite_stand_ins(vector, self.names, rows)
        if vector.shape != (len(self.names),) or not np.isfinite(vector).all():
            raise InputError(f"theta needs one finite number for each of {', '.join(self.names)}.")
        return vector

    @cached_property
    def start(self) -> np.ndarray:
        """Coefficients to start from: 0, but with each curved term switched on, so that its decay matters."""
        guesses: dict[str, float] = {}
        for curve in (block.curve for block in self.blocks if block.curve is not None):
            guesses |= {curve.names[0]: 0.1, curve.names[1]: max(curve.start, 0.1)}
        return np.array([guesses.get(name, 0.0) for name in self.names])

    @cached_property
    def survey(self) -> Survey | None:
        """The sample that stands for all dyads, if they are many."""
        return Survey.of(self.network, self.blocks) if self.constraints.free is None else None

    @property
    def tabulated(self) -> np.ndarray:
        """The dyad-independent statistics whose sums over the dyads are exact, and not estimated from a sample."""
        return ~self.dependent if self.survey is None else self._per_statistic(self.survey.exact)

    @cached_property
    def pseudo_likelihood(self) -> Factorised:
        """As a function of η."""
        return pseudo_likelihood(self.terms, self.network, self.completed, self.constraints, self.survey)

    @cached_property
    def free_dyads(self) -> Factorised:
        """One factor for each dyad that may vary, observed or not, whatever the constraints on degrees."""
        if self.constraints.is_dependent or len(self.network.missing):
            return by_tie(self.terms, self.network, weighted_dyads(self.network, self.constraints.free, self.survey))
        return self.pseudo_likelihood

    @property
    def n_observed_dyads(self) -> int:
        """The number of dyads that are observed and not fixed."""
        return round(self.free_dyads.counts.sum()) - self.constraints.is_free(self.network.missing).sum()

    @cached_property
    def units(self) -> np.ndarray:
        """The least that one move changes each statistic by, if that is more than 1."""
        sizes = np.abs(self.pseudo_likelihood.rows())
        return np.maximum(np.where(sizes.any(0), np.where(sizes > 0, sizes, np.inf).min(0, initial=np.inf), 1), 1)

    @property
    def exact_likelihood(self) -> Factorised | None:
        """The likelihood as a function of θ, if it is a product over dyads."""
        return None if self._by_dyad is None else self._by_dyad.through(self.mapping.linear, self.mapping.offset)

    @cached_property
    def _by_dyad(self) -> Factorised | None:
        if self.tau.any() or self.constraints.is_dependent or (self.dependent & ~self.reciprocal).any():
            return None
        if self.tabulated.all():
            return self.pseudo_likelihood
        is_whole = self.constraints.free is None and not len(self.network.missing) and self.survey is None
        return by_pair(self.terms, self.network) if is_whole else None

    @cached_property
    def prior(self) -> Prior:
        given = self.given_prior
        return self._prior(
            {k: given[k] for k in given if k not in self.dropped} if isinstance(given, Mapping) else given
        )

    @cached_property
    def default_prior(self) -> Prior:
        return self._prior(None)

    def _prior(self, given: Any) -> Prior:
        centres, units = np.zeros(len(self.observed)), np.ones(len(self.observed))
        for k in np.flatnonzero(self._per_statistic([block.covariate for block in self.blocks])):
            centres[k], units[k] = self.free_dyads.spread(int(k))
        linear = self._mapping.linear
        return build_prior(given, self.names, linear @ centres, 1 + linear @ (units - 1), self.decays)

    def check_identified(self) -> None:
        """Refuse what could not be fitted, before any long work."""
        rows, offset = self.pseudo_likelihood.rows(), self.mapping.offset
        if not self.names:
            raise InputError("Every term is an offset, so there is nothing to estimate.")
        if not len(rows):
            raise InputError("No observed tie could be otherwise under these constraints, so there is nothing to fit.")
        for k in np.flatnonzero((np.abs(offset) >= INFINITE) & (rows * offset > 0).any(0))[:1]:
            raise InputError(f"The observed network is impossible with an infinite {self.statistic_names[k]}.")
        check_identified(
            self.names, self.terms, self.network, rows, self.mapping.jacobian(self.start), self.constraints
        )


def _is_among(block: Block, coefficients: tuple[str, ...]) -> np.ndarray:
    """Whether each of the block's statistics, or all of them at once, belong to one of these `coefficients`."""
    return np.isin(block.names if block.curve is None else block.curve.names[0], coefficients)


def _check_inputs(network: Network, taper: Taper | None) -> None:
    if not isinstance(network, Network):
        raise InputError(
            f"The network is a {type(network).__name__}. Make a Network with read_network or a Network.from_ method."
        )
    if not isinstance(taper, Taper | None):
        raise InputError(f"taper must be a Taper, such as Taper(r=2); not {taper!r}.")
    if network.n_dyads == 0:
        raise InputError("The network has no pair of nodes that could be tied.")
    check_size(network)
    if len(network.missing):
        check_by_dyad(network, "A model with unobserved dyads", "Model a part of the network.")
