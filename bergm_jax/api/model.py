"""`Model`: the one object that users need."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.api.fit import Fit
from bergm_jax.api.fitting import Fittable
from bergm_jax.api.imputed import ImputedFit
from bergm_jax.errors import ConvergenceError, InputError
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.estimate.mle import mle, taper_path
from bergm_jax.infer.estimate.mple import mple
from bergm_jax.infer.pilot.mode import centre_taper, find_mode
from bergm_jax.infer.predict.census import MAX_DYADS
from bergm_jax.infer.predict.degeneracy import chains_from_afar
from bergm_jax.infer.predict.drawing import Phase, at_one, by_census, check_phase
from bergm_jax.infer.problem import ImputationProblem, Problem, Request, SingleProblem
from bergm_jax.model.coefficients import coefficient_names
from bergm_jax.model.conditional import labelled_dyads, log_odds
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import change_statistics, to_graph
from bergm_jax.model.taper import Taper, rescaled
from bergm_jax.model.unknowns import Unknowns
from bergm_jax.network import Network
from bergm_jax.options import generator, one_of, whole
from bergm_jax.results.degeneracy import Degeneracy, PriorPredictive
from bergm_jax.results.description import Description
from bergm_jax.results.estimate import Estimate
from bergm_jax.results.simulation import Simulation
from bergm_jax.results.storage import SavedModel
from bergm_jax.results.tapering import TaperPath
from bergm_jax.runtime.threads import untraced, working
from bergm_jax.simulate.assemble import KernelName

MAX_NETWORKS = 1_000_000
_ESS_OF_R = 100  # which leaves its median an error of an eighth of a posterior sd
# A wide prior freezes networks into patterns, of which the very best is hard to find. So statistics are resolved to
# this share of their range, a histogram's bin; and this share of the draws may be marked as unresolved.
_BLUR, _MOST_FROZEN = 0.05, 0.15


class Model(Fittable[Fit]):
    """An exponential random graph model of one network. It is checked at once, and never changes.

    Args:
        formula: The terms as in R's ergm, such as "edges + nodematch('Grade') + gwesp(0.5, fixed=TRUE)".
        network: The observed network.
        prior: A NumPyro distribution, or a dict of them by coefficient name. The default is Normal(0, 10²), on the
            scale of one standard deviation for a numeric covariate.
        taper: A `Taper`, which keeps the model from degenerating.
        constraints: Which networks are possible, as in R: "edges", "bd(maxout=5)", "blockdiag('class')".
        offset: The coefficients of the `offset()` terms, in order or by name. They may be infinite.
        impute: For each attribute with blanks, its distribution: probabilities by level, or a NumPyro distribution.
    """

    def __init__(
        self,
        formula: str,
        network: Network,
        *,
        prior: Any = None,
        taper: Taper | None = None,
        constraints: str | None = None,
        offset: Any = None,
        impute: Any = None,
    ) -> None:
        self._network, self._unknowns = network, None
        if impute is not None and isinstance(network, Network) and (unknowns := Unknowns(network, impute)).cells:
            if taper is not None or len(network.missing):
                raise InputError("impute cannot be combined with a taper or with unobserved dyads.")
            self._unknowns, network = unknowns, unknowns.completed(unknowns.draw_all(generator(0)))
            unknowns.check_constraints(constraints)
        self.stated = Specification(formula, network, prior, taper, constraints, offset)

    @cached_property
    def specification(self) -> Specification:
        if self._unknowns is not None:
            raise InputError("With impute=, a model offers only fit(). Fill in the blanks for the rest.")
        return centre_taper(self.stated)

    @cached_property
    def fitted(self) -> Specification:
        """Without the coefficients whose statistics cannot vary.

        With blanks none is left out, since what cannot vary with some values in them might with others.
        """
        if self._unknowns is not None:
            return self.stated
        return self.specification.without(self.specification.constant)

    def _identified(self) -> Specification:
        model = self.fitted if self._unknowns is None else self.specification
        model.check_identified()
        return model

    def problem(self, request: Request) -> Problem:
        self.fitted.check_identified()
        if self._unknowns is None:
            return SingleProblem(request, self.fitted)
        return ImputationProblem(request, self.fitted, self._unknowns)

    def fit_of(self, draws: Draws) -> Fit:
        return Fit(self, draws) if self._unknowns is None else ImputedFit(self, draws, self._unknowns)

    def description(self) -> Description:
        given = self.stated
        arguments = {"formula": self.formula, "network": self.network, "prior": given.given_prior, "taper": self.taper}
        arguments |= {"constraints": self.constraints, "offset": given.given_offset}
        return Description("Model", arguments | {"impute": self._unknowns and self._unknowns.impute})

    def parts(self) -> list["Model"]:
        return [self]

    @property
    def _saved(self) -> SavedModel:
        model = self.stated if self._unknowns else self.specification
        observed = model.table(model.observed[None]).iloc[0] * (np.nan if self._unknowns else 1)
        return SavedModel(observed, model.mapping.centre, vars(self).get("fitted", model).dropped)

    def restore(self, centre: np.ndarray, dropped: tuple[str, ...]) -> SavedModel:
        """Take over what a saved model had found by simulation. Returns what this one would save."""
        if self._unknowns is None and len(centre) == len(self.stated.observed):
            self.specification = self.stated.with_mapping(self.stated.mapping.centred(centre))
            self.fitted = self.specification.without(dropped)
        return self._saved

    def _coefficients(self, theta: Any) -> np.ndarray:
        return self.stated.coefficients(theta.finite if isinstance(theta, Estimate) else theta, infinite=True)

    @property
    def formula(self) -> str:
        return self.stated.formula

    @property
    def network(self) -> Network:
        return self._network

    @property
    def taper(self) -> Taper | None:
        return self.stated.taper

    @property
    def constraints(self) -> str | None:
        return self.stated.given_constraints

    @cached_property
    def at_estimated_r(self) -> "Model":
        """The model with an estimated taper's r held at its posterior median, from a short fit; else this model.

        The fit's seed is fixed, because r becomes part of the model.
        """
        return untraced(self._holding_r) if self.taper is not None and self.taper.is_estimated else self

    def _holding_r(self) -> "Model":
        r = np.median(self.fit(0, ess=_ESS_OF_R, progress=False).draws.variables["r"])
        arguments = self.description().arguments
        return self.from_arguments(arguments | {"taper": replace(arguments["taper"], r=round(float(r), 2))})

    @property
    def names(self) -> list[str]:
        """The coefficients' names, as R gives them. A fit lacks those of offsets and of constant statistics."""
        return [name for block in self.stated.blocks for name in coefficient_names(block)]

    @property
    def observed(self) -> pd.Series:
        """The statistics of the observed network, with any unobserved dyads taken as absent."""
        model = self.stated if self._unknowns is None else self.specification
        return model.table(model.observed[None]).iloc[0].rename("observed").rename_axis("term")

    def change_statistics(self) -> pd.DataFrame:
        """For every dyad, the statistics with its tie minus those without it, all other ties as observed."""
        dyads, index = labelled_dyads(self.network)
        return self.stated.table(change_statistics(self.specification.terms, to_graph(self.network), dyads)).set_axis(
            index
        )

    def log_odds(self, theta: Any, dyads: Any = None, *, r: float | None = None) -> pd.Series:
        """The log-odds of a tie given all others, taper included: for pairs of node ids, or for every dyad."""
        model, (positions, index) = self.specification, labelled_dyads(self.network, dyads)
        natural = model.natural(model.coefficients(theta), self._tau(r))
        return pd.Series(log_odds(model, natural, positions), index, name="log_odds")

    def _tau(self, r: float | None) -> np.ndarray:
        return rescaled(self.specification, None if r is None else float(Taper(r).r))

    def mle(self, seed: int | None = None) -> Estimate:
        """The maximum likelihood estimate: exact if dyads are independent, else by simulation."""
        rng, model = generator(seed), self._identified()
        with working():
            return Estimate(model, mle(model, rng))

    def mple(self) -> Estimate:
        """The maximum pseudo-likelihood estimate: quick, but biased and overconfident if ties are dependent."""
        model = self._identified()
        return Estimate(model, mple(model))

    def taper_path(self, r: Sequence[float] = (0.5, 0.7, 1, 1.4, 2, 2.8, 4), seed: int | None = None) -> TaperPath:
        """The maximum likelihood estimate at each `r`, for a model with a taper."""
        rng, values = generator(seed), np.unique([float(Taper(each).r) for each in np.ravel(r).tolist()])
        rescaled(self.stated, values)
        model = self._identified()
        with working():
            return TaperPath(model.names, taper_path(model, values, rng))

    def simulate(
        self,
        theta: Any,
        draws: int,
        seed: int | None = None,
        *,
        r: float | None = None,
        phase: Phase = "all",
        kernel: KernelName = "metropolis",
        vmap: int | None = None,
    ) -> Simulation:
        """Nearly independent networks at the coefficients `theta`, given in order, by name or as an `Estimate`.

        Some of those may be infinite. The networks come from the model's whole distribution, or the call is refused.
        `phase="observed"` gives instead those that a chain from the observed network reaches, as R does. `r` replaces
        the taper's own; an estimated one counts as 2 without it. `kernel="gibbs"` draws each tie from its conditional
        distribution, and is slower on sparse networks. With `vmap`, that many chains run as one program on JAX's
        default device instead of one on each core.
        """
        rng, theta, draws = generator(seed), self._coefficients(theta), whole(draws, "draws", 1, MAX_NETWORKS)
        one_of(kernel, "kernel", ("metropolis", "gibbs"))
        check_phase(phase)
        model, vmap = self.specification, None if vmap is None else whole(vmap, "vmap", 1, MAX_NETWORKS)
        with working() if vmap is None else nullcontext():
            ties = at_one(model, model.natural(theta, self._tau(r)), draws, rng, phase, kernel, vmap)
        return Simulation.of(model, ties)

    def degeneracy(self, theta: Any = None, seed: int | None = None) -> Degeneracy:
        """Run chains from the empty, the observed and a dense network: at `theta`, or where the data fit best."""
        model, rng = self.specification, generator(seed)
        if theta is None:
            model = self._identified()
            theta = model.prior.evaluate(find_mode(model, model.prior, rng)[1].posterior.centre)[0]
        else:
            theta = self._coefficients(theta)
        return Degeneracy(model, theta, *chains_from_afar(model, theta, rng))

    def prior_predictive(self, draws: int = 200, seed: int | None = None) -> PriorPredictive:
        """One network for each of `draws` coefficients from the prior, each from the model's whole distribution."""
        model, rng, draws = self.specification, generator(seed), whole(draws, "draws", 1, MAX_NETWORKS)
        if (dyads := self.network.n_dyads) > MAX_DYADS:
            raise InputError(
                f"A prior gives nearly complete networks, which are too slow to simulate with {dyads:,} dyads;"
                f" the limit is {MAX_DYADS:,}. Try the prior on a part of the network, or use degeneracy()."
            )
        theta = model.prior.sample(rng, draws)
        with working():
            ties, is_sure = by_census(model, model.natural(theta), rng, _BLUR)
        if (~is_sure).sum() > 1 + _MOST_FROZEN * draws:
            raise ConvergenceError(
                f"At {(~is_sure).sum()} of the {draws} draws, chains from different starts freeze apart."
                " The prior is far too wide for the dependence terms: try prior=numpyro.distributions.Normal(0, 2)."
            )
        density = pd.Series([len(each) / dyads for each in ties], name="density of ties")
        statistics = Simulation.of(model, ties).statistics
        return PriorPredictive(
            pd.DataFrame(theta, columns=model.names),
            statistics,
            density,
            self.observed,
            pd.Series(is_sure, name="resolved"),
        )

    def __repr__(self) -> str:
        options = {"taper": self.taper, "constraints": self.constraints, "offset": self.stated.given_offset}
        given = "".join(f", {name}={value!r}" for name, value in options.items() if value is not None)
        priors = pd.Series(self.stated.prior.describe(), self.stated.names, object).to_string()
        return f"Model({self.formula!r}, {self.network!r}{given})\nPriors:\n{priors}"
