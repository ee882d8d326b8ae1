"""Maximum likelihood by simulation, tapered or not."""

import equinox as eqx
import numpy as np

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.coordinates.taper import LOG_R, Profile, faint_prior, mode_of
from bergm_jax.infer.estimate.mple import FAR, Maximum, maximise_factorised, recession_candidates
from bergm_jax.infer.estimate.taper import interpret
from bergm_jax.infer.likelihood.sources import source_of
from bergm_jax.infer.normaliser.mbar import MbarSample
from bergm_jax.infer.normaliser.path_sampling import log_likelihood
from bergm_jax.infer.normaliser.refinement import GrowingSample, Need, refine
from bergm_jax.infer.pilot.mode import find_mode
from bergm_jax.infer.pilot.regime import Pilot, Regime, degeneracy, prepare
from bergm_jax.model.density import natural
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification
from bergm_jax.model.taper import rescaled

# Independent networks, which put the Monte Carlo error at 2% of a standard error and that of a kurtosis at 0.1.
_NETWORKS = 2500
# Where those would take more steps than this, as few are enough as put that error at 5%.
_STEPS, _LEAST_NETWORKS = 30_000_000, 400
_LONGEST, _LEAST_GROWTH = 2, 1.5  # posterior sds that the design points move in a round, and its factor on the sample
# The values of r at which the error is judged. At the median one it must be the first so many times smaller than for a
# fixed r, since their estimates are compared; at the worst it may be the second so many times larger.
_JUDGED, _FOR_R, _WORST = 5, 2, 10
_SHIFT = 0.1  # standard errors, by which another phase's slope may move an estimate before it is refused


