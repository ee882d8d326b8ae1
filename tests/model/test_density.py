import jax
import numpy as np
import pytest
from scipy.special import logsumexp

import bergm_jax as bj
from tests import brute

OBSERVED, POINT = np.array([13.0, 13.0]), np.array([-2.11485, 1.37004, 0.01923077, 0.01923077])


def enumerated(point):
    """The data's log-likelihood and the kurtosis penalty, from their definitions."""
    statistics, counts = brute.seven_node_table()
    log_weights = np.log(counts) + statistics @ point[:2] - (statistics - OBSERVED) ** 2 @ point[2:]
    weights = brute.probabilities(log_weights)
    centred = statistics - weights @ statistics
    kurtosis = weights @ centred**4 / (weights @ centred**2) ** 2
    return np.array([OBSERVED @ point[:2] - logsumexp(log_weights), 0.5 * np.mean(((kurtosis - 3) / 0.6) ** 2)])


def ours(point):
    statistics, counts = brute.seven_node_table()
    eta, tau, excess = point[:2], point[2:], statistics - OBSERVED
    log_z = jax.nn.logsumexp(excess @ eta + bj.log_taper(tau, statistics, OBSERVED) + np.log(counts))
    return jax.numpy.stack([-log_z, bj.kurtosis_penalty(eta, tau, excess, np.log(counts))])


def test_penalty_follows_from_the_enumerated_kurtosis():
    assert float(ours(POINT)[1]) == pytest.approx(
        0.5 * np.mean(((np.array([3.10643, 2.26563]) - 3) / 0.6) ** 2), rel=1e-3
    )


def test_gradients_equal_finite_differences_of_the_enumerated_values():
    point = POINT + np.array([0.3, -0.1, 0.01, 0])
    differences = [(enumerated(point + step) - enumerated(point - step)) / 2e-6 for step in 1e-6 * np.eye(4)]
    with jax.enable_x64(True):
        np.testing.assert_allclose(jax.jit(jax.jacrev(ours))(point), np.transpose(differences), rtol=1e-5)
