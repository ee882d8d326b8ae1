import numpy as np
import pytest

from bergm_jax import games
from tests.data import small_network
from tests.games.enumeration import Enumeration
from tests.games.rules import RULES, game_under

CASES = [
    (3, True, {"edges": -0.4, "mutual": 0.9, "ctriple": -0.7, "ttriple": 0.1}),
    (4, True, {"edges": 0.5, "mutual": -1.3, "ctriple": 0.7, "ttriple": -0.2}),
    (4, True, {"edges": -1.0, "ostar2": 1.5}),
    (5, False, {"edges": 1.0, "triangle": -1.4}),
    (5, False, {"edges": -1.0, "triangle": 1.0}),  # the empty and the complete network are level
    (4, False, {"edges": 0.3, "kstar2": -0.1}),  # 0.3 − 3 × 0.1 is not 0 in floating point
]


def build(n, directed, theta, rule):
    formula = " + ".join(theta).replace("star2", "star(2)")
    return game_under(rule, formula, small_network(n, [(0, 1)], directed)), Enumeration(n, directed, list(theta))


@pytest.mark.parametrize(("n", "directed", "theta"), CASES)
def test_stable_networks_and_wanted_changes_are_those_found_by_enumeration(n, directed, theta):
    game, enumeration = build(n, directed, theta, "symphonic")
    gains = enumeration.gains(list(theta.values()))
    stable = np.flatnonzero((gains < 1e-9).all(1))
    for number in {*stable, *range(0, len(gains), len(gains) // 64 | 1)}:
        result = game.stability(theta, game.network.with_ties(enumeration.tie_list(number)))
        assert result.is_stable == (number in stable)
        wanted = {dyad: gain for dyad, gain in zip(enumeration.dyads, gains[number], strict=True) if gain > 1e-9}
        assert result.changes["gain"].to_dict() == pytest.approx(wanted)


@pytest.mark.parametrize(("n", "directed", "theta"), CASES)
def test_annealing_finds_every_global_maximum_of_the_potential(n, directed, theta):
    game, enumeration = build(n, directed, theta, "epibolic")
    potential = enumeration.statistics @ list(theta.values())
    maxima = game.stochastically_stable(theta, seed=1, runs=300, sweeps=100)
    assert (
        sorted(map(enumeration.number, maxima.networks)) == np.flatnonzero(potential > potential.max() - 1e-9).tolist()
    )
    assert maxima.potential == pytest.approx(potential.max())


@pytest.mark.parametrize("rule", RULES)
def test_best_responses_climb_the_potential_and_end_at_every_stable_network(rule):
    n, directed, theta = CASES[0]
    game, enumeration = build(n, directed, theta, rule)
    ends = set()
    for number in range(64):
        trajectory = game.best_response(theta, number, start=game.network.with_ties(enumeration.tie_list(number)))
        assert (np.diff(trajectory.statistics["potential"]) > 0).all()
        ends.add(enumeration.number(trajectory.network))
    assert ends == set(np.flatnonzero((enumeration.gains(list(theta.values())) < 1e-9).all(1)))


def test_an_unstable_network_names_who_would_change_what():
    game = games.Game("edges + mutual", small_network(3, [(2, 1)], directed=True), control="unilateral")
    result = game.stability([-1, 3])
    assert not result
    assert result.changes.reset_index().to_numpy().tolist() == [[1, 2, "add", 2, (1,)], [2, 1, "remove", 1, (2,)]]
    assert "Not stable: 2" in repr(result)


def test_annealing_says_when_it_may_have_missed_a_maximum():
    game, _ = build(*CASES[3], "symphonic")
    assert "reached only once" in repr(game.stochastically_stable(CASES[3][2], seed=1, runs=1))