def mle(model: Specification, rng: np.random.Generator) -> Maximum:
    """The exact maximum if dyads are independent, else the Monte Carlo one (Geyer and Thompson 1992)."""
    if model.exact_likelihood is not None:
        return maximise_factorised(model.exact_likelihood, model.names, "MLE")
    infinite = _infinite_direction(model, rng)
    model, prior = _at_the_limit(model, infinite)
    r = np.exp(LOG_R) if model.taper is not None and model.taper.is_estimated else None
    pilot, mbar, profile = _simulate(model, prior, r, rng)
    chosen = None if r is None else profile.best(int(np.count_nonzero(model.tau)))
    tau = model.tau if chosen is None else rescaled(model, chosen)
    mode = mode_of(model, prior, mbar, tau, profile.modes[len(profile.modes) // 2].centre)
    at = model.natural(mode.centre, tau)
    if pilot.search is not None and pilot.regime is Regime.CUT_OFF:
        moves = _SHIFT * mode.covariance / np.sqrt(np.diag(mode.covariance))[:, None]
        around = model.natural(mode.centre + np.vstack([moves, -moves]), tau)
        if pilot.normaliser(mbar).cut(around).max() > _SHIFT**2:
            raise degeneracy(model, mode.centre, pilot.search.winner(at))
    springs = np.maximum(np.split(pilot.mode.natural, 2)[1] - tau, 0)
    held = at + natural(2 * springs * pilot.mode.data, springs)
    value, error = log_likelihood(pilot.simulator, mbar, at, held, pilot.mode.trace.time)
    tapering = interpret(model, mbar, mode.centre, tau) if model.tau.any() else None
    return Maximum("MLE", mode.centre + FAR * infinite, infinite, mode.covariance, value, error, chosen, tapering)


def taper_path(model: Specification, r: np.ndarray, rng: np.random.Generator) -> list[Maximum]:
    """The estimate at each r, all from one MBAR sample, without log-likelihoods."""
    infinite = _infinite_direction(model, rng)
    model, prior = _at_the_limit(model, infinite)
    _, mbar, profile = _simulate(model, prior, r, rng)
    return [
        Maximum("MLE", mode.centre, infinite, mode.covariance, np.nan, 0, own, interpret(model, mbar, mode.centre, tau))
        for own, mode, tau in zip(r, profile.modes, rescaled(model, r), strict=True)
    ]


def _simulate(
    model: Specification, prior: Prior, r: np.ndarray | None, rng: np.random.Generator
) -> tuple[Pilot, MbarSample, Profile]:
    """An MBAR sample that is worth enough at the estimate, or at the estimates for all `r` taken together."""
    taus = model.tau[None] if r is None else rescaled(model, r)
    # The search is steadier under the default prior, which also keeps a decay positive.
    pilot = prepare(model, model.default_prior, rng, min(1, (taus.sum(1) / max(model.tau.sum(), 1e-300)).min() or 1))
    theta = model.default_prior.evaluate(pilot.points)[0]
    centres, spread = np.tile(theta.mean(0), (len(taus), 1)), theta.std(0)
    sample, source = GrowingSample(), source_of(pilot, model.default_prior, taus)

    def draw(count: int) -> np.ndarray:
        rows = np.linspace(0, len(taus) - 1, count).round().astype(int)
        return model.natural(centres[rows], taus[rows])

    is_dear = pilot.is_one_chain and r is None
    wanted = np.clip(_STEPS / pilot.trace.time, _LEAST_NETWORKS, _NETWORKS) if is_dear else _NETWORKS
    profiles: list[Profile] = []

    def needs() -> list[Need]:
        if (mbar := sample.mbar) is None:
            return [sample.need(source(draw))]
        profiles.append(profile := Profile.of(model, prior, mbar, centres[0], r))
        steps = np.array([mode.centre for mode in profile.modes]) - centres
        centres[:] += steps / np.maximum(np.abs(steps / spread).max(1, keepdims=True) / _LONGEST, 1)
        rows = np.unique(np.linspace(0, len(taus) - 1, _JUDGED).round().astype(int))
        errors = [_relative_variance(model, mbar, profile, row) for row in rows]
        shortfall = float(wanted * np.median(errors) * (1 if r is None else _FOR_R))
        is_enough = shortfall <= 1 and max(errors) < _WORST / wanted
        return [] if is_enough else [sample.need(source(draw), max(shortfall, _LEAST_GROWTH))]

    if refine(needs) or sample.mbar is None:
        raise ConvergenceError(
            "The simulations did not settle on a maximum of the likelihood, which may not exist."
            " Use fit(), whose prior keeps every coefficient finite."
        )
    return pilot, sample.mbar, profiles[-1]


def _relative_variance(model: Specification, mbar: MbarSample, profile: Profile, row: int) -> float:
    """The largest Monte Carlo variance of a coefficient, over its squared standard error."""
    mode, tau = profile.modes[row], np.split(profile.natural[row], 2)[1]
    # A small move along a column of the covariance turns the sensitivity of log Z into that of the estimate.
    moves = 0.05 * mode.covariance / np.sqrt(np.diag(mode.covariance))[:, None]
    points = model.natural(np.vstack([mode.centre + moves, mode.centre - moves]), tau)
    sensitivity, concentration = mbar.sensitivity(points, np.vstack([np.eye(len(moves)), -np.eye(len(moves))]) / 0.1)
    return max(mbar.variance(sensitivity).max(), concentration.max())


def _infinite_direction(model: Specification, rng: np.random.Generator) -> np.ndarray:
    """A direction of θ in which no network is more extreme than the data; zero if there is none.

    No single move may lead further, which is quick to test, and then no simulated network either.
    """
    linear = model.mapping.linear
    rows = model.pseudo_likelihood.rows() @ linear.T
    candidates = recession_candidates(rows)
    if not candidates:
        return np.zeros(len(model.names))
    simulator, held = find_mode(model, model.default_prior, rng)
    # Any network will do as a counter-example, and they are commoner where the direction is not yet pressed.
    theta = model.default_prior.evaluate(held.posterior.centre)[0]
    eased = [theta, *(theta - max(theta @ each / (each @ each), 0) * each / 2 for each in candidates)]
    at = model.natural(np.array(eased), np.split(held.natural, 2)[1])
    sample = (
        np.concatenate(simulator.run([simulator.start()] * len(at), at, int(held.trace.time), 256).excess) @ linear.T
    )
    return sum((each for each in candidates if (sample @ each).max() < 1e-3), np.zeros(len(model.names)))


def _at_the_limit(model: Specification, infinite: np.ndarray) -> tuple[Specification, Prior]:
    """The model on the networks that are as extreme as the data, and a prior that only settles what they cannot."""
    prior, mapping = faint_prior(model), model.mapping
    if not infinite.any():
        return model, prior
    offset = mapping.offset + FAR * infinite @ mapping.linear
    pinned = np.diag(1 / np.where(infinite != 0, infinite, np.inf))[infinite != 0] * 1e-2
    limit = model.with_mapping(eqx.tree_at(lambda own: own.offset, mapping, offset))
    return limit, Prior(np.vstack([prior.standardise, pinned]), np.zeros(()))
