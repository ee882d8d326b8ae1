"""The absolute value of log Z, by a path of simulations from a model in which it is known."""

import math
from typing import NamedTuple

import numpy as np

from bergm_jax.infer.approximation.laplace import maximise
from bergm_jax.infer.normaliser.design import simulate_batch
from bergm_jax.infer.normaliser.mbar import Batch, MbarSample
from bergm_jax.infer.normaliser.refinement import GrowingSample, Need, refine
from bergm_jax.model.bounds import DegreeBounds
from bergm_jax.model.constraints import degrees
from bergm_jax.model.density import features, natural
from bergm_jax.model.prior import DEFAULT_SD, Prior
from bergm_jax.model.specification import Specification
from bergm_jax.simulate.mixing import sweep
from bergm_jax.simulate.simulator import Simulator

_MAX_DESIGN_POINTS = 256
_BURN, _RECORDS = 6, 12  # at each of them in the first round: three autocorrelation times, and then six
_LEAST_STEPS = 300  # between records, which cost about as much as that to reweight
_ROUNDS, _MARGIN, _GROWTH = 4, 1.2, (0.5, 50)  # at most; on a round's estimated need; and the multiples that it may add
_MAX_CELLS = 50_000_000  # networks times design points, of which MBAR holds a few arrays


class Measured(NamedTuple):
    value: float
    error: float


def independent_fit(model: Specification, completions: bool = True) -> tuple[np.ndarray, float]:
    """An η that is 0 for the dyad-dependent terms and fits the others, and log Z there.

    Under constraints on the degrees it is taken where Z can be counted. Where it cannot, log Z is measured from its
    value at η = 0, as in R: models under the same constraints can still be compared.
    """
    eta, free, (_, bounds, kept) = np.zeros(len(model.observed)), model.tabulated, model.constraints
    if kept == "edges" and bounds is None:
        table = model.free_dyads
        possible, tied = round(table.counts.sum()), round(table.counts[table.signs < 0].sum())
        return eta, math.lgamma(possible + 1) - math.lgamma(tied + 1) - math.lgamma(possible - tied + 1)
    if model.constraints.has_floor or (bounds is not None and "edges" not in model.statistic_names):
        return eta, 0.0
    table = model.pseudo_likelihood if completions and bounds is None else model.free_dyads
    if bounds is not None:
        return _too_sparse_to_bind(model, bounds, completions)
    if free.any():
        # An offset stays as it is, so that an infinite one has the same meaning all along the path.
        eta[free], free = model.mapping.offset[free], free & model.holdable
        part = table.select(free)._replace(offset=table.alternatives @ eta)
        weak = Prior(np.diag(np.abs(part.rows()).max(0)) / DEFAULT_SD**2, np.zeros(()))
        eta[free] = maximise(weak, part.expand, eta[free]).centre if free.any() else []
    return eta, -table.log_likelihood(eta)


