"""Every feature on a small and a large network, beside ergmx where it has the feature.

    python benchmarks/width.py [FEATURE ...] [--sizes small large]

Each measurement has a new process and the package's defaults. Posteriors are compared by ESS per second, and the rest
by time. ergmx is stopped once it has had 20 s and 2.5 times our time, which makes the ratio a lower bound.
"""

import io
import subprocess
import sys
from typing import Any, NamedTuple

import harness
import numpy as np
from harness import Figures, elapsed

GWESP = "gwesp(0.5, fixed=TRUE)"


class Case(NamedTuple):
    task: str
    data: str
    formula: str
    options: dict[str, Any] = {}  # noqa: RUF012
    ess: int = 1000

    @property
    def directed(self) -> bool:
        return self.data in ("faux_desert", "lazega71", "krackhardt", "email_eu_core", "s50")


DOLPHINS = "dolphins", "edges + gwdegree(0.8, fixed=TRUE) + gwesp(0.8, fixed=TRUE)"
GANG = "london_gang", f"edges + nodematch('birthplace') + nodecov('age') + {GWESP}"
ECOLI = "ecoli2", "edges + nodematch('self') + gwdegree(0.25, fixed=TRUE) + gwesp(0.25, fixed=TRUE)"
DESERT = "faux_desert", "edges + mutual + nodematch('grade') + nodematch('race') + gwesp(0.25, fixed=TRUE)"
TWITCH = "twitch_engb", "edges + nodematch('mature') + nodecov('activity') + gwdegree(1, fixed=TRUE)"
TRIANGLES = (
    ("london_gang", "edges + kstar(2) + triangle"),
    ("faux_desert", "edges + mutual + nodematch('grade') + ttriple"),
)
BLOGS = "polblogs", "edges + gwb1degree(0.5, fixed=TRUE)"
MIXING = (
    "faux_desert",
    "edges + mutual + nodemix('grade') + nodeifactor('race') + nodeofactor('race') + nodematch('race')"
    " + nodematch('sex') + nodeifactor('sex') + nodeofactor('sex') + gwesp(0.25, fixed=TRUE)",
)

CASES: dict[str, tuple[Case, Case]] = {
    "undirected": (Case("fit", *DOLPHINS), Case("fit", *TWITCH, ess=400)),
    "directed": (Case("fit", "krackhardt", f"edges + mutual + nodeicov('tenure') + {GWESP}"), Case("fit", *DESERT)),
    "bipartite": (
        Case("fit", "davis", "edges + gwb2degree(0.5, fixed=TRUE) + gwb1dsp(0.5, fixed=TRUE)"),
        Case("fit", *BLOGS),
    ),
    "tapered": (Case("tapered", *TRIANGLES[0]), Case("tapered", *TRIANGLES[1])),
    "estimated-r": (Case("estimated", *TRIANGLES[0]), Case("estimated", *TRIANGLES[1])),
    "missing": (Case("missing", *GANG), Case("missing", *DESERT)),
    "constrained": (
        Case("fit", *DOLPHINS, {"constraints": "bd(maxout=12)"}),
        Case("fit", "ecoli2", f"nodematch('self') + {GWESP}", {"constraints": "degrees"}),
    ),
    "curved": (
        Case("fit", "london_gang", "edges + nodematch('birthplace') + gwesp"),
        Case("fit", "faux_desert", "edges + mutual + nodematch('grade') + gwidegree"),
    ),
    "50-coefficients": (
        Case("fit", "dolphins", f"edges + sociality + {GWESP}", ess=400),
        Case("fit", *MIXING, ess=400),
    ),
    "mle": (Case("mle", *GANG), Case("mle", *TWITCH)),
    "evidence": (Case("evidence", *GANG), Case("evidence", *ECOLI)),
    "gof": (Case("gof", *GANG), Case("gof", *DESERT)),
    "multilevel": (
        Case("multilevel", "s50", "edges + mutual + nodematch('smoking') + transitiveties"),
        Case("multilevel", "hcp_brains", f"edges + {GWESP}", ess=400),
    ),
    "numpyro": (Case("numpyro", *DOLPHINS), Case("numpyro", *ECOLI)),
    "command-line": (Case("command", *GANG), Case("command", *ECOLI)),
}
SIZES = "small", "large"
BRAINS = 20


def _tables(case: Case) -> tuple[Any, Any, Any]:
    """The ties, the nodes, and the unobserved dyads: those of every tenth node."""
    import cases
    import pandas as pd

    edges, nodes = cases.tables(case.data)
    if case.data == "polblogs":
        # The links from one camp to the other are a two-mode network.
        nodes["mode"] = 1 + (nodes["leaning"] != nodes["leaning"].iloc[0])
        mode = nodes.set_index("node")["mode"]
        edges = edges[edges["source"].map(mode) < edges["target"].map(mode)]
    ids = nodes["node"].tolist()
    silent = set(ids[5::10]) if case.task == "missing" else set()
    missing = [(a, b) for a in ids for b in ids if {a, b} & silent and (a != b if case.directed else a < b)]
    return edges[~edges.isin(silent).any(axis=1)], nodes, pd.DataFrame(missing) if missing else None


def ours(feature: str, size: int) -> Figures:
    import bergm_jax as bj

    case = CASES[feature][size]
    try:
        return {"multilevel": _multilevel, "command": _command}.get(case.task, _single)(case)
    except bj.BergmError as error:
        return {"seconds": elapsed(), "refused": type(error).__name__}


