import numpy as np
import pytest

from bergm_jax import FormulaError, InputError, games
from tests.data import small_network

RNG = np.random.default_rng(0)
Y = (RNG.random((6, 6)) < 0.5) * (1 - np.eye(6))
X = RNG.normal(size=(6, 6)) * (1 - np.eye(6))
DIRECTED = small_network(6, np.argwhere(Y), directed=True, relations={"it's x": X})
ALL = games.edges() + games.actor_edges() + games.covariate("it's x")
ALL += games.reciprocity() + games.cycles() + games.transitivity()
THETA = np.array([-1.0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.7, 1.1, -0.6, 0.35])


def butts(y, i):
    """His six utilities, with the transitive one's repeated summand dropped."""
    own = THETA[0] + np.append(0, THETA[1:6])[i]
    transitive = np.einsum("j,k,kj", y[i], y[i], y) + np.einsum("j,k,kj", y[i], y[:, i], y)
    return own * y[i].sum() + THETA[6:] @ [X[i] @ y[i], y[i] @ y[:, i], y[i] @ y @ y[:, i], transitive]


def as_printed(y, i):
    return 2 * np.einsum("j,k,kj", y[i], y[:, i], y) + np.einsum("j,k,kj", y[i], y[i], y)


def own_stars(y, i):
    return y[i].sum() * (y[i].sum() - 1) / 2


def all_stars(y, i):
    return own_stars(y, i) + y[i] @ (y.sum(1) - 1)


def test_payoffs_are_the_utilities_of_butts():
    game = games.Game(ALL, DIRECTED, control="unilateral")
    assert game.formula == """edges + sender + edgecov("it's x") + mutual + ctriple + ttriple"""
    assert game.payoffs(THETA).tolist() == pytest.approx([butts(Y, i) for i in range(6)])


def test_the_potential_found_for_his_utilities_is_the_formula():
    test = games.find_potential(butts, DIRECTED, control="unilateral", probes=300, seed=1)
    assert test.exists and not test.exhaustive
    assert "probed at random" in repr(test)
    assert test.potential() == pytest.approx(games.Game(ALL, DIRECTED, control="unilateral").potential(THETA))


def test_both_ends_of_an_undirected_tie_are_paid_for_it():
    network = small_network(5, [(0, 1), (0, 2), (1, 2), (2, 3)])
    y, game = network.to_adjacency(), games.Game(games.cycles() + "kstar(2)", network, control="symphonic")
    assert game.names == ["triangle", "kstar2"]
    assert game.payoffs([10, 1]).tolist() == [5 * (y @ y @ y)[i, i] + all_stars(y, i) for i in range(5)]


def test_text_and_utilities_add_in_either_order():
    assert ("edges" + games.reciprocity() + "ostar(2)").potential(DIRECTED) == "edges + mutual + ostar(2)"
    with pytest.raises(FormulaError, match=r"reciprocity\(\) has no meaning on undirected"):
        games.Game(games.reciprocity(), small_network(3, [(0, 1)]), control="symphonic")


def test_a_potential_is_proved_on_a_small_network():
    test = games.find_potential(all_stars, small_network(4, [(0, 1)]), control="symphonic")
    assert test and test.exhaustive and test.counterexample is None
    assert "A potential exists" in repr(test)


@pytest.mark.parametrize("n", [4, 12])
@pytest.mark.parametrize(
    ("utility", "directed", "control"),
    [
        (as_printed, True, "unilateral"),
        (lambda y, i: i * y[i] @ y[:, i], True, "unilateral"),
        (own_stars, False, "symphonic"),
        (lambda y, i: i * y[i].sum(), False, "epibolic"),
    ],
)
def test_a_counterexample_is_a_closed_path_whose_gains_do_not_cancel(n, utility, directed, control):
    test = games.find_potential(utility, small_network(n, [(0, 1)], directed), control=control, seed=1)
    assert not test.exists
    y, gains = test.start.to_adjacency(), []
    for actor, i, j, action, _ in test.counterexample.itertuples(index=False):
        assert actor in ((i,) if directed else (i, j))
        assert y[i, j] == (action == "remove")
        before = utility(y, actor)
        y[i, j] = y[(i, j) if directed else (j, i)] = action == "add"
        gains.append(utility(y, actor) - before)
    assert np.array_equal(y, test.start.to_adjacency())
    assert test.counterexample["gain"].tolist() == gains
    assert abs(sum(gains)) >= 1
    assert "No potential exists" in repr(test)
    with pytest.raises(InputError, match="no potential"):
        test.potential()


def test_a_controller_who_never_decides_need_not_agree():
    network = small_network(3, [(0, 1)], directed=True)
    assert games.find_potential(own_stars, network, control=games.Rule(lambda yes: yes[0], 2)).exists
    assert not games.find_potential(own_stars, network, control="symphonic").exists


@pytest.mark.parametrize("utility", ["edges", lambda y, i: y[i], lambda y, i: np.nan, lambda y, i: None])
def test_a_utility_must_be_a_function_that_gives_a_number(utility):
    with pytest.raises(InputError, match="adjacency, actor"):
        games.find_potential(utility, DIRECTED, control="unilateral")
