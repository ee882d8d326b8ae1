"""The benchmark networks, which are too large or too restricted to commit.

They lie under the folder that BERGM_JAX_DATA names: `data/NAME/nodes.csv` and `edges.csv`, and the long-run
posteriors in `reference/gold_posteriors.json`.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import pandas as pd


def root() -> Path:
    if "BERGM_JAX_DATA" not in os.environ:
        sys.exit("Set BERGM_JAX_DATA to the folder that holds data/ and reference/: see docs/speed.md.")
    return Path(os.environ["BERGM_JAX_DATA"])


def gold(name: str) -> dict[str, Any]:
    return next(
        case for case in json.loads((root() / "reference/gold_posteriors.json").read_text()) if case["data"] == name
    )


def ours(name: str, directed: bool = False) -> Any:
    import bergm_jax as bj

    folder = root() / "data" / name
    return bj.read_network(folder / "edges.csv", folder / "nodes.csv", directed=directed)


def theirs(name: str, directed: bool = False) -> Any:
    import networkx as nx

    folder, graph = root() / "data" / name, nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(pd.read_csv(folder / "nodes.csv", keep_default_na=False, index_col=0).to_dict("index").items())
    graph.add_edges_from(pd.read_csv(folder / "edges.csv").iloc[:, :2].to_numpy().tolist())
    return graph
