from unittest.mock import Mock

import numpy as np
import pytest

import bergm_jax as bj
from bergm_jax.infer.engine import sample_posterior
from bergm_jax.infer.mcmc.base import SamplerError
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


@pytest.mark.parametrize(
    ("formula", "expected"),
    [
        ("edges", "nuts"),
        ("edges + gwesp(0.5, fixed=TRUE)", "simulated"),
        ("sociality(nodes=1:15) + gwesp(0.1, fixed=TRUE)", "langevin"),
    ],
)
def test_auto_first_tries_the_method_that_suits_the_model(formula, expected):
    own = problem(formula)
    assert next(each.name for each in METHODS if not each.obstacle(own) and each.merit(own)) == expected
