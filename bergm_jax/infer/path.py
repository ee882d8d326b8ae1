"""The absolute value of log Z, by a path of simulations from a model whose dyads are independent."""

from typing import NamedTuple

import numpy as np

from bergm_jax.infer.bank import Bank, Batch
from bergm_jax.infer.optimise import maximise
from bergm_jax.model.density import features, natural
from bergm_jax.model.prior import DEFAULT_SD, Prior
from bergm_jax.model.specification import Specification
from bergm_jax.simulate.simulator import Simulator

_MAX_ANCHORS = 256


class Measured(NamedTuple):
    value: float
    error: float


def independent_fit(model: Specification) -> tuple[np.ndarray, float]:
    """Coefficients that are 0 for the dyad-dependent terms and fit the others, and log Z there."""
    theta, free = np.zeros(len(model.names)), ~model.dependent
    if free.any():
        table = model.pseudo_likelihood.select(free)
        weak = Prior(np.diag(np.abs(table.rows()).max(0)) / DEFAULT_SD**2, np.zeros(()))
        theta[free] = maximise(weak, table.expand, theta[free]).centre
    return theta, -model.pseudo_likelihood.log_likelihood(theta)


def log_normaliser(simulator: Simulator, target: np.ndarray, time: float, tolerance: float) -> Measured:
    """log Z at the natural parameters `target`, within about `tolerance`. `time` is the chain's there.

    The target should be tapered enough to hold the chain near the data, so that no phase boundary lies on the way.
    """
    theta, known = independent_fit(simulator.model)
    origin = natural(theta, 0 * theta)
    thin, records, batches = int(max(time / 2, 300)), 12, []

    def simulate(fractions: np.ndarray) -> Batch:
        anchors = origin + fractions[:, None] * (target - origin)
        excess = simulator.run([simulator.start()] * len(anchors), anchors, thin, records + 6).excess
        return Batch(anchors[:, None], excess[:, None, 6:])

    # Anchors go evenly in thermodynamic length, about one standard deviation apart.
    fractions = np.linspace(0, 1, 12) ** 2
    slope = (features(simulate(fractions).excess[:, 0]) @ (target - origin)).mean(1)
    length = np.append(0, np.cumsum(np.sqrt(np.abs(np.diff(slope) * np.diff(fractions))) + 1e-6))
    count = int(np.clip(length[-1], 8, _MAX_ANCHORS))
    fractions = np.interp(np.linspace(0, length[-1], count), length, fractions)
    while True:
        batches.append(simulate(fractions))
        bank, ends = Bank(batches), np.stack([origin, target])
        error = np.sqrt(bank.variance(bank.sensitivity(ends, np.array([[-1.0], [1.0]]))[0])[0])
        if error <= tolerance or len(batches) == 4:
            return Measured(known + np.diff(bank.log_normaliser(ends))[0], error)
        records = int(len(bank) / count * np.clip(1.2 * (error / tolerance) ** 2 - 1, 0.5, 50))
