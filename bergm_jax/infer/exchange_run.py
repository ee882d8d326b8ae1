"""Tuning and running the exchange algorithm."""

import threading
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from bergm_jax.infer import exchange
from bergm_jax.infer.importance import MAX_COMPONENTS, moments
from bergm_jax.infer.mixture import Mixture
from bergm_jax.infer.optimise import Gaussian
from bergm_jax.infer.phases.weights import Cutoff
from bergm_jax.infer.refining import DEPARTURE, Piece, alternating
from bergm_jax.infer.target import Target
from bergm_jax.simulate.journal import STEPS_PER_CHECKPOINT, remembered
from bergm_jax.simulate.mixing import Trace, effective_size, uncorrelated
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import Room, State
from bergm_jax.simulate.threads import on_cores

_BLOCK = 128
_OVERFLOWED = 1 + exchange.ExchangeInfo._fields.index("overflowed")  # among a block's results
_ESS = 1000  # whose Monte Carlo error covers the bias of a burn-in of one autocorrelation time
_STEPS_PER_CALL = 4_000_000
_FEW_DIMENSIONS = 8  # up to which the pilot's shape is as good as a warm-up's


@jax.jit
def exchange_block(
    seed: Array,
    position: Array,
    count: Array,
    density: tuple[Target, Cutoff | None],
    auxiliary: exchange.Auxiliary,
    reference: Mixture,
    step_size: Array,
    imputation: exchange.Refresh | None,
    completed: State | None,
) -> tuple[tuple[Array, exchange.ExchangeInfo], State | None]:
    """The first `count` rows are draws. The shapes are fixed so that it is compiled once."""
    target, cutoff = density

    def evaluate(z: Array) -> tuple[Array, Array]:
        natural, log_prior = target.evaluate(z)
        return natural, log_prior if cutoff is None else log_prior + cutoff.log_factor(natural)

    def advance(row: Array, carry: tuple) -> tuple:
        key = jax.random.fold_in(jax.random.wrap_key_data(seed, impl="threefry2x32"), row)
        state, record, completed = carry
        if imputation is not None:
            key, for_data = jax.random.split(key)
            completed = exchange.refresh(for_data, imputation, completed, state.natural)
        data = None if completed is None else completed.excess
        state, info = exchange.step(key, state, evaluate, auxiliary, reference, step_size, data=data)
        if completed is not None:
            info = info._replace(overflowed=info.overflowed | completed.overflowed)
        return state, jax.tree.map(lambda rows, new: rows.at[row].set(new), record, (state.position, info)), completed

    flags, departures = jnp.zeros(_BLOCK, bool), jnp.zeros((_BLOCK, len(target.tau)))
    empty = jnp.zeros((_BLOCK, len(position))), exchange.ExchangeInfo(jnp.zeros(_BLOCK), flags, flags, departures)
    return lax.fori_loop(0, count, advance, (exchange.init(position, evaluate), empty, completed))[1:]


def auxiliary_lengths(trace: Trace, ess: float = _ESS) -> tuple[float, float]:
    """The burn-in and the bridge, in steps.

    The log ratio's variance is twice the sum of the autocorrelation times along uncorrelated axes, over the bridge's
    length. About 3 is the most efficient. Ranks are used because rare excursions hardly affect that ratio.
    The bias falls by e² with each time of burn-in, which grows so as to keep it under the error that `ess` leaves.
    """
    along = uncorrelated(trace.excess)
    times = trace.time * trace.size / np.clip(effective_size(along, "bulk"), trace.size, len(trace.sample))
    return trace.time * (1 + np.log(max(ess / _ESS, 1)) / 4), max(0.65 * times.sum(), trace.time)


