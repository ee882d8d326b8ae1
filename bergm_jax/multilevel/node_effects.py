"""Random effects for nodes, beside any other terms: an ERGM with the p2 model's heterogeneity."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jaxtyping import Array

from bergm_jax.api import Model
from bergm_jax.errors import InputError
from bergm_jax.infer import guided
from bergm_jax.infer.guided_run import sample_guided
from bergm_jax.infer.joint import Joint, Point
from bergm_jax.infer.member import Member, check_supported
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.target import Draws
from bergm_jax.model.prior import Prior, build_prior
from bergm_jax.model.taper import Taper
from bergm_jax.multilevel.fit import PartialFit
from bergm_jax.multilevel.spread import correlation_root, spread_names, spread_priors
from bergm_jax.network import Network
from bergm_jax.options import generator, one_of, run_length
from bergm_jax.results.fit import summary_table
from bergm_jax.simulate.threads import working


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
        values = {"theta": coefficients, "spread": jnp.append(sigma, correlations)}
        return Point(coefficients[None], log_prior + log_spread + log_lkj - (standard**2).sum() / 2, values)


class NodeEffectsModel:
    """An ERGM in which each node has its own, normally distributed, tendency to have, send or receive ties.

    Args:
        formula: The other terms, as for `Model`.
        network: The observed network.
        effects: "sociality" for an undirected network; "sender", "receiver" or both, which are then correlated, for
            a directed one. By default all that suit it.
        prior: NumPyro distributions by coefficient name, or for "sigma.sociality" and the like, whose default is
            HalfNormal(1).
        taper: As for `Model`.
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
        self._fixed = Model(formula, network, prior=own or None, constraints=constraints, offset=offset)._given
        if "edges" not in self._fixed.names:
            raise InputError("Node effects vary about the coefficient of edges. Add edges to the formula.")
        self.parameters = [*self._fixed.names, *spread_names(self.effects, True)]
        self._spread = build_prior({name: priors[name] for name in scales}, scales, *np.ones((2, len(scales))))
        # On a line of their own, the added terms are safe from a comment that ends the formula.
        whole_formula = formula + "\n" + "".join(f" + {each}(nodes=TRUE)" for each in self.effects)
        self.model = Model(whole_formula, network, taper=taper, constraints=constraints, offset=offset)
        check_supported(self.model._given, "NodeEffectsModel")

    def fit(
        self, seed: int | None = None, *, ess: float = 400, chains: int = 4, progress: bool = True
    ) -> "NodeEffectsFit":
        """The posterior, sampled until the coefficients and the sds have a bulk ESS of `ess` and R-hat under 1.01."""
        rng, ess, chains = generator(seed), *run_length(ess, chains)
        fixed, size = self._fixed, len(self._fixed.names)
        fixed.check_identified()
        joint = _Effects(fixed.prior, self._spread, (size, len(self.effects), len(self.effects) - 1))
        with working(), Progress(ess, progress) as bar:
            member = Member("", self.model._specification, rng.spawn(1)[0])
            start = np.zeros(len(self.parameters) + member.size - size)
            guide, starts = guided.tune(joint, [member], start, rng, bar)
            reported = partial(_reported, size)
            draws = sample_guided(guide, rng.choice(starts, chains), reported, self.parameters, ess, rng, bar)
        return NodeEffectsFit(self, draws)


def _reported(size: int, variables: dict[str, np.ndarray]) -> np.ndarray:
    return np.dstack([variables["theta"][..., :size], variables["spread"]])


class NodeEffectsFit(PartialFit):
    """`summary()` leaves out the nodes' effects, which are in `nodes()`. `gof`, `predict` and `idata` have them."""

    def __init__(self, model: NodeEffectsModel, draws: Draws) -> None:
        super().__init__(model.model, draws)
        self._source, self._size = model, len(model._fixed.names)

    @property
    def idata(self) -> Any:
        """Beside `theta`, the posterior has each sd and the correlation under its own name."""
        idata = super().idata
        if "spread" in (posterior := idata["posterior"].to_dataset()):
            draws = np.moveaxis(self._draws.variables["spread"], -1, 0)
            names = self._source.parameters[self._size :]
            own = {name: (("chain", "draw"), each) for name, each in zip(names, draws, strict=True)}
            idata["posterior"] = posterior.drop_dims(posterior["spread"].dims[2:]).assign(own)
        return idata

    def summary(self) -> pd.DataFrame:
        return summary_table(_reported(self._size, self._draws.variables), self._source.parameters)

    def nodes(self) -> pd.DataFrame:
        """Each node's effects."""
        table = summary_table(
            self._draws.variables["theta"][..., self._size :], self._specification.names[self._size :]
        )
        levels = [self._source.effects, self.model.network.nodes.index]
        return table.set_axis(pd.MultiIndex.from_product(levels, names=["effect", "node"]))

    def _title(self) -> str:
        return f"Posterior of {self._source.formula.strip()}, with {' and '.join(self._source.effects)} effects"
