"""The table of methods. A new sampler is one file in `mcmc` and one row here."""

from collections.abc import Callable
from typing import NamedTuple

from bergm_jax.infer.likelihood.exact import cheap_likelihood
from bergm_jax.infer.likelihood.surrogate import MAX_COEFFICIENTS
from bergm_jax.infer.mcmc.adjusted_nuts import LEAST_COEFFICIENTS, MOST_COEFFICIENTS, AdjustedNuts
from bergm_jax.infer.mcmc.base import Sampler, Tuned
from bergm_jax.infer.mcmc.chains import KernelSampler
from bergm_jax.infer.mcmc.imputation import Imputation
from bergm_jax.infer.mcmc.independence import Independence
from bergm_jax.infer.mcmc.langevin import Langevin
from bergm_jax.infer.mcmc.nuts import exact_nuts
from bergm_jax.infer.mcmc.single_exchange import SingleExchange
from bergm_jax.infer.mcmc.surrogate_nuts import SurrogateNuts
from bergm_jax.infer.mcmc.tuning import tune_exchange, tune_surrogate
from bergm_jax.infer.problem import ImputationProblem, JointProblem, Problem, SingleProblem


def _needs_sites(problem: Problem) -> str | None:
    return "cannot impute attributes" if isinstance(problem, ImputationProblem) else None


class Method(NamedTuple):
    """A way to sample a posterior, with `tune`, `build` or both."""

    name: str
    sentence: str  # for a report's methods paragraph; it may name the sampler's settings in braces
    # A pure kernel for any joint problem. The driver can run it, and so can NumPyro.
    tune: Callable[[JointProblem], Tuned] | None = None
    # A sampler that also tunes and checks itself on the host as it runs, or None to leave this problem to `tune`.
    build: Callable[[Problem], Sampler | None] = lambda problem: None
    # What keeps it from this problem, in words that follow its name. It must be quick.
    obstacle: Callable[[Problem], str | None] = _needs_sites
    # Why "auto" should try it; None if it should not.
    merit: Callable[[Problem], str | None] = lambda problem: None

    def sampler(self, problem: Problem) -> Sampler:
        if (own := self.build(problem)) is not None:
            return own
        assert self.tune is not None
        return KernelSampler(self.tune(problem.jointly()), problem.request)


def _build_nuts(problem: Problem) -> Sampler:
    return exact_nuts(problem) if isinstance(problem, SingleProblem) else SurrogateNuts(problem.jointly())


def _nuts_obstacle(problem: Problem) -> str | None:
    if isinstance(problem, SingleProblem):
        is_exact = problem.model.exact_likelihood is not None
    else:
        is_exact = isinstance(problem, JointProblem) and all(site.is_exact for site in problem.sites)
    return _needs_sites(problem) or (None if is_exact else "needs an exact likelihood, which this model lacks")


def _nuts_merit(problem: Problem) -> str | None:
    is_dear = isinstance(problem, SingleProblem) and cheap_likelihood(problem.model) is None
    return None if is_dear else "the likelihood is exact, and quick to evaluate"


def _build_simulated(problem: Problem) -> Sampler:
    return Independence(problem) if isinstance(problem, SingleProblem) else SurrogateNuts(problem.jointly())


def _simulated_merit(problem: Problem) -> str | None:
    if not isinstance(problem, SingleProblem):
        sites = problem.jointly().sites
        is_apt = len(sites) > 1 and not all(site.is_exact for site in sites)
        return "each network's simulations serve all the draws" if is_apt else None
    if not problem.pilot.is_one_chain:
        return "only umbrella windows reach every kind of network"
    reason = f"with up to {MAX_COEFFICIENTS} coefficients, the same simulations serve all draws"
    return reason if problem.is_small else None


def _build_langevin(problem: Problem) -> Sampler:
    assert isinstance(problem, SingleProblem)
    return Langevin(problem)


def _langevin_obstacle(problem: Problem) -> str | None:
    if not isinstance(problem, SingleProblem):
        return _needs_sites(problem) or "serves only a Model of one network"
    return "cannot estimate a taper" if problem.is_estimated else None


def _langevin_merit(problem: Problem) -> str | None:
    assert isinstance(problem, SingleProblem)
    is_apt = not problem.is_small and problem.pilot.is_one_chain
    return "the cost of its draws does not grow with the number of coefficients" if is_apt else None


def _build_adjusted(problem: Problem) -> Sampler:
    assert isinstance(problem, SingleProblem)
    return AdjustedNuts(problem)


def _adjusted_obstacle(problem: Problem) -> str | None:
    if isinstance(problem, SingleProblem) and problem.model.mapping.curves:
        return "cannot estimate a decay"
    is_wide = len(problem.names) > MOST_COEFFICIENTS
    return _langevin_obstacle(problem) or (f"takes at most {MOST_COEFFICIENTS} coefficients" if is_wide else None)


def _adjusted_merit(problem: Problem) -> str | None:
    assert isinstance(problem, SingleProblem)
    is_apt = len(problem.names) >= LEAST_COEFFICIENTS and problem.pilot.is_one_chain
    return "a few simulated networks serve each draw, however many coefficients there are" if is_apt else None


def _build_exchange(problem: Problem) -> Sampler | None:
    if isinstance(problem, ImputationProblem):
        return Imputation(problem)
    return SingleExchange(problem) if isinstance(problem, SingleProblem) else None


def _exchange_merit(problem: Problem) -> str | None:
    """With several networks it needs an auxiliary one for each at every step, which is too slow to try unasked."""
    if isinstance(problem, SingleProblem):
        is_apt = problem.pilot.is_one_chain
    else:
        is_apt = not isinstance(problem, JointProblem) or len(problem.sites) == 1
    return "it needs no estimate of the likelihood" if is_apt else None


# In the order in which "auto" tries them.
METHODS = [
    Method(
        "nuts",
        "The likelihood is known exactly, and the posterior was sampled with the no-U-turn sampler.",
        build=_build_nuts,
        obstacle=_nuts_obstacle,
        merit=_nuts_merit,
    ),
    Method(
        "adjusted",
        "The log-likelihood was estimated as the log pseudo-likelihood plus a cubic adjustment, fitted to scores that"
        " were simulated at {design_points:,} posterior draws and checked by their residuals. The posterior was sampled"
        " with the no-U-turn sampler. The effective sample sizes include the error of those simulations.",
        build=_build_adjusted,
        obstacle=_adjusted_obstacle,
        merit=_adjusted_merit,
    ),
    Method(
        "simulated",
        "The likelihood's normalising constant was estimated from {simulated_networks:,} simulated networks, pooled by"
        " multistate bridge sampling, and the posterior was sampled with that estimate. The effective sample sizes"
        " include the error of those simulations.",
        tune=tune_surrogate,
        build=_build_simulated,
        merit=_simulated_merit,
    ),
    Method(
        "langevin",
        "The posterior was sampled by Langevin dynamics, with the likelihood's gradient taken from a network chain that"
        " ran alongside. The step was set from that chain's measured autocorrelation time, and checked against one a"
        " third as long.",
        build=_build_langevin,
        obstacle=_langevin_obstacle,
        merit=_langevin_merit,
    ),
    Method(
        "exchange",
        "The posterior was sampled with the bridged exchange algorithm. Its auxiliary chains' length was set from the"
        " network chain's measured autocorrelation time, and checked against a burn-in three times as long.",
        tune=tune_exchange,
        build=_build_exchange,
        obstacle=lambda problem: None,
        merit=_exchange_merit,
    ),
]


def named(name: str) -> Method:
    return next(method for method in METHODS if method.name == name)
