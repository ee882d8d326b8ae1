"""Networks from a model's true distribution, at parameters that may be far from any that suit the data."""

from collections import defaultdict
from typing import Literal

import numpy as np
from jaxtyping import Bool, Float

from bergm_jax.errors import ConvergenceError, DegeneracyError
from bergm_jax.infer.approximation.laplace import inverse_root
from bergm_jax.infer.normaliser.phases.search import Search
from bergm_jax.infer.normaliser.phases.walls import Reference
from bergm_jax.infer.pilot.mode import CHAINS
from bergm_jax.infer.predict.census import BURN, MAX_DYADS, census
from bergm_jax.infer.predict.networks import from_umbrella, mixing, spaced, suited_simulator
from bergm_jax.model.density import natural as joined
from bergm_jax.model.specification import Specification
from bergm_jax.options import one_of
from bergm_jax.simulate.assemble import KernelName
from bergm_jax.simulate.mixing import Trace, settle
from bergm_jax.simulate.simulator import Simulator

type Phase = Literal["all", "observed"]
type Rows = Float[np.ndarray, "rows parameters"]

_PROBES = 12  # rows chosen at random, beside the extreme ones, that stand for many
_ALIKE = 3  # the ratio of their networks' sizes, up to which they do
_EXTREMES = 4  # rows at which a large network's chain is timed, beside their centre
_JUMPABLE = 200  # dyads, up to which a census is quick even where it fails
_LINGERING = 4  # records of a census, for about which a state that delayed it lasts
_LEAST_SHARE = 0.99  # of the probability, that the phase which is drawn from must hold
_REMEDY = (
    'Pass phase="observed" for the networks that a chain from the observed one reaches, or give the Model a taper.'
)


def check_phase(phase: str) -> None:
    one_of(phase, "phase", ("all", "observed"))


def at_one(
    model: Specification,
    natural: Float[np.ndarray, " parameters"],
    draws: int,
    rng: np.random.Generator,
    phase: Phase = "all",
    kernel: KernelName = "metropolis",
    vmap: int | None = None,
) -> list[np.ndarray]:
    """The ties of nearly independent networks."""
    simulator, slowest = suited_simulator(model, natural, rng, kernel, vmap is not None), 0
    start, is_known = simulator.start(), phase == "observed" or not model.dependent.any()
    if not is_known and model.network.n_dyads <= MAX_DYADS:
        if _is_split(model, natural, rng):
            return from_umbrella(simulator, np.tile(natural, (draws, 1)))[1]
        verdict = census(plain := _plain(model, natural, rng), natural[None])[0]
        if is_known := verdict.is_sure:
            simulator = simulator if verdict.simulator is plain else verdict.simulator
            start, slowest = simulator.start(verdict.state.tie_array()), verdict.thin
        elif not verdict.is_home and not np.split(natural, 2)[1].any():
            raise ConvergenceError(
                "At these coefficients chains from different starts freeze in different networks, and their shares"
                f" cannot be weighed. {_REMEDY}"
            )
    if (trace := mixing(simulator, natural, vmap or CHAINS, start, is_known and phase == "all")) is None:
        return from_umbrella(simulator, np.tile(natural, (draws, 1)))[1]
    if not is_known:
        _check_share(suited_simulator(model, natural, rng), trace, natural[None])
    # A rare state that is slow to leave shows in the chains from the extremes, and not in a short run among the others.
    time = _LINGERING * slowest if slowest > 2 * trace.time else trace.time
    return spaced(simulator, trace._replace(time=time), natural, draws)


def at_each(model: Specification, natural: Rows, rng: np.random.Generator, phase: Phase = "all") -> list[np.ndarray]:
    """The ties of one network for each row."""
    if phase == "observed" or model.network.n_dyads > MAX_DYADS:
        return _near_data(model, natural, rng, phase)
    if _is_split(model, natural.mean(0), rng):
        return from_umbrella(suited_simulator(model, natural.mean(0), rng), natural)[1]
    ties, is_sure = by_census(model, natural, rng)
    for row in np.unique(natural[~is_sure], axis=0):
        places = np.flatnonzero((natural == row).all(1))
        for place, own in zip(places, at_one(model, row, len(places), rng), strict=True):
            ties[place] = own
    return ties


