"""The no-U-turn sampler (Hoffman and Gelman 2014), on likelihoods that are held as tables."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, PRNGKeyArray

from bergm_jax.errors import ConvergenceError
from bergm_jax.graph.xla import doubled
from bergm_jax.infer.approximation.laplace import maximise
from bergm_jax.infer.coordinates.joint import Density, Frame, OneNetwork, Point
from bergm_jax.infer.mcmc.base import Kernel, Run, Sampler, Stats
from bergm_jax.infer.mcmc.chains import advance_all
from bergm_jax.infer.normaliser.table import Table, Tabulated
from bergm_jax.infer.problem import SingleProblem
from bergm_jax.model.density import Numbers

WINDOW = 50  # draws of each chain in one window of the warm-up, and again for each 16 correlated coordinates
_MAX_WINDOWS = 12
_SETTLED = 2.0  # the factor by which no scale may change in a window, for the warm-up to end
_ACCEPTANCE = 0.8, 0.95, 0.99  # to aim at: Stan's default, and then its advice for divergences
FIRST_STEP = 0.3  # of the leapfrog, in posterior sds
_LEAST_COST = 2000  # of a draw, in steps of a network chain, however small the tables
_SHARED_FACTORS = 1024  # up to which a table is padded to a power of two, so that models share a compiled program


class NutsState(NamedTuple):
    position: Float[Numbers, " dimensions"]  # standardised by the kernel's frame
    step_size: Float[Numbers, ""]
    tuning: Any  # BlackJAX's dual averaging


class NutsKernel(Kernel):
    density: Density
    frame: Frame
    step_size: Float[Numbers, ""]  # to begin with
    acceptance: Float[Numbers, ""]  # that adaptation aims at

    def init(self, position: Any) -> NutsState:
        return jax.device_get(_begin(position, self.step_size))

    def step(self, key: PRNGKeyArray, state: NutsState) -> tuple[NutsState, Stats]:
        import blackjax

        # Under its own `jit` the model is traced once, however often the sampler calls it.
        log_density = jax.jit(lambda x: self.density(self.frame.place(x)))
        start = blackjax.nuts.init(state.position, log_density)
        new, info = blackjax.nuts.build_kernel()(
            key, start, log_density, state.step_size, jnp.ones_like(start.position)
        )
        ends = jnp.stack([info.trajectory_leftmost_state.position, info.trajectory_rightmost_state.position])
        return state._replace(position=new.position), {
            "lp": new.logdensity,
            "acceptance_rate": info.acceptance_rate,
            "diverging": info.is_divergent & ~self.density.is_cut_off(self.frame.place(ends)),
            "energy": info.energy,
            "n_steps": info.num_integration_steps,
            "tree_depth": info.num_trajectory_expansions,
            "step_size": state.step_size,
        }

    def adapt(self, state: NutsState, stats: Stats, iteration: Array) -> NutsState:
        from blackjax.optimizers.dual_averaging import dual_averaging

        tuning = dual_averaging()[1](state.tuning, self.acceptance - jnp.nan_to_num(stats["acceptance_rate"]))
        return state._replace(step_size=jnp.exp(tuning.log_x), tuning=tuning)

    def record(self, state: NutsState) -> Point:
        return self.density.joint.evaluate(self.frame.place(state.position))

    def check(self, stats: Stats) -> None:
        if not np.isfinite(stats["lp"]).all():
            raise ConvergenceError(
                "The model's density is not finite where sampling starts. Check its priors and data."
            )


@jax.jit
def _begin(position: Array, step_size: Array) -> NutsState:
    from blackjax.optimizers.dual_averaging import dual_averaging

    return NutsState(position, step_size, dual_averaging()[0](step_size))


class Nuts(Sampler):
    """Chains that keep their place and their tuning, even if `density` changes beneath them."""

    refinements, least_efficiency = len(_ACCEPTANCE) - 1, 0.01
    remedy = (
        "Smaller steps did not help. Give tighter priors to the sds, or to coefficients that the data hardly bound."
    )

    def __init__(
        self, density: Density, frame: Frame, chains: int, rng: np.random.Generator, is_double: bool = False
    ) -> None:
        """`frame` is a first guess at the posterior. Sums over a million dyads need `is_double` precision."""
        self.density, self.frame, self.rng, self._is_double = density, frame, rng, is_double
        self.positions = frame.place(rng.uniform(-0.1, 0.1, (chains, len(frame.centre))))
        self.step_size, self._refined = FIRST_STEP, 0

    def advance(self, draws: int, adapting: bool = False) -> Run:
        kernel = NutsKernel(self.density, self.frame, *map(np.asarray, (self.step_size, _ACCEPTANCE[self._refined])))
        costs = [max(self.density.cells, _LEAST_COST)] * len(self.positions)
        with jax.enable_x64(self._is_double or jax.config.jax_enable_x64):  # type: ignore[attr-defined]
            kernel = doubled(kernel) if self._is_double else kernel
            states = list(map(kernel.init, self.frame.standardise(self.positions)))
            states, run = advance_all(kernel, states, draws, costs, self.rng, adapting=adapting)
        if adapting:
            self.step_size = float(np.exp(np.median([state.tuning.log_x_avg for state in states])))
        run = run._replace(positions=self.frame.place(run.positions.astype(float)))
        self.positions = run.positions[:, -1]
        return run

    def explore(self) -> Run:
        """Learn the posterior's scales until they stop changing. Returns the last draws."""
        for _ in range(_MAX_WINDOWS):
            run = self.advance(WINDOW * (1 + len(self.frame.head) // 16), adapting=True)
            run = jax.tree.map(lambda rows: rows[:, WINDOW // 5 :], run)
            self.frame, stretch = self.frame.fitted(np.concatenate(run.positions))
            if stretch < _SETTLED:
                break
        return run

    def trial(self, draws: int) -> Run:
        self.advance(WINDOW, adapting=True)
        return self.advance(-(-draws // len(self.positions)))

    def warm_up(self) -> None:
        self.explore()
        self.advance(WINDOW, adapting=True)

    def refine(self) -> None:
        self._refined += 1


def exact_nuts(problem: SingleProblem) -> Nuts:
    """For a model whose dyads are independent."""
    prior, likelihood, size = problem.model.prior, problem.model.exact_likelihood, len(problem.names)
    assert likelihood is not None
    table = Table.of_dyads(likelihood)
    factors, states = table.log_weights.shape
    table = table.padded(size, factors if factors > _SHARED_FACTORS else 1 << max(factors - 1, 15).bit_length(), states)
    frame = Frame(*maximise(prior, likelihood.expand, np.zeros(size)), np.ones(0))
    density = Density.of(OneNetwork(prior), [Tabulated(table)])
    return Nuts(density, frame, problem.request.chains, problem.request.rng, is_double=True)
