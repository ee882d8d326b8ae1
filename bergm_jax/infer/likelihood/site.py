"""One network's likelihood inside a larger model: exact where it can be, else simulated where the posterior lies."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.errors import BergmError, InputError
from bergm_jax.infer.approximation.laplace import Gaussian
from bergm_jax.infer.likelihood.exact import cheap_likelihood
from bergm_jax.infer.likelihood.sources import source_of
from bergm_jax.infer.likelihood.surrogate import MAX_INVERSE_ESS
from bergm_jax.infer.normaliser.base import Link, LogNormaliser
from bergm_jax.infer.normaliser.design import Draw, Source
from bergm_jax.infer.normaliser.enumeration import enumerate_networks
from bergm_jax.infer.normaliser.mbar import MbarSample
from bergm_jax.infer.normaliser.phases.weights import Bounds, Phases, Profiles
from bergm_jax.infer.normaliser.refinement import MOST_GROWTH, GrowingSample, Need
from bergm_jax.infer.normaliser.table import Parabola, Table, Tabulated, combination
from bergm_jax.infer.pilot.cavity import Cavity
from bergm_jax.infer.pilot.mode import pseudo_mode
from bergm_jax.infer.pilot.regime import Pilot, prepare
from bergm_jax.model.constraints import matrix
from bergm_jax.model.density import features
from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification

_MBAR_STEP = 1024  # MBAR samples are padded to a multiple of this, so that growing one seldom means a new compilation
_CORE = 5.0  # robust sds from the median
_MAX_CELLS = 1 << 20  # of a pseudo-likelihood that is quick enough to guide proposals
_MOVED = 2.0  # squared sds from where a parabola was measured, past which it is measured again

type Points = Float[np.ndarray, "points parameters"]


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Says which network a refusal is about."""
    try:
        yield
    except BergmError as error:
        raise type(error)(f"Network {name}: {error}" if name else str(error)) from None


def check_supported(model: Specification, user: str) -> None:
    """Refuses, by name, a model with nothing to sample, and offsets that have no value."""
    if not len(model.mapping.linear):
        raise InputError(f"Every term is an offset, so {user} has no coefficient to work with.")


class Plan(NamedTuple):
    """How well a likelihood that is not exact must be known."""

    networks: int  # in the MBAR sample, at least
    inverse_ess: float  # at most: the posterior mean of 1 / (networks that carry a point's estimate of Z)
    mbar_limit: float = np.inf  # the parameters past which a corrected pseudo-likelihood stands in for that sample
    one_chain: bool = False  # whether one chain must be able to reach every kind of network that matters
    ess: float = 0  # that all the sites' simulations together must be worth

    @classmethod
    def worth(cls, ess: float) -> "Plan":
        """For tables that stand for the likelihood. A first guess is that two records are worth one draw."""
        return cls(int(2 * ess), MAX_INVERSE_ESS, ess=ess)


