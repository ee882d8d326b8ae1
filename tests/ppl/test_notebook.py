import numpy as np
import pytest

from tests.notebooks import run_notebook


@pytest.mark.slow
def test_the_notebook_shrinks_the_coin_flips_and_links_standing_to_wealth():
    found = run_notebook("numpyro")
    assert found["mean"][0] > 1.5
    assert np.abs(found["mean"][1:]).sum() < found["wide"]["mean"].iloc[1:].abs().sum()
    standing = found["joint"].posterior["standing"].mean(["chain", "draw"]).to_series()
    assert standing.idxmax() == "Medici"
    assert found["drawn"].shape == (400, 16, 16)
