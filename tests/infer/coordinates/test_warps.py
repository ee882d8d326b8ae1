import numpy as np
import numpyro.distributions as dist
import pytest

import bergm_jax as bj
from bergm_jax.infer.coordinates.warps import Conditional
from bergm_jax.model.factorised import Quadratic


@pytest.mark.parametrize("prior", [dist.Normal(0, 2), dist.Laplace(0, 2)])
def test_where_the_data_say_nothing_the_straightened_coefficients_span_their_prior(prior):
    priors = {"edges": prior, "gwdegree": prior}
    model = bj.Model("edges + gwdegree(0.5)", bj.datasets.load("flomarriage"), prior=priors).specification
    eta, centre = np.zeros(len(model.observed)), np.array([-1.0, 1.0, 0.0])
    silent = Quadratic(0.0, 0 * eta, np.zeros((len(eta), len(eta))))
    warp = Conditional.around(model.prior, model.mapping, centre, eta, silent, np.False_)
    theta = warp.unfold(np.random.default_rng(0).standard_normal((4000, 3)))[0][:, :2]
    sd = float(prior.variance) ** 0.5
    np.testing.assert_allclose(theta.mean(0), 0, atol=0.25 * sd)
    np.testing.assert_allclose(theta.std(0), sd, rtol=0.25)
