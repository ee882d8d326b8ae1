"""Finding the posterior's mode by simulation, without letting the chain leave the data behind."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.approximation.laplace import Gaussian, inverse_root, maximise
from bergm_jax.infer.pilot.stochastic_approximation import approach_mode
from bergm_jax.model.density import natural
from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.identification import listing
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification
from bergm_jax.runtime.threads import untraced
from bergm_jax.simulate.mixing import Trace, settle
from bergm_jax.simulate.simulator import Build, Simulator
from bergm_jax.simulate.state import State

CHAINS = 4
_MAX_STEPS = 40  # of Newton's method, which where it converges at all takes a handful
_BUDGET = 100  # steps per tie that one Newton step may spend on an independent network
_MANY_TIES = 300  # from which Newton steps are too dear to cover the way from the pseudo-likelihood
_REACHED = 0.5  # squared sds of a Newton step, beyond its noise, within which the mode has been found
# In a spring's own variances: a statistic's variance, which within one kind of network is under 1, and its squared
# offset, past which the spring is tightened; and the squared offset past which the chains start again.
_LOOSE, _FAR = (1.5, 9), 25
_TOO_MANY_TO_WAIT = 5000  # ties, from which a search with chains that stay apart is given up


class Location(NamedTuple):
    """The normal approximation that simulations at one point give."""

    posterior: Gaussian  # in the prior's coordinates
    natural: np.ndarray  # where `trace` was simulated
    trace: Trace
    given: Trace | None  # of the completions of the data, if some dyads are unobserved
    likelihood: tuple[np.ndarray, Quadratic]  # an η, and the likelihood as a function of η near there

    @property
    def data(self) -> np.ndarray:
        """The data's expected excess statistics: 0 unless some dyads are unobserved."""
        return np.zeros(self.trace.excess.shape[-1]) if self.given is None else self.given.sample.mean(0)


def pseudo_mode(model: Specification, prior: Prior) -> Gaussian:
    """The mode of the prior times the pseudo-likelihood (Strauss and Ikeda 1990)."""
    return maximise(prior, model.mapping.pull_back(model.pseudo_likelihood.expand), prior.coordinates(model.start))


def temporary_taper(model: Specification, theta: np.ndarray) -> np.ndarray:
    """A taper that holds the dyad-dependent statistics within about twice the spread that independent ties give.

    It hardly moves the mode of a sound model, and it stops an unsound one from running off while we look.
    """
    spread = np.diag(model.pseudo_likelihood.expand(model.mapping.eta(theta)).information)
    spread = np.minimum(spread, np.abs(model.observed - model.empty) * model.units)
    return (model.dependent & model.holdable) / (8 * (spread + model.units**2))


def wanted_networks(model: Specification) -> int:
    """Independent ones, for a covariance that is good enough to take a Newton step by."""
    return 30 + 6 * len(model.names)


def newton(
    simulator: Simulator, prior: Prior, z: np.ndarray, at: np.ndarray, last: Location | list[State], budget: float
) -> Location:
    """Simulate at the natural parameters `at`, and find the posterior as if the statistics were normal.

    The chains go on from the `last` location, or from some states.
    """
    model, theta = simulator.model, prior.evaluate(z)[0]

    def follow(chains: Simulator, before: Trace | list[State] | None) -> Trace:
        if isinstance(before, Trace):
            return settle(chains, before.states, at, wanted_networks(model), before.time, budget)
        return settle(
            chains, ((before or [chains.start()]) * CHAINS)[:CHAINS], at, wanted_networks(model), None, budget
        )

    before, completed = (last.trace, last.given) if isinstance(last, Location) else (last, None)
    trace = follow(simulator, before)
    given = None if simulator.imputer is None else follow(simulator.imputer, completed)
    eta, mean, covariance = model.mapping.eta(theta), trace.sample.mean(0), trace.covariance
    # A statistic that barely moved in a short run would get an unbounded step.
    local = model.holdable * np.diag(model.pseudo_likelihood.expand(eta).information)
    covariance += np.diag(np.where(np.diag(covariance) < 0.02 * local, 0.5 * local, 0))
    if given is not None:
        root = inverse_root(covariance + 1e-9 * np.eye(len(mean)))
        lost = np.linalg.eigvalsh(root.T @ given.covariance @ root).max()
        mean, covariance = mean - given.sample.mean(0), covariance - given.covariance * min(1, 0.85 / max(lost, 1e-9))

    def likelihood(other: np.ndarray) -> Quadratic:
        pull = covariance @ (other - eta)
        return Quadratic(-(other - eta) @ (mean + pull / 2), -mean - pull, covariance)

    return Location(maximise(prior, model.mapping.pull_back(likelihood), z), at, trace, given, (eta, likelihood(eta)))


