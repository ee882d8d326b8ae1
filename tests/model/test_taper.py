import numpy as np
import numpyro.distributions as dist
import pytest
from scipy.special import logsumexp, softmax

import bergm_jax as bj
from tests import brute
from tests.data import small_network
from tests.posteriors import assert_matches

NETWORK = small_network(5, [(0, 1), (1, 2), (0, 2), (2, 3), (3, 4)])


def test_a_fixed_centre_gives_the_enumerated_posterior_and_is_saved(tmp_path):
    taper = bj.Taper(1, centre={"triangle": 4})
    fit = bj.Model("edges + triangle", NETWORK, taper=taper, prior=dist.Normal(0, 1)).fit(1, progress=False)
    y, axis = brute.every_network(5, False), np.linspace(-5, 5, 61)
    grid, statistics = np.dstack(np.meshgrid(axis, axis)).reshape(-1, 2), np.array([brute.edges(y), brute.triangles(y)])
    log_z = logsumexp(grid @ statistics - (statistics[1] - 4) ** 2 / 4, axis=1)
    weights = softmax(grid @ [5, 1] - log_z - (grid**2).sum(1) / 2)
    assert_matches(fit.summary(), weights @ grid, np.sqrt(weights @ grid**2 - (weights @ grid) ** 2))
    fit.save(tmp_path / "fit.nc")
    assert bj.load(tmp_path / "fit.nc").model.taper == taper


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"centre": 4}, "dict of numbers"),
        ({"centre": {"triangle": np.nan}}, "dict of numbers"),
        ({"centre": {"triangles": 4}}, "not a statistic.*triangle"),
        ({"centre": {"triangle": 4}, "r": "estimate"}, "centred on the data"),
    ],
)
def test_a_bad_centre_is_refused(options, message):
    with pytest.raises(bj.InputError, match=message):
        bj.Model("edges + triangle", NETWORK, taper=bj.Taper(**options))
