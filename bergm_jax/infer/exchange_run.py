"""Tuning and running the exchange algorithm."""

import threading
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer import exchange
from bergm_jax.infer.diagnostics import Diagnosis
from bergm_jax.infer.importance import moments
from bergm_jax.infer.optimise import Gaussian
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.rivals import Rivals
from bergm_jax.infer.student import Student
from bergm_jax.infer.surrogate import Surrogate
from bergm_jax.infer.target import Draws, Target
from bergm_jax.model.density import log_sum_exp
from bergm_jax.simulate.journal import STEPS_PER_CHECKPOINT, remembered
from bergm_jax.simulate.mixing import Trace, effective_size
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import Room, State
from bergm_jax.simulate.threads import on_cores

_BLOCK = 128
_STEPS_PER_CALL = 4_000_000
_MAX_TRIPLINGS = 3
_FEW_DIMENSIONS = 8  # up to which the pilot's shape is as good as a warm-up's


class Overruling(NamedTuple):
    """Other phases, which the auxiliary chains miss, beside a bank of networks from the phases that they visit."""

    rivals: Rivals
    features: np.ndarray
    log_weights: np.ndarray

    @classmethod
    def of(cls, surrogate: Surrogate | None) -> "Overruling | None":
        if surrogate is None or surrogate.rivals is None:
            return None
        return cls(surrogate.rivals, surrogate.bank.features, surrogate.bank.log_weights)

    def log_factor(self, natural: Array) -> Array:
        return jnp.minimum(
            log_sum_exp(self.features @ natural + self.log_weights) - self.rivals.log_normaliser(natural), 0
        )


@jax.jit
def exchange_block(
    seed: Array,
    position: Array,
    count: Array,
    density: tuple[Target, Overruling | None],
    auxiliary: exchange.Auxiliary,
    reference: Student,
    step_size: Array,
    imputation: exchange.Imputation | None,
    completed: State | None,
) -> tuple[tuple[Array, exchange.ExchangeInfo], State | None]:
    """The first `count` rows are draws. The shapes are fixed so that it is compiled once."""
    target, overruling = density

    def evaluate(z: Array) -> tuple[Array, Array]:
        natural, log_prior = target.evaluate(z)
        return natural, log_prior if overruling is None else log_prior + overruling.log_factor(natural)

    def advance(row: Array, carry: tuple) -> tuple:
        key = jax.random.fold_in(jax.random.wrap_key_data(seed, impl="threefry2x32"), row)
        state, record, completed = carry
        if imputation is not None:
            key, for_data = jax.random.split(key)
            completed = exchange.impute(for_data, imputation, completed, state.natural)
        data = None if completed is None else completed.excess
        state, info = exchange.step(key, state, evaluate, auxiliary, reference, step_size, data=data)
        if completed is not None:
            info = info._replace(overflowed=info.overflowed | completed.overflowed)
        return state, jax.tree.map(lambda rows, new: rows.at[row].set(new), record, (state.position, info)), completed

    flags = jnp.zeros(_BLOCK, bool)
    empty = jnp.zeros((_BLOCK, len(position))), exchange.ExchangeInfo(jnp.zeros(_BLOCK), flags, flags)
    return lax.fori_loop(0, count, advance, (exchange.init(position, evaluate), empty, completed))[1:]


def auxiliary_lengths(trace: Trace) -> tuple[float, float]:
    """The burn-in and the bridge, in steps.

    The log ratio's variance is twice the sum of the autocorrelation times along uncorrelated axes, over the bridge's
    length. About 3 is the most efficient. Ranks are used because rare excursions hardly affect that ratio.
    """
    _, spreads, axes = np.linalg.svd(_standardised(trace.sample), full_matrices=False)
    along = _standardised(trace.sample) @ axes[spreads > 1e-6 * spreads.max()].T
    sizes = effective_size(along.reshape(*trace.excess.shape[:2], -1), "bulk")
    times = trace.time * trace.size / np.clip(sizes, trace.size, len(along))
    return trace.time, max(0.65 * times.sum(), trace.time)


