"""NUTS on the exact likelihood of a model whose dyads are independent."""

import threading
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from bergm_jax.errors import ConvergenceError
from bergm_jax.graph.xla import doubled
from bergm_jax.infer.diagnostics import Diagnosis
from bergm_jax.infer.importance import moments
from bergm_jax.infer.optimise import Gaussian, maximise
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.target import Draws
from bergm_jax.model.factorised import Factorised
from bergm_jax.model.prior import Prior
from bergm_jax.simulate.journal import remembered
from bergm_jax.simulate.threads import on_cores

_BLOCK = 50
_STATISTICS = {"lp": "logdensity", "acceptance_rate": "acceptance_rate", "diverging": "is_divergent"}
_STATISTICS |= {"energy": "energy", "n_steps": "num_integration_steps", "tree_depth": "num_trajectory_expansions"}


@jax.jit
def _block(
    seed: Array, position: Array, likelihood: Factorised, prior: Prior, shape: Gaussian, step_size: Array, goal: Array
) -> tuple[Array, dict[str, Array], Array]:
    """Draws in the coordinates that `shape` standardises. With an acceptance `goal` above 0, the step size adapts."""
    import blackjax
    from blackjax.optimizers.dual_averaging import dual_averaging

    def log_density(x: Array) -> Array:
        theta, log_prior = prior.evaluate(shape.centre + shape.root @ x)
        return log_prior + likelihood.log_likelihood(theta)

    kernel, (begin, update, finish) = blackjax.nuts.build_kernel(), dual_averaging()

    def advance(carry: tuple, key: Array) -> tuple:
        state, tuning = carry
        size = jnp.where(goal > 0, jnp.exp(tuning.log_x), step_size)
        state, info = kernel(key, state, log_density, size, jnp.ones(len(position)))
        known: dict[str, Any] = info._asdict() | state._asdict()
        stats = {name: known[field] for name, field in _STATISTICS.items()}
        return (state, update(tuning, goal - info.acceptance_rate)), (state.position, stats | {"step_size": size})

    keys = jax.random.split(jax.random.key(seed), _BLOCK)
    positions: Array
    stats: dict[str, Array]
    (_, tuning), (positions, stats) = lax.scan(
        advance, (blackjax.nuts.init(position, log_density), begin(step_size)), keys
    )
    return positions, stats, jnp.where(goal > 0, finish(tuning), step_size)


def sample_nuts(
    likelihood: Factorised,
    prior: Prior,
    ess: float,
    chains: int,
    names: list[str],
    rng: np.random.Generator,
    progress: Progress,
) -> Draws:
    import blackjax  # noqa: F401  (imported here, not in two threads at once)

    shape = maximise(prior, likelihood.expand, np.zeros(len(names)))
    positions, step_size = shape.draw(rng, chains), 0.5

    def advance(blocks: int, goal: float) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        nonlocal positions, step_size

        def follow(job: tuple[np.ndarray, np.ndarray], stop: threading.Event) -> tuple:
            (x, seeds), size, pieces = job, np.float64(step_size), []
            for seed in seeds:
                draws, stats, size = jax.device_get(_block(seed, x, *on_device, shape, size, np.float64(goal)))
                pieces.append((shape.centre + draws @ shape.root.T, stats))
                x = draws[-1]
                if stop.is_set():
                    break
            return *jax.tree.map(lambda *parts: np.concatenate(parts), *pieces), size

        def compute() -> list:
            jobs = zip(shape.standardise(positions), rng.integers(2**31, size=(chains, blocks)), strict=True)
            return jax.tree.map(lambda *parts: np.stack(parts), *on_cores(follow, jobs))

        # Sums over a million dyads need double precision.
        with jax.enable_x64(True):
            on_device = doubled((likelihood, prior))
            draws, stats, sizes = remembered(rng, positions, compute)
        positions, step_size = draws[:, -1], float(np.median(sizes))
        return draws, stats

    for goal in (0.8, 0.95, 0.99):
        progress.report("warming up")
        for blocks in (2, 3):
            points = advance(blocks, goal)[0][:, _BLOCK // 2 :].reshape(-1, len(names))
            shape = moments(np.vstack([points, shape.draw(rng, 4 * len(names))]))
        advance(2, goal)
        pieces, blocks = [], int(ess / chains / _BLOCK) + 1
        while True:
            pieces.append(advance(min(blocks, 20), 0))
            draws, stats = jax.tree.map(lambda *parts: np.concatenate(parts, axis=1), *pieces)
            theta = prior.evaluate(draws)[0]
            diagnosis = Diagnosis.of(theta)
            progress.report("NUTS", diagnosis.ess.min())
            if stats["diverging"].mean() > 0.002:
                break
            if diagnosis.is_done(ess):
                return Draws("nuts", {"theta": theta}, stats, {})
            if draws[..., 0].size > 100 * max(ess, 400):
                raise diagnosis.failure(names, ess)
            blocks = int(draws.shape[1] * diagnosis.more(ess) / _BLOCK) + 1
    raise ConvergenceError(
        "NUTS diverged even with small steps. Some coefficient is bounded only by a very wide prior: tighten it."
    )