class ExchangeChains:
    """A `Runner`. A chain's care multiplies its auxiliary burn-in, and the least care multiplies every bridge."""

    method = "exchange"

    def __init__(
        self,
        simulator: Simulator,
        density: tuple[Target, Cutoff | None],
        points: np.ndarray,
        lengths: tuple[float, float],
        imputation: float,
        chains: int,
        mixture: Mixture | None = None,
    ) -> None:
        """`points` are rough posterior draws. Without a `mixture` that suits the posterior, a shape is learnt."""
        self.mixture = mixture
        imputer, self.care = simulator.imputer, alternating(chains)
        self.imputation = None if imputer is None else exchange.Refresh(imputer.chain, np.int32(imputation))  # type: ignore[arg-type]
        self.completed = [None if imputer is None else imputer.start()] * len(self.care)
        self.simulator, self.target, self.density = simulator, density[0], jax.device_put(density)
        self.positions = simulator.rng.choice(points, len(self.care)).astype(jnp.result_type(float))
        self.shape, self.lengths, self.step_size = moments(points), lengths, 1.0

    @property
    def steps(self) -> np.ndarray:
        """Each chain's burn-in and bridge. A shorter move needs a shorter bridge."""
        bridge = self.lengths[1] * self.care.min() * self.step_size**1.5
        return np.column_stack(np.broadcast_arrays(self.lengths[0] * self.care, bridge))

    def settings(self) -> dict[str, Any]:
        return {"step_size": self.step_size}

    def advance(self, draws: int) -> Piece:
        simulator, pieces, at_once = self.simulator, [], int(STEPS_PER_CHECKPOINT // self.steps.sum()) + 1
        for start in range(0, draws, at_once):
            compute = partial(self._advance, min(at_once, draws - start))
            piece, self.completed, observed = remembered(simulator.rng, self.shape.root, compute)
            self.positions, simulator.room = piece[0][:, -1], Room.of(observed)
            pieces.append(piece)
        positions, rate, accepted, _, departure = (np.concatenate(part, axis=1) for part in zip(*pieces, strict=True))
        steps = np.broadcast_to(self.steps.sum(1, keepdims=True).astype(int), rate.shape)
        stats = {"acceptance_rate": rate, "accepted": accepted, "auxiliary_steps": steps}
        return positions.astype(float), stats | {DEPARTURE: departure[..., simulator.model.holdable].astype(float)}

    def _advance(self, draws: int) -> tuple[list[np.ndarray], list, State]:
        simulator, (centre, root) = self.simulator, self.shape
        own = Mixture.of([Gaussian(centre, (1 - 0.4 / (len(centre) + 2)) * root)])
        reference = jax.device_put(own if self.mixture is None else self.mixture.padded(MAX_COMPONENTS))
        per_call = int(np.clip(_STEPS_PER_CALL // self.steps.sum(1).max(), 1, _BLOCK))
        counts = np.diff([*range(0, draws, per_call), draws]).astype(np.int32)
        seeds = simulator.rng.integers(2**32, size=(len(self.positions), len(counts), 2), dtype=np.uint32)

        def follow(chain: int, stop: threading.Event) -> list:
            position, pieces = self.positions[chain], []
            auxiliary = exchange.Auxiliary(simulator.chain, observed, *self.steps[chain].astype(np.int32))
            completed, tuning = self.completed[chain], (auxiliary, reference, np.float32(self.step_size))
            completed = None if completed is None else simulator.fitted(completed)
            for seed, count in zip(seeds[chain], counts, strict=True):
                result, completed = exchange_block(
                    seed, position, count, self.density, *tuning, self.imputation, completed
                )
                pieces.append([np.asarray(rows)[:count] for rows in jax.tree.leaves(result)])
                position = pieces[-1][0][-1]
                if stop.is_set() or pieces[-1][_OVERFLOWED].any():
                    break
            ends[chain] = completed
            return list(map(np.concatenate, zip(*pieces, strict=True)))

        while True:
            observed, ends = simulator.start(), list(self.completed)
            # The long chains go first, so that the cores finish together.
            order = np.argsort(-self.care, kind="stable")
            results = on_cores(follow, order)
            if not any(result[_OVERFLOWED].any() for result in results):
                break
            simulator.enlarge()
        return [np.stack(part)[np.argsort(order)] for part in zip(*results, strict=True)], ends, observed

    def warm_up(self) -> None:
        """Learn the posterior's shape, and shorten the steps if need be. A trusted shape needs only the latter."""
        dimensions, seen = len(self.shape.centre), []
        is_trusted = dimensions <= _FEW_DIMENSIONS or self.mixture is not None
        first, count = self.shape.draw(self.simulator.rng, 50 * dimensions + 1000), 20 + 3 * dimensions
        trust, goal = (300, 0.2) if is_trusted else (2 * dimensions, 0.25)
        self.step_size = self.step_size if is_trusted else min(self.step_size, 0.6)
        for _ in range(14):
            draws, stats = self.advance(count)
            seen.append(draws)
            rate = float(stats["acceptance_rate"].mean())
            self.step_size = float(np.clip(self.step_size * (max(rate, 0.02) / goal) ** 0.7, 0.02, 1))
            pooled = np.concatenate(seen[len(seen) // 4 :], axis=1)
            size, points = np.median(effective_size(pooled)), pooled.reshape(-1, dimensions)
            weights = np.repeat([size / len(points), trust / len(first)], [len(points), len(first)])
            last, self.shape = self.shape, moments(np.vstack([points, first]), weights)
            widened = self.shape.covariance.diagonal() / last.covariance.diagonal()
            has_settled = np.abs(np.log(widened)).max() < 0.4
            if rate > 0.8 * goal and ((is_trusted and self.step_size == 1) or (size > 6 * dimensions and has_settled)):
                break
            count = int(1.3 * count)

    def learn(self, draws: np.ndarray, size: float) -> None:
        """Each refit is from more draws and changes less, so the chains keep their limit."""
        if draws.shape[2] > _FEW_DIMENSIONS and size > 2 * draws.shape[2]:
            self.shape = moments(np.vstack([*draws, self.shape.draw(self.simulator.rng, draws.shape[1])]))
