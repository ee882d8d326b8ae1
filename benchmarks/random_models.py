"""Random models whose likelihoods are known exactly, with statistics computed from their definitions."""

import itertools
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import exact
import numpy as np
import numpyro.distributions as dist
import pandas as pd
from exact import Table
from scipy import stats
from scipy.special import comb, gammaln

import bergm_jax as bj


class Term(NamedTuple):
    text: str
    # From a batch of adjacency matrices or of degrees, and the nodes' or the row's side, to the statistics.
    statistics: Callable[[np.ndarray, np.ndarray], np.ndarray]
    counts: int = 0  # of a curved term: its statistics count the units with 1, 2, ... this many ties or partners


def _geometric(counts: np.ndarray, decay: Any) -> np.ndarray:
    return np.exp(decay) * (1 - (1 - np.exp(-decay)) ** counts)


def _tally(values: np.ndarray, most: int) -> np.ndarray:
    return (values.reshape(len(values), -1, 1) == np.arange(1, most + 1)).sum(1)


def _undirected_terms(n: int) -> list[Term]:
    return [
        Term("triangle", lambda y, _: (y * (y @ y)).sum((1, 2)) / 6),
        Term("kstar(2)", lambda y, _: comb(y.sum(2), 2).sum(1)),
        Term("gwesp(0.5, fixed=TRUE)", lambda y, _: (y * _geometric(y @ y, 0.5)).sum((1, 2)) / 2),
        Term("gwdegree(0.7, fixed=TRUE)", lambda y, _: _geometric(y.sum(2), 0.7).sum(1)),
        Term("isolates", lambda y, _: (y.sum(2) == 0).sum(1)),
        Term("nodematch('side')", lambda y, side: (y * (side[:, None] == side)).sum((1, 2)) / 2),
        Term("gwesp(0.5)", lambda y, _: _tally(y * (y @ y), n - 2) / 2, n - 2),
        Term("gwdegree(0.5)", lambda y, _: _tally(y.sum(2), n - 1), n - 1),
    ]


_DIRECTED_TERMS = [
    Term("mutual", lambda y, _: (y * y.mT).sum((1, 2)) / 2),
    Term("ttriple", lambda y, _: (y * (y @ y)).sum((1, 2))),
    Term("ctriple", lambda y, _: (y.mT * (y @ y)).sum((1, 2)) / 3),
    Term("istar(2)", lambda y, _: comb(y.sum(1), 2).sum(1)),
    Term("nodematch('side')", lambda y, side: (y * (side[:, None] == side)).sum((1, 2))),
]


def _row_terms(end: str, length: int) -> list[Term]:
    factor = "nodeofactor" if end == "o" else "b1factor"
    return [
        Term(f"{end}star(2)", lambda d, _: comb(d, 2)),
        Term(f"{end}star(2)", lambda d, _: comb(d, 2)),
        Term(f"{end}star(3)", lambda d, _: comb(d, 3)),
        Term(f"gw{end}degree(0.7, fixed=TRUE)", lambda d, _: _geometric(d, 0.7)),
        Term(f"{end}degree(1)", lambda d, _: d == 1),
        Term(f"{factor}('side')", lambda d, side: d * side),
        Term(f"gw{end}degree(0.5)", lambda d, _: _tally(d, length), length),
    ]


class Prior(NamedTuple):
    """One family for all coefficients, as NumPyro and as SciPy write it."""

    text: str
    ours: Any
    theirs: Any

    @classmethod
    def draw(cls, rng: np.random.Generator, size: int) -> "Prior":
        centre = np.append([rng.uniform(-4, 0)] * (size > 1), rng.uniform(-0.3, 0.5, max(size - 1, 1)))
        return [
            cls("default", dist.Normal(0, 10), stats.norm(0, 10)),
            cls("normal", dist.Normal(0, 2), stats.norm(0, 2)),
            cls("leaning", dist.Normal(centre, 0.4), stats.norm(centre, 0.4)),
            cls("student", dist.StudentT(3, 0, 2.5), stats.t(3, 0, 2.5)),
            cls("cauchy", dist.Cauchy(0, 2.5), stats.cauchy(0, 2.5)),
            cls("laplace", dist.Laplace(0, 2), stats.laplace(0, 2)),
            cls("uniform", dist.Uniform(-8, 8), stats.uniform(-8, 16)),
        ][rng.choice(7, p=[0.4, 0.1, 0.15, 0.1, 0.1, 0.075, 0.075])]


