"""Simulation-based calibration (Talts and others 2018).

    python benchmarks/calibration.py [CASE ...] [--replicates 200]

Each replicate draws coefficients from the prior, a network from them, and the posterior from that network. If the
posterior is right, the true values' ranks in it are uniform. The networks come from a long run of the Gibbs kernel,
begun with no ties, which shares no proposal with the fits. A case fails if a test rejects at 1% over its parameters.
"""

from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from typing import Any, NamedTuple
from unittest.mock import patch

import harness
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from scipy.stats import binomtest, kstest

import bergm_jax as bj
from bergm_jax.infer.mcmc import bias, single_exchange
from bergm_jax.infer.normaliser.ais import auxiliary_lengths
from bergm_jax.model.specification import Specification
from bergm_jax.multilevel import MultilevelModel
from bergm_jax.simulate.simulator import Simulator

ESS, SWEEPS = 400, 2000
SHORT = 1 / 20  # of the auxiliary lengths that a fit would choose
GWESP = "edges + nodematch('side') + gwesp(0.5, fixed=TRUE)"


class Replicate(NamedTuple):
    truth: np.ndarray
    draws: np.ndarray
    note: str


class Study(NamedTuple):
    formula: str
    nodes: int
    mean: list[float]
    sd: list[float]
    directed: bool = False
    taper: bj.Taper | None = None
    silent: int = 0  # nodes whose dyads are unobserved

    def network(self, theta: np.ndarray, rng: np.random.Generator) -> bj.Network:
        nodes = pd.DataFrame({"node": range(self.nodes)}).eval("side = node % 2\ngroup = node // 2\nfour = node // 4")
        empty = bj.Network.from_adjacency(np.zeros((self.nodes,) * 2), nodes, directed=self.directed)
        model = Specification(self.formula, empty, taper=self.taper)
        gibbs = Simulator(model, theta, rng, "gibbs")
        state = gibbs.run([gibbs.start()], model.natural(theta), SWEEPS * empty.n_dyads, 1).states[0]
        adjacency, silent = empty.with_ties(state.tie_array()).to_adjacency(), np.arange(self.nodes) < self.silent
        adjacency[(silent[:, None] | silent) & ~np.eye(self.nodes, dtype=bool)] = np.nan
        return bj.Network.from_adjacency(adjacency, nodes, directed=self.directed)

    def fit(self, rng: np.random.Generator, method: Any = "auto") -> tuple[np.ndarray, bj.Fit]:
        theta, prior = rng.normal(self.mean, self.sd), dist.Normal(np.array(self.mean), np.array(self.sd))
        model = bj.Model(self.formula, self.network(theta, rng), prior=prior, taper=self.taper)
        return theta, model.fit(int(rng.integers(2**31)), ess=ESS, method=method, progress=False)


UNDIRECTED = Study(GWESP, 60, [-3.9, 0.8, 0.4], [0.5, 0.6, 0.25])
MISSING = Study(GWESP, 30, [-3.2, 0.8, 0.4], [0.5, 0.6, 0.25], silent=3)
DIRECTED = Study(f"{GWESP} + mutual", 20, [-2.8, 0.6, 0.1, 1], [0.5, 0.5, 0.2, 0.7], directed=True)
TAPERED = Study("edges + triangle", 20, [-1.8, 0.3], [0.5, 0.5], taper=bj.Taper(1.5, centre={"triangle": 15}))
WIDE = Study(f"{GWESP} + nodefactor('group')", 28, [-2, 0.6, 0.2] + [0] * 13, [0.5, 0.5, 0.2] + [0.6] * 13)
# Its 22 groups have six dyads each, and about half of them have no tie.
RARE = Study(f"{GWESP} + nodematch('four', diff=TRUE)", 88, [-4.4, 0.6, 0.4] + [2] * 22, [0.3, 0.4, 0.15] + [1.2] * 22)
CLASSROOM = Study("edges + gwesp(0.5, fixed=TRUE)", 12, [-2, 0.3], [0.5, 0.25])


