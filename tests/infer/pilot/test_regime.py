import numpy as np
import pytest
from scipy.special import comb

import bergm_jax as bj
from tests.data import real_network
from tests.shared import needs_shared

FORMULAS = "edges + triangle", "edges + kstar(2) + triangle"


@pytest.mark.parametrize("estimator", ["fit", "mle"])
def test_degenerate_model_is_refused_with_its_term_and_the_remedy(estimator):
    model = bj.Model("edges + triangle", bj.datasets.load("kapferer"))
    with pytest.raises(bj.DegeneracyError, match=r"degenerate in triangle.*taper=Taper\(\)"):
        getattr(model, estimator)(seed=1)


@pytest.mark.parametrize("method", ["auto", "exchange"])
def test_posterior_stops_where_the_complete_network_outweighs_the_data(method):
    """Near the data the triangle coefficient is 0.16 ± 0.6, but the complete network takes over at about 0.4."""
    fit = bj.Model("edges + triangle", bj.datasets.load("flomarriage")).fit(seed=1, method=method, progress=False)
    edges, triangle = fit.idata["posterior"]["theta"].values.reshape(-1, 2).T
    # The log-likelihood is about -54 at best, and at most the data's log weight less the complete network's.
    bound = (20 - 120) * edges + (3 - comb(16, 3)) * triangle
    assert -54 - 15 < bound.min() < -54 + 3


def assert_centred(model, seed):
    """Under a flat prior the posterior predictive mean of each statistic is the observed one."""
    fit = model.fit(seed, progress=False)
    simulated = fit.gof(seed, draws=400).checks["statistics"].simulated
    assert fit.summary()["ess_bulk"].min() >= 1000
    assert (np.abs(simulated.mean() - model.observed) < 0.3 * simulated.std()).all()
    return fit


@pytest.mark.parametrize("formula", FORMULAS)
def test_taper_mends_the_degenerate_models(formula):
    assert_centred(bj.Model(formula, bj.datasets.load("kapferer"), taper=bj.Taper()), seed=1)


@pytest.mark.slow
@needs_shared
@pytest.mark.parametrize("formula", FORMULAS)
def test_faux_mesa_triangle_models_are_refused_untapered_and_fit_tapered(formula):
    with pytest.raises(bj.DegeneracyError, match="triangle"):
        bj.Model(formula, real_network("faux_mesa")).fit(seed=1, progress=False)
    fit = assert_centred(bj.Model(formula, real_network("faux_mesa"), taper=bj.Taper()), seed=1)
    triangles = fit.model.simulate(fit.summary()["mean"], 400, 1).statistics["triangle"]
    assert triangles.min() < 20 < 62 < triangles.max()  # networks of both kinds
