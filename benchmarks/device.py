"""JAX's default device: proposals per second against the number of chains, then one fit and a batch of fits.

    python benchmarks/device.py [--chains 1 16 256] [--fits 200]

The networks are simulated classrooms of 30, so it needs no data. A single fit runs on the CPU whatever the device.
"""

import harness
import jax
import numpy as np
import pandas as pd

import bergm_jax as bj
from bergm_jax.model.specification import Specification
from bergm_jax.multilevel import fit_batch
from bergm_jax.simulate.simulator import Simulator

FORMULA, THETA = "edges + nodematch('sex') + gwesp(0.5, fixed=TRUE)", np.array([-3.2, 0.8, 0.5])
LEAST_SECONDS = 1


def proposals(model: Specification, chains: int, vectorize: bool) -> float:
    """Per second, once compiled."""
    simulator = Simulator(model, THETA, np.random.default_rng(1), vectorize=vectorize)
    states, steps = simulator.run([simulator.start()] * chains, model.natural(THETA), 1, 1).states, 100
    while True:
        since = harness.elapsed()
        simulator.run(states, model.natural(THETA), steps, 1)
        if (seconds := harness.elapsed() - since) > LEAST_SECONDS:
            return chains * steps / seconds
        steps *= 4


def main() -> None:
    parser, device = harness.parser(__doc__), jax.devices()[0]
    parser.add_argument(
        "--chains", nargs="+", type=int, default=[16**k for k in range(3 if device.platform == "cpu" else 5)]
    )
    parser.add_argument("--fits", type=int, default=200)
    options, nodes = parser.parse_args(), pd.DataFrame({"node": range(30), "sex": np.arange(30) % 2})
    template = bj.Network.from_edges([(0, 1)], nodes, directed=False)
    networks = bj.Model(FORMULA, template).simulate(THETA, options.fits, seed=1).networks

    print(device.platform, device.device_kind)
    model = Specification(FORMULA, networks[0])
    rates = {"one CPU core": proposals(model, 1, False)}
    rates |= {f"{chains} under vmap": proposals(model, chains, True) for chains in options.chains}
    harness.show({key: {"proposals/s": rate, "CPU cores": rate / rates["one CPU core"]} for key, rate in rates.items()})

    jobs = {
        "one fit": lambda: [bj.Model(FORMULA, networks[0]).fit(1, progress=False)],
        "fit_batch": lambda: fit_batch([bj.Model(FORMULA, network) for network in networks], 1, progress=False),
    }
    for name, job in jobs.items():
        jax.clear_caches()
        since = harness.elapsed()
        count, seconds = len(job()), harness.elapsed() - since
        harness.show({name: {"fits": count, "seconds, with compilation": seconds, "fits/minute": 60 * count / seconds}})


if __name__ == "__main__":
    main()
