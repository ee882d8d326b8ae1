"""Time and check ERGMs in NumPyro, and multilevel fits. Each case runs in a new process.

python benchmarks/multilevel.py [CASE ...]

The real networks come from the folder in BERGM_JAX_DATA, which holds data/ and reference/.
"""

import json
import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

from harness import elapsed

CLASSROOM = "edges + mutual + nodematch('sex') + gwesp(0.5, fixed=TRUE)"
SIMULATIONS = 4000  # the least ESS that those of method="simulated" are worth
TRUTH = {"mu.edges": -0.4, "mu.mutual": 1.8, "nodematch.sex": 0.8, "gwesp.OTP.fixed.0.5": 0.3}
TRUTH |= {"sigma.edges": 0.25, "sigma.mutual": 0.4}


def data(name: str) -> Path:
    return Path(os.environ["BERGM_JAX_DATA"]) / "data" / name


def simulated(formula: str, size: int, directed: bool, theta: Any, draws: int, seed: int) -> list:
    import pandas as pd

    import bergm_jax as bj

    nodes = pd.DataFrame({"node": range(size), "sex": [k % 2 for k in range(size)]})
    template = bj.Network.from_edges([(0, 1)], nodes, directed=directed)
    return bj.Model(formula, template).simulate(theta, draws, seed).networks


def gold(name: str) -> tuple[Any, dict]:
    import bergm_jax as bj

    cases = json.loads((data("").parent / "reference" / "gold_posteriors.json").read_text())
    case = next(case for case in cases if case["data"] == name)
    network = bj.read_network(data(name) / "edges.csv", data(name) / "nodes.csv", directed=case["directed"])
    return bj.Model(case["formula"], network), case


def report_gold(draws: Any, ess: float, seconds: float, case: dict) -> None:
    shift, ratio = (draws.mean((0, 1)) - case["mean"]) / case["sd"], draws.std((0, 1)) / case["sd"]
    print(f"ESS {ess:.0f} in {seconds:.1f} s = {ess / seconds:.0f}/s", end="; ")
    print(f"means off by up to {abs(shift).max():.3f} sd, sds by {abs(ratio - 1).max():.1%}")


def exchange(name: str, draws: int, method: str = "auto") -> None:
    import numpyro

    numpyro.set_host_device_count(2)
    import jax
    import numpy as np
    from arviz_stats.base import array_stats

    from bergm_jax.ppl import ERGM, Exchange

    model, case = gold(name)

    def program() -> None:
        theta = numpyro.sample("theta", numpyro.distributions.Normal(0, 10).expand([len(model.names)]))
        numpyro.sample("y", ERGM(model, theta), obs=model.network)

    kernel = Exchange(program, method=method, ess=SIMULATIONS)
    mcmc = numpyro.infer.MCMC(kernel, num_warmup=50, num_samples=draws, num_chains=2, progress_bar=False)
    mcmc.run(jax.random.key(1))
    theta = np.asarray(mcmc.get_samples(group_by_chain=True)["theta"], float)
    ess = array_stats.ess(theta, chain_axis=0, draw_axis=1).min()
    report_gold(theta, 1 / (1 / ess + (method == "simulated") / SIMULATIONS), elapsed(), case)


def fit(name: str, ess: int) -> None:
    model, case = gold(name)
    result = model.fit(1, ess=ess, progress=False)
    report_gold(result.idata["posterior"]["theta"].to_numpy(), result.summary()["ess_bulk"].min(), elapsed(), case)


def report_multilevel(model: Any, since: float = 0) -> Any:
    result = model.fit(1, progress=False)
    seconds, each = elapsed() - since, result.networks.summary()
    print(f"{seconds:.1f} s; largest R-hat of a network's coefficient {each['r_hat'].max():.4f}\n{result}")
    return result.summary()


def households() -> None:
    import pandas as pd

    from bergm_jax import read_networks
    from bergm_jax.multilevel import MultilevelModel

    folder = data("households")
    networks = read_networks(folder / "edges.csv", folder / "nodes.csv", directed=False)
    formula = "edges + nodefactor('role') + kstar(2) + triangle"
    table, covariates = pd.read_csv(folder / "networks.csv"), ["weekday", "log_n_nodes"]
    report_multilevel(MultilevelModel(formula, networks, varying="edges", data=table, covariates=covariates))


def polish_classes() -> None:
    from bergm_jax import read_networks
    from bergm_jax.multilevel import MultilevelModel

    folder = data("polish_classes")
    networks = read_networks(folder / "edges.csv", folder / "nodes.csv", directed=True)
    report_multilevel(MultilevelModel(CLASSROOM, networks, varying=["edges", "mutual"], size_offset=True))


def simulate_classrooms() -> list:
    import numpy as np

    rng, (*means, sd_edges, sd_mutual), networks = np.random.default_rng(1), TRUTH.values(), []
    for seed, size in enumerate(rng.integers(20, 36, 60).tolist()):
        theta = rng.normal(means, [sd_edges, sd_mutual, 0, 0]) - [np.log(size), 0, 0, 0]
        networks += simulated(CLASSROOM, size, True, theta, 1, seed)
    return networks


def elsewhere(function: Callable[[], list]) -> tuple[list, float]:
    """Simulate in another process, so that this one stays cold. Also returns the time that is not to be counted."""
    since = elapsed()
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pickled = pool.submit(_pickled, function).result()
    spent = elapsed() - since
    return pickle.loads(pickled), spent


def _pickled(function: Callable[[], list]) -> bytes:
    return pickle.dumps(function())


def classrooms() -> None:
    from bergm_jax.multilevel import MultilevelModel

    networks, spent = elsewhere(simulate_classrooms)
    model = MultilevelModel(CLASSROOM, networks, varying=["edges", "mutual"], size_offset=True)
    table = report_multilevel(model, spent)
    print("(mean - truth) / sd:", ((table["mean"] - list(TRUTH.values())) / table["sd"]).round(2).to_dict())


CASES: dict[str, Callable[[], None]] = {
    "lazega-numpyro": partial(exchange, "lazega", 10_000),
    "mesa-numpyro": partial(exchange, "faux_mesa", 1000),
    "mesa-numpyro-long": partial(exchange, "faux_mesa", 6000),
    "mesa-numpyro-simulated": partial(exchange, "faux_mesa", 6000, "simulated"),
    "mesa-fit": partial(fit, "faux_mesa", 1000),
    "mesa-fit-long": partial(fit, "faux_mesa", 3000),
    "households": households,
    "polish-classes": polish_classes,
    "classrooms": classrooms,
}

if __name__ == "__main__":
    names = sys.argv[1:] or list(CASES)
    if unknown := [name for name in names if name not in CASES]:
        sys.exit(f"There is no case {unknown[0]}. Choose from {', '.join(CASES)}.")
    if len(names) == 1:
        print(names[0], end=": ", flush=True)
        CASES[names[0]]()
    else:
        for name in names:
            subprocess.run([sys.executable, __file__, name], check=True)
