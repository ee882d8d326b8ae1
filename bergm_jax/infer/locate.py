"""Finding the posterior's mode by simulation, without letting the chain leave the data behind."""

from typing import NamedTuple

import numpy as np

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.optimise import Gaussian, maximise
from bergm_jax.model.density import natural
from bergm_jax.model.factorised import Quadratic
from bergm_jax.model.identification import listing
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification
from bergm_jax.simulate.mixing import Trace, settle
from bergm_jax.simulate.simulator import Simulator

CHAINS = 4
_MAX_STEPS = 40
_PATIENCE = 100  # steps per tie that one Newton step may spend on an independent network


class Location(NamedTuple):
    posterior: Gaussian  # in the prior's coordinates
    natural: np.ndarray  # where `trace` was simulated
    trace: Trace


def pseudo_mode(model: Specification, prior: Prior) -> Gaussian:
    return maximise(prior, model.pseudo_likelihood.expand, np.zeros(len(model.names)))


def tether(model: Specification, theta: np.ndarray) -> np.ndarray:
    """A taper that holds the dyad-dependent statistics within about twice the spread that independent ties give.

    It hardly moves the mode of a sound model, and it stops an unsound one from running off while we look.
    """
    return model.dependent / (8 * (np.diag(model.pseudo_likelihood.expand(theta).information) + model.units**2))


def newton(simulator: Simulator, prior: Prior, at: np.ndarray, theta: np.ndarray, trace: Trace) -> Gaussian:
    """The posterior if the statistics were normal, with the mean and covariance that they have in `trace`."""
    mean, covariance = trace.sample.mean(0), np.atleast_2d(np.cov(trace.sample.T))
    # A statistic that barely moved in a short run would get an unbounded step.
    local = np.diag(simulator.model.pseudo_likelihood.expand(theta).information)
    covariance += np.diag(np.where(np.diag(covariance) < 0.02 * local, 0.5 * local, 0))

    def likelihood(other: np.ndarray) -> Quadratic:
        pull = covariance @ (other - theta)
        return Quadratic(-(other - theta) @ (mean + pull / 2), -mean - pull, covariance)

    return maximise(prior, likelihood, at)


def wanted_networks(model: Specification) -> int:
    return 30 + 6 * len(model.names)


def locate(simulator: Simulator, prior: Prior, start: np.ndarray, tau: np.ndarray) -> Location:
    """The mode under the taper `tau`, by Newton steps within a trust region.

    Where the taper fails to hold a statistic to one kind of network, it is tightened.
    """
    model, z = simulator.model, start
    states, time, radius, last = [simulator.start()] * CHAINS, None, 3.0 + len(z) ** 0.5, 0 * z
    for _ in range(_MAX_STEPS):
        theta, jacobian, own = prior.expand(z)
        trace = settle(simulator, states, natural(theta, tau), wanted_networks(model), time, _PATIENCE)
        states, time = trace.states, trace.time
        posterior = newton(simulator, prior, z, theta, trace)
        step, distance = posterior.centre - z, (posterior.standardise(z) ** 2).sum()
        loose = (2 * tau * trace.sample.var(0) > 1.5) | ((last @ step < 0) & (2 * tau * trace.sample.mean(0) ** 2 > 9))
        if loose.any():
            tau = np.where(loose, 3 * tau, tau)
        elif distance < 0.5 + 2 * len(z) / trace.size:
            return Location(posterior, natural(theta, tau), trace)
        metric = own.information + jacobian.T @ model.pseudo_likelihood.expand(theta).information @ jacobian
        if last.any():
            radius *= 1.5 if step @ metric @ last > 0 else 0.5
        length = np.sqrt(max(distance, step @ metric @ step))
        radius = max(min(radius, length), 1)
        last = step * min(1, radius / length)
        z = z + last
    off = np.abs(trace.sample.mean(0)) / np.maximum(trace.sample.std(0), 1e-9)
    worst = [name for name, size in zip(model.names, off, strict=True) if size >= off.max() / 2]
    raise ConvergenceError(
        f"No coefficients were found at which simulated networks match the observed {listing(worst)}."
        " Simplify those terms, or give their coefficients a tighter prior."
    )
