"""Maximising a likelihood that is a product over dyads, including when its maximum is at infinity."""

from typing import NamedTuple

import numpy as np

from bergm_jax.errors import IdentificationError
from bergm_jax.infer.approximation.laplace import maximise
from bergm_jax.infer.coordinates.taper import faint_prior
from bergm_jax.infer.pilot.mode import pseudo_mode
from bergm_jax.model.density import log_taper
from bergm_jax.model.factorised import Factorised
from bergm_jax.model.identification import dependent_columns, listing
from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification

FAR = 40.0  # log-odds that stand for infinite ones
_UNBOUNDED = 100  # the standard error of a move's log-odds, which no finite maximum comes near
_MOST_ROWS = 50_000  # of a linear programme that is worth its time


class Maximum(NamedTuple):
    method: str
    theta: np.ndarray  # finite, and far out along `infinite`
    infinite: np.ndarray  # a direction in which the likelihood never stops rising; zero if there is none
    covariance: np.ndarray
    log_likelihood: float
    log_likelihood_se: float = 0.0
    r: float | None = None  # if it was estimated, or is one of a path
    tapering: dict[str, np.ndarray] | None = None

    @property
    def coefficients(self) -> np.ndarray:
        return np.where(self.infinite != 0, np.copysign(np.inf, self.infinite), self.theta)

    def errors(self, covariance: np.ndarray) -> np.ndarray:
        return np.where(self.infinite != 0, np.nan, np.sqrt(np.abs(np.diag(covariance))))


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


def recession_candidates(rows: np.ndarray, joint: bool = True) -> list[np.ndarray]:
    """Directions that no row goes along: those of single columns, and one that is `joint` among the other columns."""
    sizes = np.abs(np.where(rows != 0, rows, np.inf)).min(0, initial=np.inf)
    signs = np.where((rows <= 0).all(0), 1, 0) - np.where((rows >= 0).all(0), 1, 0)
    candidates, rest = list(np.diag(signs / sizes)[signs != 0]), rows[(rows[:, signs != 0] == 0).all(1)]
    if joint and 0 < len(rest) < _MOST_ROWS and (direction := recession(rest)).any():
        candidates.append(direction)
    return candidates


def maximise_factorised(likelihood: Factorised, names: list[str], method: str) -> Maximum:
    rows = likelihood.rows()
    if len(related := dependent_columns(rows)):
        raise IdentificationError(
            f"Changing one tie of this network says nothing about {listing([names[k] for k in related])}"
            f"{', taken apart' if len(related) > 1 else ''}, so the {method} is not unique. Use fit(), or drop a term."
        )
    mode = maximise(Prior.flat(len(names)), likelihood.expand, np.zeros(len(names)))
    infinite = np.zeros(len(names))
    # Linear programming is slow on many rows, and only a vanishing curvature can mean a maximum at infinity.
    if np.linalg.norm(rows @ mode.root, axis=1).max() > _UNBOUNDED:
        infinite = recession(rows)
    theta, covariance = mode.centre, mode.covariance
    if infinite.any():
        # The dyads that the direction leaves alone settle the rest; a faint prior settles what they do not.
        faint = Prior(np.diag(np.abs(rows).max(0)) * 1e-5, np.zeros(()))
        limit = likelihood._replace(offset=likelihood.offset + FAR * likelihood.alternatives @ infinite)
        mode = maximise(faint, limit.expand, np.zeros(len(names)))
        theta, covariance = mode.centre + FAR * infinite, mode.covariance
    return Maximum(method, theta, infinite, covariance, likelihood.log_likelihood(theta))


def mple(model: Specification) -> Maximum:
    """The maximum of the product of each tie's probability given the others (Strauss and Ikeda 1990)."""
    table, mapping = model.pseudo_likelihood, model.mapping
    table = table._replace(offset=log_taper(model.tau, table.alternatives))
    if not mapping.curves:
        return maximise_factorised(
            table.through(mapping.linear, np.split(model.natural(0 * model.start), 2)[0]), model.names, "MPLE"
        )
    likelihood = mapping.pull_back(table.expand, model.tau)
    start = model.default_prior.evaluate(pseudo_mode(model, model.default_prior).centre)[0]
    mode = maximise(faint_prior(model), likelihood, start)
    return Maximum("MPLE", mode.centre, 0 * start, mode.covariance, likelihood(mode.centre).value)
