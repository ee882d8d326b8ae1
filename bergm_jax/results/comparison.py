"""Ranking models of one network."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.infer.estimate.evidence import check_evidence_exists
from bergm_jax.infer.normaliser.path_sampling import is_relative
from bergm_jax.model.density import log_sum_exp
from bergm_jax.model.specification import Specification
from bergm_jax.options import generator
from bergm_jax.results.estimate import Estimate
from bergm_jax.results.evidence import Evidence
from bergm_jax.results.fit import Posterior


def compare(models: Mapping[Any, Any], seed: int | None = None) -> pd.DataFrame:
    """A table of models by name, the best first.

    Fits, or their `evidence()`, are ranked by evidence, with Bayes factors against the best and posterior
    probabilities under equal prior odds. Estimates from `mle()` are ranked by AIC, with deviance and BIC.
    """
    rng = generator(seed)
    if not isinstance(models, Mapping) or not models:
        raise InputError('compare takes a dict of fits or estimates by name, as in {"small": fit, "large": other}.')
    for name, result in models.items():
        if not isinstance(result, Posterior | Evidence | Estimate):
            raise InputError(f"{name!r} is a {type(result).__name__}. compare takes results of Model.fit or Model.mle.")
        if not hasattr(result, "specification"):
            raise InputError(f"{name!r} is a fit of several networks, which has no evidence. Compare fits of one.")
    estimates = {name: result for name, result in models.items() if isinstance(result, Estimate)}
    if 0 < len(estimates) < len(models):
        raise InputError("Evidence and maximised likelihoods cannot be compared. Pass only fits, or only estimates.")
    _check_comparable({name: result.specification for name, result in models.items()})
    return (_by_aic(estimates) if estimates else _by_evidence(models, rng)).rename_axis("model")


def _data(model: Specification) -> tuple:
    network = model.network
    return network.n_nodes, network.directed, network.first_mode, network.ties.tobytes(), network.missing.tobytes()


def _taper(model: Specification) -> set[tuple]:
    parts = zip(model.statistic_names, model.tau, model.observed + model.mapping.centre, strict=True)
    return {(name, f"{tau:.9g}", f"{centre:.9g}") for name, tau, centre in parts if tau}


def _check_comparable(models: Mapping[Any, Specification]) -> None:
    (first_name, first), *others = models.items()
    for name, model in others:
        pair = f"{first_name!r} and {name!r}"
        if _data(model) != _data(first):
            raise InputError(f"{pair} were fitted to different networks. Fit both to the same nodes and ties.")
        if not model.constraints.same_as(first.constraints):
            raise InputError(
                f"{pair} have different constraints, so they explain different things. Give both the same."
            )
        if is_relative(model) != is_relative(first):
            raise InputError(f"Under bounded degrees, {pair} can be compared only if both have the term edges. Add it.")
        if _taper(model) != _taper(first):
            raise InputError(
                f"{pair} have different tapers, and the tighter would win by using the data twice. Taper the same"
                ' statistics of both equally, as in Taper(r=2, terms=["edges", "triangle"]), or taper neither.'
            )


def _by_evidence(models: Mapping[Any, Any], rng: np.random.Generator) -> pd.DataFrame:
    for result in models.values():
        check_evidence_exists(result.specification)
    results = [
        each if isinstance(each, Evidence) else each.evidence(int(rng.integers(2**63))) for each in models.values()
    ]
    table = pd.DataFrame([(each.log_evidence, each.se) for each in results], list(models), ["log_evidence", "se"])
    table = table.sort_values("log_evidence", ascending=False, kind="stable")
    value, error = table.to_numpy().T
    return table.assign(
        log_bayes_factor=value - value[0],
        log_bayes_factor_se=np.append(0, np.hypot(error[1:], error[0])),
        probability=np.exp(value - log_sum_exp(value)),
    )


def _by_aic(estimates: Mapping[Any, Estimate]) -> pd.DataFrame:
    for name, estimate in estimates.items():
        model = estimate.specification
        if estimate.method == "MPLE" and (model.dependent.any() or model.exact_likelihood is None):
            raise InputError(f"{name!r} has only a pseudo-likelihood, which cannot rank models. Use mle(), not mple().")
    rows = [(x._n_finite, x.deviance, 2 * x.log_likelihood_se, x.aic, x.bic) for x in estimates.values()]
    table = pd.DataFrame(rows, list(estimates), ["coefficients", "deviance", "deviance_se", "aic", "bic"])
    table = table.sort_values("aic", kind="stable")
    return table.assign(delta_aic=table["aic"] - table["aic"].min(), delta_bic=table["bic"] - table["bic"].min())
