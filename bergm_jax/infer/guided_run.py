"""Running the guided exchange algorithm from the host, until the draws are enough."""

import threading
from collections.abc import Callable
from typing import Any

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from bergm_jax.infer import guided
from bergm_jax.infer.diagnostics import Diagnosis
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.stacking import joined
from bergm_jax.infer.target import Draws
from bergm_jax.simulate.threads import on_cores

_BLOCK = 10
_WARM_UP = 10  # blocks


@eqx.filter_jit
def _block(seed: Any, guide: guided.Guide, carry: tuple) -> tuple:
    """The chain carries its state, its reach, and its number of steps."""

    def advance(carry: tuple[guided.GuidedState, Array, Array], key: Array) -> tuple:
        state, reach, count = carry
        state, info = guided.step(key, guide, state, reach)
        reach = jnp.where(count < _WARM_UP * _BLOCK, guided.adapted(reach, info, count), reach)
        stats = {"acceptance_rate": info.acceptance_rate, "accepted": info.is_accepted, "diverging": info.is_divergent}
        joint = guide.density.joint
        return (state, reach, count + 1), (joint.evaluate(joint.fold(state.position)).values, stats)

    return lax.scan(advance, carry, jax.random.split(jax.random.key(seed), _BLOCK))


def sample_guided(
    guide: guided.Guide,
    starts: np.ndarray,
    reported: Callable[[dict[str, np.ndarray]], np.ndarray],
    names: list[str],
    ess: float,
    rng: np.random.Generator,
    progress: Progress,
) -> Draws:
    """A chain from each of `starts`. `reported` takes the joint model's values to the columns called `names`."""
    guide, real = jax.tree.map(jnp.asarray, guide), jnp.result_type(float)
    carries = [(guided.init(guide, start.astype(real)), np.ones((), real), np.zeros((), np.int32)) for start in starts]

    def follow(job: tuple[int, np.ndarray], stop: threading.Event) -> tuple:
        (chain, seeds), pieces = job, []
        for seed in seeds:
            carries[chain], piece = jax.device_get(_block(np.asarray(seed), guide, carries[chain]))
            pieces.append(jax.tree.map(lambda rows: rows[None], piece))
            if stop.is_set():
                break
        return joined(pieces, 1)

    def advance(blocks: int) -> tuple:
        return joined(on_cores(follow, enumerate(rng.integers(2**31, size=(len(starts), blocks)))), 0)

    advance(_WARM_UP)
    pieces, blocks = [], int(max(ess / len(starts), 100) / _BLOCK)
    while True:
        pieces.append(advance(blocks))
        values, stats = joined(pieces, 1)
        values = {name: each.astype(float) for name, each in values.items()}
        diagnosis = Diagnosis.of(reported(values))
        progress.report("exchange algorithm", diagnosis.ess.min())
        if diagnosis.is_done(ess):
            return Draws(
                "exchange" if guide.sites else "hmc" if guide.mixture is None else "independence", values, stats, {}
            )
        if diagnosis.ess.min() < 0.003 * stats["accepted"].size - 20 or diagnosis.ess.min() > 20 * max(ess, 400):
            raise diagnosis.failure(names, ess)
        blocks = int(stats["accepted"].shape[1] * min(diagnosis.more(ess), 1) / _BLOCK) + 1
