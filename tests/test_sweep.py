"""A slice of benchmarks/sweep.py: random models against their exact posteriors."""

import pytest
import sweep


@pytest.mark.parametrize(("number", "through"), [(3, "fit"), (16, "fit"), (25, "fit"), (32, "fit"), (3, "exchange")])
def test_a_random_model_has_its_exact_posterior(number, through):
    outcome, evidence = sweep.verdict(number, through, sweep.exact_runs(number))
    assert outcome == "right", evidence
