"""Arguments are read when they are given, and by their labels if they have any."""

import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest
import xarray as xr

import bergm_jax as bj
from tests.data import small_network

FLORENCE = bj.datasets.load("flomarriage")
TINY = small_network(4, [(0, 1), (1, 2), (0, 2), (2, 1)], directed=True)
BACKWARDS = pd.Series({"mutual": 2.0, "edges": -1.0})


def test_later_changes_to_a_prior_leave_the_model_alone():
    centre = np.array([1.0])
    prior = {"edges": dist.Normal(centre, 0.1)}
    model, many = (
        bj.Model("edges", FLORENCE, prior=prior),
        bj.MultilevelModel("edges", [TINY] * 2, varying=None, prior=prior),
    )
    centre[0], prior["edges"] = 5, dist.Normal(0, 10)
    assert "Normal(1, 0.1)" in repr(model)
    assert "Normal(1, 0.1)" in repr(many)


def test_later_changes_to_offsets_and_tapers_leave_the_model_alone():
    offset, tau, terms, centre = [0.5], [0.1], ["triangle"], {"triangle": 3}
    model = bj.Model(
        "triangle + offset(edges)", FLORENCE, offset=offset, taper=bj.Taper(tau=tau, terms=terms, centre=centre)
    )
    before = repr(model)
    offset[0], tau[0], terms[0], centre["triangle"] = 9, 9, "edges", 9
    assert repr(model) == before


def test_priors_print_with_their_parameters():
    model = bj.Model("edges + mutual", TINY, prior=dist.StudentT(3, np.array([-2, 0.0]), 2.5))
    assert repr(model).split()[-8:] == ["edges", "StudentT(3,", "-2,", "2.5)", "mutual", "StudentT(3,", "0,", "2.5)"]


@pytest.mark.parametrize("theta", [BACKWARDS, dict(BACKWARDS), BACKWARDS.rename_axis("term").to_xarray()])
def test_coefficients_are_taken_by_label(theta):
    model = bj.Model("edges + mutual", TINY)
    assert model.log_odds(theta, [(1, 0), (0, 3)]).tolist() == [1, -1]
    assert bj.ERGM(model, theta).theta.tolist() == [-1, 2]


@pytest.mark.parametrize(
    "theta",
    [
        BACKWARDS.to_frame().T,
        xr.DataArray([BACKWARDS], coords={"draw": [0], "term": BACKWARDS.index}),
        {name: np.array([value]) for name, value in BACKWARDS.items()},
    ],
)
def test_a_likelihood_takes_a_batch_of_coefficients_by_label(theta):
    likelihood = bj.SimulatedLikelihood(bj.Model("edges + mutual", TINY), seed=0)
    exact = -4 + 2 - 6 * np.log(1 + 2 * np.exp(-1) + np.exp(0))
    np.testing.assert_allclose(likelihood(theta), [exact], rtol=1e-5)


def test_dyads_in_a_data_frame_are_taken_by_column_name():
    dyads = pd.DataFrame({"target": [0], "source": [1]})
    assert bj.Model("edges + mutual", TINY).log_odds([-1, 2], dyads).to_dict() == {(1, 0): 1}


def test_offsets_in_a_series_are_taken_by_label():
    model = bj.Model("offset(edges) + offset(mutual) + ttriple", TINY, offset=BACKWARDS)
    assert model.log_odds([0], [(1, 0), (0, 3)]).tolist() == [1, -1]


def test_a_list_of_tau_follows_the_order_of_terms():
    taper = bj.Taper(tau=[0.5, 0.01], terms=["mutual", "edges"])
    assert bj.Model("edges + mutual", TINY, taper=taper).log_odds([0, 0], [(0, 3), (1, 0)]).tolist() == [-0.01, -0.51]
