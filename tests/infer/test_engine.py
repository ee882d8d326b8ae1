from dataclasses import replace
from itertools import islice
from unittest.mock import Mock

import numpy as np
import pytest

import bergm_jax as bj
from bergm_jax.infer.engine import sample_posterior
from bergm_jax.infer.mcmc.base import SamplerError
from bergm_jax.infer.mcmc.langevin import Langevin
from bergm_jax.infer.methods import METHODS, Method, named
from bergm_jax.infer.problem import Request

FLORENCE = bj.datasets.load("flomarriage")


def problem(formula, method="auto"):
    return bj.Model(formula, FLORENCE).problem(Request(np.random.default_rng(1), 100, method=method))


def test_a_method_that_fails_gives_way_to_the_next_unless_it_was_asked_for():
    failing = Method("failing", "", build=Mock(side_effect=SamplerError("strayed")), merit=lambda _: "it comes first")
    assert sample_posterior(problem("edges"), [failing, named("nuts")]).method == "nuts"
    with pytest.raises(bj.ConvergenceError, match="strayed"):
        sample_posterior(problem("edges", "failing"), [failing, named("nuts")])


CLOSURE = "edges + gwesp(0.5, fixed=TRUE)"


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (lambda: bj.Model("edges", FLORENCE), ["nuts"]),
        (lambda: bj.Model(CLOSURE, FLORENCE), ["simulated", "exchange"]),
        (lambda: bj.Model(f"sociality(nodes=1:9) + {CLOSURE}", FLORENCE), ["adjusted", "simulated", "exchange"]),
        (
            lambda: bj.Model("sociality(nodes=1:15) + gwesp(0.1, fixed=TRUE)", FLORENCE),
            ["adjusted", "langevin", "exchange"],
        ),
        (lambda: bj.MultilevelModel(CLOSURE, [FLORENCE] * 2, varying="edges"), ["simulated"]),
        (lambda: bj.NodeEffectsModel(CLOSURE, FLORENCE), ["exchange"]),
    ],
)
def test_auto_tries_the_methods_that_suit_the_model_in_order(model, expected):
    own = model().problem(Request(np.random.default_rng(1)))
    suited = (each.name for each in METHODS if not each.obstacle(own) and each.merit(own))
    assert list(islice(suited, 1 if expected == ["nuts"] else None)) == expected


class Astray(Langevin):
    """Its steps are a hundred times too long."""

    def warm_up(self):
        self._kernel = replace(self._kernel, root=100 * self._kernel.root)
        super().warm_up()


@pytest.mark.slow
def test_langevin_gives_way_to_exchange_when_its_chain_leaves_the_data():
    first = named("langevin")._replace(build=Astray, merit=lambda _: "it comes first")
    own = bj.Model(CLOSURE, bj.datasets.load("kapferer")).problem(Request(np.random.default_rng(1), 100))
    assert sample_posterior(own, [first, named("exchange")]).method == "exchange"
