"""The sample of dyads against the pass over all of them."""

import numpy as np
import pytest

from bergm_jax.infer.estimate.mple import mple
from bergm_jax.infer.normaliser.path_sampling import independent_fit
from bergm_jax.model import survey
from bergm_jax.model.specification import Specification
from tests.data import small_network

NODES = 450


def clustered(directed=False, first_mode=None, missing=None):
    rng = np.random.default_rng(0)
    tails = rng.integers(first_mode or NODES, size=500)
    heads = (
        rng.integers(first_mode, NODES, 500) if first_mode else (tails + rng.choice([-3, -2, 1, 2, 3, 40], 500)) % NODES
    )
    ties = np.column_stack([tails, heads])
    ties = np.unique(ties if directed else np.sort(ties), axis=0)
    traits = {"group": np.arange(NODES) % 7, "score": rng.normal(size=NODES)}
    return small_network(NODES, ties, directed, first_mode, missing, **traits)


@pytest.fixture
def both(monkeypatch):
    def build(formula, network):
        whole = Specification(formula, network)
        assert whole.survey is None
        with monkeypatch.context() as patch:
            patch.setattr(survey, "_LEAST_SAMPLE", 8000)
            patch.setattr(survey, "_CLASSES", 60)
            sampled = Specification(formula, network)
            assert len(sampled.survey.dyads) < network.n_dyads / 2
        return whole, sampled

    return build


@pytest.mark.parametrize(
    ("formula", "network"),
    [
        ("edges + nodematch('group') + gwesp(0.5, fixed=TRUE)", clustered(missing=[(0, 200), (7, 300)])),
        ("edges + nodeifactor('group') + mutual + ttriple", clustered(directed=True)),
        ("edges + b1factor('group') + b2factor('group')", clustered(first_mode=200)),
    ],
)
def test_survey_is_exact_for_categories_reciprocity_and_closure(both, formula, network):
    whole, sampled = both(formula, network)
    theta = np.random.default_rng(1).normal(size=len(whole.names))
    assert sampled.n_observed_dyads == whole.n_observed_dyads
    for found, expected in zip(
        sampled.pseudo_likelihood.expand(theta), whole.pseudo_likelihood.expand(theta), strict=True
    ):
        np.testing.assert_allclose(found, expected, rtol=1e-9)
    assert (sampled.exact_likelihood is None) == (whole.exact_likelihood is None)


def test_a_sampled_covariate_is_close_but_never_passes_for_exact(both):
    whole, sampled = both("edges + nodematch('group') + absdiff('score')", clustered())
    expected, found = (mple(model) for model in (whole, sampled))
    assert np.abs(found.theta - expected.theta).max() < 0.25 * np.sqrt(expected.covariance.diagonal()).min()
    assert sampled.exact_likelihood is None
    eta, log_z = independent_fit(sampled)
    assert eta[2] == 0
    assert log_z == pytest.approx(-whole.pseudo_likelihood.log_likelihood(eta))
