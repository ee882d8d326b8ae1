"""`Model`: the one object that users need."""

from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.api.fit import Fit
from bergm_jax.graph.xla import host
from bergm_jax.infer.maximum import mple
from bergm_jax.infer.posterior import Method, sample_posterior
from bergm_jax.infer.progress import Progress
from bergm_jax.model.density import natural
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import all_dyads, change_statistics, to_graph
from bergm_jax.model.taper import Taper
from bergm_jax.network import Network
from bergm_jax.options import generator, one_of, whole
from bergm_jax.results.estimate import Estimate
from bergm_jax.results.simulation import Simulation
from bergm_jax.simulate.sampling import independent_networks
from bergm_jax.simulate.simulator import KernelName, Simulator

MAX_ESS = 100_000


class Model:
    """An exponential random graph model of one network. It is checked at once, and never changes.

    Args:
        formula: The terms as in R's ergm, such as "edges + nodematch('Grade') + gwesp(0.5, fixed=TRUE)".
        network: The observed network.
        prior: A NumPyro distribution, or a dict of them by coefficient name. The default is Normal(0, 10²), on the
            scale of one standard deviation for a numeric covariate.
        taper: A `Taper`, which keeps the model from degenerating.
    """

    def __init__(self, formula: str, network: Network, *, prior: Any = None, taper: Taper | None = None) -> None:
        self._specification = Specification(formula, network, prior, taper)

    @property
    def formula(self) -> str:
        return self._specification.formula

    @property
    def network(self) -> Network:
        return self._specification.network

    @property
    def taper(self) -> Taper | None:
        return self._specification.taper

    @property
    def names(self) -> list[str]:
        """The coefficients' names, as R gives them."""
        return list(self._specification.names)

    @property
    def observed(self) -> pd.Series:
        """The statistics of the observed network."""
        return pd.Series(self._specification.observed.copy(), pd.Index(self.names, name="term"), name="observed")

    def change_statistics(self) -> pd.DataFrame:
        """For every dyad, the statistics with its tie minus those without it, all other ties as observed."""
        dyads, ids = np.concatenate(list(all_dyads(self.network))), self.network.nodes.index
        index = pd.MultiIndex.from_arrays([ids[dyads[:, 0]], ids[dyads[:, 1]]], names=["source", "target"])
        changes = change_statistics(self._specification.terms, to_graph(self.network), dyads)
        return pd.DataFrame(changes, index, self.names)

    def fit(
        self,
        seed: int | None = None,
        *,
        ess: float = 1000,
        chains: int = 4,
        method: Method = "auto",
        progress: bool = True,
    ) -> Fit:
        """The posterior, sampled until every coefficient has a bulk ESS of `ess` and an R-hat under 1.01.

        `method="auto"` takes the fastest method whose error it has checked, and `"exchange"` always runs the exchange
        algorithm. The same `seed` gives the same draws.
        """
        rng = generator(seed)
        ess, chains = whole(ess, "ess", 1, MAX_ESS), whole(chains, "chains", 1, 64)
        one_of(method, "method", ("auto", "exchange"))
        self._specification.check_identified()
        with host(), Progress(ess, progress) as bar:
            return Fit(self, sample_posterior(self._specification, method, ess, chains, rng, bar))

    def mple(self) -> Estimate:
        """The maximum pseudo-likelihood estimate: quick, but biased and overconfident if ties are dependent."""
        self._specification.check_identified()
        return Estimate(self._specification, mple(self._specification))

    def simulate(
        self,
        theta: Any,
        draws: int,
        seed: int | None = None,
        *,
        kernel: KernelName = "metropolis",
        vmap: int | None = None,
    ) -> Simulation:
        """Nearly independent networks at the coefficients `theta`, given in order or by name.

        `kernel="gibbs"` draws each tie from its conditional distribution, and is slower on sparse networks. With
        `vmap`, that many chains run as one program on JAX's default device instead of one on each CPU core.
        """
        model, rng = self._specification, generator(seed)
        theta, draws = model.coefficients(theta), whole(draws, "draws", 1, 1_000_000)
        one_of(kernel, "kernel", ("metropolis", "gibbs"))
        chains = 4 if vmap is None else whole(vmap, "vmap", 1, 1_000_000)
        simulator = Simulator(model, theta, rng, kernel, vectorize=vmap is not None)
        excess, ties = independent_networks(simulator, natural(theta, model.tau), draws, chains)
        statistics = pd.DataFrame(model.observed + excess, columns=self.names)
        return Simulation(statistics, [self.network.with_ties(each) for each in ties], self.observed)

    def __repr__(self) -> str:
        taper = "" if self.taper is None else f", taper={self.taper}"
        table = self.observed.to_frame().assign(prior=self._specification.prior.describe())
        return f"Model({self.formula!r}, {self.network!r}{taper})\n{table.to_string(index_names=False)}"
