"""`MultilevelModel`: one ERGM for many networks, with partial pooling."""

import copy
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.api import Model
from bergm_jax.api.fitting import Fittable
from bergm_jax.errors import IdentificationError, InputError, suggest
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.likelihood.site import Site, check_supported, naming
from bergm_jax.infer.notes import cut_off, prior_bound
from bergm_jax.infer.problem import Request
from bergm_jax.model.identification import dependent_columns, listing
from bergm_jax.model.prior import Prior, build_prior, frozen
from bergm_jax.model.statistics import all_dyads, increments
from bergm_jax.model.taper import Taper
from bergm_jax.multilevel.collection import by_name
from bergm_jax.multilevel.design import Design, chosen_names, network_table
from bergm_jax.multilevel.fit import MultilevelFit
from bergm_jax.multilevel.levels import Agreement
from bergm_jax.multilevel.population import Population
from bergm_jax.multilevel.problem import MultilevelProblem
from bergm_jax.multilevel.spread import CORRELATION_PRIOR, spread_names, spread_priors
from bergm_jax.network import Network
from bergm_jax.options import by_label
from bergm_jax.results.description import Description
from bergm_jax.runtime import monitor
from bergm_jax.runtime.threads import side_by_side, working
from bergm_jax.terms.term import Kind


