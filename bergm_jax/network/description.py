"""A first look at a network."""

import numpy as np
import pandas as pd

from bergm_jax.network.network import Network


def describe(network: Network) -> pd.Series:
    """Its size, density, degrees and components, and what its attributes hold."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    n, ties = network.n_nodes, network.ties
    adjacency = coo_array((np.ones(len(ties)), ties.T), shape=(n, n)).tocsr()
    degrees, sizes = (
        np.bincount(ties.ravel(), minlength=n),
        np.bincount(connected_components(adjacency, directed=False)[1]),
    )
    facts = {
        "kind": "bipartite" if network.first_mode is not None else "directed" if network.directed else "undirected",
        "nodes": n,
        "ties": network.n_ties,
        "unobserved dyads": len(network.missing),
        "density": float(f"{network.n_ties / max(network.n_dyads - len(network.missing), 1):.4g}"),
        "most ties at a node": int(degrees.max(initial=0)),
        "isolates": int((degrees == 0).sum()),
        "components": len(sizes),
        "largest component": int(sizes.max(initial=0)),
    }
    if network.first_mode is not None:
        facts["nodes of the first mode"] = network.first_mode
    if network.directed:
        facts["mutual dyads"] = int(adjacency.multiply(adjacency.T).sum()) // 2
    facts |= {f"attribute {name}": _contents(column) for name, column in network.nodes.items()}
    facts |= {f"relation {name}": f"{matrix.nnz:,} entries" for name, matrix in network.relations.items()}
    return pd.Series(facts, dtype=object, name="value").rename_axis("property")


def _contents(column: pd.Series) -> str:
    counts, blank = column.value_counts(), f"; {column.isna().sum():,} blank" * bool(column.isna().any())
    if len(counts) <= 8:
        return ", ".join(f"{level} ({count:,})" for level, count in counts.items()) + blank
    if pd.api.types.is_numeric_dtype(column):
        return f"numbers from {column.min():g} to {column.max():g}{blank}"
    return f"{len(counts):,} different values{blank}"