class Site:
    """Its parameters are θ, followed by τ if `free_taper`. With `exact` false it is simulated whatever its size."""

    def __init__(
        self, name: str, model: Specification, rng: np.random.Generator, free_taper: bool = False, exact: bool = True
    ) -> None:
        self.name, self.model, self.rng = name, model, rng
        self.link = Link(model.mapping, None if free_taper else model.tau)
        self.size, self.width = len(model.names), self.link.width
        self.pilot: Pilot | None = None
        self._exact = self._exact_table() if exact else None
        self.is_exact, self.sample = self._exact is not None, GrowingSample()
        self._centre = np.zeros(self.width)
        self._source: Callable[[Draw], Source]
        self._covered: Gaussian

    @property
    def mbar(self) -> MbarSample | None:
        return self.sample.mbar

    def _folded(self, rows: np.ndarray, log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Unless the model is curved, features of the parameters themselves, with all that is fixed in the weights."""
        if self.model.mapping.curves:
            return rows, log_weights
        origin = np.zeros(self.width)
        return rows @ self.link.jacobian(origin).T, log_weights + rows @ self.link(origin)

    def _linked(self, own: Table, phases: Phases | None = None, given: Table | None = None) -> Tabulated:
        return Tabulated(own, phases, given, self.link if self.model.mapping.curves else None)

    def _near(self, table: Table, x: np.ndarray) -> tuple[np.ndarray, Quadratic]:
        """The point and the log-likelihood near it, in the parameters that the table's features go with."""
        return (linked := self._linked(table).linked(x)), table.expand(linked)

    def _networks(self, excess: np.ndarray, log_weights: np.ndarray) -> Table:
        return Table.of_networks(*self._folded(features(excess), log_weights))

    def _exact_table(self) -> Tabulated | None:
        model, free = self.model, self.model.constraints.free
        if self.width == self.size and (exact := cheap_likelihood(model)) is not None:
            return Tabulated(Table.of_dyads(exact))
        if model.constraints.is_dependent or (listed := enumerate_networks(model, free)) is None:
            return None
        table = self._networks(listed[0], np.log(listed[1]))
        if not len(model.network.missing):
            return self._linked(table)
        given = enumerate_networks(model, matrix(model.network, model.network.missing) & (free is None or free))
        return given and self._linked(table, given=self._networks(given[0], np.log(given[1])))

    def table(self, plan: Plan) -> Tabulated:
        """The likelihood as it is now known. Until there are simulations, that is from the pseudo-likelihood."""
        if self._exact is not None:
            return self._exact
        make = self._from_mbar if self.width <= plan.mbar_limit else self._from_pseudo_likelihood
        given = None if self.mbar is None or self.mbar.given is None else self._tabulated(self.mbar.given)
        if given is not None and self.width > plan.mbar_limit:
            given = self._blank()._replace(parabola=_parabola(*self._near(given, self._centre)))
        return self._linked(make(), self._phases(), given)

    def _blank(self) -> Table:
        return self._networks(np.zeros((1, len(self.model.observed))), np.zeros(1))

    def _tabulated(self, mbar: MbarSample | None) -> Table:
        table = self._blank() if mbar is None else self._networks(mbar.excess, mbar.log_weights)
        return table.padded(len(table.features), 1, -(-table.features.shape[-1] // _MBAR_STEP) * _MBAR_STEP)

    @cached_property
    def _pseudo_likelihood(self) -> Table:
        own = self.model.pseudo_likelihood
        rows, offset = self._folded(features(own.alternatives), own.offset)
        return Table.of_dyads(own._replace(alternatives=rows, offset=offset))

    def _phases(self) -> Phases:
        phases = None if self.pilot is None or self.mbar is None else self.pilot.normaliser(self.mbar).phases
        bounds, (rows, log_weights, outside) = phases or Phases.none(2 * len(self.model.observed))
        return Phases(Bounds(*self._folded(*bounds)), Profiles(*self._folded(rows, log_weights), outside))

    @cached_property
    def _near_pseudo_mode(self) -> Parabola:
        prior = self.model.default_prior
        mode = np.append(prior.evaluate(pseudo_mode(self.model, prior).centre)[0], self.model.tau)[: self.width]
        return _parabola(*self._near(self._pseudo_likelihood, mode))

    def _level(self) -> Parabola:
        return Parabola.zero(len(self._blank().features))

    def _from_mbar(self) -> Table:
        parabola = self._near_pseudo_mode if self.mbar is None else self._level()
        return self._tabulated(self.mbar)._replace(parabola=parabola)

    def _from_pseudo_likelihood(self) -> Table:
        """As much of it as the simulated curvature has room for, since it knows the skew; the rest is a parabola."""
        from scipy.linalg import eigh

        is_large = self.model.pseudo_likelihood.alternatives.size > _MAX_CELLS
        table = self._blank() if is_large else self._pseudo_likelihood
        if self.mbar is None:
            return table._replace(parabola=self._near_pseudo_mode if is_large else self._level())
        centre, wanted = self._near(self._tabulated(self.mbar), self._centre)
        own = table.expand(centre)
        ridge = np.diag(1e-6 * np.diag(wanted.information + own.information) + 1e-12)
        share = min(1, eigh(wanted.information + ridge, own.information + ridge, eigvals_only=True)[0])
        rest = combination([wanted, own], [1, -share])
        return table._replace(counts=share * table.counts, parabola=_parabola(centre, rest))

    def need(self, points: Points, plan: Plan) -> Need | None:
        """What must be simulated, unless the likelihood is known well enough at these posterior draws."""
        if self.is_exact:
            return None
        with naming(self.name):
            if is_new := not self._covers(self._core(points)):
                points = self._look(self._core(points), plan)
            elif self.cover(points):
                return self.more(points, 0)
        if self.width <= plan.mbar_limit:
            networks = _MBAR_STEP if is_new else self._shortage(points, plan)
            return self.more(points, networks) if networks else None
        shift = self._core(points).mean(0) - self._centre
        if not is_new and shift @ self.table(plan).expand(self._centre).information @ shift < _MOVED:
            return None
        self._centre = self._core(points).mean(0)
        return self.more(self._centre[None], max(_MBAR_STEP, min(4 * self.width, 100) * self.width))

    def cover(self, points: Points) -> bool:
        """Seek other phases as far out as these posterior draws. Says if one was found that cuts some of them off."""
        assert self.pilot is not None
        return self.pilot.cover(self.link(points))

    def source(self, points: Points) -> Source:
        """The latest pilot's, with any plain runs at some of `points`."""
        return naming(self.name)(self._source(lambda count: self.link(self.rng.choice(points, count))))

    def more(self, points: Points, networks: int) -> Need:
        return Need(self.sample, self.source(points), networks)

    def _shortage(self, points: Points, plan: Plan) -> int:
        assert self.mbar is not None
        sample = self.link(points[:: 1 + len(points) // 400])
        inverse_ess = self.mbar.sensitivity(sample, np.zeros((len(sample), 0)))[1].mean()
        wanted = max(plan.networks, len(self.mbar) * min(inverse_ess / plan.inverse_ess, MOST_GROWTH))
        return int(np.ceil(max(wanted - len(self.mbar), 0) / _MBAR_STEP)) * _MBAR_STEP

    def _core(self, points: Points) -> Points:
        """The draws that a normal law can stand for: not those far out in a heavy tail, or along a decay's ridge."""
        low, middle, high = np.quantile(points, [0.16, 0.5, 0.84], axis=0)
        points = points[(np.abs(points - middle) <= _CORE * (high - low) / 2).all(1)]
        for curve in self.model.mapping.curves:
            decays = points[:, : self.size] @ curve.decay
            points = points[(np.quantile(decays, 0.15) <= decays) & (decays <= np.quantile(decays, 0.7))]
        return points

    def _shape(self, theta: np.ndarray) -> Gaussian:
        """The draws' moments. A coefficient that is held fixed is given a spread too small to matter."""
        model, covariance = self.model, np.atleast_2d(np.cov(theta.T))
        information = model.mapping.pull_back(model.pseudo_likelihood.expand)(theta.mean(0)).information
        floor = 1e-6 * np.diag(covariance) + 1e-3 / (1 + np.diag(information))
        return Gaussian(theta.mean(0), np.linalg.cholesky(covariance + np.diag(floor)))

    def _covers(self, points: Points) -> bool:
        """Whether the pilot looked for other phases, and measured the chain's speed, where these draws are."""
        if self.pilot is None:
            return False
        return bool((self._covered.standardise(points[:, : self.size]) ** 2).sum(1).mean() < 2 * self.size + 2)

    def _look(self, points: Points, plan: Plan) -> Points:
        """Run a pilot under the prior that the rest of the model implies. Returns its rough posterior draws."""
        size, model = self.size, copy.copy(self.model)
        model.tau = np.median(np.split(self.link(points), 2, axis=1)[1], axis=0)
        _, gradient, information = self.table(plan).expand(points.mean(0))
        decays = sum((curve.decay for curve in model.mapping.curves), np.zeros(size)) > 0
        own, theta = Quadratic(0.0, gradient[:size], information[:size, :size]), points[:, :size]
        cavity = Cavity.dividing(self._shape(theta), own, decays & (theta.mean(0) > 0))
        theta = cavity.evaluate(self.look_under(cavity, model, plan.one_chain))[0]
        self._covered = self._shape(theta)
        return np.hstack([theta, self.rng.choice(points, len(theta))[:, size:]])

    def look_under(self, prior: Prior, model: Specification | None = None, one_chain: bool = False) -> np.ndarray:
        """Run a pilot. Returns its rough posterior draws, in the prior's coordinates."""
        model = model or self.model
        self.pilot = prepare(model, prior, self.rng)
        if one_chain:
            self.pilot.only_chain("the exchange algorithm")
        self._source = source_of(self.pilot, prior, model.tau[None])
        return self.pilot.points

    def log_normaliser(self) -> LogNormaliser:
        """For many points at once on the host, once it is exact or has been simulated."""
        if self._exact is not None:
            return self._exact
        assert self.mbar is not None and self.pilot is not None
        return self.pilot.normaliser(self.mbar)._replace(link=self.link)

    def error(self, points: Points, quantities: Float[np.ndarray, "points results"]) -> tuple[np.ndarray, np.ndarray]:
        """The variance that the MBAR sample adds to each quantity's posterior mean, in units of its posterior variance;
        and the MBAR sample's inverse importance ESS at each of the posterior draws `points`."""
        assert self.mbar is not None
        loadings = (quantities - quantities.mean(0)) / np.maximum(quantities.std(0), 1e-300) / len(points)
        sensitivity, inverse_ess = self.mbar.sensitivity(self.link(points), loadings)
        return self.mbar.variance(sensitivity), inverse_ess


def _parabola(centre: np.ndarray, likelihood: Quadratic) -> Parabola:
    return Parabola(centre, np.asarray(-likelihood.value), -likelihood.gradient, likelihood.information)
