"""The independence Metropolis–Hastings sampler, for a density that is cheap to evaluate at many points at once."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.diagnostics import Diagnosis
from bergm_jax.infer.importance import Cloud, LogDensity, adapt, refitted
from bergm_jax.infer.mixture import Mixture
from bergm_jax.simulate.mixing import effective_size

_TRIAL = 2000  # points that show how efficient the proposal is
_REFITS = 4
_NEGLECT = 4.0  # times what `adapt` accepts, since the more points there are, the worse is the worst
# Times the draws that the means need: the most that are taken for the sake of the sds, and the most in all.
_FOR_TAILS, _MOST = 20, 100


def sample_independently(
    log_density: LogDensity,
    proposal: Mixture,
    reported: Callable[[np.ndarray], np.ndarray],
    shared: np.ndarray | None,
    ess: float,
    chains: int,
    names: list[str],
    rng: np.random.Generator,
) -> tuple[Float[np.ndarray, "chains draws dimensions"], dict[str, np.ndarray]]:
    """Draws whose `reported` quantities have that ESS, counting the `shared` one of the density; and their statistics.

    A long tail gets more draws, until its sd is as well known as a normal law's would be with half that ESS. If they
    find a place that the proposal neglects, it is refitted and the chains start again.
    """
    own, refits = max(ess if shared is None else 1 / (1 / ess - 1 / shared.min()), 1000), 0
    clouds = [Cloud.draw(log_density, proposal, rng, int(1.5 * own / chains) * chains)]
    while True:
        cloud = Cloud(*map(np.concatenate, zip(*clouds, strict=True)))
        if refits < _REFITS and cloud.neglect().max() > _NEGLECT:
            proposal, refits = adapt(log_density, refitted(proposal, cloud), rng, _TRIAL)[0], refits + 1
            clouds = [Cloud.draw(log_density, proposal, rng, len(cloud.points))]
            continue
        points, values, log_ratio = (part.reshape(-1, chains, *part.shape[1:]).swapaxes(0, 1) for part in cloud)
        held = np.stack(list(map(_metropolise, log_ratio, -rng.exponential(size=log_ratio.shape))))
        burn = min(int(20 * len(cloud.points) / cloud.size()), held.shape[1] // 4)
        index = np.arange(chains)[:, None], held[:, burn:]
        quantities = reported(points[index])
        diagnosis = Diagnosis.of(quantities, shared)
        for_tails = min(ess * _relative_variance_of_sd(quantities).max(), _FOR_TAILS * own / held.size)
        if diagnosis.is_done(ess) and for_tails <= 1:
            return points[index], {"lp": values[index], "accepted": (held == np.arange(held.shape[1]))[:, burn:]}
        if held.size > _MOST * own:
            raise diagnosis.failure(names, ess)
        more = np.clip(max(for_tails, own / Diagnosis.of(quantities).ess.min()) - 1, 0.15, 3) + 0.1
        clouds.append(Cloud.draw(log_density, proposal, rng, int(more * held.shape[1]) * chains))


def _relative_variance_of_sd(draws: Float[np.ndarray, "chains draws quantities"]) -> np.ndarray:
    squares = (draws - draws.mean((0, 1))) ** 2
    return squares.var((0, 1)) / (4 * squares.mean((0, 1)) ** 2 * effective_size(squares))


def _metropolise(log_ratio: np.ndarray, log_uniform: np.ndarray) -> np.ndarray:
    """The index of the candidate that a chain holds after each."""
    ratios, held, path = log_ratio.tolist(), 0, []
    for candidate, threshold in enumerate(log_uniform.tolist()):
        if threshold < ratios[candidate] - ratios[held]:
            held = candidate
        path.append(held)
    return np.array(path)
