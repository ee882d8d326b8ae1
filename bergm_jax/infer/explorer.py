"""Sampling a joint model's tabulated likelihoods, and growing those tables where its draws lead."""

import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import equinox as eqx
import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.concurrency import side_by_side
from bergm_jax.infer.importance import adapt, moments
from bergm_jax.infer.joint import Density, Frame, Joint
from bergm_jax.infer.member import Member, Plan
from bergm_jax.infer.mixture import Mixture
from bergm_jax.infer.optimise import Gaussian
from bergm_jax.infer.progress import Progress
from bergm_jax.infer.stacking import joined
from bergm_jax.model.density import Numbers
from bergm_jax.model.identification import listing
from bergm_jax.simulate.threads import on_cores

BLOCK = 50
_MAX_WINDOWS = 12
_MAX_ROUNDS = 12
_BATCH, _POINTS, _CLOUD = 128, 1024, 4096  # points at once, in one call, and in a mixture's cloud
_ATTEMPTS = 2
_LEAST_EFFICIENCY = 0.15  # of a mixture's importance weights


class Sample(NamedTuple):
    """Arrays start with the axes (chain, draw)."""

    z: Float[np.ndarray, "chains draws dimensions"]
    parameters: Float[np.ndarray, "chains draws networks width"]
    values: Any
    stats: dict[str, np.ndarray]

    def points(self, place: int, width: int) -> np.ndarray:
        """One network's parameters, with the chains pooled."""
        return self.parameters[:, :, place, :width].reshape(-1, width).astype(float)


@eqx.filter_jit
def _block(seed: Numbers, x: Numbers, density: Density, frame: Frame, step_size: Numbers, goal: Numbers) -> tuple:
    """With an acceptance `goal` above 0, the step size adapts."""
    import blackjax
    from blackjax.optimizers.dual_averaging import dual_averaging

    kernel, (begin, update, finish) = blackjax.nuts.build_kernel(), dual_averaging()
    # Under its own `jit` the model is traced once, however often the sampler calls it.
    log_density = jax.jit(lambda x: density(frame.place(x)))

    def advance(carry: tuple, key: Array) -> tuple:
        size = jnp.where(goal > 0, jnp.exp(carry[1].log_x), step_size)
        state, info = kernel(key, carry[0], log_density, size, jnp.ones(len(x)))
        ends = jnp.stack([info.trajectory_leftmost_state.position, info.trajectory_rightmost_state.position])
        diverging = info.is_divergent & ~density.is_cut_off(frame.place(ends))
        stats = {"lp": state.logdensity, "acceptance_rate": info.acceptance_rate, "diverging": diverging}
        stats |= {"energy": info.energy, "n_steps": info.num_integration_steps}
        point = density.joint.evaluate(frame.place(state.position))
        tuning = update(carry[1], goal - jnp.nan_to_num(info.acceptance_rate))
        return (state, tuning), (state.position, point.parameters, point.values, stats)

    keys = jax.random.split(jax.random.key(seed), BLOCK)
    rows: tuple
    (_, tuning), rows = lax.scan(advance, (blackjax.nuts.init(x, log_density), begin(step_size)), keys)
    return Sample(*rows), jnp.where(goal > 0, finish(tuning), step_size)


