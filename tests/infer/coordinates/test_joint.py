import jax.numpy as jnp
import numpy as np

from bergm_jax.infer.coordinates.joint import Density, Joint, Point
from bergm_jax.infer.normaliser.phases.weights import Bounds, Phases, Profiles
from bergm_jax.infer.normaliser.table import Table, Tabulated


class OneEach(Joint):
    def evaluate(self, z):
        return Point(z[:, None], jnp.zeros(()))


def test_a_divergence_is_excused_only_where_it_reaches_another_phase():
    """The first network's coefficient has a cliff at 1, and the second's has none."""
    table, cliff = (
        Table.of_networks(np.array([[-1.0], [1.0]]), np.zeros(2)),
        Bounds(np.array([[1e4]]), np.array([-1e4])),
    )
    density = Density.of(
        OneEach(), [Tabulated(table, Phases(cliff, Profiles.none(1))), Tabulated(table, Phases.none(1))]
    )
    assert density.is_cut_off(jnp.array([[0.0, 0.0], [1.2, 0.0]]))
    assert not density.is_cut_off(jnp.array([[0.0, 0.0], [0.9, 5000.0]]))
