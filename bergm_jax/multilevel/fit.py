"""The posterior of a `MultilevelModel`."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
import pandas as pd

from bergm_jax.api import Fit
from bergm_jax.api.model import MAX_NETWORKS
from bergm_jax.api.posterior import Kept
from bergm_jax.errors import InputError
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.predict.drawing import Phase, at_each, check_phase
from bergm_jax.infer.predict.ties import describe
from bergm_jax.multilevel.collection import ByNetwork
from bergm_jax.multilevel.design import sizes
from bergm_jax.network import Network
from bergm_jax.options import generator, whole
from bergm_jax.results.fit import Layout
from bergm_jax.results.gof import GoodnessOfFit
from bergm_jax.results.report import Contents
from bergm_jax.results.simulation import Simulation
from bergm_jax.runtime.threads import working
from bergm_jax.terms.term import Kind

if TYPE_CHECKING:
    from bergm_jax.multilevel.model import MultilevelModel

_REPORTED = 6  # networks whose checks a report shows, since each takes a page


class PartialFit(Fit):
    """One network's coefficients within a larger model, whose prior is not their Model's."""

    def evidence(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("These coefficients were fitted as part of a larger model, so they have no evidence alone.")

    def _check_whole(self, verb: str) -> None:
        raise InputError(f"A part of a larger model cannot be {verb} alone. Do that with the whole fit.")


class MultilevelFit(Kept):
    """`summary()` is of the population; `networks` holds a `Fit` for each network.

    In `idata`, after chain and draw, `population` has the dim parameter, and `theta` network and term.
    """

    def __init__(self, model: "MultilevelModel", draws: Draws) -> None:
        super().__init__(model, draws, model.parameters)
        self.model = model

    @cached_property
    def networks(self) -> ByNetwork[Fit]:
        """Each network's own coefficients, size offset included, as a `Fit` of its `Model`."""
        fits: dict[str, Fit] = {}
        for n, (name, model) in enumerate(self.model.models.items()):
            own = self.model._columns(model)
            shared = None if self.draws.site_ess is None else self.draws.site_ess[n, own]
            variables = {"theta": self.draws.variables["theta"][:, :, n, own]}
            fits[name] = PartialFit(
                model, self.draws._replace(variables=variables, shared_ess=shared, notes=()), is_part=True
            )
        return ByNetwork(fits, "Posterior of each network's coefficients")

    def gof(
        self, seed: int | None = None, *, draws: int = 200, networks: Sequence[Any] | None = None
    ) -> ByNetwork[GoodnessOfFit]:
        """Posterior predictive checks of each network, or of those named."""
        checks = {name: fit.gof(own, draws=draws) for name, fit, own in self._each(networks, seed)}
        return ByNetwork(checks, "Goodness of fit, by network")

    def effects(
        self, seed: int | None = None, *, draws: int = 1000, networks: Sequence[Any] | None = None
    ) -> pd.DataFrame:
        """Average marginal effects within each network, or within those named."""
        return pd.concat(
            {name: fit.effects(own, draws=draws) for name, fit, own in self._each(networks, seed)}, names=["network"]
        )

    def _each(self, networks: Sequence[Any] | None, seed: int | None) -> list[tuple[str, Fit, int]]:
        """The chosen networks' names and fits, each with a seed."""
        names = [networks] if isinstance(networks, str) else list(self.networks if networks is None else networks)
        seeds = generator(seed).integers(2**63, size=len(names)).tolist()
        return [(str(name), self.networks[name], own) for name, own in zip(names, seeds, strict=True)]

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
        return np.concatenate(self.draws.variables["population"])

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
            model = self.model._model(network).specification
            return Simulation.of(model, at_each(model, model.natural(coefficients[model.names].to_numpy()), rng, phase))

    def _layout(self) -> Layout:
        model, observed = self.model, self.model.observed
        coords = {"parameter": model.parameters, "network": list(model.models), "term": model.names}
        dims = {"population": ["parameter"], "theta": ["network", "term"], "statistics": ["network", "statistic"]}
        return Layout(observed.to_numpy(), coords | {"statistic": list(observed)}, dims)

    def _contents(self, seed: int | None) -> Contents:
        model = self.model
        shown = sorted(model.networks, key=lambda name: -model.networks[name].n_ties)[:_REPORTED]
        varying = f"The coefficients of {', '.join(model.varying)} vary normally between networks."
        sentence = varying if model.varying else "The networks share their coefficients."
        if len(shown) < len(model.networks):
            sentence += f" Effects and checks are shown for the {len(shown)} networks with the most ties."
        models = {name: each.specification for name, each in model.models.items()}
        checks = dict(self.gof(seed, networks=shown))
        return Contents(model.formula, models, model._priors(), self.effects(seed, networks=shown), checks, sentence)

    def _title(self) -> str:
        return (
            f"Posterior of {self.model.formula.strip()} over {len(self.model.models)} networks (method: {self.method})"
        )
