"""Networks for tests: the real ones beside the checkout, and small ones built in place."""

from functools import cache

import pandas as pd

from bergm_jax import Network
from tests.shared import ROOT


@cache
def real_network(name, directed=False):
    """Directed data that are read as undirected have a tie where either arc is present."""
    folder = ROOT / "data" / name
    nodes = pd.read_csv(folder / "nodes.csv", keep_default_na=False)
    others = [path for path in folder.glob("*.csv") if path.stem not in ("nodes", "edges")]
    return Network.from_edges(
        pd.read_csv(folder / "edges.csv"),
        nodes,
        directed=directed,
        bipartite="mode" if "mode" in nodes else None,
        relations={path.stem: pd.read_csv(path) for path in others},
        asymmetry="either",
    )


def small_network(n_nodes, ties, directed=False, first_mode=None, missing=None, relations=None, **attributes):
    nodes = pd.DataFrame({"node": range(n_nodes), **attributes})
    if first_mode:
        nodes["mode"] = [1] * first_mode + [2] * (n_nodes - first_mode)
    return Network.from_edges(
        pd.DataFrame(list(map(tuple, ties)), columns=["source", "target"]),
        nodes,
        directed=directed,
        bipartite="mode" if first_mode else None,
        missing=pd.DataFrame(missing) if missing else None,
        relations=relations,
    )
