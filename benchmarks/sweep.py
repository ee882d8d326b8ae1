"""Posteriors of random models against their exact values, through `fit()` and through NumPyro's `Exchange`.

    python benchmarks/sweep.py [--cases 0:300] [--through fit exchange]

The models cross terms, constraints, decays, priors, unobserved dyads and boundary data. A posterior is wrong if a mean
is off by over 0.1 sd, or an sd by over 10%, beyond two Monte Carlo standard errors. Under Student and Cauchy priors
those moments may not exist, so they are taken of asinh(θ / 5). A model is degenerate if the states far beyond the data
leave it under 1% of its evidence.
"""

import sys
from collections import Counter
from typing import NamedTuple

import harness
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from arviz_stats.base import array_stats
from random_models import Case, case

import bergm_jax as bj

LEAST_ESS, BLOCK, MAX_BLOCKS = 400, 2000, 12  # of Exchange's draws


class Sample(NamedTuple):
    draws: np.ndarray  # as (chain, draw, coefficient)
    ess: np.ndarray


def _ess(draws: np.ndarray, method: str = "bulk") -> np.ndarray:
    return array_stats.ess(draws, chain_axis=0, draw_axis=1, method=method)


def through_fit(own: Case, seed: int, method: str = "auto") -> Sample:
    fit = own.model().fit(seed, method=method, progress=False)
    return Sample(fit.idata["posterior"]["theta"].to_numpy(), fit.summary()["ess_bulk"].to_numpy())


def through_exchange(own: Case, seed: int) -> Sample:
    model = own.model()

    def program() -> None:
        theta = numpyro.sample("linear", own.prior.ours.expand([len(own.terms)]))
        if own.is_curved:
            theta = jnp.append(theta, numpyro.sample("decay", dist.LogNormal(np.log(0.5), 0.75)))
        numpyro.sample("y", bj.ERGM(model, numpyro.deterministic("theta", theta)), obs=model.network)

    mcmc = numpyro.infer.MCMC(bj.Exchange(program, seed=seed), num_warmup=100, num_samples=BLOCK, progress_bar=False)
    key, blocks = jax.random.key(seed), []
    while len(blocks) < MAX_BLOCKS:
        mcmc.run(key)
        blocks.append(np.asarray(mcmc.get_samples()["theta"], float))
        mcmc.post_warmup_state, key = mcmc.last_state, mcmc.last_state.rng_key
        if (ess := _ess(draws := np.concatenate(blocks)[None])).min() >= LEAST_ESS:
            return Sample(draws, ess)
    raise bj.ConvergenceError(f"The ESS is {ess.min():.0f} after {draws.shape[1]} draws.")


def errors(own: Case, sample: Sample, truths: list[np.ndarray]) -> tuple[float, float]:
    """The largest error of a mean, in sds, and of an sd, as a share; each less two Monte Carlo standard errors."""
    is_heavy = own.prior.text in ("student", "cauchy")
    draws, *truths = (np.arcsinh(each / 5) if is_heavy else each for each in (sample.draws, *truths))
    truth = np.concatenate(truths)
    mean, sd = truth.mean(0), truth.std(0)
    kurtosis = (((truth - mean) / sd) ** 4).mean(0)
    # Two runs of the exact sampler show its own error.
    own_mean, own_sd = (np.ptp([moment(each, 0) for each in truths], axis=0) / 2 / sd for moment in (np.mean, np.std))
    shared = np.maximum(1 / sample.ess - 1 / _ess(draws), 0)
    of_sd = (kurtosis - 1) / 4 * (1 / _ess(draws, "sd") + shared)
    return (
        (np.abs(draws.mean((0, 1)) - mean) / sd - 2 * np.sqrt(1 / sample.ess + own_mean**2)).max(),
        (np.abs(draws.std((0, 1)) / sd - 1) - 2 * np.sqrt(of_sd + own_sd**2)).max(),
    )


def exact_runs(number: int) -> list[tuple[np.ndarray, float]]:
    own = case(number)
    return [own.posterior(np.random.default_rng([number, run])) for run in range(2)]


def verdict(number: int, through: str, runs: list[tuple[np.ndarray, float]]) -> tuple[str, str]:
    """ "right", "wrong", "refused" or "degenerate", and the evidence for it."""
    own = case(number)
    try:
        sample = {"fit": through_fit, "exchange": through_exchange}[through](own, number)
    except (bj.BergmError, jax.errors.JaxRuntimeError) as error:
        share = np.exp(runs[0][1] - own.posterior(np.random.default_rng(number), near=True)[1])
        return "degenerate" if share < 0.01 else "refused", f"share {share:.2g}: {str(error).strip()[:110]}"
    mean, sd = errors(own, sample, [draws for draws, _ in runs])
    return "right" if max(mean, sd) < 0.1 else "wrong", f"mean {mean:+.2f}, sd {sd:+.2f}"


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("--cases", default="0:300", help="as START:STOP or START:STOP:STEP")
    parser.add_argument("--through", nargs="+", choices=["fit", "exchange"], default=["fit", "exchange"])
    options = parser.parse_args()
    counts = {through: Counter[str]() for through in options.through}
    for number in range(*map(int, options.cases.split(":"))):
        runs = exact_runs(number)
        for through in options.through:
            since = harness.elapsed()
            outcome, evidence = verdict(number, through, runs)
            counts[through][outcome] += 1
            print(
                f"{number} {through} {outcome} ({evidence}) {harness.elapsed() - since:.0f} s: {case(number)}",
                flush=True,
            )
        if number % 10 == 9:
            jax.clear_caches()  # thousands of compiled programs would exhaust the process's memory maps
    harness.show({through: dict(each) for through, each in counts.items()})
    sys.exit(any(each["wrong"] for each in counts.values()))


if __name__ == "__main__":
    main()
