import pytest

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
