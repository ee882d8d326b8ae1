import numpy as np
import pandas as pd
import pytest

from bergm_jax import FormulaError, Network
from bergm_jax.model.formula import build_blocks
from bergm_jax.multilevel.levels import Agreement
from tests.data import small_network


@pytest.mark.parametrize(
    ("term", "name", "directed"), [("altkstar(2, fixed=TRUE)", "altkstar.2", False), ("m2star", "m2star", True)]
)
def test_a_star_without_a_size_is_the_same_in_every_network(term, name, directed):
    networks = [small_network(n, [(0, 1), (1, 2)], directed) for n in (3, 5)]
    agreement = Agreement(f"edges + {term}", networks)
    assert agreement.names == ["edges", name]
    assert [agreement.formula(network) for network in networks] == [f"edges + {term}"] * 2


def with_role(*roles, first_mode=None):
    return [Network(pd.DataFrame({"role": role}), np.array([]), np.array([]), False, first_mode, {}) for role in roles]


def own_names(agreement, network):
    return [name for _, block in build_blocks(agreement.formula(network), network) for name in block.names]


@pytest.mark.parametrize("is_trimmed", [False, True], ids=["same categories", "own categories"])
def test_categories_keep_their_order_among_networks_that_lack_some(is_trimmed):
    roles = [pd.Categorical(own, ["low", "mid", "high"]) for own in (["high", "mid"], ["mid", "low"])]
    networks = with_role(*(role.remove_unused_categories() if is_trimmed else role for role in roles))
    agreement = Agreement("nodefactor('role') + nodemix('role', levels2=c(2, 5))", networks)
    assert agreement.names == ["nodefactor.role.mid", "nodefactor.role.high", "mix.role.low.mid", "mix.role.mid.high"]
    assert own_names(agreement, networks[0]) == ["nodefactor.role.mid", "nodefactor.role.high", "mix.role.mid.high"]
    assert own_names(agreement, networks[1]) == ["nodefactor.role.mid", "mix.role.low.mid"]


def test_clashing_orders_follow_the_first_network_and_are_matched_by_name():
    networks = with_role(pd.Categorical([*"ab"], [*"ba"]), pd.Categorical([*"ab"]), [*"ac"])
    agreement = Agreement("nodefactor('role')", networks)
    assert agreement.names == ["nodefactor.role.a", "nodefactor.role.c"]
    assert [own_names(agreement, network) for network in networks] == [agreement.names[:k] for k in (1, 1, 2)]


def test_a_level_of_one_mode_is_the_same_in_every_network():
    networks = with_role([*"abc", None], [*"bcc", None], first_mode=3)
    agreement = Agreement("b1nodematch('role', FALSE, 2) + b2factordistinct('role', lev=1)", networks)
    assert agreement.formula(networks[1]) == 'b1nodematch(attr="role",diff=FALSE,levels="b")'


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("Sum('sum' ~ nodefactor('role'), 's')", "in some networks and not in others"),
        ("Label(~nodefactor('role'), 'x', 'replace')", "in some networks and not in others"),
        ("S(~nodematch('role', levels=1), ~TRUE)", "in some networks and not in others"),
        ("edges + offset(nodefactor('role'))", "in some networks and not in others"),
        ("attrcov('role', diag(2))", "in some networks and not in others"),
        ("nodefactor(COLLAPSE_SMALLEST('role', 1, 'z'))", "other levels in each network"),
        ("nodecov(~as.numeric(role))", "codes, which differ"),
    ],
)
def test_a_name_that_would_stand_for_different_levels_is_refused(formula, message):
    networks = with_role(pd.Categorical([*"aab"]), pd.Categorical([*"bcc"]))
    with pytest.raises(FormulaError, match=message):
        list(map(Agreement(formula, networks).formula, networks))


def test_a_term_inside_an_operator_may_count_all_levels_whichever_there_are():
    networks, formula = with_role([*"aab"], [*"bcc"]), "S(~nodematch('role', levels=TRUE), ~TRUE)"
    assert Agreement(formula, networks).formula(networks[1]) == formula


def test_pooled_cells_stay_pooled():
    networks, formula = with_role([*"ab"], [*"aab"]), "nodemix('role', levels2=matrix(c('same', NA, NA, 'same'), 2))"
    assert own_names(Agreement(formula, networks), networks[1]) == ["mix.role.same"]
