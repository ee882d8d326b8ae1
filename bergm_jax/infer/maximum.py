"""Maximising a likelihood that is a product over dyads, including when its maximum is at infinity."""

from typing import NamedTuple

import numpy as np

from bergm_jax.errors import IdentificationError
from bergm_jax.infer.optimise import maximise
from bergm_jax.model.density import log_taper
from bergm_jax.model.factorised import Factorised
from bergm_jax.model.identification import dependent_columns, listing
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification

_FAR = 40.0  # log-odds that stand for infinite ones


class Maximum(NamedTuple):
    method: str
    theta: np.ndarray  # finite, and far out along `infinite`
    infinite: np.ndarray  # a direction in which the likelihood never stops rising; zero if there is none
    covariance: np.ndarray
    log_likelihood: float
    log_likelihood_se: float = 0.0


def recession(rows: np.ndarray) -> np.ndarray:
    """A direction with few entries that makes as many of `rows @ direction` as it can at most −1, and the rest 0."""
    from scipy.optimize import linprog

    scale = np.where(rows.any(0), np.abs(rows).max(0), 1)
    both = np.hstack([rows, -rows]) / np.tile(scale, 2)  # the direction is split into its two signs
    strict = np.zeros(len(rows), bool)
    while True:
        gain = both @ linprog(both[~strict].sum(0), both, np.zeros(len(rows)), bounds=(0, 1)).x
        if not (gain[~strict] < -1e-6).any():
            break
        strict |= gain < -1e-6
    parts = linprog(np.ones(both.shape[1]), both, -1.0 * strict).x if strict.any() else np.zeros(both.shape[1])
    direction = np.subtract(*np.split(parts, 2))
    return np.where(np.abs(direction) > 1e-7, direction, 0) / scale


def maximise_factorised(
    likelihood: Factorised, names: list[str], method: str, offset: np.ndarray | float = 0
) -> Maximum:
    """`offset` is added to each alternative's log-odds."""
    rows = likelihood.rows()
    if len(related := dependent_columns(rows)):
        raise IdentificationError(
            f"Changing one tie of this network says nothing about {listing([names[k] for k in related])}"
            f"{', taken apart' if len(related) > 1 else ''}, so the {method} is not unique. Use fit(), or drop a term."
        )
    likelihood, flat = likelihood._replace(offset=offset), Prior.flat(len(names))
    mode = maximise(flat, likelihood.expand, np.zeros(len(names)))
    infinite = np.zeros(len(names))
    # Linear programming is slow on many rows, and only a vanishing curvature can mean a maximum at infinity.
    if np.linalg.norm(rows @ mode.root, axis=1).max() > 100:
        infinite = recession(rows)
    theta, covariance = mode.centre, mode.covariance
    if infinite.any():
        # The dyads that the direction leaves alone settle the rest; a faint prior settles what they do not.
        faint = Prior(np.diag(np.abs(rows).max(0)) * 1e-5, np.zeros(()))
        limit = likelihood._replace(offset=offset + _FAR * likelihood.alternatives @ infinite)
        mode = maximise(faint, limit.expand, np.zeros(len(names)))
        theta, covariance = mode.centre + _FAR * infinite, mode.covariance
    return Maximum(method, theta, infinite, covariance, likelihood.log_likelihood(theta))


def mple(model: Specification) -> Maximum:
    table = model.pseudo_likelihood
    return maximise_factorised(table, model.names, "MPLE", log_taper(model.tau, table.alternatives))
