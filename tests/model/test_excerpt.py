import numpy as np
import pytest

from bergm_jax.model.excerpt import Excerpt
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import all_dyads, increments
from tests.data import small_network


@pytest.mark.parametrize("directed", [False, True])
def test_an_excerpt_has_the_statistics_of_the_same_ties_in_the_whole_network(directed):
    network = small_network(90, [(0, 1)], directed, group=np.arange(90) % 3, score=np.arange(90.0))
    formula = (
        "absdiff('score') + gwdsp(0.5, fixed=TRUE) + F(~triangle, ~nodematch('group')) + S(~triangle, ~score > 20)"
    )
    terms = Specification(formula, network).terms
    excerpt = Excerpt.of(terms, network, 31)
    ties = np.random.default_rng(0).permutation(next(all_dyads(excerpt.network)))[:250]
    expected = increments(terms, network, excerpt.members[ties])
    assert expected.any(0).all()
    np.testing.assert_allclose(excerpt.increments(ties), expected)