DECAY = stats.lognorm(0.75, scale=0.5)  # the documented default


class Case(NamedTuple):
    """A curved term comes last, so its decay is the last coefficient."""

    terms: list[Term]
    network: bj.Network
    constraints: str | None
    data: str
    prior: Prior
    # Of η. If told so, it leaves out the states that lie far beyond the data, where any other phase is.
    likelihood: Callable[[np.ndarray, bool], np.ndarray]

    @property
    def formula(self) -> str:
        return " + ".join(term.text for term in self.terms)

    @property
    def is_curved(self) -> bool:
        return bool(self.terms[-1].counts)

    def model(self) -> bj.Model:
        prior = None if self.prior.text == "default" else self.prior.ours
        return bj.Model(self.formula, self.network, prior=prior, constraints=self.constraints)

    def posterior(self, rng: np.random.Generator, near: bool = False) -> tuple[np.ndarray, float]:
        """Draws of the coefficients, and the log evidence."""
        size, counts = len(self.terms), np.arange(1, self.terms[-1].counts + 1)

        def likelihood(theta: np.ndarray) -> np.ndarray:
            if not self.is_curved:
                return self.likelihood(theta, near)
            weights = _geometric(counts, theta[:, -1:].clip(1e-6, 25))
            return self.likelihood(np.hstack([theta[:, :-2], theta[:, -2:-1] * weights]), near)

        def log_prior(theta: np.ndarray) -> np.ndarray:
            return self.prior.theirs.logpdf(theta[:, :size]).sum(1) + DECAY.logpdf(theta[:, size:]).sum(1)

        def draws(count: int) -> np.ndarray:
            return np.hstack([self.prior.theirs.rvs((count, size), rng), DECAY.rvs((count, int(self.is_curved)), rng)])

        return exact.posterior(likelihood, log_prior, draws, rng, 8 if self.is_curved else 1)

    def __str__(self) -> str:
        parts = self.formula, repr(self.network)[8:-1].split(";")[0], self.constraints, self.data, self.prior.text
        return "; ".join(filter(None, parts))


def _chosen(rng: np.random.Generator, terms: list[Term], most: int = 2) -> list[Term]:
    """Distinct terms, of which the first looks at other ties. At most one is geometric."""
    while True:
        chosen = [terms[k] for k in rng.choice(len(terms), rng.integers(1, most + 1), replace=False)]
        if "side" not in chosen[0].text and len({"gw" if "gw" in t.text else t.text for t in chosen}) == len(chosen):
            return sorted(chosen, key=lambda term: term.counts)


def _statistics(terms: list[Term], states: np.ndarray, side: Any) -> np.ndarray:
    return np.column_stack([term.statistics(states, side) for term in terms]).astype(float)


@cache
def _every_network(n: int, directed: bool) -> np.ndarray:
    tails, heads = np.transpose(list((itertools.permutations if directed else itertools.combinations)(range(n), 2)))
    y = np.zeros((2 ** len(tails), n, n), np.int8)
    y[:, tails, heads] = np.arange(len(y))[:, None] >> np.arange(len(tails)) & 1
    return y if directed else y + y.mT


def _summed(whole: list[Table], near: list[Table], data: list[Table]) -> Callable[[np.ndarray, bool], np.ndarray]:
    return lambda eta, is_near: exact.log_likelihood([*(near if is_near else whole), *data], eta)


