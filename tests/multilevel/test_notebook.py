import pytest

from tests.notebooks import run_notebook


@pytest.mark.slow
def test_the_notebook_finds_the_schools_difference_and_pooling_helps():
    found = run_notebook("multilevel")
    difference, estimates = found["fit"].groups().loc["south - north", "mutual"], found["estimates"]
    assert abs(difference["mean"] - 0.8) < 3 * difference["sd"]
    errors = estimates.sub(estimates["truth"], axis=0).pow(2).mean()
    assert errors["pooled"] < errors["apart"]
