import math

import numpy as np
import pytest

from bergm_jax import InputError, games
from tests.data import small_network

NETWORK = small_network(3, [(0, 1), (1, 2)], directed=True)


@pytest.mark.parametrize(
    ("control", "odds"),
    [
        ("unilateral", 1),
        ("epibolic", 3),
        ("symphonic", 1 / 3),
        ((1, 3), 7),
        (games.k_of_l(2, 3), 1),
        (games.k_of_l(3, 4), 5 / 11),
        (games.Rule(lambda yes: yes[0] & (yes[1] | yes[2]), 3), 3 / 5),
    ],
)
def test_offset_is_the_log_odds_of_a_tie_when_everyone_tosses_a_coin(control, odds):
    assert games.Game("edges", NETWORK, control=control).rule.offset == pytest.approx(math.log(odds))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: games.k_of_l(3, 2), "k must be"),
        (lambda: games.k_of_l(1, 99), "l must be"),
        (lambda: games.Rule(lambda yes: True, 2), "same tie whatever"),
        (lambda: games.Rule(sum, 2), "True or False"),
        (lambda: games.Rule(lambda yes: yes, 2), "True or False"),
        (lambda: games.Rule("all", 2), "is a function"),
        (lambda: games.Game("edges", NETWORK, control="symphony"), "Did you mean 'symphonic'"),
        (lambda: games.Game("edges", np.eye(3), control="unilateral"), "needs a Network"),
        (lambda: games.Game(lambda y, i: 0, NETWORK, control="unilateral"), "find_potential"),
    ],
)
def test_a_rule_or_game_that_means_nothing_is_refused(make, message):
    with pytest.raises(InputError, match=message):
        make()


def test_the_ends_control_a_tie_by_default():
    controllers = games.Game("edges", NETWORK, control="symphonic").controllers
    assert controllers[:, 2, 0].tolist() == [2, 0]
    assert controllers[:, 1, 1].tolist() == [-1, -1]


def test_controllers_come_from_a_function_of_ids_or_from_an_array():
    by_function = games.Game("edges", NETWORK, control=(2, 3), controllers=lambda i, j: (i, j, 3 - i - j))
    assert by_function.controllers[:, 0, 2].tolist() == [0, 2, 1]
    by_array = games.Game("edges", NETWORK, control=(2, 3), controllers=by_function.controllers)
    assert np.array_equal(by_array.controllers, by_function.controllers)


@pytest.mark.parametrize(
    ("controllers", "message"),
    [
        (None, "only two ends"),
        (lambda i, j: (i, j), "3 node id"),
        (lambda i, j: (i, j, "boss"), "no node boss"),
        (np.zeros((2, 3, 3), int), "shape"),
        (np.full((3, 3, 3), 7), "from 0 to 2"),
    ],
)
def test_controllers_that_do_not_fit_the_rule_are_refused(controllers, message):
    with pytest.raises(InputError, match=message):
        games.Game("edges", NETWORK, control=(2, 3), controllers=controllers).play([0.0])


def test_the_rule_resolves_a_prosphoric_array():
    choices = np.zeros((2, 3, 3), bool)
    choices[:, 0, 1] = choices[1, 2, 0] = True
    assert games.Game("edges", NETWORK, control="symphonic").resolve(choices).ties.tolist() == [[0, 1]]
    assert games.Game("edges", NETWORK, control="epibolic").resolve(choices).ties.tolist() == [[0, 1], [2, 0]]
