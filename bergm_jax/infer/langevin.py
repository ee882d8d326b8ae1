"""Langevin dynamics for many coefficients, driven by a network chain that runs alongside them.

The log-likelihood's gradient is the observed statistics less their expectation, for which the chain's own stand in.
That is exact as the coefficients move ever more slowly against the chain. Unlike the exchange algorithm's, the cost of
a draw does not grow with their number.
"""

import threading
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.exchange import Refresh, refresh
from bergm_jax.infer.importance import moments
from bergm_jax.infer.optimise import inverse_root
from bergm_jax.infer.phases.weights import Cutoff
from bergm_jax.infer.pilot import Pilot
from bergm_jax.infer.refining import Piece, alternating
from bergm_jax.infer.target import Target
from bergm_jax.model.density import Numbers, features
from bergm_jax.simulate.journal import STEPS_PER_CHECKPOINT, remembered
from bergm_jax.simulate.state import Room, State
from bergm_jax.simulate.threads import on_cores

# Of a move, in posterior variances. The chain runs for half its autocorrelation time between moves, and its lag then
# widens the posterior by this share along the slowest statistic, and by less along the others.
_STEP = 0.04
_ESS = 1000  # up to which that share is within the Monte Carlo error of an sd
_MOVES = 16  # for each draw, at that step
_RUNAWAY = 40.0  # a gradient so many sds long, beyond the usual, means that the chain has left for another phase


class Walker(NamedTuple):
    position: Float[Numbers, " dimensions"]
    noise: Float[Numbers, " dimensions"]
    networks: list[State]  # the model's, then the data with their unobserved dyads filled in, if they have any


@jax.jit
def _draw(
    seed: Array,
    walker: Walker,
    density: tuple[Target, Cutoff | None],
    chains: list[Refresh],
    root: Float[Array, "dimensions dimensions"],
    care: Int[Array, ""],
) -> tuple[Walker, Float[Array, "dimensions dimensions"]]:
    """The next draw, and the mean outer product of the gradients on the way, standardised by `root`."""
    (target, cutoff), step = density, _STEP / care

    def log_density(z: Array, lead: Array) -> Array:
        natural, log_prior = target.evaluate(z)
        return log_prior + natural @ lead

    def move(count: Array, carry: tuple[Walker, Array]) -> tuple[Walker, Array]:
        (z, last, networks), products = carry
        key = jax.random.fold_in(jax.random.wrap_key_data(seed, impl="threefry2x32"), count)
        for_noise, for_decision, *keys = jax.random.split(key, 2 + len(chains))
        natural, noise = target.evaluate(z)[0], jax.random.normal(for_noise, z.shape)
        networks = [refresh(*each, natural) for each in zip(keys, chains, networks, strict=True)]
        lead = sum(features(each.excess) for each in networks[1:]) - features(networks[0].excess)
        gradient = jax.grad(log_density)(z, lead) @ root
        # Averaging successive noises removes the error of a finite step (Leimkuhler and Matthews 2013).
        moved = z + root @ (step * gradient.clip(-_RUNAWAY, _RUNAWAY) + jnp.sqrt(step / 2) * (last + noise))
        if cutoff is not None:
            loss = cutoff.log_factor(natural) - cutoff.log_factor(target.evaluate(moved)[0])
            moved = jnp.where(jax.random.exponential(for_decision) > loss, moved, z)
        return Walker(moved, noise, networks), products + jnp.outer(gradient, gradient) / (_MOVES * care)

    return lax.fori_loop(0, _MOVES * care, move, (walker, jnp.zeros_like(root)))