class Explorer:
    """Chains that keep their place and their tuning while the tables change beneath them."""

    def __init__(
        self, joint: Joint, members: Sequence[Member], frame: Frame, chains: int, plan: Plan, rng: np.random.Generator
    ) -> None:
        self.joint, self.members, self.frame, self.plan, self.rng = joint, members, frame, plan, rng
        self.positions = frame.place(rng.uniform(-0.1, 0.1, (chains, len(frame.centre))))
        self.step_size, self.goal = 0.3, 0.8
        self._tabulate()

    def _tabulate(self) -> None:
        self.density = Density.of(self.joint, [member.table(self.plan) for member in self.members])

    def sample(self, blocks: int, tune: bool = False) -> Sample:
        import blackjax  # noqa: F401  (imported here, not in two threads at once)

        real = jnp.result_type(float)
        arrays, rest = eqx.partition((self.density, self.frame), eqx.is_array)
        density, frame = eqx.combine(jax.device_put(arrays), rest)

        def follow(job: tuple[np.ndarray, np.ndarray], stop: threading.Event) -> tuple:
            x, size, pieces = job[0].astype(real), np.asarray(self.step_size, real), []
            for seed in job[1]:
                result = _block(np.asarray(seed), x, density, frame, size, np.asarray(tune * self.goal, real))
                piece, size = jax.device_get(result)
                x = piece.z[-1]
                pieces.append(piece)
                if stop.is_set():
                    break
            return joined(pieces, 0), size

        seeds = self.rng.integers(2**31, size=(len(self.positions), blocks))
        results = on_cores(follow, zip(self.frame.standardise(self.positions), seeds, strict=True))
        sample, sizes = jax.tree.map(lambda *parts: np.stack(parts), *results)
        if not np.isfinite(sample.stats["lp"]).all():
            raise ConvergenceError(
                "The model's density is not finite where sampling starts. Check its priors and data."
            )
        sample = sample._replace(z=self.frame.place(sample.z.astype(float)))
        self.positions, self.step_size = sample.z[:, -1], float(np.median(sizes))
        return sample

    def warm_up(self) -> Sample:
        """Learn the posterior's scales until they stop changing. Returns the last draws."""
        for _ in range(_MAX_WINDOWS):
            sample = self.sample(1 + len(self.frame.head) // 16, tune=True)
            sample = jax.tree.map(lambda rows: rows[:, BLOCK // 5 :], sample)
            self.frame, stretch = self.frame.fitted(np.concatenate(sample.z))
            if stretch < 2:
                break
        return sample

    def anchor(self, progress: Progress) -> Sample:
        """Alternate between sampling and simulating, until every table serves at the draws that it leads to."""
        for _ in range(_MAX_ROUNDS):
            progress.report("warming up")
            sample = self.warm_up()
            progress.report("simulating networks")
            if not (unsettled := self.follow(sample)):
                return sample
        raise ConvergenceError(
            f"The simulated likelihood of {listing(unsettled)} did not settle. Let fewer coefficients vary, give them"
            " tighter priors, or pass taper=Taper()."
        )

    def follow(self, sample: Sample) -> list[str]:
        """Bring the tables to these draws. Returns the names of the networks whose tables changed."""
        jobs = list(enumerate(self.members))
        settled = side_by_side(lambda job: job[1].follow(sample.points(job[0], job[1].width), self.plan), jobs)
        few = self.rng.choice(np.concatenate(sample.parameters), 24, replace=False)
        self.joint = self.joint.refined([member.table(self.plan) for member in self.members], few)
        self._tabulate()
        return [member.name for member, done in zip(self.members, settled, strict=True) if not done]


@eqx.filter_jit
def _evaluate(density: Density, z: Float[Numbers, "points dimensions"]) -> tuple[Array, Array]:
    return lax.map(lambda own: (density(own), density.joint.evaluate(own).parameters), z, batch_size=_BATCH)


class MixtureExplorer(Explorer):
    """Draws by importance sampling. In few dimensions a mixture reaches ridges and tails that trajectories miss."""

    def __init__(
        self, joint: Joint, members: Sequence[Member], frame: Frame, plan: Plan, rng: np.random.Generator
    ) -> None:
        super().__init__(joint, members, frame, 1, plan, rng)
        self.proposal = Mixture.of([Gaussian(frame.centre, np.eye(len(frame.centre)))])

    def _evaluated(self, z: np.ndarray) -> list[np.ndarray]:
        """The log density and the networks' parameters, in blocks of one size for the sake of one compiled program."""
        blocks = np.resize(z.astype(jnp.result_type(float)), (-(-len(z) // _POINTS), _POINTS, z.shape[1]))
        parts = jax.device_get(on_cores(lambda block, _: _evaluate(self.density, block), blocks))
        return [np.concatenate(part).astype(float)[: len(z)] for part in zip(*parts, strict=True)]

    def warm_up(self) -> Sample:
        """Raises `Unsuited` if no mixture is found that suits the density."""
        for _ in range(_ATTEMPTS):
            self.proposal, cloud = adapt(lambda z: self._evaluated(z)[0], self.proposal, self.rng, _CLOUD)
            if cloud.size() > _LEAST_EFFICIENCY * len(cloud.points) and cloud.log_density.max() > -1e30:
                z = self.rng.permutation(cloud.resample(self.rng, _POINTS))
                self.frame = Frame(*moments(z), np.ones(0))
                return Sample(z[None], self._evaluated(z)[1][None], None, {})
        raise Unsuited


class Unsuited(Exception):
    """No mixture suits a density."""
