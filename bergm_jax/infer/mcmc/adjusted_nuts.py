"""NUTS on one network's adjusted pseudo-likelihood, refitted at its own draws until it passes the score check."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.approximation.importance import moments
from bergm_jax.infer.coordinates.joint import Density, Frame, OneNetwork
from bergm_jax.infer.likelihood.scores import PAIRS, Estimate, ScoreCheck, Scores
from bergm_jax.infer.mcmc.base import SamplerError
from bergm_jax.infer.mcmc.nuts import WINDOW, Nuts
from bergm_jax.infer.normaliser.adjusted import Adjusted, PseudoLikelihood
from bergm_jax.infer.normaliser.base import Link
from bergm_jax.infer.normaliser.refinement import MOST_GROWTH, Work, refine
from bergm_jax.infer.normaliser.table import Table, Tabulated, with_spare_bounds
from bergm_jax.infer.pilot.regime import Pilot
from bergm_jax.infer.problem import SingleProblem
from bergm_jax.model.density import LogValue, Natural, Numbers, features
from bergm_jax.runtime import monitor
from bergm_jax.runtime.batching import grouped, joined
from bergm_jax.simulate.mixing import Trace

# From so many, it is quicker than a simulated likelihood, whose cost grows fast with their number.
LEAST_COEFFICIENTS = 10
MOST_COEFFICIENTS = 200  # with which the least squares hold arrays of 160 MB
# Design points in the first round and in a final sample: so many, or so many for each coefficient. With five for each,
# the noise in the curvature widens an sd by about 1%.
_FIRST, _LEAST = (64, 2), (128, 5)
_BUDGET = 3  # design points for each effective draw, past which Langevin dynamics would be about as quick
_DRAW_COST = 3000  # of an effective draw by NUTS, in steps of the network chain
_MARGINS = 0.25, 1.0  # the least and the most by which the simulations outdo the wanted ESS
# The share of a variance that the chains' lag may add, and that a misfit may need put back. Either leaves an sd about
# 5% off. Monte Carlo error covers that up to an ESS of 1,000, and a greater ESS narrows them.
_LAG, _MISFIT, _ESS = 0.1, 0.25, 1000
_UNSURE = 0.04  # the error of a misfit. A greater one shows that a few points in a tail sway the fit.
_MOST_BURN = 6  # autocorrelation times
# Design points stand for the posterior if each coefficient's median is within so many sds of its own, and the log of
# each sd within as much; and if their mean log density, which shows a slight widening of all, is within so many sds.
# At twice that they are dropped.
_STRAYED = 0.5, 0.3
_TRUSTED = 1.5  # sds from the last design points, past which a fit is not followed in one round
# Sds of a residual, which mean that a rare level's tie is left over from the last point; and that a chain has left for
# another phase. Otherwise the largest is 2 to 5.
_LEFT_OVER, _RUNAWAY = 10.0, 40.0
_COMPLETIONS = 512  # of the data, that stand for them all in placing another phase
_REMEDY = 'Use method="auto".'


class _AllNetworks(NamedTuple):
    """With unobserved dyads the scores show only a ratio of two sums. Other phases are set against the first alone."""

    ratio: Adjusted
    completions: Table  # the second, roughly; it cancels wherever no other phase weighs

    @property
    def features(self) -> Float[Numbers, "statistics factors"]:
        return self.ratio.features

    def __call__(self, natural: Natural) -> LogValue:
        return self.ratio(natural) + self.completions(natural)


class AdjustedNuts(Nuts):
    def __init__(self, problem: SingleProblem) -> None:
        model, (rng, ess, chains, _) = problem.model, problem.request
        self._pilot, self._model, self._linear = problem.pilot, model, model.mapping.linear
        time = _check_suited(self._pilot).time
        self._wanted = ess * (1 + np.clip(np.sqrt(_DRAW_COST / time), *_MARGINS))
        self._least = max(_LEAST[0], _LEAST[1] * len(model.names))
        self._most = max(_BUDGET * ess, MOST_GROWTH * self._least)
        self._strictness = np.sqrt(max(ess / _ESS, 1))
        self._burn = 1 + np.log(self._strictness) / 2  # since a chain forgets as exp(−2 t / T)
        eta = np.split(self._pilot.free.natural, 2)[0]
        pseudo = PseudoLikelihood.around(model, eta, rng)
        self._adjusted = Adjusted.matched(pseudo, self._linear, eta, self._pilot.free.likelihood[1])
        self._scores: Scores | None = None
        self._check: ScoreCheck
        self._rounds = 0
        super().__init__(self._density(), Frame(*moments(self._pilot.points), np.ones(0)), chains, rng)

    def _density(self) -> Density:
        return Density(OneNetwork(self._model.prior), grouped([self._log_normaliser()]))

    def _log_normaliser(self) -> Tabulated:
        pilot, link = self._pilot, Link(self._model.mapping, self._model.tau)
        own: Any = self._adjusted
        given = None
        if pilot.given is not None and pilot.phases is not None:
            completions = features(pilot.given.sample[:: 1 + len(pilot.given.sample) // _COMPLETIONS])
            own = _AllNetworks(own, given := Table.of_networks(completions, -completions @ pilot.free.natural))
        return Tabulated(own, with_spare_bounds(pilot.phases_beside(own)), given, link)

    def warm_up(self) -> None:
        if refine(self._needs):
            raise SamplerError(f"The adjusted pseudo-likelihood did not settle. {_REMEDY}")
        self.advance(WINDOW, adapting=True)

    def _needs(self) -> list[Work]:
        draws, scores = np.concatenate(self.explore().positions), self._scores
        design = self._pilot.points if scores is None else np.concatenate(scores.positions[0])
        if scores is None:
            count = max(_FIRST[0], _FIRST[1] * draws.shape[1])
        elif self._rounds == 1 or (gap := self._gap(design, draws)) > 2:
            count, scores = self._least, None
        elif gap > 1:
            count = scores.count // 2
        elif _is_beyond((check := self._check).lag, _LAG / self._strictness):
            count, scores, self._burn = scores.count, None, 2 * self._burn
            monitor.decide("lengthen the burn-in", f"the chains' lag widens a variance by {check.lag.value.max():.0%}")
        elif not (count := self._shortage(scores, check)):
            return []
        if count + (0 if scores is None else scores.count) > self._most or self._burn > _MOST_BURN:
            raise SamplerError(f"The simulated scores are too noisy to adjust the pseudo-likelihood by. {_REMEDY}")
        count = PAIRS * -(-count // PAIRS)
        if count > len(draws):
            draws = np.vstack([draws, *self.advance(-(-count // len(self.positions))).positions])
        (middle, width), last = _middle_and_width(draws), np.median(design, axis=0)
        held_back = max(1 - _TRUSTED / np.abs((middle - last) / width).max(), 0) * (middle - last)
        return [partial(self._simulate, self.rng.permutation(draws)[:count] - held_back, scores)]

    def _gap(self, design: np.ndarray, draws: np.ndarray) -> float:
        """Under 1 if the design points stand for these draws."""
        (middle, width), theirs = map(_middle_and_width, (draws, design))
        theta, log_prior = self._model.prior.evaluate(np.vstack([draws, design]))
        own, other = np.split(log_prior - self._log_normaliser()(theta), [len(draws)])
        moved = np.abs([(theirs[0] - middle) / width, np.log(theirs[1] / width)]).max()
        return max(moved / _STRAYED[0], abs(other.mean() - own.mean()) / own.std() / _STRAYED[1])

    def _shortage(self, scores: Scores, check: ScoreCheck) -> int:
        """The design points that are still needed, for the ESS or to be sure of the fit."""
        (misfit, error), most = check.misfit, _MISFIT / self._strictness ** (2 / 3)
        worst, self.shared_ess = int(np.argmax(misfit)), check.ess
        share, name = f"{misfit[worst]:.0%} ± {error[worst]:.0%}", self._model.names[worst]
        finding = f"the worst misfit is {share} of the variance of {name}"
        shortfall = max(self._wanted / check.ess.min(), (error.max() / _UNSURE) ** 2)
        if _is_beyond(check.misfit, most) or (shortfall <= 1 and misfit[worst] > most):
            raise SamplerError(f"The adjusted pseudo-likelihood fails the score check: {finding}. {_REMEDY}")
        if shortfall <= 1:
            monitor.decide("pass the score check", f"at {scores.count:,} design points {finding}")
            return 0
        return int(scores.count * np.clip(1.15 * shortfall - 1, 0.25, MOST_GROWTH))

    def _simulate(self, positions: np.ndarray, kept: Scores | None) -> bool:
        monitor.stage("simulating networks", 2 * (2 + self._burn) * len(positions) * self._pilot.trace.time)
        model, pseudo = self._model, self._adjusted.pseudo
        if kept is None:
            centre = model.natural(model.prior.evaluate(np.median(positions, axis=0))[0])
            pseudo = PseudoLikelihood.around(model, np.split(centre, 2)[0], self.rng)
        new = Scores.simulate(self._pilot, pseudo, positions, self._burn)
        scores = new if kept is None else joined([kept, new], 2)
        adjusted, check = scores.fitted(pseudo, self._linear)
        if check.furthest > _LEFT_OVER and 2 * self._burn <= _MOST_BURN:
            self._burn *= 2
            monitor.decide("lengthen the burn-in", f"a score lies {check.furthest:.0f} sds from its fit")
            return self._simulate(positions, kept)
        if not check.furthest < _RUNAWAY:
            raise SamplerError(f"The network chain left the data behind. {_REMEDY}")
        self._scores, self._adjusted, self._check, self._rounds = scores, adjusted, check, self._rounds + 1
        self.density = self._density()
        monitor.stage("warming up")
        return True

    def settings(self) -> dict[str, Any]:
        assert self._scores is not None
        return {"design_points": self._scores.count}


def _check_suited(pilot: Pilot) -> Trace:
    """The pilot's trace, if an adjusted pseudo-likelihood can stand for this likelihood."""
    model, trace = pilot.simulator.model, pilot.only_chain("an adjusted pseudo-likelihood")
    rows = model.pseudo_likelihood.rows() @ model.mapping.linear.T
    if np.linalg.matrix_rank(rows / (np.abs(rows).max(0) + 1e-300)) < len(model.names):
        raise SamplerError(f"The pseudo-likelihood does not depend on every coefficient. {_REMEDY}")
    return trace


def _is_beyond(estimate: Estimate, tolerance: float) -> bool:
    return bool((estimate.value - 2 * estimate.error > tolerance).any())


def _middle_and_width(draws: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A normal law's mean and sd, from quantiles that serve any tails."""
    low, middle, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=0)
    return middle, (high - low) / 2
