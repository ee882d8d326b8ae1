"""A slice of benchmarks/sweep.py: random models against their exact posteriors."""

import pytest
import sweep

QUICK = [(3, "fit"), (16, "fit"), (25, "fit"), (32, "fit"), (3, "exchange")]
# A decay's ridge under Laplace's prior, under a uniform one, and beside an empty level under Cauchy's.
RIDGES = [(282, "fit"), (282, "exchange"), (99, "exchange"), (55, "exchange")]


@pytest.mark.parametrize(
    ("number", "through"), QUICK + [pytest.param(*case, marks=pytest.mark.slow) for case in RIDGES]
)
def test_a_random_model_has_its_exact_posterior(number, through):
    outcome, evidence = sweep.verdict(number, through, sweep.exact_runs(number))
    assert outcome == "right", evidence
