"""A quick way toward the mode of a large network's model, whose pseudo-likelihood may be hundreds of sds off.

The coefficients are steered every half sweep so that the chains keep the observed statistics, while the rest of the
network relaxes to what the model makes of them. The covariance of the chains' own short
moves says how hard to steer.
"""

import numpy as np

from bergm_jax.model.prior import Prior
from bergm_jax.model.specification import Specification
from bergm_jax.simulate.mixing import sweep
from bergm_jax.simulate.simulator import Simulator
from bergm_jax.simulate.state import State

_CHAINS, _RECORDS = 2, 32
_EPOCHS = 16, 16, 32, 64, 128, 256, 512  # turns, of half a sweep each
_MEMORY = 0.85
_LONGEST = 1.0  # step of a curved model's coordinate: a factor of e in a decay


def approach_mode(simulator: Simulator, prior: Prior, z: np.ndarray) -> tuple[np.ndarray, list[State]]:
    """A point near the mode, in the prior's coordinates, and chains that have settled there."""
    model, imputer, thin = simulator.model, simulator.imputer, sweep(simulator) // (2 * _RECORDS) + 1
    states, completions = [simulator.start()] * _CHAINS, [imputer.start()] * _CHAINS if imputer else []
    theta, to_theta, own = prior.expand(z)
    local = model.pseudo_likelihood.expand(model.mapping.eta(theta)).information
    diffusion, step, data, centre = local, 0 * z, 0 * model.observed, z
    for turns in _EPOCHS:
        visited = []
        for _ in range(turns):
            theta, to_theta, own = prior.expand(z + step)
            states, excess, _ = simulator.run(states, model.natural(theta), thin, _RECORDS)
            if imputer is not None:
                # They must answer the steering more slowly than the chains do, or both would run away.
                steps = thin * len(model.network.missing) // (2 * model.network.n_dyads) + 1
                completions, filled, _ = imputer.run(completions, model.natural(theta), steps, _RECORDS)
                data = filled[:, -1].mean(0)
            moves = np.diff(excess, axis=1).reshape(-1, len(data))
            diffusion = _MEMORY * diffusion + (1 - _MEMORY) * _RECORDS * np.atleast_2d(np.cov(moves.T))
            jacobian = to_theta.T @ model.mapping.jacobian(theta)
            metric = own.information + jacobian @ (diffusion + 0.02 * local) @ jacobian.T
            visited.append(z + step)
            # The prior pulls on z itself. It would answer a step at once, and so overturn it ever further.
            pull = own.gradient + own.information @ step
            step = np.linalg.solve(metric, pull - jacobian @ (excess[:, -1].mean(0) - data))
            step = _straight(model, prior, z, step, diffusion + 0.02 * local)
            z = z + 0.2 * step
        last, centre = centre, np.mean(visited[turns // 2 :], axis=0)
        if (centre - last) @ metric @ (centre - last) < 1 + len(z) / 4:
            break
    return centre, states


def _straight(model: Specification, prior: Prior, z: np.ndarray, step: np.ndarray, metric: np.ndarray) -> np.ndarray:
    """`step`, halved until η moves along it about in a straight line, which with an estimated decay it need not."""
    while model.mapping.curves and np.isfinite(step).all():
        start, middle, end = model.mapping.eta(prior.evaluate(z + np.outer([0, 0.5, 1], step))[0])
        bend, rise = start + end - 2 * middle, end - start
        if bend @ metric @ bend < 1 + 0.01 * rise @ metric @ rise and np.abs(step).max() < _LONGEST:
            break
        step = step / 2
    return step
