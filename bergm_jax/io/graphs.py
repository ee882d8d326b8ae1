"""GraphML, GEXF, GML and Matrix Market, which NetworkX and SciPy parse."""

import io
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from bergm_jax.io.cells import parsing, read_text
from bergm_jax.network.listing import Listing, list_matrix, list_networkx
from bergm_jax.network.nodes import node_table


def read_graphml(path: Path) -> Listing:
    import networkx as nx

    with parsing("GraphML"):
        graph = nx.read_graphml(path, force_multigraph=True)
    for _, attributes in graph.nodes(data=True):
        attributes |= graph.graph.get("node_default", {}) | attributes
    # igraph makes up the ids n0, n1, ... and keeps the user's in `name`.
    return _listing(graph, "name" if list(graph) == [f"n{k}" for k in range(len(graph))] else None)


def read_gexf(path: Path) -> Listing:
    import networkx as nx

    # Gephi has spelt the namespace in several ways, and NetworkX knows only some.
    data = re.sub(rb'xmlns="[^"]*gexf[^"]*"', b'xmlns="http://www.gexf.net/1.2draft"', path.read_bytes(), count=1)
    with parsing("GEXF"):
        graph = nx.read_gexf(io.BytesIO(data))
    for _, attributes in graph.nodes(data=True):
        attributes |= graph.graph.get("node_default", {}) | attributes
    return _listing(graph, None)


def read_gml(path: Path) -> Listing:
    import networkx as nx

    # As a multigraph, so that repeated ties reach our own check, which names the remedy.
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", read_text(path), count=1)
    with parsing("GML"):
        graph = nx.parse_gml(text, label="id")
    return _listing(graph, "label" if any("label" in data for _, data in graph.nodes(data=True)) else "name")


def _listing(graph: Any, label: str | None) -> Listing:
    """Without the drawing instructions, and with the attribute `label` as the ids if it tells all nodes apart."""
    for *_, attributes in (*graph.nodes(data=True), *graph.edges(data=True)):
        for name in ("viz", "graphics", "id", "networkx_key"):
            attributes.pop(name, None)
    listing = list_networkx(graph)
    nodes = listing.nodes
    if label in nodes and nodes[label].is_unique and not nodes[label].hasnans:
        return replace(listing, nodes=node_table(nodes.set_index(label).rename_axis("node")))
    return listing


def read_matrix_market(path: Path) -> Any:
    from scipy.io import mminfo, mmread

    with parsing("Matrix Market"):
        symmetric = mminfo(path)[5] == "symmetric"
        matrix = mmread(path, spmatrix=False)
    return replace(list_matrix(matrix), directed=False) if symmetric else matrix
