"""Posteriors known by enumeration, and the standard that a fit must meet."""

import json
from pathlib import Path

import numpy as np
import numpyro.distributions as dist

import bergm_jax as bj
from tests.data import small_network

EXACT = {case["id"]: case for case in json.loads((Path(__file__).parent / "infer/exact_posteriors.json").read_text())}


def exact_model(name, kind=bj.Model, **changes):
    case = EXACT[name]
    shape = case["nodes"], case["edges"], case["directed"], case["bipartite"], case["missing"]
    prior = dist.Normal(0, 5)
    if "decay" in case["prior"]:
        prior = dict.fromkeys(case["names"], prior) | {"gwesp.decay": dist.LogNormal(np.log(0.5), 0.5)}
    r = case["taper"] and (case["taper"] if case["taper"] == "estimate" else case["taper"]["r"])
    options = {"prior": prior, "taper": r and bj.Taper(r, terms=case["tapered"]), "constraints": case["constraints"]}
    return kind(case["formula"], small_network(*shape, **case["attributes"]), **options | changes)


class InUmbrellaWindows(bj.Model):
    """Fitted as if its pilot had found several kinds of network."""

    def problem(self, request):
        problem = super().problem(request)
        problem.prepared = problem.pilot._replace(search=None)
        return problem


def assert_matches(summary, mean, sd, reference_error=0.0):
    """Means within 0.1 sd and sds within 10%, beyond two Monte Carlo standard errors."""
    error = np.sqrt(1 / summary["ess_bulk"].to_numpy() + reference_error**2)
    np.testing.assert_array_less(np.abs(summary["mean"].to_numpy() - mean) / sd, 0.1 + 2 * error)
    np.testing.assert_array_less(np.abs(summary["sd"].to_numpy() / sd - 1), 0.1 + 2 * error / np.sqrt(2))
    assert summary["r_hat"].max() < 1.01