class MultilevelModel(Fittable[MultilevelFit]):
    """The same terms for many networks, of any sizes. Each coefficient is shared, or varies normally between them.

    `fit` also runs until every network's varying coefficients have an R-hat under 1.01.

    Args:
        formula: The terms, as for `Model`.
        networks: A dict by name, as `read_networks` gives, or a list.
        varying: The coefficients that vary by network: "all", None, or a list of coefficients or terms.
        data: Network-level covariates, with a column `network` or indexed by name. `n_nodes` and `log_n_nodes`
            are always there.
        covariates: Columns of `data` that shift the coefficient of edges, or a dict from coefficients to columns.
            Numeric ones, unless they are 0 or 1, are centred on their mean.
        groups: A column of `data` whose groups differ in the mean of every coefficient.
        size_offset: Add −log n to the coefficient of edges, so that mean degree does not grow with n by itself.
        correlated: Estimate the correlations between the varying coefficients.
        prior: NumPyro distributions by parameter name, such as "mu.edges", "sigma.edges" or "triangle". The defaults
            are those of `Model`, and HalfNormal(1) for a standard deviation.
        taper: A `Taper`, centred on each network's own statistics; or a dict of them by network. With "estimate", each
            network's r is that of its own `Model`, and is then held.
        constraints: As for `Model`, for every network.
        offset: As for `Model`, for every network.
    """

    def __init__(
        self,
        formula: str,
        networks: Mapping[Any, Network] | Sequence[Network],
        *,
        varying: str | Sequence[str] | None,
        data: pd.DataFrame | None = None,
        covariates: Mapping[str, str | Sequence[str]] | str | Sequence[str] | None = None,
        groups: str | None = None,
        size_offset: bool = False,
        correlated: bool = False,
        prior: Mapping[str, Any] | None = None,
        taper: Taper | Mapping[Any, Taper] | None = None,
        constraints: str | None = None,
        offset: Any = None,
    ) -> None:
        self.formula, self.taper, self.networks = formula, taper, by_name(networks, Network, "networks")
        _check_alike(self.networks)
        self._agreement = Agreement(formula, list(self.networks.values()))
        self.names = self._agreement.names
        self._options: dict[str, Any] = {
            "constraints": constraints,
            "offset": copy.deepcopy(by_label(offset) or offset),
        }
        tapers = by_name(taper, Taper, "tapers") if isinstance(taper, Mapping) else dict.fromkeys(self.networks, taper)
        if odd := sorted(tapers.keys() ^ self.networks.keys()):
            raise InputError(f"A dict of tapers needs one for each network and no other. Check {listing(odd)}.")
        with working():
            self.models = {name: self._model(network, name, tapers[name]) for name, network in self.networks.items()}
        self.decays = next(iter(self.models.values())).specification.decays
        linear = [name for name in self.names if name not in self.decays]
        self.varying = chosen_names(varying, linear, "varying")
        self.data = network_table(data, self.networks)
        self._design = Design(self.names, linear, self.data, covariates, groups, size_offset)
        self._matrix = np.stack([self._design.row(values) for values in self.data.to_dict("records")])
        means = [f"mu.{name}" if name in self.varying else name for name in self.names]
        self.parameters = [*means, *self._design.labels, *spread_names(self.varying, correlated)]
        self._given = {"covariates": copy.deepcopy(covariates), "groups": groups, "prior": frozen(prior)}
        self._given |= {"size_offset": size_offset, "correlated": correlated}
        with working():
            self._prior = self._build_prior(prior)
        if any(each is not None and each.is_estimated for each in tapers.values()):
            self.models = dict(side_by_side(_at_estimated_r, self.models.items()))

    def _model(self, network: Network, name: str = "", taper: Taper | None = None) -> Model:
        with naming(name):
            model = Model(self._agreement.formula(network), network, taper=taper, **self._options)
            check_supported(model.specification, "MultilevelModel")
        return model

    def _columns(self, model: Model) -> list[int]:
        return [self.names.index(name) for name in model.specification.names]

    @property
    def observed(self) -> pd.DataFrame:
        """Each network's statistics."""
        table = pd.DataFrame([model.observed for model in self.models.values()], self.data.index)
        return table.fillna(0.0).rename_axis(columns="statistic")

    def _scales(self) -> tuple[np.ndarray, np.ndarray]:
        """The mean and sd over all dyads of each numeric covariate term; 0 and 1 for other terms."""
        sums = np.zeros((3, len(self.names)))
        for model in self.models.values():
            blocks = model.specification.blocks
            if any(numeric := [block.covariate for block in blocks for _ in block.names]):
                table = model.specification.free_dyads
                values = table.rows() * table.signs[:, None]
                moments = [numeric * (table.counts @ values**power) for power in range(3)]
                sums[:, self._columns(model)] += moments @ model.specification.mapping.linear.T
        mean, square = sums[1:] / np.maximum(sums[0], 1)
        spread = np.sqrt(np.maximum(square - mean**2, 0))
        return mean, np.where(spread > 1e-7 * np.abs(mean), spread, 1)

    def _build_prior(self, given: Any) -> Prior:
        (centres, units), design = self._scales(), self._design
        given = spread_priors(given, self.varying, units[[self.names.index(name) for name in self.varying]])
        known = self.parameters[: len(design.terms) + len(self.varying)]
        for name in given:
            if name not in known:
                raise InputError(f"The prior names {name!r}, which takes no prior. {suggest(name, known)}")
        # Under their plain names, the terms' means get the default that makes a covariate's origin immaterial.
        plain = dict(zip(known, [*self.names, *known[len(self.names) :]], strict=True))
        centres = np.pad(centres, (0, len(known) - len(centres)))
        units = np.append(units[design.terms] * design.units, np.ones(len(self.varying)))
        given = {plain[name]: each for name, each in given.items()}
        return build_prior(given, list(plain.values()), centres, units, self.decays)

    def _check_identified(self) -> None:
        """As for one network: a relation among the change statistics must also hold while the networks fill up."""
        rng, rows = np.random.default_rng(0), []
        for is_observed in (True, False, False, False):
            for model, matrix in zip(self.models.values(), self._matrix, strict=True):
                specification = model.specification
                if is_observed or specification.constraints.is_rigid:
                    changes = specification.pseudo_likelihood.rows()
                else:
                    dyads = rng.permutation(next(all_dyads(model.network, specification.constraints.free)))
                    changes = increments(specification.terms, model.network, dyads)
                changes = changes @ specification.mapping.jacobian(specification.start).T
                rows.append(np.linalg.qr(changes, mode="r") @ matrix[self._columns(model)])
            if not len(related := dependent_columns(np.concatenate(rows))):
                return
        names = listing([self.parameters[k] for k in related])
        problem = f"{names} cannot be told apart" if len(related) > 1 else f"{names} makes no difference"
        raise IdentificationError(f"In these networks {problem}. Drop a term or a covariate.")

    def _population(self) -> Population:
        columns = [self._columns(model) for model in self.models.values()]
        width, shape = max(map(len, columns)), self._matrix.shape[:2]
        return Population(
            prior=self._prior,
            design=self._matrix,
            offset=np.stack([self._design.offset(network) for network in self.networks.values()]),
            columns=np.array([np.resize(own, width) for own in columns]),
            linear=np.zeros(shape),
            information=np.zeros((*shape, shape[1])),
            varying=tuple(self.names.index(name) for name in self.varying),
            pairs=len(self.parameters) - self._matrix.shape[2] - len(self.varying),
        )

    def problem(self, request: Request) -> MultilevelProblem:
        self._check_identified()
        monitor.stage("preparing the networks")
        jobs = zip(self.models.items(), request.rng.spawn(len(self.models)), strict=True)
        sites = side_by_side(
            lambda job: Site(job[0][0], job[0][1].specification, job[1], exact=request.allows_exact), jobs
        )
        notes = partial(self._notes, sites=sites)
        return MultilevelProblem(request, self.parameters, self.names, self._population(), sites, notes)

    def fit_of(self, draws: Draws) -> MultilevelFit:
        return MultilevelFit(self, draws)

    def description(self) -> Description:
        arguments: dict[str, Any] = {
            "formula": self.formula,
            "networks": self.networks,
            "varying": self.varying,
            "data": self.data,
        }
        is_shared = all(model.taper is self.taper for model in self.models.values())
        arguments["taper"] = self.taper if is_shared else {name: model.taper for name, model in self.models.items()}
        return Description("MultilevelModel", arguments | self._given | self._options)

    def parts(self) -> list[Model]:
        return list(self.models.values())

    def _notes(self, draws: Draws, sites: list[Site]) -> tuple[str, ...]:
        rows, is_dependent, size = [], np.zeros(len(self.names), bool), self._matrix.shape[2]
        for model, matrix in zip(self.models.values(), self._matrix, strict=True):
            own, jacobian = model.specification, model.specification.mapping.jacobian(model.specification.start)
            rows.append(own.pseudo_likelihood.rows() @ jacobian.T @ matrix[self._columns(model)])
            is_dependent[self._columns(model)] |= jacobian[:, own.dependent].any(1)
        means = np.concatenate(draws.variables["population"])[:, :size]
        notes = prior_bound(np.concatenate(rows), means, self.parameters[:size], ~is_dependent[self._design.terms])
        if cut := {site.name: note for site in sites if site.pilot for note in cut_off(site.pilot)}:
            first, *others = cut
            notes.append(f"Network {first}: {cut[first]}" + (f" So it is in {listing(others)}." if others else ""))
        return tuple(notes)

    def _priors(self) -> dict[str, str]:
        return dict(zip_longest(self.parameters, self._prior.describe(), fillvalue=CORRELATION_PRIOR))

    def __repr__(self) -> str:
        sizes, table = self.data["n_nodes"], pd.Series(self._priors()).to_frame("prior").to_string()
        return (
            f"MultilevelModel({self.formula!r}, {len(sizes)} networks of {sizes.min()} to {sizes.max()} nodes)\n{table}"
        )


def _at_estimated_r(job: tuple[str, Model]) -> tuple[str, Model]:
    with naming(job[0]):
        return job[0], job[1].at_estimated_r


def _check_alike(networks: dict[str, Network]) -> None:
    if len(networks) < 2:
        raise InputError("A multilevel model needs at least two networks. For one, use Model.")
    (first, kind), *others = ((name, Kind.of(network)) for name, network in networks.items())
    for name, own in others:
        if own != kind:
            raise InputError(f"Network {first} is {kind}, but {name} is {own}. They must be of one kind.")
