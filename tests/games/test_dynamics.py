import matplotlib.pyplot as plt
import numpy as np
import pytest

from bergm_jax import InputError, games
from tests.data import small_network
from tests.games.enumeration import Enumeration
from tests.games.rules import RULES, game_under

FORMULA, THETA = "edges + mutual + ctriple + ttriple", [-0.4, 0.9, -0.7, 0.3]
NETWORK = small_network(3, [(0, 1), (1, 2)], directed=True, pace=[1.0, 2.0, 5.0])


def occupancy(trajectory, start, enumeration):
    """The share of the time spent in each network."""
    changes = trajectory.events.query("changed")
    bits = np.zeros((4, 4), int)
    bits[*np.transpose(enumeration.dyads)] = 1 << np.arange(len(enumeration.dyads))
    path = np.bitwise_xor.accumulate(np.append(enumeration.number(start), bits[changes["source"], changes["target"]]))
    spans = np.diff([0, *changes["time"], trajectory.duration])
    return np.bincount(path, spans, len(enumeration.ties)) / trajectory.duration


@pytest.mark.parametrize("rule", RULES)
def test_play_spends_its_time_as_the_enumerated_equilibrium_says(rule):
    enumeration = Enumeration(3, True, FORMULA.split(" + "))
    trajectory = game_under(rule, FORMULA, NETWORK).play(THETA, 30_000, seed=1, rates="pace")
    exact = enumeration.equilibrium(THETA, *RULES[rule][1:])
    assert np.abs(occupancy(trajectory, NETWORK, enumeration) - exact).sum() / 2 < 0.015
    assert trajectory.summary()["mean"].iloc[1:].tolist() == pytest.approx(exact @ enumeration.statistics, abs=0.03)


@pytest.mark.parametrize("rule", ["epibolic", "symphonic"])
def test_play_of_an_undirected_game_reaches_its_equilibrium(rule):
    network, enumeration = small_network(4, [(0, 1)]), Enumeration(4, False, ["edges", "triangle"])
    trajectory = game_under(rule, "edges + triangle", network).play([-0.3, 0.8], 80_000, seed=1)
    exact = enumeration.equilibrium([-0.3, 0.8], *RULES[rule][1:])
    assert np.abs(occupancy(trajectory, network, enumeration) - exact).sum() / 2 < 0.015


def test_actors_choose_at_their_own_rates_and_after_exponential_waits():
    game = games.Game(FORMULA, NETWORK, control="unilateral", controllers=lambda i, j: 3 - i - j)
    events = game.play(THETA, 5000, seed=1, rates={2: 5, 0: 1, 1: 2}).events
    assert (events["actor"] == 3 - events["source"] - events["target"]).all()
    assert (events["actor"].value_counts().sort_index() / 5000).tolist() == pytest.approx([2, 4, 10], rel=0.03)
    waits = events["time"].diff()
    assert [waits.mean(), waits.std()] == pytest.approx([1 / 16, 1 / 16], rel=0.03)


def test_a_trajectory_is_consistent_with_its_events():
    game = game_under("symphonic", FORMULA, NETWORK)
    trajectory = game.play(THETA, 50, seed=2)
    assert trajectory.network_at(0) == NETWORK
    assert trajectory.network_at(50) == trajectory.network == game.resolve(trajectory.prosphoric)
    for time in trajectory.statistics.index[::10]:
        potential = game.potential(THETA, trajectory.network_at(time))
        assert trajectory.statistics.loc[time, "potential"] == pytest.approx(potential)
    last = trajectory.events.groupby(["source", "target", "actor"]).last().reset_index()
    layers = (last["actor"] == last["target"]).astype(int)
    assert (trajectory.prosphoric[layers, last["source"], last["target"]] == last["choice"]).all()
    assert trajectory.events.query("tie")["choice"].all()


def test_the_same_seed_gives_the_same_play_and_one_play_continues_another():
    game = game_under("epibolic", FORMULA, NETWORK)
    first = game.play(THETA, seed=3)
    assert first.events.equals(game.play(THETA, seed=3).events)
    assert not first.events.equals(game.play(THETA, seed=4).events)
    paused = game.play(THETA, 0, start=first.prosphoric)
    assert np.array_equal(paused.prosphoric, first.prosphoric)
    assert paused.summary()["mean"].tolist() == pytest.approx(first.summary()["end"].tolist())


def test_the_plot_has_a_panel_for_the_potential_and_each_statistic():
    trajectory = game_under("unilateral", FORMULA, NETWORK).play(THETA, seed=1)
    figure = trajectory.plot()
    assert [axes.get_title() for axes in figure.axes] == ["potential", *FORMULA.split(" + ")]
    assert figure.axes[1].lines[0].get_ydata()[:-1].tolist() == trajectory.statistics["edges"].tolist()
    plt.close(figure)
    with pytest.raises(InputError, match="Did you mean 'mutual'"):
        trajectory.plot("mutal")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"duration": -1}, "duration must be"),
        ({"duration": 1e12}, "the limit is"),
        ({"duration": np.inf}, "the limit is"),
        ({"rates": [1, 0, 1]}, "rates must be positive"),
        ({"rates": {0: 1}}, "rates must be positive"),
        ({"rates": "speed"}, "rates must be positive"),
        ({"start": small_network(4, [(0, 1)], True)}, "on the game's nodes"),
        ({"start": small_network(3, [(0, 1)], True, missing=[(1, 2)])}, "unobserved dyads"),
        ({"start": np.ones((3, 3))}, "shape"),
        ({"start": np.full((1, 3, 3), 2)}, "True or False"),
    ],
)
def test_bad_options_of_play_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        game_under("unilateral", FORMULA, NETWORK).play(THETA, **options)
