"""NUTS on a joint model's likelihoods, with each network's simulations grown until their measured error is small."""

from typing import Any

from bergm_jax.infer.coordinates.joint import Density
from bergm_jax.infer.likelihood.site import Plan
from bergm_jax.infer.mcmc.base import Run
from bergm_jax.infer.mcmc.exploration import settle
from bergm_jax.infer.mcmc.nuts import WINDOW, Nuts
from bergm_jax.infer.problem import JointProblem


class SurrogateNuts(Nuts):
    def __init__(self, problem: JointProblem) -> None:
        self._sites, (rng, ess, chains, _) = problem.sites, problem.request
        self._plan = Plan.worth(ess)
        joint, frame = problem.begin(self._plan)
        super().__init__(Density.of(joint, [site.table(self._plan) for site in self._sites]), frame, chains, rng)
        self._trial: Run | None = None

    def warm_up(self) -> None:
        """If there are simulations, it ends with draws that show them to be enough. Those are the run's first."""
        run, self.shared_ess, self.site_ess = settle(self, self._sites, self._plan)
        if self.shared_ess is None:
            self.advance(WINDOW, adapting=True)
        else:
            self._trial = run

    def advance(self, draws: int, adapting: bool = False) -> Run:
        trial, self._trial = self._trial, None
        return super().advance(draws, adapting) if trial is None else trial

    def settings(self) -> dict[str, Any]:
        return {"simulated_networks": sum(len(site.mbar or ()) for site in self._sites)}
