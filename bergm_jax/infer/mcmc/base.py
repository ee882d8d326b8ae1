"""The two interfaces of a sampler: a pure `Kernel`, as in BlackJAX, and the `Sampler` that the driver holds."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int, PRNGKeyArray

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.coordinates.joint import Frame, Point
from bergm_jax.infer.draws import Variables

type Stats = dict[str, Any]  # by ArviZ's names, such as "acceptance_rate" and "diverging"


class SamplerError(ConvergenceError):
    """One method cannot vouch for its draws. Another still may."""


class Kernel(eqx.Module):
    """One Markov chain's transition, with its tuning as fields. A state is a named tuple with a `position`."""

    @abstractmethod
    def init(self, position: Float[Any, " dimensions"]) -> Any:
        """The state at this position."""

    @abstractmethod
    def step(self, key: PRNGKeyArray, state: Any) -> tuple[Any, Stats]:
        """The next state, and the step's statistics."""

    def adapt(self, state: Any, stats: Stats, iteration: Int[Array, ""]) -> Any:
        """`state` with its own tuning improved, after a step of the warm-up."""
        return state

    def record(self, state: Any) -> Point | None:
        """The model's values at the state. A sampler that works them out on the host needs none."""
        return None

    def check(self, stats: Stats) -> None:
        """On the host, after some steps: raise if their statistics show that the chain cannot go on."""


def adapted_if[S](is_warming: Array, kernel: Kernel, state: S, stats: Stats, iteration: Array) -> S:
    """`kernel.adapt`, under a traced condition. What it leaves alone, such as a network, is not copied."""
    adapted = kernel.adapt(state, stats, iteration)
    return jax.tree.map(lambda new, old: old if new is old else jnp.where(is_warming, new, old), adapted, state)


class Tuned(NamedTuple):
    """A kernel that is ready to run."""

    kernel: Kernel
    starts: Float[np.ndarray, "draws dimensions"]  # rough posterior draws
    frame: Frame  # the posterior's scales
    step_size: float  # that suits a leapfrog step in that frame
    cost: float  # of a step, in steps of a network chain


class Run(NamedTuple):
    """Draws of some chains."""

    positions: Float[np.ndarray, "chains draws dimensions"]
    variables: Variables
    stats: Stats
    parameters: Float[np.ndarray, "chains draws networks width"] | None = None

    def of_site(self, place: int, width: int) -> Float[np.ndarray, "draws width"]:
        """One network's parameters, with the chains pooled."""
        assert self.parameters is not None
        return self.parameters[:, :, place, :width].reshape(-1, width).astype(float)


class Sampler(ABC):
    """Chains that keep their place. The driver warms them up, advances them, and has them refined after a fault."""

    refinements = 0  # how often `refine` may be tried
    remedy = "Give the coefficients tighter priors."  # for a fault that refining does not cure
    least_efficiency = 0.003  # ESS for each draw, below which the run is hopeless
    shared_ess: np.ndarray | None = None  # as in `Draws`
    site_ess: np.ndarray | None = None

    @abstractmethod
    def warm_up(self) -> None:
        """Tune, and reach the posterior."""

    @abstractmethod
    def advance(self, draws: int) -> Run:
        """So many more draws from each chain."""

    def first_draws(self, ess: float, chains: int) -> int:
        """For each chain, before any are judged. R-hat needs about a hundred."""
        return int(max(ess / chains, 100))

    def adapt(self, run: Run, ess: float) -> None:  # noqa: B027
        """Tune further on all the draws so far, whose least effective size is `ess`."""

    def fault(self, run: Run, is_final: bool) -> str | None:
        """A sentence on what is wrong with the draws so far, if anything. They are `is_final` if no more will come."""
        return None

    def shortfall(self, run: Run) -> float:
        """The factor by which the run must grow for some reason of the sampler's own, once its ESS is enough."""
        return 1

    def refine(self) -> None:  # noqa: B027
        """Become slower and more careful."""

    def settings(self) -> dict[str, Any]:
        """What to record with the draws."""
        return {}
