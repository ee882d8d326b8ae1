"""NUTS on a joint model's likelihoods, with each network's simulations grown until their measured error is small."""

from typing import Any

import numpy as np
from jaxtyping import Float

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.coordinates.joint import Density
from bergm_jax.infer.draws import reported
from bergm_jax.infer.likelihood.site import Plan
from bergm_jax.infer.likelihood.surrogate import MAX_INVERSE_ESS
from bergm_jax.infer.mcmc.base import Run
from bergm_jax.infer.mcmc.exploration import settle
from bergm_jax.infer.mcmc.nuts import WINDOW, Nuts
from bergm_jax.infer.problem import JointProblem
from bergm_jax.runtime import monitor
from bergm_jax.runtime.threads import side_by_side

_MARGIN = 1.35  # times the wanted ESS that the simulations are made worth, which leaves room for the draws' own error
_MAX_NETWORKS = 50_000  # for each observed one
_TRIAL = 800, 2000  # the fewest and the most draws from which the simulations' error is measured


class SurrogateNuts(Nuts):
    def __init__(self, problem: JointProblem) -> None:
        self._sites, (rng, self._ess, chains, _) = problem.sites, problem.request
        self._plan = Plan(int(2 * self._ess), MAX_INVERSE_ESS)
        joint, frame = problem.begin(self._plan)
        super().__init__(Density.of(joint, [site.table(self._plan) for site in self._sites]), frame, chains, rng)
        self._trial: Run | None = None

    def warm_up(self) -> None:
        """It ends with draws that show the simulations to be enough. Those are the run's first."""
        while True:
            settle(self, self._sites, self._plan)
            monitor.stage("warming up")
            super().advance(WINDOW, adapting=True)
            if not (sizes := [len(site.mbar) for site in self._sites if site.mbar is not None]):
                return
            self._trial = super().advance(-(-int(np.clip(2 * self._ess, *_TRIAL)) // len(self.positions)))
            shared, own = self._simulation_variance(self._trial)
            self.shared_ess, self.site_ess = 1 / shared, 1 / own if own.size else None
            if (shortfall := _MARGIN * self._ess * shared.max()) <= 1:
                return
            self._plan = self._plan._replace(networks=int(1.15 * min(shortfall, 4) * min(sizes)))
            monitor.decide("simulate more", f"{sum(sizes):,} networks are worth an ESS of {1 / shared.max():,.0f}")
            if self._plan.networks > max(_MAX_NETWORKS, 5 * self._ess):
                raise ConvergenceError(
                    "The networks' simulated likelihoods are too noisy for this ESS: their chains mix slowly."
                    " Lower ess, or pass taper=Taper()."
                )

    def advance(self, draws: int, adapting: bool = False) -> Run:
        trial, self._trial = self._trial, None
        return super().advance(draws, adapting) if trial is None or adapting else trial

    def _simulation_variance(
        self, run: Run
    ) -> tuple[Float[np.ndarray, " quantities"], Float[np.ndarray, "networks terms"]]:
        """What the simulations add to the variance of each posterior mean, in units of the posterior's variance.

        For a reported quantity it is summed over the networks. A network's own coefficient, in a model that has such,
        gets its own network's, and at most the reported quantities' besides.
        """
        shown, theta = np.concatenate(reported(run.variables)), np.concatenate(run.variables["theta"])
        theta = theta if theta.ndim == 3 else np.zeros((len(theta), len(self._sites), 0))

        def variance(place: int) -> np.ndarray:
            site, quantities = self._sites[place], np.hstack([shown, theta[:, place]], dtype=float)
            if site.is_exact:
                return np.zeros(quantities.shape[1])
            return site.error(run.of_site(place, site.width), quantities)[0]

        shared, own = np.split(np.stack(side_by_side(variance, range(len(self._sites)))), [shown.shape[1]], axis=1)
        return shared.sum(0) + 1e-300, own + shared.sum(0).max() + 1e-300

    def settings(self) -> dict[str, Any]:
        return {"simulated_networks": sum(len(site.mbar or ()) for site in self._sites)}
