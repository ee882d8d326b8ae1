"""Independence Metropolis–Hastings (Tierney 1994) on one network's simulated likelihood, in NumPy."""

from typing import Any

import numpy as np
from jaxtyping import Float

from bergm_jax.infer.approximation.importance import ImportanceSample, adapt, refitted
from bergm_jax.infer.draws import reported
from bergm_jax.infer.mcmc.base import Run, Sampler, SamplerError
from bergm_jax.infer.normaliser.ais import auxiliary_lengths
from bergm_jax.infer.problem import SingleProblem
from bergm_jax.runtime import monitor
from bergm_jax.simulate.mixing import effective_size

_TRIAL = 2000  # points that show how efficient a refitted proposal is
_NEGLECT = 4.0  # times what `adapt` accepts, since the more points there are, the worse is the worst
_LEAST_DRAWS = 1000  # effective ones, since they are cheap
_FOR_TAILS = 20  # times the draws that the means need: the most that are taken for the sake of the sds
# A draw costs the exchange algorithm about eight auxiliary chains, and a simulated network costs half a time. With an
# estimated taper it costs so many times more.
_EXCHANGE_COST, _ESTIMATED_COST = 16, 21
_DRAW_COST = 0.2  # of weighing one simulated network at one draw, in steps of the network chain
_MARGINS = 0.1, 0.3, 0.4  # the least, the umbrella windows' and the most by which the simulations outdo the wanted ESS


def _simulation_ess(problem: SingleProblem) -> float:
    """The ESS that the simulations must have. The excess leaves room for the error of the draws, at least cost."""
    ess, pilot, (least, usual, most) = problem.request.ess, problem.pilot, _MARGINS
    margin = np.clip(np.sqrt(_DRAW_COST * ess / pilot.trace.time), least, most) if pilot.is_one_chain else usual
    return ess * (1 + margin)


def _budget(problem: SingleProblem) -> float:
    """The networks past which the exchange algorithm would be the quicker, if it may take over."""
    if not (pilot := problem.pilot).is_one_chain or problem.request.method != "auto":
        return np.inf
    cost = _EXCHANGE_COST * sum(auxiliary_lengths(pilot.trace)) / pilot.trace.time
    return problem.request.ess * cost * (_ESTIMATED_COST if problem.is_estimated else 1)


class Independence(Sampler):
    """If the draws find a place that the proposal neglects, it is refitted."""

    refinements = 4

    def __init__(self, problem: SingleProblem) -> None:
        self._rng, self._ess, self._chains, _ = problem.request
        assessment = problem.simulate(wanted := _simulation_ess(problem), _budget(problem))
        if assessment.shortfall(wanted) > 1:
            raise SamplerError(assessment.too_noisy(self._ess, problem.pilot.is_one_chain))
        self._surrogate, self.shared_ess, self._refits = assessment.surrogate, assessment.ess, 0
        self._proposal, self._weighted = assessment.proposal, assessment.weighted
        self._own_ess = max(1 / (1 / self._ess - 1 / assessment.ess.min()), _LEAST_DRAWS)

    def warm_up(self) -> None:
        """Starts that are drawn by their importance weights need no burn-in."""
        chosen = self._rng.choice(len(self._weighted.points), self._chains, p=self._weighted.weights())
        points, log_density, _ = (part[chosen] for part in self._weighted)
        self._current = ImportanceSample(points, log_density, log_density - self._proposal.log_density(points))
        self._batches: list[ImportanceSample] = []

    def first_draws(self, ess: float, chains: int) -> int:
        return super().first_draws(1.5 * self._own_ess, chains)

    def advance(self, draws: int) -> Run:
        chains = np.arange(self._chains)
        new = ImportanceSample.draw(self._surrogate.log_density, self._proposal, self._rng, draws * len(chains))
        self._batches.append(new)
        points, values, log_ratio = candidates = [
            np.concatenate(parts).reshape(-1, len(chains), *parts[0].shape[1:]).swapaxes(0, 1)
            for parts in zip(self._current, new, strict=True)
        ]
        held = np.stack(list(map(_metropolise, log_ratio, -self._rng.exponential(size=log_ratio.shape))))[:, 1:]
        self._current = ImportanceSample(*(part[chains, held[:, -1]] for part in candidates))
        monitor.worked(len(new.points))
        stats = {"lp": values[chains[:, None], held], "accepted": held == np.arange(1, draws + 1)}
        return Run(positions := points[chains[:, None], held], self._surrogate.target.variables(positions), stats)

    def _proposed(self) -> ImportanceSample:
        return ImportanceSample(*map(np.concatenate, zip(*self._batches, strict=True)))

    def fault(self, run: Run, is_final: bool) -> str | None:
        is_neglected = self._refits < self.refinements and self._proposed().neglect().max() > _NEGLECT
        return "The proposal neglects a part of the posterior." if is_neglected else None

    def refine(self) -> None:
        start, self._refits = refitted(self._proposal, self._proposed()), self._refits + 1
        self._proposal, self._weighted = adapt(self._surrogate.log_density, start, self._rng, _TRIAL)

    def shortfall(self, run: Run) -> float:
        """A long tail gets more draws, until its sd is as well known as a normal law's would be with half the ESS."""
        most = _FOR_TAILS * self._own_ess / run.positions[..., 0].size
        return min(self._ess * _relative_variance_of_sd(reported(run.variables)).max(), most)

    def settings(self) -> dict[str, Any]:
        mbar = self._surrogate.mbar
        return {"simulated_networks": len(mbar), "design_points": len(mbar.design_points)}


def _relative_variance_of_sd(draws: Float[np.ndarray, "chains draws quantities"]) -> np.ndarray:
    squares = (draws - draws.mean((0, 1))) ** 2
    return squares.var((0, 1)) / (4 * squares.mean((0, 1)) ** 2 * effective_size(squares))


def _metropolise(log_ratio: np.ndarray, log_uniform: np.ndarray) -> np.ndarray:
    """The index of the candidate that a chain holds after each. It begins with the first."""
    ratios, held, path = log_ratio.tolist(), 0, []
    for candidate, threshold in enumerate(log_uniform.tolist()):
        if threshold < ratios[candidate] - ratios[held]:
            held = candidate
        path.append(held)
    return np.array(path)
