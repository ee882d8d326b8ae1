"""The posterior of a `MultilevelModel`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from bergm_jax.api import Fit
from bergm_jax.api.model import MAX_NETWORKS
from bergm_jax.errors import InputError
from bergm_jax.infer.drawing import Phase, at_each, check_phase
from bergm_jax.infer.prediction import describe
from bergm_jax.infer.target import Draws
from bergm_jax.multilevel.collection import ByNetwork
from bergm_jax.multilevel.design import sizes
from bergm_jax.network import Network
from bergm_jax.options import generator, whole
from bergm_jax.results.fit import summary_table
from bergm_jax.results.gof import GoodnessOfFit
from bergm_jax.results.simulation import Simulation
from bergm_jax.results.table import Summarised
from bergm_jax.simulate.threads import working
from bergm_jax.terms.term import Kind

if TYPE_CHECKING:
    from xarray import DataTree

    from bergm_jax.multilevel.model import MultilevelModel


class PartialFit(Fit):
    """One network's coefficients within a larger model, whose prior is not their Model's."""

    def evidence(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("These coefficients were fitted as part of a larger model, so they have no evidence alone.")

    def extend(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("A part of a larger model cannot be extended. Fit that model again, with a larger ess.")

    def report(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("A report would describe this part of a larger model as a fit of its own. Use summary().")

    def save(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("A part of a larger model cannot be saved as a Fit. Write idata.to_netcdf(path) instead.")


class MultilevelFit(Summarised):
    """`summary()` is of the population; `networks` holds a `Fit` for each network."""

    def __init__(self, model: "MultilevelModel", draws: Draws, simulation_ess: np.ndarray) -> None:
        self.model, self._draws, self._simulation_ess = model, draws, simulation_ess

    @property
    def method(self) -> str:
        """ "nuts" if every network's likelihood was exact, else "simulated"."""
        return self._draws.method

    def summary(self) -> pd.DataFrame:
        """Means, sds, 95% intervals and diagnostics. The ESS counts every source of Monte Carlo error."""
        return summary_table(self._draws.variables["population"], self.model.parameters, self._draws.shared_ess)

    @cached_property
    def networks(self) -> ByNetwork[Fit]:
        """Each network's own coefficients, size offset included, as a `Fit` of its `Model`."""
        fits: dict[str, Fit] = {}
        for n, (name, model) in enumerate(self.model.models.items()):
            own = self.model._columns(model)
            shared = None if self._draws.shared_ess is None else self._simulation_ess[n, own]
            variables = {"theta": self._draws.variables["theta"][:, :, n, own]}
            fits[name] = PartialFit(model, self._draws._replace(variables=variables, shared_ess=shared, notes=()))
        return ByNetwork(fits, "Posterior of each network's coefficients")

    @cached_property
    def idata(self) -> "DataTree":
        """After chain and draw, the posterior's `population` has the dim parameter, and `theta` network and term."""
        from arviz_base import from_dict

        model, draws = self.model, self._draws
        observed = {"statistics": model.observed.to_numpy()}
        idata = from_dict(
            {"posterior": draws.variables, "sample_stats": draws.sample_stats, "observed_data": observed},
            coords={
                "parameter": model.parameters,
                "network": list(model.models),
                "term": model.names,
                "statistic": list(model.observed),
            },
            dims={"population": ["parameter"], "theta": ["network", "term"], "statistics": ["network", "statistic"]},
            sample_dims=["chain", "draw"],
        )
        idata["posterior"].attrs |= {"inference_library": "bergm-jax", "method": draws.method, **draws.settings}
        if draws.shared_ess is not None:
            idata["posterior"].attrs["simulation_ess"] = draws.shared_ess
        return idata

    def gof(
        self, seed: int | None = None, *, draws: int = 200, networks: Sequence[Any] | None = None
    ) -> ByNetwork[GoodnessOfFit]:
        """Posterior predictive checks of each network, or of those named."""
        names = [networks] if isinstance(networks, str) else list(self.networks if networks is None else networks)
        fits = {str(name): self.networks[name] for name in names}
        seeds = generator(seed).integers(2**63, size=len(fits)).tolist()
        checks = {name: fit.gof(own, draws=draws) for (name, fit), own in zip(fits.items(), seeds, strict=True)}
        return ByNetwork(checks, "Goodness of fit, by network")

    def groups(self) -> pd.DataFrame:
        """For each term and pair of groups, how the mean coefficient differs, and the chance that it is greater."""
        design = self.model._design
        if design.groups is None or design.groups.levels is None:
            raise InputError("The model has no groups. Pass groups= to MultilevelModel.")
        values, beta = self.model.data.iloc[0].to_dict(), self._population()[:, : len(design.terms)].T
        means = {level: design.row(values | {design.groups.name: level}) @ beta for level in design.groups.levels}
        tables = {}
        for first, second in combinations(means, 2):
            difference = means[second] - means[first]
            table = describe(difference).assign(p_positive=(difference > 0).mean(1))
            tables[f"{second} - {first}"] = table.set_axis(pd.Index(self.model.names, name="term"))
        return pd.concat(tables, names=["groups"])

    def _population(self) -> np.ndarray:
        return np.concatenate(self._draws.variables["population"])

    def new_coefficients(
        self,
        network: Network,
        covariates: Mapping[str, Any] | None = None,
        seed: int | None = None,
        *,
        draws: int = 1000,
    ) -> pd.DataFrame:
        """Draws of the coefficients of a network that was not fitted, given its nodes and its `covariates`."""
        model, rng, draws = self.model, generator(seed), whole(draws, "draws", 1, MAX_NETWORKS)
        kind = Kind.of(next(iter(model.networks.values())))
        if not isinstance(network, Network) or Kind.of(network) != kind:
            raise InputError(f"The new network must be a {kind} Network. It needs its nodes, but no ties.")
        matrix, size = (
            model._design.row(sizes(network) | dict({} if covariates is None else covariates)),
            len(model.varying),
        )
        beta, sigma, pairs = np.split(rng.choice(self._population(), draws), np.cumsum([matrix.shape[1], size]), axis=1)
        correlation = np.tile(np.eye(size), (draws, 1, 1))
        if pairs.size:
            correlation[:, *np.triu_indices(size, 1)[::-1]] = pairs
        deviation = sigma * (np.linalg.cholesky(correlation) @ rng.standard_normal((draws, size, 1)))[..., 0]
        theta = pd.DataFrame(beta @ matrix.T + model._design.offset(network), columns=model.names)
        theta[model.varying] += deviation
        return theta

    def predict(
        self,
        network: Network,
        covariates: Mapping[str, Any] | None = None,
        seed: int | None = None,
        *,
        draws: int = 200,
        phase: Phase = "all",
    ) -> Simulation:
        """Networks on the nodes of one that was not fitted, each from its own draw of `new_coefficients`.

        `phase` is as for `Model.simulate`, and "observed" refers to the ties that `network` has.
        """
        check_phase(phase)
        if self.model.taper is not None:
            raise InputError("A taper is centred on observed statistics, so it cannot predict. Use new_coefficients.")
        coefficients, rng = self.new_coefficients(network, covariates, seed, draws=draws), generator(seed).spawn(1)[0]
        with working():
            model = self.model._model(network)._specification
            return Simulation.of(model, at_each(model, model.natural(coefficients[model.names].to_numpy()), rng, phase))

    @property
    def notes(self) -> list[str]:
        return list(self._draws.notes)

    def _title(self) -> str:
        return (
            f"Posterior of {self.model.formula.strip()} over {len(self.model.models)} networks (method: {self.method})"
        )
