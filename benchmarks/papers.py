"""Models that papers publish, each fitted with the default settings in a new process.

    python benchmarks/papers.py [MODEL ...] [--ess 400] [--limit 60] [--peer]

The list is `reference/paper_models.json` under BERGM_JAX_DATA. With `--peer`, ergmx's `bergm` has the same time limit.
"""

import json
import sys
from typing import Any

import harness
import numpy as np
from harness import Figures, elapsed


def listed() -> dict[str, dict[str, Any]]:
    import cases

    return {each["id"]: each for each in json.loads((cases.root() / "reference/paper_models.json").read_text())}


def _tables(case: dict[str, Any]) -> tuple[Any, Any, dict[str, Any]]:
    """The ties, the nodes, and the other relations that the formula names."""
    import cases
    import pandas as pd

    tables = {path.stem: pd.read_csv(path) for path in (cases.root() / "data" / case["data"]).glob("*.csv")}
    edges, nodes = tables[case.get("ties", "edges")], tables["nodes"]
    if "network" in case:
        edges, nodes = (each[each["network"] == case["network"]].drop(columns="network") for each in (edges, nodes))
    named = {name: table for name, table in tables.items() if f"edgecov({name})" in case["formula"].replace('"', "")}
    return edges, nodes, named


def model(name: str) -> Any:
    import bergm_jax as bj

    case = listed()[name]
    edges, nodes, relations = _tables(case)
    mode = "mode" if case.get("bipartite") else None
    network = bj.Network.from_edges(edges, nodes, directed=case["directed"], bipartite=mode, relations=relations)
    return bj.Model(case["formula"], network, constraints=case.get("constraints"))


def ours(name: str, ess: int) -> Figures:
    import bergm_jax as bj

    own = model(name)
    try:
        fit = own.fit(1, ess=ess, progress=False)
    except bj.BergmError as error:
        return {"coefficients": len(own.names), "seconds": elapsed(), "result": type(error).__name__}
    least = fit.summary()["ess_bulk"].min()
    return {"coefficients": len(own.names), "seconds": elapsed(), "result": fit.method, "ESS": least}


def theirs(name: str) -> Figures:
    import cases
    import ergmx

    case = listed()[name]
    edges, nodes, relations = _tables(case)
    options = {"constraints": case["constraints"]} if "constraints" in case else {}
    if case.get("bipartite"):
        nodes["mode"], options["bipartite"] = nodes["mode"] - 1, "mode"
    graph = cases.as_networkx(edges, nodes, case["directed"])
    for relation, table in relations.items():
        matrix = table.assign(value=table.get("value", 1)).pivot(index="source", columns="target", values="value")
        graph.graph[relation] = matrix.reindex(index=nodes["node"], columns=nodes["node"]).fillna(0).to_numpy()
    try:
        result = ergmx.bergm(graph, case["formula"], seed=1, **options)
    except Exception as error:
        return {"seconds": elapsed(), "result": type(error).__name__}
    return {"seconds": elapsed(), "ESS": harness.least_ess(np.asarray(result.chains))}


def main() -> None:
    parser = harness.parser(__doc__)
    parser.add_argument("models", nargs="*", choices=[*listed(), []], default=[])
    parser.add_argument("--ess", type=int, default=400)
    parser.add_argument("--limit", type=float, default=60, help="seconds after which a run is given up")
    parser.add_argument("--peer", action="store_true")
    options, rows = parser.parse_args(), {}
    late = {"seconds": f"> {options.limit:.0f}"}
    for name in options.models or listed():
        rows[name] = harness.apart(ours, name, options.ess, limit=options.limit) or dict(late)
        if options.peer:
            peer = harness.apart(theirs, name, limit=options.limit) or late
            rows[name] |= {f"ergmx {key}": value for key, value in peer.items()}
        print(name, rows[name], file=sys.stderr, flush=True)
    harness.show(rows)


if __name__ == "__main__":
    harness.serve(main)
