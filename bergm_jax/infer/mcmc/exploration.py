"""Bringing a joint model's simulated likelihoods to where its posterior lies, by sampling and simulating in turn."""

from collections.abc import Sequence
from typing import Protocol

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.approximation.importance import adapt, moments
from bergm_jax.infer.approximation.laplace import Gaussian
from bergm_jax.infer.approximation.mixture import Mixture
from bergm_jax.infer.coordinates.joint import Density, Frame
from bergm_jax.infer.likelihood.site import Plan, Site
from bergm_jax.infer.mcmc.base import Run
from bergm_jax.model.density import Numbers
from bergm_jax.model.identification import listing
from bergm_jax.runtime import monitor
from bergm_jax.runtime.threads import on_cores, side_by_side

_MAX_ROUNDS = 12  # tables that settle at all do so in a few
_FOR_COORDINATES = 24  # draws over which a likelihood's curvature is averaged
_BATCH, _POINTS, _IMPORTANCE_POINTS = 128, 1024, 4096  # points at once, in one call, and in an importance sample
_ATTEMPTS = 2  # at adapting a mixture, before trajectories take over
_LEAST_EFFICIENCY = 0.15  # of a mixture's importance weights


class Explorer(Protocol):
    """A sampler of a density that may change between calls."""

    density: Density
    frame: Frame
    rng: np.random.Generator

    def explore(self) -> Run: ...


def settle(explorer: Explorer, sites: Sequence[Site], plan: Plan) -> Run:
    """Sample and simulate until every site's table serves at the draws that they lead to. Returns those draws."""
    for _ in range(_MAX_ROUNDS):
        monitor.stage("warming up")
        run = explorer.explore()
        assert run.parameters is not None
        monitor.stage("simulating networks")
        jobs = [(site, run.of_site(place, site.width)) for place, site in enumerate(sites)]
        is_settled = side_by_side(lambda job: job[0].follow(job[1], plan), jobs)
        tables = [site.table(plan) for site in sites]
        few = explorer.rng.choice(np.concatenate(run.parameters), _FOR_COORDINATES, replace=False)
        explorer.density = Density.of(explorer.density.joint.refined(tables, few), tables)
        if all(is_settled):
            return run
    unsettled = [site.name or "the network" for site, done in zip(sites, is_settled, strict=True) if not done]
    raise ConvergenceError(
        f"The simulated likelihood of {listing(unsettled)} did not settle. Let fewer coefficients vary, give them"
        " tighter priors, or pass taper=Taper()."
    )


class UnsuitedError(Exception):
    """No mixture suits a density."""


@eqx.filter_jit
def _evaluate(density: Density, z: Float[Numbers, "points dimensions"]) -> tuple[Array, Array]:
    return lax.map(lambda own: (density(own), density.joint.evaluate(own).parameters), z, batch_size=_BATCH)


class MixtureExplorer:
    """Draws by importance sampling. In few dimensions a mixture reaches ridges and tails that trajectories miss."""

    def __init__(self, density: Density, frame: Frame, rng: np.random.Generator) -> None:
        self.density, self.frame, self.rng = density, frame, rng
        self.proposal = Mixture.of([Gaussian(frame.centre, np.eye(len(frame.centre)))])

    def _evaluated(self, z: np.ndarray) -> list[np.ndarray]:
        """The log density and the networks' parameters, in blocks of one size for the sake of one compiled program."""
        blocks = np.resize(z.astype(jnp.result_type(float)), (-(-len(z) // _POINTS), _POINTS, z.shape[1]))
        parts = jax.device_get(on_cores(lambda block: _evaluate(self.density, block), blocks))
        return [np.concatenate(part).astype(float)[: len(z)] for part in zip(*parts, strict=True)]

    def explore(self) -> Run:
        """Raises `UnsuitedError` if no mixture is found that suits the density."""
        for _ in range(_ATTEMPTS):
            self.proposal, weighted = adapt(
                lambda z: self._evaluated(z)[0], self.proposal, self.rng, _IMPORTANCE_POINTS
            )
            if weighted.size() > _LEAST_EFFICIENCY * len(weighted.points) and weighted.log_density.max() > -1e30:
                z = self.rng.permutation(weighted.resample(self.rng, _POINTS))
                self.frame = Frame(*moments(z), np.ones(0))
                return Run(z[None], {}, {}, self._evaluated(z)[1][None])
        raise UnsuitedError