def single(study: Study, rng: np.random.Generator, method: str = "auto") -> Replicate:
    theta, fit = study.fit(rng, method)
    return Replicate(theta, np.concatenate(fit.idata["posterior"]["theta"].to_numpy()), fit.method)


def shortened(rng: np.random.Generator) -> Replicate:
    """The exchange algorithm with auxiliary chains that are far too short. Its checks are heard, but not obeyed."""
    verdicts: list[bool] = []
    with ExitStack() as stack:
        short = lambda *given: tuple(SHORT * length for length in auxiliary_lengths(*given))  # noqa: E731
        stack.enter_context(patch.object(single_exchange, "auxiliary_lengths", short))
        for check in (bias.lags, bias.disagree):
            stack.enter_context(patch.object(bias, check.__name__, lambda x, f=check: verdicts.append(f(x))))
        return single(UNDIRECTED, rng, "exchange")._replace(note="caught" if any(verdicts) else "missed")


def multilevel(rng: np.random.Generator) -> Replicate:
    (mu, closure), sigma = rng.normal(CLASSROOM.mean, CLASSROOM.sd), abs(rng.normal(0, 0.5))
    edges = rng.normal(mu, sigma, 6)
    networks = [CLASSROOM.network(np.array([own, closure]), rng) for own in edges]
    prior = dict(zip(("mu.edges", "gwesp.fixed.0.5"), map(dist.Normal, CLASSROOM.mean, CLASSROOM.sd), strict=True))
    model = MultilevelModel(
        CLASSROOM.formula, networks, varying="edges", prior=prior | {"sigma.edges": dist.HalfNormal(0.5)}
    )
    fit = model.fit(int(rng.integers(2**31)), ess=ESS, progress=False)
    population, theta = (np.concatenate(fit.idata["posterior"][name].to_numpy()) for name in ("population", "theta"))
    return Replicate(
        np.array([mu, closure, sigma, edges[0]]), np.column_stack([population, theta[:, 0, 0]]), fit.method
    )


CASES: dict[str, Callable[[np.random.Generator], Replicate]] = {
    "undirected": partial(single, UNDIRECTED),
    "directed": partial(single, DIRECTED),
    "tapered": partial(single, TAPERED),
    "missing": partial(single, MISSING),
    "multilevel": multilevel,
    "langevin": partial(single, WIDE, method="langevin"),
    "short-chains": shortened,
    "rare-levels": partial(single, RARE),
}


def calibrate(name: str, replicates: int) -> harness.Figures:
    ranks, notes, since = [], Counter[str](), harness.elapsed()
    for replicate in range(replicates):
        try:
            truth, draws, note = CASES[name](np.random.default_rng([list(CASES).index(name), replicate]))
            ranks.append((draws < truth).mean(0))
        except bj.BergmError as error:
            # A refusal depends on the data alone, so leaving it out keeps the ranks uniform.
            note = type(error).__name__
        notes[note] += 1
    columns = np.transpose(ranks)
    covered = (np.abs(columns - 0.5) < 0.45).sum(1)
    of_ranks = min(kstest(column, "uniform").pvalue for column in columns)
    of_coverage = min(binomtest(count, len(ranks), 0.9).pvalue for count in covered)
    return {
        "fits": dict(notes),
        "coverage": f"{covered.min() / len(ranks):.1%} to {covered.max() / len(ranks):.1%}",
        "p of ranks": min(1, of_ranks * len(columns)),
        "p of coverage": min(1, of_coverage * len(columns)),
        "passes": min(of_ranks, of_coverage) * len(columns) > 0.01,
        "seconds": harness.elapsed() - since,
    }


if __name__ == "__main__":
    parser = harness.parser(__doc__)
    parser.add_argument("cases", nargs="*", choices=[*CASES, []], default=[])
    parser.add_argument("--replicates", type=int, default=200)
    options = parser.parse_args()
    for case in options.cases or CASES:
        harness.show({case: calibrate(case, options.replicates)})
