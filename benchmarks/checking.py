"""Time and check goodness of fit, evidence and games.

    python benchmarks/checking.py [CASE ...]

The real networks come from the folder in BERGM_JAX_DATA, which holds data/ and reference/.
"""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import numpyro.distributions as dist
import pandas as pd

import bergm_jax as bj
from bergm_jax import games

MESA = "edges + nodefactor('Sex') + nodematch('Grade') + nodematch('Race') + gwesp(0.5, fixed=TRUE)"
MAGNOLIA = "edges + nodematch('Grade') + nodematch('Race') + nodematch('Sex') + gwesp(0.25, fixed=TRUE)"
ADVICE = "edges + sender + edgecov('reports_to') + edgecov('friendship') + mutual"
ROOT = Path(os.environ.get("BERGM_JAX_DATA", "."))


def timed(label: str, work: Callable[[], Any]) -> Any:
    start = time.perf_counter()
    result = work()
    print(f"{label}: {time.perf_counter() - start:.1f} s", flush=True)
    return result


def real(name: str, *relations: str, directed: bool = False) -> bj.Network:
    files = {path.stem: path for path in (ROOT / "data" / name).glob("*.csv")}
    related = {relation: files[relation] for relation in relations}
    return bj.read_network(files["edges"], files["nodes"], directed=directed, relations=related)


def mesa() -> None:
    """The evidence beside the fit that it follows."""
    fit = timed("fit", lambda: bj.Model(MESA, real("faux_mesa")).fit(1, progress=False))
    print(timed("evidence", lambda: fit.evidence(1)))


def magnolia() -> None:
    """The fit is short, because these costs do not depend on its length."""
    fit = timed("fit, ESS 100", lambda: bj.Model(MAGNOLIA, real("faux_magnolia")).fit(1, ess=100, progress=False))
    print(timed("gof", lambda: fit.gof(1)).summary().loc["statistics"])
    timed("predict", fit.predict)
    timed("effects", fit.effects)


def krackhardt() -> None:
    network = real("krackhardt", "reports_to", "friendship", directed=True)
    game = games.Game(f"{ADVICE} + ctriple + ttriple", network, control="unilateral")
    table = timed("fit", lambda: game.fit(1, ess=400, progress=False)).summary()
    print(table.loc[["sender15", *table.index[-5:]]], f"least ESS {table['ess_bulk'].min():.0f}", sep="\n")
    game.play(table["mean"], 1)
    print(f"{len(timed('play', lambda: game.play(table['mean'], 10_000, seed=1)).events):,} events")


def spread() -> None:
    """The stated standard error beside the spread over 20 seeds."""
    samplike = "edges + mutual + nodematch('group') + gwesp(0.5, fixed=TRUE)"
    for name, formula in {"flomarriage": "edges + nodecov('wealth')", "samplike": samplike}.items():
        fit = bj.Model(formula, bj.datasets.load(name)).fit(1, progress=False)
        values, errors = np.transpose([(each.log_evidence, each.se) for each in map(fit.evidence, range(20))])
        print(f"{name}: sd {values.std(ddof=1):.3f}, stated {np.sqrt(np.mean(errors**2)):.3f}", flush=True)


def exact() -> None:
    """The evidence beside enumeration."""
    for case in json.loads((ROOT / "reference" / "exact_posteriors.json").read_text()):
        if case["log_evidence"] is None or case["edges"] is None:
            continue
        nodes = pd.DataFrame({"node": range(case["nodes"]), **case["attributes"]})
        mode = {"mode": nodes["node"] >= case["bipartite"]} if case["bipartite"] else {}
        options = {
            "directed": case["directed"],
            "bipartite": next(iter(mode), None),
            "missing": case["missing"] or None,
        }
        network = bj.Network.from_edges(case["edges"], nodes.assign(**mode), **options)
        prior = dict.fromkeys(case["names"], dist.Normal(0, case["prior"]["sd"]))
        if decay := case["prior"].get("decay"):
            prior["gwesp.decay"] = dist.LogNormal(decay["meanlog"], decay["sdlog"])
        model = bj.Model(case["formula"], network, prior=prior, constraints=case["constraints"])
        evidence = model.fit(1, progress=False).evidence(1)
        error = evidence.log_evidence - case["log_evidence"]
        print(f"{case['id']}: off by {error:+.3f}, se {evidence.se:.3f}", flush=True)


if __name__ == "__main__":
    CASES = {case.__name__: case for case in (mesa, magnolia, krackhardt, spread, exact)}
    for wanted in sys.argv[1:] or CASES:
        print(f"== {wanted}")
        CASES[wanted]()
