"""The benchmark networks, which are too large or too restricted to commit.

They lie under the folder that BERGM_JAX_DATA names: `data/NAME/nodes.csv` and `edges.csv`, and the long-run
posteriors in `reference/gold_posteriors.json`.
"""

import json
import os
import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd


def root() -> Path:
    if "BERGM_JAX_DATA" not in os.environ:
        sys.exit("Set BERGM_JAX_DATA to the folder that holds data/ and reference/: see docs/speed.md.")
    return Path(os.environ["BERGM_JAX_DATA"])


def gold(name: str) -> dict[str, Any]:
    return next(
        case for case in json.loads((root() / "reference/gold_posteriors.json").read_text()) if case["data"] == name
    )


def tables(name: str) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The ties and the nodes. A blank attribute becomes a level of its own, and `activity` is log(1 + degree)."""
    folder = root() / "data" / name
    edges, nodes = (
        pd.read_csv(folder / "edges.csv"),
        pd.read_csv(folder / "nodes.csv", keep_default_na=False, na_values=""),
    )
    degrees = edges[["source", "target"]].stack().value_counts().reindex(nodes["node"], fill_value=0)
    return edges, nodes.fillna(0).assign(activity=np.log1p(degrees.to_numpy()))


def ours(name: str, directed: bool = False) -> Any:
    import bergm_jax as bj

    return bj.Network.from_edges(*tables(name), directed=directed)


def as_networkx(edges: pd.DataFrame, nodes: pd.DataFrame, directed: bool) -> Any:
    import networkx as nx

    graph = nx.DiGraph() if directed else nx.Graph()
    graph.add_nodes_from(nodes.set_index("node").to_dict("index").items())
    graph.add_edges_from(edges.iloc[:, :2].to_numpy().tolist())
    return graph


def theirs(name: str, directed: bool = False) -> Any:
    return as_networkx(*tables(name), directed)
