"""Random effects for nodes, beside any other terms: an ERGM with the p2 model's heterogeneity."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from bergm_jax.api import Fit, Model
from bergm_jax.api.fitting import Fittable
from bergm_jax.errors import InputError
from bergm_jax.infer.coordinates.joint import Joint, Point
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.likelihood.site import Site, check_supported
from bergm_jax.infer.problem import JointProblem, Request
from bergm_jax.model.prior import Prior, build_prior, frozen
from bergm_jax.model.taper import Taper
from bergm_jax.multilevel.spread import CORRELATION_PRIOR, correlation_root, spread_names, spread_priors
from bergm_jax.network import Network
from bergm_jax.options import one_of
from bergm_jax.results.description import Description
from bergm_jax.results.fit import Layout, summary_table
from bergm_jax.results.report import Contents

if TYPE_CHECKING:
    from xarray import DataTree


class _Effects(Joint):
    """A position holds the coefficients, the log sds, the correlation, and the effects in standard units."""

    prior: Prior
    spread: Prior
    sizes: tuple[int, int, int] = eqx.field(static=True)  # of the first three

    def evaluate(self, z: Array) -> Point:
        free, scales, tangled, standard = jnp.split(z, np.cumsum(self.sizes))
        (theta, log_prior), (sigma, log_spread) = self.prior.evaluate(free), self.spread.evaluate(scales)
        root, correlations, log_lkj = correlation_root(tangled, len(sigma))
        coefficients = jnp.append(theta, (sigma[:, None] * root) @ standard.reshape(len(sigma), -1))
        values = {"theta": coefficients, "population": jnp.concatenate([theta, sigma, correlations])}
        return Point(coefficients[None], log_prior + log_spread + log_lkj - (standard**2).sum() / 2, values)


class NodeEffectsModel(Fittable["NodeEffectsFit"]):
    """An ERGM in which each node has its own, normally distributed, tendency to have, send or receive ties.

    Args:
        formula: The other terms, as for `Model`.
        network: The observed network.
        effects: "sociality" for an undirected network; "sender", "receiver" or both, which are then correlated, for
            a directed one. By default all that suit it.
        prior: NumPyro distributions by coefficient name, or for "sigma.sociality" and the like, whose default is
            HalfNormal(1).
        taper: As for `Model`. An estimated r is that of the model without node effects, and is then held.
        constraints: As for `Model`.
        offset: As for `Model`.
    """

    def __init__(
        self,
        formula: str,
        network: Network,
        *,
        effects: str | Sequence[str] | None = None,
        prior: Mapping[str, Any] | None = None,
        taper: Taper | None = None,
        constraints: str | None = None,
        offset: Any = None,
    ) -> None:
        suited = ("sender", "receiver") if getattr(network, "directed", False) else ("sociality",)
        given = [effects] if isinstance(effects, str) else list(effects or suited)
        for each in given:
            one_of(each, "For this network, effects", suited)
        self.formula, self.network, self.effects = formula, network, [each for each in suited if each in given]
        priors, scales = (
            spread_priors(prior, self.effects, np.ones(len(self.effects))),
            spread_names(self.effects, False),
        )
        own = {name: each for name, each in priors.items() if name not in scales}
        options: dict[str, Any] = {"prior": own or None, "constraints": constraints, "offset": offset}
        self._fixed = Model(formula, network, **options).stated
        if "edges" not in self._fixed.names:
            raise InputError("Node effects vary about the coefficient of edges. Add edges to the formula.")
        self.parameters = [*self._fixed.names, *spread_names(self.effects, True)]
        self._spread = build_prior({name: priors[name] for name in scales}, scales, *np.ones((2, len(scales))))
        if isinstance(taper, Taper) and taper.is_estimated:
            taper = Model(formula, network, taper=taper, **options).at_estimated_r.taper
        # On a line of their own, the added terms are safe from a comment that ends the formula.
        whole_formula = formula + "\n" + "".join(f" + {each}(nodes=TRUE)" for each in self.effects)
        self.model = Model(whole_formula, network, taper=taper, constraints=constraints, offset=offset)
        check_supported(self.model.stated, "NodeEffectsModel")
        self._prior = frozen(prior)

    def fit(self, seed: int | None = None, *, ess: float = 400, **options: Any) -> "NodeEffectsFit":
        """The posterior of the coefficients, the sds and the effects. The options are those of `Model.fit`."""
        return super().fit(seed, ess=ess, **options)

    def problem(self, request: Request) -> JointProblem:
        fixed, size = self._fixed, len(self._fixed.names)
        fixed.check_identified()
        joint = _Effects(fixed.prior, self._spread, (size, len(self.effects), len(self.effects) - 1))
        site = Site("", self.model.specification, request.rng.spawn(1)[0], exact=request.allows_exact)
        return JointProblem(request, self.parameters, joint, [site], np.zeros(len(self.parameters) + site.size - size))

    def fit_of(self, draws: Draws) -> "NodeEffectsFit":
        return NodeEffectsFit(self, draws)

    def description(self) -> Description:
        own = self.model.description().arguments
        arguments = {"formula": self.formula, "effects": self.effects, "prior": self._prior}
        return Description(
            "NodeEffectsModel", arguments | {k: own[k] for k in ("network", "taper", "constraints", "offset")}
        )

    def parts(self) -> list[Model]:
        return [self.model]


class NodeEffectsFit(Fit):
    """`summary()` leaves out the nodes' effects, which are in `nodes()`. `gof`, `predict` and `idata` have them.

    Beside `theta`, the posterior in `idata` has each sd and the correlation under its own name.
    """

    def __init__(self, model: NodeEffectsModel, draws: Draws) -> None:
        super().__init__(model.model, draws, model, is_part=True)
        self._owner, self.parameters, self._size = model, model.parameters, len(model._fixed.names)

    def evidence(self, *_: Any, **__: Any) -> NoReturn:
        raise InputError("There is no evidence for a fit with node effects. Compare such models by their gof().")

    def nodes(self) -> pd.DataFrame:
        """Each node's effects."""
        effects, names = self.draws.variables["theta"][..., self._size :], self.specification.names[self._size :]
        shared = self.draws.shared_ess
        table = summary_table(effects, names, None if shared is None else shared.min(keepdims=True))
        levels = [self._owner.effects, self.model.network.nodes.index]
        return table.set_axis(pd.MultiIndex.from_product(levels, names=["effect", "node"]))

    def _layout(self) -> Layout:
        observed, coords, dims = super()._layout()
        return Layout(observed, coords | {"parameter": self.parameters}, dims | {"population": ["parameter"]})

    def _to_idata(self) -> "DataTree":
        idata = super()._to_idata()
        for name in self.parameters[self._size :]:
            idata["posterior"][name] = idata["posterior"]["population"].sel(parameter=name, drop=True)
        return idata

    def _contents(self, seed: int | None) -> Contents:
        owner, contents = self._owner, super()._contents(seed)
        priors = [*owner._fixed.prior.describe(), *owner._spread.describe(), CORRELATION_PRIOR]
        return contents._replace(
            formula=owner.formula,
            priors=dict(zip(self.parameters, priors, strict=False)),
            effects=contents.effects.filter(self.parameters, axis=0),
            sentence=f"Each node has normally distributed {' and '.join(owner.effects)} effects.",
        )

    def _title(self) -> str:
        return f"Posterior of {self._owner.formula.strip()}, with {' and '.join(self._owner.effects)} effects"