def _standardised(sample: np.ndarray) -> np.ndarray:
    return (sample - sample.mean(0)) / np.maximum(sample.std(0), 1e-12)


class _Chains:
    """Exchange chains on the host. Every second one burns its auxiliary chains in for three times as long."""

    def __init__(
        self, simulator: Simulator, density: tuple, positions: np.ndarray, lengths: np.ndarray, imputation: float
    ) -> None:
        imputer = simulator.imputer
        self.imputation = None if imputer is None else exchange.Imputation(imputer.chain, np.int32(imputation))  # type: ignore[arg-type]
        self.completed = [None if imputer is None else imputer.start()] * len(positions)
        self.simulator, self.density, self.positions = simulator, jax.device_put(density), positions
        self.lengths = lengths * np.resize([[1, 1], [3, 1]], (len(positions), 2))
        self.step_size = 1.0

    def advance(self, shape: Gaussian, draws: int) -> tuple[np.ndarray, exchange.ExchangeInfo]:
        simulator, pieces, at_once = self.simulator, [], int(STEPS_PER_CHECKPOINT // self.lengths.sum()) + 1
        for start in range(0, draws, at_once):
            compute = partial(self._advance, shape, min(at_once, draws - start))
            piece, self.completed, observed = remembered(simulator.rng, shape.root, compute)
            self.positions, simulator.room = piece[0][:, -1], Room.of(observed)
            pieces.append(piece)
        positions, *info = (np.concatenate(part, axis=1) for part in zip(*pieces, strict=True))
        return positions.astype(float), exchange.ExchangeInfo(*info)  # type: ignore[arg-type]

    def _advance(self, shape: Gaussian, draws: int) -> tuple[list[np.ndarray], list, State]:
        simulator, reference = (
            self.simulator,
            jax.device_put(Student.around(shape._replace(root=(1 - 0.4 / (len(shape.centre) + 2)) * shape.root))),
        )
        per_call = int(np.clip(_STEPS_PER_CALL // self.lengths.sum(1).max(), 1, _BLOCK))
        counts = np.diff([*range(0, draws, per_call), draws]).astype(np.int32)
        seeds = simulator.rng.integers(2**32, size=(len(self.positions), len(counts), 2), dtype=np.uint32)

        def follow(chain: int, stop: threading.Event) -> list:
            position, pieces = self.positions[chain], []
            auxiliary = exchange.Auxiliary(simulator.chain, observed, *self.lengths[chain].astype(np.int32))
            completed, tuning = self.completed[chain], (auxiliary, reference, np.float32(self.step_size))
            completed = None if completed is None else simulator.fitted(completed)
            for seed, count in zip(seeds[chain], counts, strict=True):
                result, completed = exchange_block(
                    seed, position, count, self.density, *tuning, self.imputation, completed
                )
                pieces.append([np.asarray(rows)[:count] for rows in jax.tree.leaves(result)])
                position = pieces[-1][0][-1]
                if stop.is_set() or pieces[-1][-1].any():
                    break
            ends[chain] = completed
            return list(map(np.concatenate, zip(*pieces, strict=True)))

        while True:
            observed, ends = simulator.start(), list(self.completed)
            # The long chains go first, so that the cores finish together.
            order = np.argsort(-self.lengths.sum(1), kind="stable")
            results = on_cores(follow, order)
            if not any(result[-1].any() for result in results):
                break
            simulator.enlarge()
        return [np.stack(part)[np.argsort(order)] for part in zip(*results, strict=True)], ends, observed

    def warm_up(self, shape: Gaussian, is_trusted: bool) -> Gaussian:
        """Learn the posterior's shape, and shorten the steps if need be. A trusted shape needs only the latter."""
        dimensions, seen = len(shape.centre), []
        first, count = shape.draw(self.simulator.rng, 50 * dimensions + 1000), 20 + 3 * dimensions
        trust, goal = (300, 0.2) if is_trusted else (2 * dimensions, 0.35)
        self.step_size = self.step_size if is_trusted else min(self.step_size, 0.6)
        for _ in range(14):
            draws, info = self.advance(shape, count)
            seen.append(draws)
            rate = float(info.acceptance_rate.mean())
            self.step_size = float(np.clip(self.step_size * (max(rate, 0.02) / goal) ** 0.7, 0.02, 1))
            pooled = np.concatenate(seen[len(seen) // 4 :], axis=1)
            size, points = np.median(effective_size(pooled)), pooled.reshape(-1, dimensions)
            weights = np.repeat([size / len(points), trust / len(first)], [len(points), len(first)])
            last, shape = shape, moments(np.vstack([points, first]), weights)
            widened = shape.covariance.diagonal() / last.covariance.diagonal()
            has_settled = np.abs(np.log(widened)).max() < 0.4
            if rate > 0.8 * goal and ((is_trusted and self.step_size == 1) or (size > 6 * dimensions and has_settled)):
                break
            count = int(1.3 * count)
        return shape


def moved_by_length(draws: np.ndarray) -> bool:
    """Whether the chains with longer auxiliary chains have other means or variances, beyond Monte Carlo error."""
    standard = (draws - draws.mean((0, 1))) / draws.std((0, 1))
    series = np.concatenate([standard, standard**2], axis=-1)
    short, long = series[::2], series[1::2]
    error = np.sqrt(np.sum([part.var((0, 1)) / effective_size(part) for part in (short, long)], axis=0))
    # The largest of so many normal scores passes this about once in a hundred runs.
    return bool((np.abs(short.mean((0, 1)) - long.mean((0, 1))) > error * np.sqrt(2 * np.log(30 * len(error)))).any())


def sample_exchange(
    simulator: Simulator,
    density: tuple[Target, Overruling | None],
    points: np.ndarray,
    lengths: tuple[float, float],
    ess: float,
    chains: int,
    names: list[str],
    progress: Progress,
    shared_ess: np.ndarray | None = None,
    imputation: float = 0,
) -> Draws:
    """`points` are rough posterior draws. The auxiliary `lengths` are tripled for as long as that moves the answer."""
    target, shape = density[0], moments(points)
    starts = simulator.rng.choice(points, max(chains, 2)).astype(jnp.result_type(float))
    runner = _Chains(simulator, density, starts, np.array(lengths), imputation)
    for _ in range(_MAX_TRIPLINGS + 1):
        progress.report("warming up")
        shape = runner.warm_up(shape, is_trusted=len(shape.centre) <= _FEW_DIMENSIONS)
        pieces, count = [], int(max(ess / len(starts), 100))
        while True:
            pieces.append(runner.advance(shape, count))
            draws, info = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *pieces)
            reported = target.reported(draws)
            diagnosis = Diagnosis.of(reported[-chains:], shared_ess)
            progress.report("exchange algorithm", diagnosis.ess.min())
            if diagnosis.is_done(ess) or (diagnosis.ess.min() < 0.0005 * draws[..., 0].size - 20):
                break
            if diagnosis.ess.min() > 20 * max(ess, 400):
                break
            count = int(draws.shape[1] * min(diagnosis.more(ess), 1)) + 1
            # Each refit is from more draws and changes less, so the chains keep their limit.
            if len(shape.centre) > _FEW_DIMENSIONS and diagnosis.ess.min() > 2 * len(shape.centre):
                shape = moments(np.vstack([np.concatenate(draws), shape.draw(simulator.rng, draws.shape[1])]))
        if moved_by_length(reported):
            runner.lengths = 3 * runner.lengths
        elif not diagnosis.is_done(ess):
            raise diagnosis.failure(names, ess)
        else:
            steps = np.broadcast_to(runner.lengths.sum(1, keepdims=True).astype(int), draws.shape[:2])
            stats = {"acceptance_rate": info.acceptance_rate, "accepted": info.is_accepted, "auxiliary_steps": steps}
            stats = {name: values[-chains:] for name, values in stats.items()}
            return Draws(
                "exchange", target.variables(draws[-chains:]), stats, {"step_size": runner.step_size}, shared_ess
            )
    raise ConvergenceError(
        f"The posterior still moved when the auxiliary chains were lengthened to {runner.lengths.sum(1).min():,.0f}"
        " steps: the network chain does not mix. Pass taper=Taper() to Model, or a stronger taper."
    )
