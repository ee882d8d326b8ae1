"""bergm-jax beside ergmx: the network chain on one core, then whole fits with their accuracy.

    python benchmarks/peer.py [--networks lazega faux_mesa] [--ess 1000] [--parts chain fit]

Every measurement is made in a new process. Our fits count everything from the first import to the summary.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

STARTED = time.perf_counter()
NETWORKS = "lazega", "faux_mesa", "faux_magnolia"
RECORDS, THIN = 24_000, 3000


def _least_ess(draws: np.ndarray) -> float:
    from arviz_stats.base import array_stats

    return float(array_stats.ess(draws, chain_axis=0, draw_axis=1, method="bulk").min())


def chain(package: str, name: str, seed: int, ess: int) -> dict[str, float]:
    """The cost of an independent network at the posterior mean, once the chain is compiled."""
    import cases

    case = cases.gold(name)
    theta = np.array(case["mean"])
    if package == "ergmx":
        import ergmx

        graph = cases.theirs(name)
        start = time.perf_counter()
        statistics = ergmx.simulate(graph, case["formula"], theta, RECORDS, interval=THIN, output="stats", seed=seed)
    else:
        from bergm_jax.model.specification import Specification
        from bergm_jax.simulate.simulator import Simulator

        model = Specification(case["formula"], cases.ours(name))
        simulator = Simulator(model, theta, np.random.default_rng(seed))
        states = simulator.run([simulator.start()], model.natural(theta), THIN, 8).states
        start = time.perf_counter()
        statistics = simulator.run(states, model.natural(theta), THIN, RECORDS).excess[0]
    seconds = time.perf_counter() - start
    return {
        "ns/proposal": 1e9 * seconds / RECORDS / THIN,
        "ms/network": 1e3 * seconds / _least_ess(np.asarray(statistics)[None]),
    }


def fit(package: str, name: str, seed: int, ess: int) -> dict[str, float]:
    import cases

    case = cases.gold(name)
    if package == "ergmx":
        import ergmx

        draws = np.asarray(ergmx.bergm(cases.theirs(name), case["formula"], seed=seed).chains)
        seconds = time.perf_counter() - STARTED
        mean, sd, size = draws.mean((0, 1)), draws.std((0, 1)), _least_ess(draws)
    else:
        import bergm_jax as bj

        model = bj.Model(case["formula"], cases.ours(name))
        table = model.fit(seed, ess=ess, method=package.split()[-1], progress=False).summary()
        seconds = time.perf_counter() - STARTED
        mean, sd, size = table["mean"].to_numpy(), table["sd"].to_numpy(), table["ess_bulk"].min()
    return {
        "seconds": seconds,
        "ESS": size,
        "ESS/s": size / seconds,
        "mean off (sd)": np.abs((mean - case["mean"]) / case["sd"]).max(),
        "sd off (%)": 100 * np.abs(sd / case["sd"] - 1).max(),
        "MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


PARTS: dict[str, Callable[..., dict[str, float]]] = {"chain": chain, "fit": fit}


def measure(part: str, package: str, name: str, options: argparse.Namespace) -> dict[str, float]:
    job = json.dumps([part, package, name, options.seed, options.ess])
    try:
        run = subprocess.run(
            [sys.executable, __file__, "--job", job], stdout=subprocess.PIPE, check=True, timeout=options.limit
        )
    except subprocess.TimeoutExpired:
        print(f"{package} did not finish {name} in {options.limit} s", file=sys.stderr)
        return {}
    return json.loads(run.stdout.splitlines()[-1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--networks", nargs="+", default=NETWORKS, choices=NETWORKS)
    parser.add_argument("--parts", nargs="+", default=list(PARTS), choices=PARTS)
    parser.add_argument("--methods", nargs="+", default=["auto"], choices=["auto", "exchange"])
    parser.add_argument("--ess", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--limit", type=int, default=120, help="seconds after which a measurement is given up")
    parser.add_argument("--job", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.job:
        part, *arguments = json.loads(options.job)
        if part == "chain":
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
        print(json.dumps(PARTS[part](*arguments)))
        return

    import pandas as pd

    for part in options.parts:
        packages = [
            "ergmx",
            *([f"bergm-jax {method}" for method in options.methods] if part == "fit" else ["bergm-jax"]),
        ]
        rows = {
            (name, package): measure(part, package, name, options) for name in options.networks for package in packages
        }
        table = pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows))
        rate = table["ESS/s"] if part == "fit" else 1 / table["ms/network"]
        table["times ergmx"] = rate.div(rate.xs("ergmx", level=1), level=0)
        print(
            table.to_string(float_format=lambda value: f"{value:.3g}" if value < 1000 else f"{value:.0f}"),
            end="\n\n",
            flush=True,
        )


if __name__ == "__main__":
    main()