def by_census(
    model: Specification, natural: Rows, rng: np.random.Generator, blur: float = 0.0
) -> tuple[list[np.ndarray], Bool[np.ndarray, " rows"]]:
    """The ties of one small network for each row, and whether it is surely from the true distribution.

    If plain chains agree on alike networks at the extreme rows and at some others, that is taken to hold in between.
    """
    rows, which = np.unique(natural, axis=0, return_inverse=True)
    plain, moves = _plain(model, np.median(natural, axis=0), rng), np.ptp(rows, axis=0) > 0
    probes = np.unique([*rows.argmin(0)[moves], *rows.argmax(0)[moves], *rng.integers(len(rows), size=_PROBES)])
    verdicts = dict(zip(probes.tolist(), census(plain, rows[probes], blur), strict=True))
    rest = [row for row in range(len(rows)) if row not in verdicts]
    sizes = [len(each.state.tie_array()) + model.network.n_nodes for each in verdicts.values()]
    if max(sizes) < _ALIKE * min(sizes) and all(each.is_sure and each.simulator is plain for each in verdicts.values()):
        verdicts |= dict.fromkeys(rest, max(verdicts.values(), key=lambda each: each.thin))
    elif rest:
        verdicts |= zip(rest, census(plain, rows[rest], blur), strict=True)
    groups: dict[tuple[Simulator, int], list[int]] = defaultdict(list)
    ties: dict[int, np.ndarray] = {}
    for place, row in enumerate(which):
        groups[verdicts[row].simulator, verdicts[row].thin].append(place)
    for (simulator, thin), places in groups.items():
        # Twice as long as the extremes had to meet in, so that a draw is free of the others and of the verdict.
        states = [verdicts[which[place]].state for place in places]
        runs = simulator.run(states, natural[places], 2 * BURN * thin, 1, keep=True, resumable=False)
        ties |= zip(places, (chain[0] for chain in runs.ties), strict=True)
    return [ties[place] for place in range(len(natural))], np.array([verdicts[row].is_sure for row in which])


def _is_split(model: Specification, natural: np.ndarray, rng: np.random.Generator) -> bool:
    """Whether a taper leaves kinds of network that no chain travels between, and that jumps would not reach."""
    if model.network.n_dyads <= _JUMPABLE or not np.split(natural, 2)[1].any():
        return False
    return mixing(suited_simulator(model, natural, rng), natural) is None


def _plain(model: Specification, natural: np.ndarray, rng: np.random.Generator) -> Simulator:
    simulator = suited_simulator(model, natural, rng)
    simulator.capacity = simulator.capacity.ample(model.network)
    return simulator


def _near_data(model: Specification, natural: Rows, rng: np.random.Generator, phase: Phase) -> list[np.ndarray]:
    """By chains from the observed network, timed at the rows' centre and at their extremes."""
    simulator = suited_simulator(model, natural.mean(0), rng)
    extremes = natural[np.unique([natural.argmin(0), natural.argmax(0)])]
    traces = [mixing(simulator, row) for row in (natural.mean(0), *extremes[: _EXTREMES * (len(extremes) > 1)])]
    if traces[0] is None or None in traces:
        return from_umbrella(simulator, natural)[1]
    if phase == "all" and model.dependent.any():
        _check_share(simulator, traces[0], natural)
    steps = int(6 * max(trace.time for trace in traces if trace))
    states = [traces[0].states[row % CHAINS] for row in range(len(natural))]
    return [chain[0] for chain in simulator.run(states, natural, steps, 1, keep=True, resumable=False).ties]


def _check_share(simulator: Simulator, trace: Trace, natural: Rows) -> None:
    """Refuse unless the phase that `trace` shows, at the rows' mean, holds nearly all the probability."""
    model, mean = simulator.model, trace.sample.mean(0)
    spread = trace.covariance + np.diag(model.units**2)
    springs = (model.dependent & model.holdable) / (8 * np.diag(spread))
    tapered = natural.mean(0) + joined(2 * springs * mean, springs)
    states = [simulator.start(state.tie_array()) for state in trace.states[:2]]
    reference = Reference(tapered, settle(simulator, states, tapered, 20, trace.time))
    # The search needs a spread of parameters, to tell which phases are near. A narrow posterior's will do.
    moves = simulator.rng.standard_normal((2000, len(mean))) @ inverse_root(spread).T * model.holdable
    points = np.resize(natural, (len(moves), natural.shape[1])) + joined(moves, 0 * moves)
    search = Search(simulator, reference, points)
    if (shares := search.survival(natural)).mean() < _LEAST_SHARE:
        excess = search.winner(natural[np.argmin(shares)])
        worst = np.argmax(model.dependent * model.holdable * np.abs(excess - mean) / np.sqrt(np.diag(spread)))
        raise DegeneracyError(
            f"At these coefficients the model has another phase, in which {model.statistic_names[worst]} is about"
            f" {model.observed[worst] + excess[worst]:,.0f}, and no chain can draw from it in its right share."
            f" {_REMEDY}"
        )