def enumerated(rng: np.random.Generator, blocks: int) -> Case:
    """One network of four to six nodes, or several as the blocks of a larger one."""
    directed = rng.random() < 0.3
    n = 4 if directed else int(rng.integers(5, 7))
    every, side = _every_network(n, directed), np.arange(n) % 2
    ties, degrees = every.sum((1, 2)) // (2 - directed), every.sum(2)
    data = rng.choice(["typical", "empty", "complete", "missing"], p=[0.6, 0.1, 0.05, 0.25])
    density = {"empty": 0, "complete": 1}.get(data, rng.uniform(0.2, 0.6))
    states = [rng.choice(np.flatnonzero(ties == rng.binomial(ties.max(), density))) for _ in range(blocks)]
    observed, most, least = every[states].astype(float), degrees[states].max(), degrees[states].min()

    options = {None: ties >= 0, f"bd(maxout={max(most, 2)})": degrees.max(1) <= max(most, 2)}
    if data == "typical" and 0 < least < n - 2:
        options[f"bd(minout={least})"] = degrees.min(1) >= least
    if data == "typical" and blocks == 1 and 2 < ties[states[0]] < ties.max() - 2:
        options["edges"] = ties == ties[states[0]]
        options["odegrees" if directed else "degrees"] = (degrees == degrees[states[0]]).all(1)
    constraint = list(options)[rng.integers(len(options)) * (rng.random() < 0.7)]
    is_kept, allowed = constraint is not None and "bd" not in constraint, options[constraint]
    while True:
        terms = [Term("edges", lambda y, _: y.sum((1, 2)) / (2 - directed))] * (not is_kept)
        terms += _chosen(rng, _DIRECTED_TERMS if directed else _undirected_terms(n))
        values = _statistics(terms, every[allowed], side)
        plain = values[:, : len(terms) - 1] if terms[-1].counts else values
        is_identified = np.linalg.matrix_rank(np.diff(plain, axis=0)) == plain.shape[1] if plain.size else True
        if is_identified and np.linalg.matrix_rank(np.diff(values, axis=0)) >= len(terms) + bool(terms[-1].counts):
            break
        if is_kept and rng.random() < 0.1:
            return enumerated(rng, blocks)

    for _ in range(rng.integers(1, 3) * (data == "missing")):
        i, j = rng.choice(n, 2, replace=False)
        observed[0, i, j] = observed[0, j, i] = np.nan
    given = [Table.of(values[((every[allowed] == y) | np.isnan(y)).all((1, 2))], -1) for y in observed]
    near = ties[allowed] <= (ties[states].max() + ties.max()) / 2 if blocks > 1 else slice(None)
    likelihood = _summed([Table.of(values, blocks)], [Table.of(values[near], blocks)], given)

    adjacency = np.zeros((blocks, n, blocks, n))
    adjacency[range(blocks), :, range(blocks)] = observed
    nodes = pd.DataFrame({"id": range(blocks * n), "side": np.tile(side, blocks), "block": np.arange(blocks * n) // n})
    network = bj.Network.from_adjacency(adjacency.reshape(blocks * n, -1), nodes, directed=directed)
    constraints = " + ".join(filter(None, ["blockdiag('block')" * (blocks > 1), constraint])) or None
    return Case(terms, network, constraints, data, Prior.draw(rng, len(terms)), likelihood)


def by_rows(rng: np.random.Generator) -> Case:
    """A directed or bipartite network of 30 to 200 nodes, whose terms count the ties of one row at a time."""
    nodes, directed = round(30 * (200 / 30) ** rng.random()), rng.random() < 0.6
    rows = nodes if directed else round(nodes * rng.uniform(0.5, 0.8))
    length, mean = nodes - (1 if directed else rows), rng.uniform(1.5, 4)
    data = rng.choice(["typical", "uneven", "missing", "empty", "level"], p=[0.35, 0.3, 0.2, 0.07, 0.08])
    degrees = {
        "uneven": rng.negative_binomial(12, 12 / (12 + mean), rows).clip(0, length),
        "empty": np.zeros(rows, int),
        "level": np.full(rows, round(mean)),
    }.get(data, rng.binomial(length, mean / length, rows))
    observed = np.array([rng.permutation(length) < degree for degree in degrees], float)
    if data == "missing":
        observed[: rng.integers(1, 4)] = np.nan
        observed[4, : length // 2] = np.nan

    cap = int(rng.choice([max(degrees.max(), 2), (degrees.max() + length) // 2 + 1, length]))
    options = {None: (0, length), f"bd(maxout={cap})": (0, min(cap, length))} if directed else {None: (0, length)}
    if data in ("typical", "uneven") and degrees.sum() <= 400:
        options["edges"] = 0, length
    constraint = list(options)[rng.integers(len(options))]
    terms = [Term("edges", lambda d, _: d)] * (constraint != "edges")
    candidates = _row_terms("o" if directed else "b1", length)
    terms += _chosen(rng, candidates[:-1], 1) if constraint == "edges" else _chosen(rng, candidates)
    side, possible = np.arange(rows) % 2, np.arange(options[constraint][1] + 1)

    def table(own: np.ndarray, own_side: int, units: float, fixed: int = 0, free: int = length) -> Table:
        own = own[(fixed <= own) & (own <= fixed + free)]
        log_ways = gammaln(free + 1) - gammaln(own - fixed + 1) - gammaln(free - own + fixed + 1)
        return Table(_statistics(terms, own, own_side), log_ways, units)

    whole, near = (
        [table(own, each, (side == each).sum()) for each in (0, 1)]
        for own in (possible, possible[possible <= (3 * degrees.max() + possible[-1]) / 4 + 1])
    )
    given = [table(possible, s, -1, np.nansum(y), np.isnan(y).sum()) for y, s in zip(observed, side, strict=True)]
    total = sum(each.statistics for each in given if len(each.statistics) == 1)
    given = [Table(total, np.zeros(1), -1), *(each for each in given if len(each.statistics) > 1)]
    likelihood = _summed(whole, near, given)
    if constraint == "edges":
        likelihood = _with_ties_kept(whole[0], near[0], rows, int(degrees.sum()), total.item())

    attributes = pd.DataFrame({"id": range(nodes), "side": np.append(side, np.zeros(nodes - rows, int))})
    adjacency = np.zeros((nodes, nodes))
    if directed:
        adjacency[~np.eye(nodes, dtype=bool)] = observed.ravel()
    else:
        adjacency[:rows, rows:], adjacency[rows:, :rows] = observed, observed.T
        attributes["mode"] = 1 + (np.arange(nodes) >= rows)
    network = bj.Network.from_adjacency(
        adjacency, attributes, directed=directed, bipartite=None if directed else "mode"
    )
    return Case(terms, network, constraint, data, Prior.draw(rng, len(terms)), likelihood)


def _with_ties_kept(whole: Table, near: Table, rows: int, ties: int, observed: float) -> Callable[..., np.ndarray]:
    """Of one coefficient. It is interpolated on a grid, which closes in on the range that matters."""

    @cache
    def curve(is_near: bool) -> tuple[np.ndarray, np.ndarray]:
        table, known = near if is_near else whole, {}
        grid = np.sinh(np.linspace(-12, 12, 49)) / 1000
        for _ in range(3):
            for eta in grid:
                known[eta] = eta * observed - exact.log_coefficient(
                    eta * table.statistics[:, 0] + table.log_ways, rows, ties
                )
            points, values = np.transpose(sorted(known.items()))
            # More points go where the likelihood both matters and changes.
            cost = np.abs(np.diff(np.exp((values - values.max()) / 4))) + 1e-9
            grid = np.interp(np.linspace(0, cost.sum(), 50), np.append(0, cost.cumsum()), points)
        return points, values

    return lambda eta, is_near: np.interp(eta[:, 0], *curve(is_near))


def case(number: int) -> Case:
    """Of every ten, three are enumerated whole, two by blocks, and five have independent rows."""
    rng = np.random.default_rng([2027, number])
    if number % 2:
        return by_rows(rng)
    return enumerated(rng, 1 if number % 10 < 6 else int(rng.integers(4, 11)))
