"""A sampler that the package does not have, added as docs/architecture.md says: one kernel, and one row."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy.special import softmax

import bergm_jax as bj
from bergm_jax.infer.coordinates.joint import Density
from bergm_jax.infer.likelihood.site import Plan
from bergm_jax.infer.mcmc.base import Kernel, Tuned
from bergm_jax.infer.methods import METHODS, Method
from tests.data import small_network


class State(NamedTuple):
    position: Any


class RandomWalk(Kernel):
    density: Density

    def init(self, position):
        return State(position)

    def step(self, key, state):
        for_move, for_decision = jax.random.split(key)
        moved = state.position + jax.random.normal(for_move, state.position.shape)
        rate = jnp.exp(jnp.minimum(self.density(moved) - self.density(state.position), 0))
        accepted = jax.random.uniform(for_decision) < rate
        return State(jnp.where(accepted, moved, state.position)), {"acceptance_rate": rate}

    def record(self, state):
        return self.density.joint.evaluate(state.position)


def tune(problem):
    joint, frame = problem.begin(plan := Plan(0, 0))
    density = Density.of(joint, [site.table(plan) for site in problem.sites])
    return Tuned(RandomWalk(density), frame.centre[None], frame, 0.3, density.cells)


@pytest.fixture(autouse=True)
def row():
    METHODS.append(Method("walk", "The posterior was sampled by a random walk.", tune))
    yield
    METHODS.pop()


NETWORK, PRIOR = small_network(6, [(0, 1), (1, 2), (2, 3), (0, 5)]), dist.Normal(0, 2)
MODEL = bj.Model("edges", NETWORK, prior=PRIOR)


def single():
    return MODEL.fit(1, method="walk", progress=False).idata["posterior"]["theta"].values


def multilevel():
    model = bj.MultilevelModel("edges", [NETWORK] * 2, varying=None, prior={"edges": PRIOR})
    return model.fit(1, method="walk", progress=False).idata["posterior"]["population"].values


def in_numpyro():
    def program():
        numpyro.sample("y", bj.ERGM(MODEL, numpyro.sample("theta", PRIOR)), obs=NETWORK)

    mcmc = numpyro.infer.MCMC(bj.Exchange(program, method="walk"), num_warmup=50, num_samples=6000, progress_bar=False)
    mcmc.run(jax.random.key(1))
    return mcmc.get_samples()["theta"]


@pytest.mark.parametrize(("sample", "networks"), [(single, 1), (multilevel, 2), (in_numpyro, 1)])
def test_it_serves_every_kind_of_model(sample, networks):
    grid, draws = np.linspace(-6, 6, 1201), sample()
    weights = softmax(networks * (4 * grid - 15 * np.logaddexp(0, grid)) - grid**2 / 8)
    sd = np.sqrt(weights @ (grid - (mean := weights @ grid)) ** 2)
    assert draws.mean() == pytest.approx(mean, abs=4 * sd / 1000**0.5)
    assert draws.std() == pytest.approx(sd, rel=0.1)
