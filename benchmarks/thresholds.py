"""The time of a job just below and just above each size at which the package changes its method.

    python benchmarks/thresholds.py [CASE ...]

Each run has a new process. A ratio far from 1 is a cliff.
"""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import harness
import numpy as np
from harness import Figures

LIMIT = 300  # seconds
CLOSURE, COVARIATE = "edges + gwesp(0.25, fixed=TRUE)", "edges + nodecov('x')"


def network(n: int, levels: int = 2, seed: int = 0) -> Any:
    """About 1.5 ties for each node, of which a third lie in triangles."""
    import pandas as pd

    import bergm_jax as bj

    rng = np.random.default_rng(seed)
    corners = rng.integers(n, size=(n // 6, 3))
    pairs = np.vstack([rng.integers(n, size=(n, 2)), corners[:, :2], corners[:, 1:], corners[:, ::2]])
    nodes = pd.DataFrame({"id": range(n), "x": rng.normal(size=n), "level": np.arange(n) % levels})
    return bj.Network.from_edges(np.unique(np.sort(pairs[pairs[:, 0] != pairs[:, 1]]), axis=0), nodes, directed=False)


def model(formula: str, n: int, levels: int = 2) -> Any:
    import bergm_jax as bj

    return bj.Model(formula + " + nodefactor('level')" * (levels > 2), network(n, levels))


def fit(*arguments: Any) -> str:
    return model(*arguments).fit(1, progress=False).method


def mle(*arguments: Any) -> None:
    model(*arguments).mle(1)


def simulate(n: int) -> None:
    model(CLOSURE, n).simulate([np.log(2 / n), 1.5], 100, 1)


def multilevel(n: int) -> None:
    import bergm_jax as bj

    bj.MultilevelModel(CLOSURE, {str(k): network(n, seed=k) for k in range(12)}, varying=["edges"]).fit(
        1, progress=False
    )


def exchange(levels: int) -> None:
    import jax
    import numpyro
    import numpyro.distributions as dist

    import bergm_jax as bj

    own = model(CLOSURE, 100, levels)

    def program() -> None:
        theta = numpyro.sample("theta", dist.Normal(0, 5).expand([len(own.names)]))
        numpyro.sample("y", bj.ERGM(own, theta), obs=own.network)

    mcmc = numpyro.infer.MCMC(bj.Exchange(program), num_warmup=100, num_samples=1000, progress_bar=False)
    mcmc.run(jax.random.key(1))
    jax.block_until_ready(mcmc.get_samples())


class Case(NamedTuple):
    job: Callable[[int], str | None]
    sizes: tuple[int, int]


CASES = {
    "nuts, 2 coefficients": Case(lambda n: fit(COVARIATE, n), (154, 156)),
    "nuts, 17 coefficients": Case(lambda n: fit(COVARIATE, n, 16), (224, 227)),
    "survey": Case(lambda n: fit(COVARIATE, n), (2890, 2900)),
    "survey, mle": Case(lambda n: mle(COVARIATE, n), (2890, 2900)),
    "survey, closure": Case(lambda n: fit(CLOSURE, n), (2890, 2900)),
    "36 dyads": Case(lambda n: fit(CLOSURE, n), (9, 10)),
    "200 dyads": Case(lambda n: fit("edges + triangle", n), (20, 21)),
    "300 ties": Case(lambda n: fit(CLOSURE, n), (195, 215)),
    "2,047 nodes": Case(lambda n: fit(CLOSURE, n), (2047, 2048)),
    "4,096 nodes": Case(lambda n: fit(CLOSURE, n), (4090, 4100)),
    "10 coefficients": Case(lambda levels: fit(CLOSURE, 150, levels), (8, 9)),
    "50,000 dyads, simulate": Case(simulate, (316, 317)),
    "21 dyads, multilevel": Case(multilevel, (7, 8)),
    "15 dimensions, Exchange": Case(exchange, (14, 15)),
}


def timed(name: str, size: int) -> Figures:
    import bergm_jax as bj

    try:
        outcome = CASES[name].job(size)
    except bj.BergmError as error:
        outcome = type(error).__name__
    return {"seconds": harness.elapsed(), "CPU seconds": time.process_time(), "outcome": outcome or ""}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("cases", nargs="*", choices=[*CASES, []], default=[])
    for name in parser.parse_args().cases or CASES:
        runs = {(name, size): harness.apart(timed, name, size, limit=LIMIT) for size in CASES[name].sizes}
        harness.show({key: run or {"seconds": LIMIT, "outcome": "stopped"} for key, run in runs.items()})


if __name__ == "__main__":
    harness.serve(main)