def _single(case: Case) -> Figures:
    import bergm_jax as bj

    edges, nodes, missing = _tables(case)
    mode = "mode" if "mode" in nodes else None
    network = bj.Network.from_edges(edges, nodes, directed=case.directed, bipartite=mode, missing=missing)
    taper = {"tapered": bj.Taper(terms="all"), "estimated": bj.Taper("estimate")}.get(case.task)
    model = bj.Model(case.formula, network, taper=taper, **case.options)
    if case.task in ("mle", "tapered"):
        model.mle(1)
        return {"seconds": elapsed()}
    if case.task == "numpyro":
        return _numpyro(model)
    fit = model.fit(1, ess=case.ess, progress=False)
    if case.task in ("evidence", "gof"):
        since = elapsed() * (case.task == "gof")
        getattr(fit, case.task)(1)
        return {"seconds": elapsed() - since}
    return {"ESS": fit.summary()["ess_bulk"].min(), "seconds": elapsed()}


def _numpyro(model: Any) -> Figures:
    import jax
    import numpyro

    from bergm_jax.ppl import ERGM, Exchange

    def program() -> None:
        theta = numpyro.sample("theta", numpyro.distributions.Normal(0, 10).expand([len(model.names)]))
        numpyro.sample("y", ERGM(model, theta), obs=model.network)

    mcmc = numpyro.infer.MCMC(Exchange(program), num_warmup=50, num_samples=3000, progress_bar=False)
    mcmc.run(jax.random.key(1))
    return {"ESS": harness.least_ess(np.asarray(mcmc.get_samples()["theta"], float)[None]), "seconds": elapsed()}


def _multilevel(case: Case) -> Figures:
    import cases

    import bergm_jax as bj
    from bergm_jax.multilevel import MultilevelModel

    folder = cases.root() / "data" / case.data
    networks = bj.read_networks(folder / "edges.csv", folder / "nodes.csv", directed=case.directed)
    model = MultilevelModel(case.formula, dict(list(networks.items())[:BRAINS]), varying="edges")
    return {"ESS": model.fit(1, ess=case.ess, progress=False).summary()["ess_bulk"].min(), "seconds": elapsed()}


def _command(case: Case) -> Figures:
    import cases
    import pandas as pd

    folder, since = cases.root() / "data" / case.data, elapsed()
    arguments = folder / "edges.csv", case.formula, "--nodes", folder / "nodes.csv", "--undirected", "--seed", "1"
    command = [sys.executable, "-m", "bergm_jax", "fit", *arguments, "--json", "--no-progress"]
    table = pd.read_json(io.BytesIO(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))
    return {"ESS": table["ess_bulk"].min(), "seconds": elapsed() - since}


def theirs(feature: str, size: int) -> Figures:
    import cases
    import ergmx

    case = CASES[feature][size]
    edges, nodes, missing = _tables(case)
    options = case.options | {"seed": 1}
    if "mode" in nodes:
        nodes["mode"], options["bipartite"] = nodes["mode"] - 1, "mode"
    graph = cases.as_networkx(edges, nodes, case.directed)
    graph.add_edges_from([] if missing is None else missing.to_numpy().tolist(), na=True)
    run = {"mle": ergmx.ergm, "gof": ergmx.ergm, "tapered": ergmx.ergm_tapered, "evidence": ergmx.evidence}
    try:
        result = run.get(case.task, ergmx.bergm)(graph, case.formula, **options)
    except ergmx.DegeneracyError:
        return {"seconds": elapsed(), "refused": "DegeneracyError"}
    seconds = elapsed()
    if case.task == "gof":
        degrees = ["idegree", "odegree"] if case.directed else ["degree"]
        ergmx.gof(result, nsim=200, stats=[*degrees, "espartners", "dspartners", "distance", "model"], seed=1)
        return {"seconds": elapsed() - seconds}
    return {"seconds": seconds} | ({} if case.task in run else {"ESS": harness.least_ess(np.asarray(result.chains))})


def compare(feature: str, size: int, patience: float) -> Figures:
    case, own = CASES[feature][size], harness.apart(ours, feature, size, limit=patience)
    if not own:
        return {"network": case.data, "seconds": f"> {patience:.0f}"}
    row = {"network": case.data, **own}
    if case.task in ("estimated", "multilevel") or "refused" in own:
        return row
    limit = max(20, 2.5 * own["seconds"]) + 60 * (case.task == "gof")
    if not (peer := harness.apart(theirs, feature, size, limit=limit)):
        return row | {"ergmx seconds": f"> {limit:.0f}", "ratio": f"> {limit / own['seconds']:.1f}"}
    ratio = peer["seconds"] / own["seconds"] * own.get("ESS", 1) / peer.get("ESS", 1)
    return (
        row | {f"ergmx {key}": value for key, value in peer.items()} | ({} if "refused" in peer else {"ratio": ratio})
    )


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("features", nargs="*", choices=[*CASES, []], default=[])
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=SIZES)
    parser.add_argument("--limit", type=float, default=600, help="seconds after which our own run is given up")
    options, rows = parser.parse_args(), {}
    for feature in options.features or CASES:
        for size in options.sizes:
            rows[feature, size] = compare(feature, SIZES.index(size), options.limit)
            print(feature, size, rows[feature, size], file=sys.stderr, flush=True)
    harness.show(rows)


if __name__ == "__main__":
    harness.serve(main)
