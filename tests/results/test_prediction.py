import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bergm_jax as bj
from bergm_jax.infer.draws import Draws
from tests.data import small_network
from tests.games.enumeration import Enumeration

NAMES = ["edges", "mutual", "ttriple"]
NETWORK = small_network(4, [(0, 1), (1, 0), (1, 2), (0, 2), (3, 2)], directed=True)
THETA = np.random.default_rng(0).normal([-1, 1, 0.3], 0.4, (2, 100, 3))


@pytest.fixture(scope="module")
def enumeration():
    return Enumeration(4, True, NAMES)


def fitted(tau):
    taper = bj.Taper(tau=tau) if any(tau) else None
    return bj.Fit(bj.Model(" + ".join(NAMES), NETWORK, taper=taper), Draws("given", {"theta": THETA}, {}, {}))


def probabilities(enumeration, tau, nudge=0.0):
    """From the weights of the networks with and without each tie. `nudge` is added to every change statistic."""
    own, bits = enumeration.number(NETWORK), 1 << np.arange(12)
    excess = enumeration.statistics - enumeration.statistics[own]
    tied = (own & bits > 0)[:, None]
    on, off = excess[own | bits] + ~tied * nudge, excess[own & ~bits] - tied * nudge
    return expit(THETA.reshape(-1, 3) @ (on - off).T - (on**2 - off**2) @ tau)


@pytest.mark.parametrize("tau", [[0, 0, 0], [0.1, 0, 0.3]])
def test_tie_probabilities_are_the_enumerated_conditional_ones(enumeration, tau):
    table, exact = fitted(tau).predict(draws=200), probabilities(enumeration, tau)
    assert table.index.tolist() == enumeration.dyads
    assert table.index[table["tie"]].tolist() == list(map(tuple, NETWORK.ties))
    assert table["mean"].tolist() == pytest.approx(exact.mean(0))
    assert pytest.approx(np.quantile(exact, [0.025, 0.975], axis=0)) == table[["2.5%", "97.5%"]].to_numpy().T


@pytest.mark.parametrize("tau", [[0, 0, 0], [0.1, 0, 0.3]])
def test_effects_are_mean_slopes_of_the_probability(enumeration, tau):
    table = fitted(tau).effects(draws=200)
    for name, nudge in zip(NAMES, 1e-6 * np.eye(3), strict=True):
        slope = (probabilities(enumeration, tau, nudge) - probabilities(enumeration, tau, -nudge)).mean(1) / 2e-6
        wanted = [slope.mean(), slope.std(ddof=1), *np.quantile(slope, [0.025, 0.975])]
        assert table.loc[name].tolist() == pytest.approx(wanted, abs=1e-6)


def test_chosen_dyads_are_named_by_id_in_either_order_if_undirected():
    model = bj.Model("edges + nodecov('wealth')", bj.datasets.load("flomarriage"))
    fit = bj.Fit(model, Draws("given", {"theta": THETA[..., :2] * [1, 0.01]}, {}, {}))
    every, pairs = fit.predict(), [("Strozzi", "Medici"), ("Albizzi", "Medici")]
    wanted = every.loc[[("Medici", "Strozzi"), ("Albizzi", "Medici")]].set_axis(
        pd.MultiIndex.from_tuples(pairs, names=every.index.names)
    )
    for dyads in (pairs, pd.DataFrame(pairs).assign(other=1), wanted.index):
        pd.testing.assert_frame_equal(fit.predict(dyads), wanted)


def at(model, theta, **variables):
    return bj.Fit(model, Draws("given", {"theta": np.array([[theta]], float), **variables}, {}, {}))


@pytest.mark.parametrize("tau", [None, 0.3])
def test_an_unobserved_tie_has_its_probability_given_all_that_was_observed(enumeration, tau):
    unknown, theta = [(2, 1), (3, 0), (3, 1)], np.array([-1, 1, 0.6])
    network = small_network(4, NETWORK.ties, directed=True, missing=unknown)
    model = bj.Model(" + ".join(NAMES), network, taper=tau and bj.Taper(tau=tau))
    table = at(model, theta).predict(seed=1, draws=2000)
    hidden = [enumeration.dyads.index(dyad) for dyad in unknown]
    agrees = np.delete(enumeration.ties == enumeration.ties[enumeration.number(NETWORK)], hidden, 1).all(1)
    excess = enumeration.statistics - model.observed.to_numpy() - model.specification.mapping.centre
    weights = agrees * np.exp(excess @ theta - (tau or 0) * (excess[:, 1:] ** 2).sum(1))
    assert table.index[table["tie"].isna()].tolist() == unknown
    exact = weights @ enumeration.ties[:, hidden] / weights.sum()
    assert table.loc[unknown, "mean"].tolist() == pytest.approx(exact, abs=0.015)


def test_a_tie_that_the_constraints_hold_is_certain():
    network = small_network(5, [(0, 1), (0, 2), (3, 4)], side=[1, 1, 1, 2, 2])
    bounded = at(bj.Model("edges", network, constraints="bd(maxout=2, minout=1)"), [0]).predict()["mean"]
    assert bounded[[(0, 3), (3, 4), (1, 2)]].tolist() == [0, 1, 0.5]
    blocks = at(bj.Model("edges", network, constraints="blockdiag('side')"), [1])
    assert blocks.predict()["mean"][[(1, 3), (1, 2)]].tolist() == pytest.approx([0, expit(1)])
    assert blocks.effects()["mean"].item() == pytest.approx(expit(1) * expit(-1))
    with pytest.raises(bj.InputError, match="constraint 'edges' no tie can change"):
        at(bj.Model("triangle", network, constraints="edges"), [0]).effects()


def test_offsets_decays_and_an_estimated_r_act_as_their_fixed_forms_do():
    network = bj.datasets.load("flomarriage")
    fixed = at(
        bj.Model("edges + gwesp(0.7, fixed=TRUE) + kstar(2)", network, taper=bj.Taper(0.8, terms=["kstar2"])),
        [-1, 0.5, -0.1],
    )
    model = bj.Model(
        "offset(edges) + gwesp() + kstar(2)", network, offset=-1, taper=bj.Taper("estimate", terms=["kstar2"])
    )
    free = at(model, [0.5, 0.7, -0.1], r=np.array([[0.8]]))
    pd.testing.assert_frame_equal(free.predict(), fixed.predict())
    assert free.effects()["mean"].to_dict() == pytest.approx(
        dict(zip(["gwesp", "kstar2"], fixed.effects()["mean"].iloc[1:], strict=True))
    )


@pytest.mark.parametrize("dyads", [[(0, 9)], [(1, 1)], [], [0, 1, 2]])
def test_dyads_that_the_network_lacks_are_refused(dyads):
    with pytest.raises(bj.InputError, match=r"pairs? of node"):
        fitted([0, 0, 0]).predict(dyads)
