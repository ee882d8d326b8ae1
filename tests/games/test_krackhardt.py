import json
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import bergm_jax as bj
from tests.data import real_network
from tests.shared import ROOT, needs_shared

pytestmark = needs_shared
COVAR = "edgecov('reports_to') + edgecov('friendship')"
DEVIANCES = {
    "edges": 578.4283,
    "edges + sender": 441.1160,
    f"edges + {COVAR}": 548.1452,
    f"edges + sender + {COVAR}": 385.8793,
    "edges + mutual": 578.1106,
    f"edges + {COVAR} + mutual": 547.8354,
    "edges + sender + mutual": 440.4707,
    f"edges + sender + {COVAR} + mutual": 385.0077,
}


def test_the_eight_exact_deviances():
    table = bj.compare({formula: bj.Model(formula, real_network("krackhardt", True)).mle() for formula in DEVIANCES})
    assert table["deviance"].to_dict() == pytest.approx(DEVIANCES, abs=0.001)
    assert not table["deviance_se"].any()


@pytest.mark.slow
def test_the_notebook_reproduces_the_example_of_butts(monkeypatch):
    monkeypatch.setenv("BERGM_JAX_DATA", str(ROOT))
    notebook, found = json.loads((Path(__file__).parents[2] / "notebooks" / "krackhardt.ipynb").read_text()), {}
    for cell in notebook["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), found)
    ranking, utilities = found["ranking"], found["utilities"]
    assert (ranking["deviance_se"] > 0).sum() == 3 and ranking["deviance_se"].max() < 0.3
    # R's ergm gives the selected model a deviance of 368.55, with a standard error of 0.09.
    assert ranking["deviance"].iloc[0] == pytest.approx(368.55, abs=3 * np.hypot(ranking["deviance_se"].iloc[0], 0.09))
    assert len(utilities) == 26 and utilities["ess_bulk"].min() >= 400
    assert 0 < utilities.loc["sender15", "2.5%"] < utilities.loc["sender15", "97.5%"] < 30
    talk = [5.178, 1.642, 0.885, -0.216, 0.090]
    assert (np.abs(utilities["mean"].iloc[-5:] - talk) < utilities["sd"].iloc[-5:]).all()
    labels = [axes.get_xlabel() for axes in found["adequacy"].axes]
    assert labels == ["in-degree", "out-degree", "triad type", "geodesic distance"]
    plt.close("all")
