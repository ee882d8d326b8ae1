"""What a taper does to a fitted model."""

import numpy as np

from bergm_jax.infer.normaliser.mbar import MbarSample
from bergm_jax.model.density import kurtosis
from bergm_jax.model.specification import Specification


def taper_share(tau: np.ndarray, covariance: np.ndarray) -> float:
    """λ, the largest eigenvalue of 2τS. Above 1 the model would not stay near the data without the taper."""
    root = np.sqrt(2 * tau)
    return np.linalg.eigvalsh(root[:, None] * covariance * root).max()


def interpret(model: Specification, mbar: MbarSample, theta: np.ndarray, tau: np.ndarray) -> dict[str, np.ndarray]:
    """By coefficient: τ, kurtosis, the taper's mean effect on a tie's log-odds, and the self-centred θ. Then λ."""
    natural, table = model.natural(theta, tau), model.pseudo_likelihood
    weights = mbar.weights(natural)
    mean = weights @ mbar.excess
    mean_change = np.average(table.alternatives[:, 0], axis=0, weights=table.counts)
    return {
        "tau": model.by_coefficient(tau),
        "kurtosis": model.by_coefficient(kurtosis(mbar.excess, mbar.features @ natural + mbar.log_weights)),
        "bias": model.by_coefficient(tau * mean_change) + 0.0,
        "self_centred": theta - model.by_coefficient(2 * tau * (mean - model.mapping.centre)),
        "lambda": np.asarray(taper_share(tau, ((mbar.excess - mean).T * weights) @ (mbar.excess - mean))),
    }
