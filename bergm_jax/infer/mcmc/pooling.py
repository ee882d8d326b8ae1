"""Joining independent runs on one posterior."""

import numpy as np

from bergm_jax.errors import ConvergenceError
from bergm_jax.infer.draws import Draws
from bergm_jax.infer.mcmc.convergence import MAX_R_HAT, Diagnosis
from bergm_jax.model.identification import listing

_APART = 5.0  # standard errors between two runs' means, which chance passes about once in a million


def pooled(first: Draws, second: Draws, names: list[str]) -> Draws:
    """The chains of `second` after those of `first`. Each run's shared error counts by its share of the draws.

    Runs that disagree about one of the reported quantities, which are called `names`, are refused.
    """
    runs = first, second
    _check_agreement(first, second, names)
    lengths = np.array([run.variables["theta"].shape[1] for run in runs])

    def shared(*sizes: np.ndarray | None) -> np.ndarray | None:
        parts = zip(sizes, lengths / lengths.sum(), strict=True)
        variances = [share**2 / size for size, share in parts if size is not None]
        return 1 / np.sum(variances, axis=0) if variances else None

    def both(one: dict[str, np.ndarray], other: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        return {name: np.concatenate([one[name], other[name]], axis=1) for name in one if name in other}

    settings = dict(first.settings)
    if "simulated_networks" in settings:
        settings["simulated_networks"] += second.settings.get("simulated_networks", 0)
    whole = first._replace(
        variables=both(first.variables, second.variables),
        sample_stats=both(first.sample_stats, second.sample_stats),
        settings=settings,
        shared_ess=shared(first.shared_ess, second.shared_ess),
        site_ess=shared(first.site_ess, second.site_ess),
        log=(*first.log, *second.log),
    )
    if (diagnosis := Diagnosis.of(whole.reported)).r_hat.max() >= MAX_R_HAT:
        raise _disagreement(names, diagnosis.r_hat >= MAX_R_HAT)
    return whole


def _check_agreement(first: Draws, second: Draws, names: list[str]) -> None:
    """R-hat alone would miss a short run that is far from a long one. Ranks serve any tails."""
    from scipy.stats import rankdata

    both = np.concatenate([first.reported, second.reported], axis=1)
    ranks = rankdata(np.concatenate(both), axis=0).reshape(both.shape)
    own, new = np.split(ranks / ranks.std((0, 1)), [first.reported.shape[1]], axis=1)
    error = np.sqrt(sum(1 / Diagnosis.of(run.reported, run.shared_ess).ess for run in (first, second)))
    if (apart := np.abs(own.mean((0, 1)) - new.mean((0, 1))) > _APART * error).any():
        raise _disagreement(names, apart)


def _disagreement(names: list[str], apart: np.ndarray) -> ConvergenceError:
    return ConvergenceError(
        f"The new draws of {listing(np.array(names)[apart].tolist())} disagree with those in hand, so they cannot be"
        " pooled. Fit the model afresh, with a larger ess."
    )
