import numpy as np
import numpyro.distributions as dist
import pandas as pd
import pytest

import bergm_jax as bj
from tests import brute
from tests.data import small_network

FLORENCE, MONKS = bj.datasets.load("flomarriage"), bj.datasets.load("samplike")
SQUARE = [(0, 1), (1, 2), (2, 3), (0, 3), (0, 2)]


@pytest.mark.parametrize(
    ("formula", "network", "error", "message"),
    [
        ("edges + triangel", FLORENCE, bj.FormulaError, "Did you mean 'triangle'"),
        ("edges + nodecov('Wealth')", FLORENCE, bj.FormulaError, "Did you mean 'wealth'"),
        ("nodefactor('group', levels='Turk')", MONKS, bj.FormulaError, "Did you mean 'Turks'"),
        ("edges + mutual", FLORENCE, bj.FormulaError, "for directed networks"),
        ("edges + kstar(2)", MONKS, bj.FormulaError, "istar or ostar"),
        ("edges + edges", FLORENCE, bj.IdentificationError, "more than once"),
        ("nodecov('age')", small_network(4, SQUARE, age=[1, 2, None, 4]), bj.InputError, "no value for node 2"),
        ("edges", pd.DataFrame(SQUARE), bj.InputError, "read_network"),
        ("edges", small_network(200_001, SQUARE), bj.InputError, "limit is 200,000"),
    ],
)
def test_model_is_refused_at_once_with_the_cause(formula, network, error, message):
    with pytest.raises(error, match=message):
        bj.Model(formula, network)


@pytest.mark.parametrize(
    ("formula", "network", "message"),
    [
        ("edges + kstar(1)", FLORENCE, "kstar1 is collinear with edges"),
        ("edges + isolates + degree(0)", FLORENCE, "degree0 is collinear with isolates"),
        (
            "edges + nodefactor('group', levels=TRUE)",
            MONKS,
            "Turks is collinear with edges, nodefactor.group.Loyal and",
        ),
        ("edges + nodematch('same')", small_network(4, SQUARE, same=[1] * 4), "nodematch.same is collinear with edges"),
        ("degree(9)", small_network(4, SQUARE), "degree9 has the same value in every"),
    ],
)
def test_collinear_terms_are_named_before_any_sampling(formula, network, message):
    with pytest.raises(bj.IdentificationError, match=message):
        bj.Model(formula, network).fit()


def test_a_term_that_only_this_network_hides_is_not_called_collinear():
    model = bj.Model("edges + degree(12)", FLORENCE)
    model.specification.check_identified()
    with pytest.raises(bj.IdentificationError, match="says nothing about degree12"):
        model.mple()


def test_change_statistics_and_log_odds_equal_differences_of_the_definitions():
    model = bj.Model("edges + triangle", small_network(5, SQUARE), taper=bj.Taper(tau=0.1))
    y, log_odds = np.zeros((5, 5), int), model.log_odds([-1, 0.5])
    y[tuple(np.transpose(SQUARE))] = 1
    for (i, j), change in model.change_statistics().iterrows():
        both = np.stack([y + y.T] * 2)
        both[:, i, j] = both[:, j, i] = [0, 1]
        statistics = np.column_stack([brute.edges(both), brute.triangles(both)])
        assert change.tolist() == np.diff(statistics, axis=0)[0].tolist()
        assert log_odds[i, j] == pytest.approx(np.diff(statistics @ [-1, 0.5] - 0.1 * (statistics[:, 1] - 2) ** 2)[0])
    assert model.log_odds([-1, 0.5], (3, 1)).item() == log_odds[1, 3]
    with pytest.raises(bj.InputError, match="not a pair of nodes"):
        model.log_odds([-1, 0.5], [(1, 7)])


def test_default_prior_makes_a_covariates_unit_and_origin_irrelevant():
    wealth, ties = FLORENCE.nodes["wealth"].to_numpy(), FLORENCE.ties
    fits = [
        bj.Model("edges + nodecov('x')", small_network(16, ties, x=x)).fit(1, ess=2000, progress=False).summary()
        for x in (wealth, 1e6 * wealth + 5e9)
    ]
    for column in ("mean", "sd"):
        assert 1e6 * fits[1][column].iloc[1] == pytest.approx(fits[0][column].iloc[1], abs=0.1 * fits[0]["sd"].iloc[1])


@pytest.mark.parametrize(
    ("prior", "message"),
    [
        ({"edge": dist.Normal()}, "Did you mean 'edges'"),
        (5, "NumPyro distribution"),
        (dist.Poisson(1), "continuous"),
        (dist.Normal(np.zeros(3)), "shape"),
    ],
)
def test_bad_prior_is_refused(prior, message):
    with pytest.raises(bj.InputError, match=message):
        bj.Model("edges + triangle", FLORENCE, prior=prior)


@pytest.mark.parametrize(
    ("taper", "tau"),
    [
        (bj.Taper(), [0, 1 / (4 * 47), 1 / (4 * 3)]),
        (bj.Taper(1, terms="all"), [1 / 20, 1 / 47, 1 / 3]),
        (bj.Taper(terms=["kstar"]), [0, 1 / (4 * 47), 0]),
        (bj.Taper(tau=[0.1, 0.2], terms=["triangle", "edges"]), [0.2, 0, 0.1]),
        (bj.Taper(tau={"kstar2": 0.3}), [0, 0.3, 0]),
    ],
)
def test_taper_sets_tau(taper, tau):
    assert bj.Model("edges + kstar(2) + triangle", FLORENCE, taper=taper).specification.tau.tolist() == pytest.approx(
        tau
    )


@pytest.mark.parametrize(
    "options", [{"r": 0}, {"r": "auto"}, {"r": 1, "tau": 1}, {"tau": -1}, {"terms": ["triangel"]}, {"tau": [1, 2, 3]}]
)
def test_bad_taper_is_refused(options):
    with pytest.raises(bj.InputError):
        bj.Model("edges + triangle", FLORENCE, taper=bj.Taper(**options))


def test_offset_shifts_the_estimate_and_must_be_given():
    model = bj.Model("edges + offset(edges)", FLORENCE, offset=[1.0])
    assert model.names == ["edges", "offset(edges)"]
    assert model.mle().coef.to_dict() == pytest.approx({"edges": np.log(20 / 100) - 1})
    with pytest.raises(bj.InputError, match=r"coefficient of offset\(edges\)"):
        bj.Model("edges + offset(edges)", FLORENCE).fit()


def test_offset_of_minus_infinity_forbids_what_it_counts():
    network = small_network(6, [(0, 1), (1, 2), (3, 4)], block=list("aaabbb"), side=[0, 0, 0, 1, 1, 1])
    assert bj.Model("edges + offset(absdiff('side'))", network, offset=[-np.inf]).mle().coef.item() == pytest.approx(
        0, abs=1e-6
    )
    simulated = bj.Model("edges + offset(triangle)", network, offset={"triangle": -np.inf}).simulate([1.0], 100, seed=0)
    assert simulated.statistics["edges"].mean() > 5
    assert not simulated.statistics["offset(triangle)"].any()
    with pytest.raises(bj.InputError, match="impossible with an infinite offset"):
        bj.Model("edges + offset(triangle)", FLORENCE, offset=[-np.inf]).fit()
