"""The first look at a model: where its posterior is, how fast its chain mixes, and whether it is degenerate."""

from typing import NamedTuple

import numpy as np

from bergm_jax.errors import DegeneracyError
from bergm_jax.infer.locate import Location, locate, newton, pseudo_mode, tether, wanted_networks
from bergm_jax.infer.path import log_normaliser
from bergm_jax.infer.rivals import Rivals, find_rivals
from bergm_jax.model.density import natural
from bergm_jax.model.identification import listing
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification
from bergm_jax.simulate.mixing import Trace, settle
from bergm_jax.simulate.simulator import Simulator

# A model is degenerate if other phases overrule all but this share of the coefficients that reproduce the data:
# what is left lies more than three standard errors from them.
_LEAST_SHARE = 0.0015
_POINTS = 20_000


class Pilot(NamedTuple):
    simulator: Simulator
    held: Location  # the mode of the tethered model
    rivals: Rivals | None  # those that matter, weighed against Z at `held.natural`
    points: np.ndarray  # rough posterior draws
    trace: Trace | None  # the chain at their centre; None if it does not visit all that matters there


def prepare(model: Specification, prior: Prior, rng: np.random.Generator) -> Pilot:
    start = pseudo_mode(model, prior).centre
    theta = prior.evaluate(start)[0]
    held = locate(Simulator(model, theta, rng), prior, start, model.tau + tether(model, theta))
    simulator = Simulator(model, prior.evaluate(held.posterior.centre)[0], rng)
    points = held.posterior.draw(rng, _POINTS)
    rivals = _serious_rivals(simulator, held, prior.evaluate(points)[0]) if model.dependent.any() else None
    survival = _survival(model, held, rivals, prior.evaluate(points)[0])
    if survival.mean() < _LEAST_SHARE:
        assert rivals is not None
        winner = rivals.features[np.argmax(rivals.bounds(natural(np.split(held.natural, 2)[0], model.tau)))]
        if not model.tau.any() or (winner[: len(theta)][model.dependent] > 0).any():
            raise degeneracy(model, held, winner[: len(theta)])
        return Pilot(simulator, held, rivals, points, None)

    centre = np.average(points, 0, survival) if survival.mean() < 0.99 else held.posterior.centre
    theta = prior.evaluate(centre)[0]
    trace = settle(
        simulator, held.trace.states, natural(theta, model.tau), 1.5 * wanted_networks(model), held.trace.time
    )
    if not trace.mixed or (model.tau.any() and not _is_reached_from_nothing(simulator, theta, trace)):
        return Pilot(simulator, held, rivals, points, None)
    if survival.mean() >= 0.99:
        released = newton(simulator, prior, centre, theta, trace)
        if (released.standardise(centre) ** 2).sum() > 25 + len(centre):
            return Pilot(simulator, held, rivals, points, None)
        points = released.draw(rng, _POINTS)
        survival = _survival(model, held, rivals, prior.evaluate(points)[0])
    return Pilot(simulator, held, rivals, rng.choice(points, 2000, p=survival / survival.sum()), trace)


def _near_data(held: Location, theta: np.ndarray) -> np.ndarray:
    """Roughly the log weight of the networks near the data, against Z at `held.natural`."""
    shift, sample = theta - np.split(held.natural, 2)[0], held.trace.sample
    return shift @ sample.mean(0) + ((shift @ np.atleast_2d(np.cov(sample.T))) * shift).sum(-1) / 2


def _survival(model: Specification, held: Location, rivals: Rivals | None, theta: np.ndarray) -> np.ndarray:
    """The factor by which other phases cut the likelihood."""
    if rivals is None:
        return np.ones(len(theta))
    return np.exp(np.clip(_near_data(held, theta) - rivals.log_normaliser(natural(theta, model.tau)), -600, 0))


def _serious_rivals(simulator: Simulator, held: Location, theta: np.ndarray) -> Rivals | None:
    """The phases that could outweigh the data's somewhere among `theta`, or a little beyond."""
    model, centre, covariance = simulator.model, theta.mean(0), np.atleast_2d(np.cov(theta.T))
    rivals = find_rivals(model, simulator.classes, centre, covariance, simulator.rng)
    wide = centre + 1.5 * (theta[:2000] - centre)
    best = (rivals.bounds(natural(wide, model.tau)) - _near_data(held, wide)[:, None]).max(0)
    statistics = rivals.features[:, : len(centre)]
    # How many nats a rival gains over one posterior sd sets how well the data's own weight must be known.
    slope = np.sqrt(((statistics @ covariance) * statistics).sum(1))
    serious, tolerance = best > 0, np.inf
    while serious.any() and (needed := np.clip(0.03 * slope[serious].min(), 0.15, None)) < tolerance:
        tolerance = needed if tolerance < np.inf else max(needed, 3.0)
        level, error = log_normaliser(simulator, held.natural, held.trace.time, tolerance)
        serious, tolerance = best > level - 3 * error, min(tolerance, error)
    if not serious.any():
        return None
    # The margin keeps noise from overruling the simulations where a "rival" is the data's own phase.
    return Rivals(rivals.features[serious], rivals.entropy[serious] - level - 0.5 - error)


def _is_reached_from_nothing(simulator: Simulator, theta: np.ndarray, trace: Trace) -> bool:
    """Whether chains begun at the empty network join those begun at the data."""
    model = simulator.model
    empty = simulator.start(model.network.ties[:0])
    excess = simulator.run([empty] * 2, natural(theta, model.tau), int(trace.time) + 100, 40).excess[:, 20:]
    return bool((np.abs(excess.mean(1) - trace.sample.mean(0)) <= 2 * trace.sample.std(0) + 0.1 * excess.std(1)).all())


def degeneracy(model: Specification, held: Location, excess: np.ndarray) -> DegeneracyError:
    """The refusal for a model that prefers networks with these `excess` statistics to the data."""
    pull = np.where(model.dependent, np.split(held.natural, 2)[0] * excess, 0)
    pull = pull if pull.max() > 0 else np.abs(pull)
    guilty = np.flatnonzero(model.dependent & (pull >= 0.1 * pull.max()))
    worst = np.argmax(pull)
    remedy = "taper=Taper()" if model.taper is None else 'a stronger taper, such as taper=Taper(r=1, terms="all")'
    return DegeneracyError(
        f"The model is degenerate in {listing([model.names[k] for k in guilty])}: no coefficients make it produce"
        f" networks like the observed one. Those that suit the data give more weight to networks in which"
        f" {model.names[worst]} is about {model.observed[worst] + excess[worst]:,.0f}, not"
        f" {model.observed[worst]:,.0f}. Pass {remedy} to Model (--taper on the command line)."
    )