def locate(
    simulator: Simulator, prior: Prior, start: np.ndarray, springs: np.ndarray, states: Sequence[State] = ()
) -> Location:
    """The mode with `springs` added to the model's taper, by Newton steps within a trust region.

    A spring that fails to hold its statistic to one kind of network is tightened. The chains begin at
    `states`, or else at the data.
    """
    model, z, states = simulator.model, start, list(states or [simulator.start()])
    here: Location | list[State] = states
    centre, radius, last, stuck = 0 * springs, 3.0 + len(z) ** 0.5, 0 * z, 0
    for _ in range(_MAX_STEPS):
        theta, jacobian, own = prior.expand(z)
        here = newton(simulator, prior, z, model.natural(theta) + natural(2 * springs * centre, springs), here, _BUDGET)
        stuck = (stuck + 1) * (not here.trace.mixed and here.trace.size < 2 * CHAINS)
        if stuck == 2 and model.network.n_ties >= _TOO_MANY_TO_WAIT:
            raise _apart(model, here.trace)
        step, distance = here.posterior.centre - z, (here.posterior.standardise(z) ** 2).sum()
        off, stiffness = here.trace.sample - here.data, 2 * (springs + model.tau) * (springs > 0)
        loose = (stiffness * off.var(0) > _LOOSE[0]) | ((last @ step < 0) & (stiffness * off.mean(0) ** 2 > _LOOSE[1]))
        distance += stiffness @ (here.data - centre) ** 2
        springs, centre = np.where(loose, 3 * springs + 2 * model.tau, springs), here.data
        if (stiffness * off.mean(0) ** 2 > _FAR).any():
            # What has grown far from the data, such as a large clique, would take long to dissolve.
            here = here._replace(trace=here.trace._replace(states=(states * CHAINS)[:CHAINS]))
        if not loose.any() and distance < _REACHED + 2 * len(z) / here.trace.size:
            return here
        local = model.mapping.pull_back(model.pseudo_likelihood.expand)(theta).information
        metric = own.information + jacobian.T @ local @ jacobian
        if last.any():
            radius *= 1.5 if step @ metric @ last > 0 else 0.5
        length = np.sqrt(max(distance, step @ metric @ step, 1e-12))
        radius = max(min(radius, length), 1)
        last = step * min(1, radius / length)
        z = z + last
    scores = model.holdable * np.abs(off.mean(0)) / np.maximum(off.std(0), 1e-9)
    worst = [name for name, score in zip(model.statistic_names, scores, strict=True) if score >= scores.max() / 2]
    raise ConvergenceError(
        f"No coefficients were found at which simulated networks match the observed {listing(worst)}."
        " Simplify those terms, or give their coefficients a tighter prior."
    )


def _apart(model: Specification, trace: Trace) -> ConvergenceError:
    between = trace.excess.mean(1).var(0) / np.maximum(trace.sample.var(0), 1e-12)
    names = [name for name, share in zip(model.statistic_names, between, strict=True) if share >= between.max() / 2]
    return ConvergenceError(
        f"The model's networks come in kinds that differ in {listing(names)}, and no chain travels between them."
        " In a large network that happens when a closure term must stand in for uneven degrees or missing groups, and"
        " gathers ties into cliques or hubs. Add terms for those, such as nodecov of the nodes' log degree."
    )


def find_mode(
    model: Specification, prior: Prior, rng: np.random.Generator, build: Build = Simulator
) -> tuple[Simulator, Location]:
    """The mode of the model under a temporary taper, and a simulator that is tuned to it."""
    start = pseudo_mode(model, prior).centre
    theta = prior.evaluate(start)[0]
    simulator, springs, states = build(model, theta, rng), temporary_taper(model, theta), []  # type: ignore[var-annotated]
    if model.network.n_ties >= _MANY_TIES:
        start, states = approach_mode(simulator, prior, start)
        simulator = build(model, prior.evaluate(start)[0], rng)
    mode = locate(simulator, prior, start, springs, states)
    simulator = build(model, prior.evaluate(mode.posterior.centre)[0], rng)
    if mode.given is not None and simulator.imputer is not None:
        simulator.home = simulator.imputer.home = mode.given.states[0]
    return simulator, mode


def centre_taper(model: Specification) -> Specification:
    """With unobserved dyads, a taper is centred on the statistics' expectation given the data, frozen here.

    The seed is fixed, because the centre is part of the model.
    """
    if model.taper is None or not len(model.network.missing):
        return model

    def centred() -> Specification:
        fitted = model.without(model.constant)
        fitted.check_identified()
        mode = find_mode(fitted.untapered(), fitted.prior, np.random.default_rng(0))[1]
        return model.with_mapping(model.mapping.centred(mode.data))

    return untraced(centred)