def origin_bound(model: Specification) -> float:
    """Where `independent_fit` cannot count the networks that the constraints allow, the log of at least their number.

    Elsewhere it is 0. Added to a path's log Z, it leaves no other phase overweighed.
    """
    from scipy.special import gammaln, logsumexp

    network, (free, bounds, kept) = model.network, model.constraints
    if not is_relative(model):
        return 0.0
    n, first = network.n_nodes, network.first_mode
    ties = network.ties[model.constraints.is_free(network.ties)]
    own, dyads = degrees(network.with_ties(ties)), round(model.free_dyads.counts.sum())

    def log_choose(many: np.ndarray | int, few: np.ndarray | int) -> np.ndarray:
        return gammaln(many + 1) - gammaln(few + 1) - gammaln(np.subtract(many, few) + 1)

    counts = [dyads * np.log(2) if kept is None else log_choose(dyads, len(ties))]
    if bounds is not None:  # by the most ties that the degrees leave room for
        most = np.minimum(
            bounds.most[..., 0], (bounds.most[..., 1:].sum(2) if bounds.groups[:, 1:].any(1).all() else n)
        )
        capacity = min(dyads, most.sum(1).min() // (2 - network.directed))
        counts.append(log_choose(dyads, capacity) + np.log(capacity + 1) if 2 * capacity < dyads else np.inf)
    if kept == "degrees":  # by the ways to pair the ties' ends
        is_symmetric = not network.directed and first is None
        pairings = gammaln((1 + is_symmetric) * len(ties) + 1) - is_symmetric * (
            gammaln(len(ties) + 1) + len(ties) * np.log(2)
        )
        counts.append(pairings - gammaln(own[: 1 + network.directed] + 1).sum())
    for side in (0, 1) if network.directed or first is not None else ():  # by each node's choice of partners
        nodes = np.arange(n) if first is None else np.split(np.arange(n), [first])[side]
        others = np.full(len(nodes), n - 1 if first is None else n - len(nodes))
        if free is not None:
            others = np.minimum(others, free.sum(1 - side)[nodes] - free.diagonal()[nodes])
        if kept in ("degrees", ("tails", "heads")[side]):
            counts.append(log_choose(others, own[side, nodes]).sum())
        elif bounds is not None:
            kinds, sizes = np.unique(np.c_[others, np.minimum(others, most[side, nodes])], axis=0, return_counts=True)
            counts.append(sizes @ [logsumexp(log_choose(many, np.arange(few + 1))) for many, few in kinds])
    return float(min(counts))


def is_relative(model: Specification) -> bool:
    """Whether the networks that the constraints allow cannot be counted, so that each is taken to weigh 1 at θ = 0."""
    return model.constraints.is_dependent and independent_fit(model)[1] == 0


def _too_sparse_to_bind(model: Specification, bounds: DegreeBounds, completions: bool) -> tuple[np.ndarray, float]:
    """As many ties as the data, or so few that the chance of any node passing its bound is under one in a hundred."""
    from scipy.special import bdtrc, expit

    eta, edges = np.zeros(len(model.observed)), model.statistic_names.index("edges")
    others = bounds.groups.sum(0) - bounds.groups
    eta[edges] = np.log((model.network.n_ties + 1) / model.network.n_dyads)
    while eta[edges] > -40 and bdtrc(np.minimum(bounds.most, others), others, expit(eta[edges])).sum() > 0.01:
        eta[edges] -= 0.25
    log_z = -model.free_dyads.log_likelihood(eta)
    return eta, log_z - completions * len(model.network.missing) * np.logaddexp(0, eta[edges])


def least_log_z(simulator: Simulator, target: np.ndarray, steps: float) -> float:
    """A bound that log Z at `target` passes, but for a chance of one in a thousand. More `steps` make it tighter.

    It is the weight of an annealed chain, whose mean is Z however badly the chain mixes.
    """
    simulator = simulator.confined(None)
    eta, known = independent_fit(simulator.model, completions=False)
    origin, stages = natural(eta, 0 * eta), 1024
    path = origin + np.linspace(0, 1, stages + 1)[:, None] ** 2 * (target - origin)
    states = simulator.run([simulator.start()] * 2, origin, 4 * sweep(simulator), 8).states
    excess = simulator.run(states, path[None, :-1], int(steps // stages) + 8, stages).excess
    return known + (features(excess) * np.diff(path, axis=0)).sum((1, 2)).mean() + np.log(1e-3)


def log_normaliser(
    simulator: Simulator, target: np.ndarray, time: float, tolerance: float, completions: bool = True
) -> Measured:
    """Minus the log-likelihood at the natural parameters `target`, within about `tolerance`.

    That is log Z, less the log of the same sum over the data's completions unless `completions` is off. `time` is the
    chain's at the target, whose taper must hold it near the data: no phase boundary may lie on the way.
    """
    simulator = simulator.confined(None)  # the way may lead in through a wall
    eta, known = independent_fit(simulator.model, completions)
    origin = natural(eta, 0 * eta)

    def along(fractions: np.ndarray) -> np.ndarray:
        return origin + fractions[:, None] * (target - origin)

    def simulate(design_points: np.ndarray, records: int = _RECORDS) -> Batch:
        thin = int(max(time / 2, _LEAST_STEPS))
        return simulate_batch(simulator, [simulator.start()], design_points, thin, _BURN, records, completions)

    # Design points go evenly in thermodynamic length, about one standard deviation apart.
    fractions = np.linspace(0, 1, 12) ** 2
    slope = (features(simulate(along(fractions)).excess[:, 0]) @ (target - origin)).mean(1)
    length = np.append(0, np.cumsum(np.sqrt(np.abs(np.diff(slope) * np.diff(fractions))) + 1e-6))
    count = int(np.clip(length[-1], 8, _MAX_DESIGN_POINTS))
    fractions = np.interp(np.linspace(0, length[-1], count), length, fractions)
    sample = GrowingSample(most=np.inf)
    found: list[Measured] = []

    def needs() -> list[Need]:
        records = _RECORDS
        if (mbar := sample.mbar) is not None:
            rise, variance = mbar.log_ratio(origin, target)
            found.append(Measured(known + rise, error := np.sqrt(variance)))
            if error <= tolerance or len(found) == _ROUNDS or (len(mbar) + count) * count > _MAX_CELLS:
                return []
            wanted = len(mbar) * np.clip(_MARGIN * (error / tolerance) ** 2 - 1, *_GROWTH)
            records = int(min(wanted, _MAX_CELLS / count - len(mbar)) / count) + 1
        return [Need(sample, lambda networks, stride: simulate(along(fractions), networks // count), records * count)]

    refine(needs)
    return found[-1]


def log_likelihood(simulator: Simulator, mbar: MbarSample, at: np.ndarray, held: np.ndarray, time: float) -> Measured:
    """At the natural parameters `at`: by a path to the tapered ones `held`, and from there through `mbar`."""
    tolerance = np.clip(simulator.model.network.n_ties / 1600, 0.05, 1)
    level, error = log_normaliser(simulator, held, time, tolerance)
    rise, variance = mbar.log_ratio(held, at)
    return Measured(-level - rise, np.sqrt(error**2 + variance))