class Langevin:
    """A `Runner`. Its care divides the step."""

    method = "langevin"

    def __init__(
        self, pilot: Pilot, density: tuple[Target, Cutoff | None], points: np.ndarray, chains: int, ess: float
    ) -> None:
        """`points` are rough posterior draws. The step shrinks with the Monte Carlo error that `ess` leaves."""
        assert pilot.trace is not None
        self._simulator, self.care, real = pilot.simulator, alternating(chains), jnp.result_type(float)
        rng, imputer = pilot.simulator.rng, pilot.simulator.imputer
        self.care = self.care * int(np.ceil(np.sqrt(ess / _ESS)))
        self.target, self._density, shape = density[0], jax.device_put(density), moments(points)
        pairs = [
            (each, trace) for each, trace in ((pilot.simulator, pilot.trace), (imputer, pilot.given)) if each and trace
        ]
        self._chains = [Refresh(each.chain, np.int32(max(trace.time / 2, 200))) for each, trace in pairs]  # type: ignore[arg-type]
        self._root, self._products = shape.root, np.eye(len(shape.root))
        self._walkers = [
            Walker(
                shape.centre.astype(real),
                rng.standard_normal(len(shape.root)).astype(real),
                [trace.states[k % len(trace.states)] for _, trace in pairs],
            )
            for k in range(len(self.care))
        ]

    def warm_up(self) -> None:
        """Learn the posterior's mean curvature, which is half the gradients' covariance and far quicker to measure."""
        self.advance(4)
        for draws in (8, 16, 16 + len(self._root) // 4):
            self.advance(draws)
            self._root = self._root @ inverse_root(0.45 * self._products + 0.1 * np.eye(len(self._root)))

    def learn(self, draws: np.ndarray, size: float) -> None:
        """The warm-up has learnt all that is of use."""

    def settings(self) -> dict[str, Any]:
        return {"step_size": _STEP / self.care.min()}

    def advance(self, draws: int) -> Piece:
        simulator, pieces, products = self._simulator, [], []
        at_once = STEPS_PER_CHECKPOINT // (_MOVES * int(self._chains[0].steps) * int(self.care.sum())) + 1
        for start in range(0, draws, at_once):
            compute = partial(self._advance, min(at_once, draws - start))
            walkers, positions, product = remembered(simulator.rng, self._root, compute)
            self._walkers = [Walker(*each) for each in walkers]
            simulator.room = Room.of(self._walkers[0].networks[0])
            pieces.append(positions)
            products.append(product)
        self._products = np.mean(products, axis=0)
        positions = np.concatenate(pieces, axis=1).astype(float)
        return positions, {"step_size": np.broadcast_to(_STEP / self.care[:, None], positions.shape[:2])}

    def _advance(self, draws: int) -> tuple[list[Walker], np.ndarray, np.ndarray]:
        simulator, root = self._simulator, self._root.astype(jnp.result_type(float))
        seeds = simulator.rng.integers(2**32, size=(len(self.care), draws, 2), dtype=np.uint32)

        def follow(chain: int, stop: threading.Event) -> tuple[Walker, list, np.ndarray]:
            walker, positions, total = starts[chain], [], np.zeros(root.shape)
            for seed in seeds[chain]:
                walker, products = _draw(seed, walker, self._density, self._chains, root, np.int32(self.care[chain]))
                positions.append(np.asarray(walker.position))
                total += np.asarray(products) / draws
                if not np.trace(np.asarray(products)) < _RUNAWAY**2 + 10 * len(root):
                    raise ConvergenceError("The network chain left the data behind.")
                if stop.is_set() or any(each.overflowed for each in walker.networks):
                    break
            return walker, positions, total

        # The careful chains go first, so that the cores finish together.
        order = np.argsort(-self.care, kind="stable")
        while True:
            starts = [each._replace(networks=list(map(simulator.fitted, each.networks))) for each in self._walkers]
            results = on_cores(follow, order)
            walkers, positions, totals = zip(*(results[place] for place in np.argsort(order)), strict=True)
            if not any(each.overflowed for walker in walkers for each in walker.networks):
                return list(walkers), np.array(positions), np.mean(totals, axis=0)
            simulator.enlarge()
