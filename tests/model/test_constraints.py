import numpy as np
import pytest

import bergm_jax as bj
from tests.data import small_network

TIES = [(0, 1), (1, 2), (3, 4), (0, 2)]
RELATIONS = {"kin": np.fliplr(np.eye(6)), "pair": np.kron(np.diag([1, 0, 0]), 1 - np.eye(2))}
NETWORK = small_network(6, TIES, block=list("aaabbb"), other=list("ababab"), relations=RELATIONS)


@pytest.mark.parametrize(
    ("constraints", "tied", "free"),
    [
        ("blockdiag('block')", 4, 6),
        ("~fixedas(present='pair', absent='kin')", 3, 11),
        ("Dyads(vary=~nodematch('other'))", 1, 6),
        ("blockdiag('block') + fixedas(present='pair')", 3, 5),
        ("~blocks(attr=~other, levels2=c(1, 3))", 3, 9),
        ("blocks('other', levels2=diag(2) == 0)", 1, 6),
        ("blocks('other', 'a', TRUE)", 3, 12),
        ("blocks('other')", 4, 15),
        ("sparse + strat(attr=~block, pmat=of_the_workspace) + blockdiag('block')", 4, 6),
        ("bd(maxout=5, minout=0)", 4, 15),
        ("blockdiag('block') + bd(maxout=2) + bd('other', maxout=2)", 4, 6),
    ],
)
def test_fixed_dyads_leave_the_likelihood_of_the_others(constraints, tied, free):
    estimate = bj.Model("edges", NETWORK, constraints=constraints).mle()
    assert estimate.coef.item() == pytest.approx(np.log(tied / (free - tied)))
    assert estimate.bic - estimate.deviance == pytest.approx(np.log(free))


@pytest.mark.parametrize(
    ("constraints", "error", "message"),
    [
        ("bd(maxout=1)", bj.InputError, "node 0 has degree 2"),
        ("blockdiag('other')", bj.InputError, "from node 0 to node 1"),
        ("fixedas(present='kin')", bj.InputError, "from node 0 to node 5 there is no tie"),
        ("degree", bj.FormulaError, "Did you mean 'degrees'"),
        ("odegrees", bj.FormulaError, "directed"),
        ("bd(max_out=3)", bj.FormulaError, "Did you mean 'maxout'"),
        ("bd(3)", bj.FormulaError, "first argument is attribs"),
        ("bd('block', maxout=c(2, 2))", bj.FormulaError, "a matrix with 2 columns"),
        ("bd('block', maxout=1)", bj.InputError, "node 0 has degree 2 in group 1"),
        ("bd(maxout=2.5)", bj.FormulaError, "whole numbers"),
        ("blocks('block', levels2=4)", bj.FormulaError, "1 to 3"),
    ],
)
def test_bad_constraint_is_refused_with_the_node_or_the_name(constraints, error, message):
    with pytest.raises(error, match=message):
        bj.Model("edges", NETWORK, constraints=constraints)


def test_few_free_dyads_are_proposed_from_a_list():
    network = small_network(40, [(0, 1)], pair=np.arange(40) // 2)
    simulated = bj.Model("edges", network, constraints="blockdiag('pair')").simulate([0.5], 2000, seed=0)
    chance = 1 / (1 + np.exp(-0.5))
    assert simulated.statistics["edges"].mean() == pytest.approx(20 * chance, abs=0.2)
    assert simulated.statistics["edges"].var() == pytest.approx(20 * chance * (1 - chance), rel=0.12)
