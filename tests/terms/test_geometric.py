import jax
import jax.numpy as jnp
import numpy as np
import pytest

from bergm_jax import datasets
from bergm_jax.model.coefficients import build_coefficients, with_summary
from bergm_jax.model.formula import build_blocks
from bergm_jax.terms.geometric import geometric_weights
from tests.data import small_network
from tests.terms.measure import statistics

COUNTS = np.arange(40)
DECAYS = np.array([0, 1e-6, 0.25, 0.999, 1, 3, 12, 800])


def series(decay):
    return np.append(0, np.cumsum((-np.expm1(-decay)) ** COUNTS[:-1]))


@pytest.mark.parametrize(("xp", "tolerance"), [(np, 1e-12), (jnp, 1e-5)])
def test_weights_of_a_batch_of_decays_are_the_geometric_series(xp, tolerance):
    weights = geometric_weights(xp.asarray(COUNTS), xp.asarray(DECAYS)[:, None])
    np.testing.assert_allclose(weights, [series(decay) for decay in DECAYS], rtol=tolerance)


def test_weights_are_twice_differentiable_down_to_decay_zero():
    def total(decay):
        return geometric_weights(COUNTS, decay).sum()

    slopes, bends = jax.jit(jax.vmap(jax.value_and_grad(jax.grad(total))))(jnp.asarray(DECAYS))
    expected = [(series(decay + 1e-6) - series(decay - 1e-6)).sum() / 2e-6 for decay in DECAYS]
    np.testing.assert_allclose(slopes, expected, rtol=1e-4, atol=1e-3)
    assert np.isfinite(bends).all()


def test_a_curved_term_counts_ties_by_their_partners_as_r_does():
    ties = [(0, 1), (0, 2), (0, 3), (1, 2), (1, 3), (2, 3), (2, 4), (3, 4), (4, 5), (5, 6)]
    network = small_network(7, ties)
    assert statistics("gwesp(0.7)", network) == {"esp#1": 2, "esp#2": 5, "esp#3": 1, "esp#4": 0, "esp#5": 0}
    assert build_blocks("gwesp(0.7)", network)[0][1].curve == (["gwesp", "gwesp.decay"], 0.7)


def test_a_curved_altkstar_at_any_lambda_is_the_fixed_one_even_beyond_its_cutoff():
    network = small_network(60, [(0, 1), (0, 2), (0, 3)])
    (_, curved), (_, fixed) = build_blocks("altkstar(3) + altkstar(1.5, fixed=TRUE)", network)
    assert curved.curve == (["altkstar", "altkstar.decay"], np.log(3))
    assert (curved.names[0], curved.names[-1]) == ("altkstar#2+", "altkstar#31+")
    eta = build_coefficients([with_summary(curved)], None).eta(np.array([1, np.log(1.5)]))
    np.testing.assert_allclose(curved.term.increments @ eta[:-1], fixed.term.increments[:, 0], rtol=1e-12)


@pytest.mark.parametrize(
    ("data", "term", "coefficient", "last"),
    [
        ("flomarriage", "gwdegree", "gwdegree", "gwdegree#15"),
        ("flomarriage", "gwnsp", "gwnsp", "nsp#14"),
        ("flomarriage", "gwdegree(cutoff=3)", "gwdegree", "gwdegree#12"),
        ("flomarriage", "gwesp(cutoff=3)", "gwesp", "esp#4"),
        ("samplike", "gwdsp(type='ISP')", "gwdsp.ISP", "dsp.ISP#16"),
        ("samplike", "gwidegree", "gwidegree", "gwidegree#17"),
        ("davis", "gwb1degree", "gwb1degree", "gwb1degree#14"),
    ],
)
def test_curved_terms_have_r_names_and_room_for_twice_the_observed_count(data, term, coefficient, last):
    [(_, block)] = build_blocks(term, datasets.load(data))
    assert (block.curve, block.names[-1]) == (([coefficient, f"{coefficient}.decay"], 0.5), last)
