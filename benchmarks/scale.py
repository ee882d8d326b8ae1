"""Large networks: the time and the peak memory of a fit or a simulation, each in a new process.

python benchmarks/scale.py [CASE ...]
"""

import sys
from typing import Any

import harness
import numpy as np
from harness import Figures, elapsed, megabytes

REAL = {
    "polblogs": "edges + mutual + nodematch('leaning') + ttriple",
    "caltech36": "edges + nodecov('activity') + nodematch('dorm') + nodematch('year') + gwesp(0.5, fixed=TRUE)",
}
SIMULATED = "edges + nodematch('group') + nodematch('sex') + gwesp(0.25, fixed=TRUE)"
ESS = 400


def _posterior(model: Any, since: float = 0) -> tuple[Any, Figures]:
    fit = model.fit(1, ess=ESS, progress=False)
    figures = {"ties": model.network.n_ties, "seconds": elapsed() - since, "MB": megabytes()}
    print(fit, file=sys.stderr)
    return fit, figures | {"ESS": fit.summary()["ess_bulk"].min()}


def real(name: str) -> Figures:
    import cases

    import bergm_jax as bj

    is_blogs = name == "polblogs"
    return _posterior(bj.Model(REAL[name], cases.ours(name, is_blogs), taper=bj.Taper() if is_blogs else None))[1]


def _simulated(n_nodes: int) -> tuple[np.ndarray, Any]:
    """True coefficients, and a network with a mean degree near 3."""
    import pandas as pd

    import bergm_jax as bj

    rng, theta = np.random.default_rng(0), np.array([np.log(0.8 / n_nodes), 3, 0.5, 1.9 + np.log(n_nodes / 20_000) / 3])
    nodes = pd.DataFrame(
        {"node": range(n_nodes), "group": rng.integers(20, size=n_nodes), "sex": rng.integers(2, size=n_nodes)}
    )
    model = bj.Model(SIMULATED, bj.Network.from_edges([(0, 1)], nodes, directed=False))
    simulation = model.simulate(theta, 1, seed=1)
    print(simulation.statistics, file=sys.stderr)
    return theta, simulation.networks[0]


def recover(n_nodes: int) -> Figures:
    import jax

    import bergm_jax as bj

    theta, network = _simulated(n_nodes)
    jax.clear_caches()
    since = elapsed()
    fit, figures = _posterior(bj.Model(SIMULATED, network), since)
    table, since = fit.summary(), elapsed()
    fit.gof(1, draws=50)
    off = np.abs((table["mean"] - theta) / table["sd"]).max()
    return figures | {"truth off (sd)": off, "gof seconds": elapsed() - since, "MB with gof": megabytes()}


def simulate(n_nodes: int) -> Figures:
    return {"ties": _simulated(n_nodes)[1].n_ties, "seconds": elapsed(), "MB": megabytes()}


CASES = {name: (real, name) for name in REAL} | {"fit-20000": (recover, 20_000), "simulate-100000": (simulate, 100_000)}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("cases", nargs="*", choices=[*CASES, []], default=[])
    for name in parser.parse_args().cases or CASES:
        harness.show({name: harness.apart(*CASES[name])})


if __name__ == "__main__":
    harness.serve(main)
