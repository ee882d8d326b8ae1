"""GraphML, GEXF, GML and Matrix Market, which NetworkX and SciPy parse.

NetworkX passes over parts of the XML formats, or refuses them, so those are first rewritten in a form that it reads.
"""

import io
import re
from collections.abc import Collection, Iterable
from copy import deepcopy
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, SubElement, fromstring, tostring

import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.io.cells import parsing, read_text
from bergm_jax.io.tokens import MERGED_TIMES
from bergm_jax.network.graphs import list_graph, networkx_parts, pop_ids
from bergm_jax.network.listing import Listing, list_matrix
from bergm_jax.network.nodes import typed

_DRAWING = ["viz", "graphics", "id", "networkx_key"]


def read_graphml(path: Path) -> dict[str, Listing]:
    """Each graph in the file, by id."""
    import networkx as nx

    data = path.read_bytes()
    with parsing("GraphML"):
        root = fromstring(data)
        keys, elements = root.findall("{*}key"), root.findall("{*}graph")
        if not elements:
            raise InputError("This cannot be read as GraphML, since it holds no graph. Export it again.")
        for key in keys:
            _apply_default(root, key)
        graphs = []
        for element in elements:
            root[:] = [*keys, _flattened(element)]
            graphs.append(nx.parse_graphml(tostring(root, "unicode"), force_multigraph=True))
    names = [element.get("id", "") for element in elements]
    if "" in names or len(set(names)) < len(names):
        names = [str(k + 1) for k in range(len(names))]
    untyped = {key.get("attr.name") for key in keys if key.get("attr.type") is None}
    return {
        # igraph makes up the ids n0, n1, ... and keeps the user's in `name`.
        name: _listing(graph, "name" if list(graph) == [f"n{k}" for k in range(len(graph))] else None, data, untyped)
        for name, graph in zip(names if len(names) > 1 else [""], graphs, strict=True)
    }


def _apply_default(root: Element, key: Element) -> None:
    """Moves a key's default to each node or edge that has no value of its own."""
    if (default := key.find("{*}default")) is None:
        return
    key.remove(default)
    for kind in {"node", "edge"} if key.get("for", "all") == "all" else {"node", "edge"} & {key.get("for")}:
        for item in root.findall(f".//{{*}}{kind}"):
            if all(data.get("key") != key.get("id") for data in item.findall("{*}data")):
                SubElement(item, key.tag.removesuffix("key") + "data", key=key.attrib["id"]).text = default.text


def _flattened(graph: Element) -> Element:
    """A GraphML graph with the nodes and edges of the graphs nested in it. It is directed if any edge is."""
    is_arc = {
        edge: edge.attrib.pop("directed", part.get("edgedefault")) in ("true", "1", "directed")
        for part in [graph, *graph.findall(".//{*}graph")]
        for edge in part.findall("{*}edge")
    }
    flat = Element(graph.tag, graph.attrib)
    flat.extend([*graph.findall(".//{*}node"), *graph.findall(".//{*}hyperedge"), *is_arc])
    for node in flat:
        node.attrib.pop("yfiles.foldertype", None)  # NetworkX would read this node's graph a second time.
    if any(is_arc.values()):
        flat.set("edgedefault", "directed")
        flat.extend(_reverses(edge for edge in is_arc if not is_arc[edge]))
    elif is_arc:
        flat.set("edgedefault", "undirected")
    return flat


def _reverses(edges: Iterable[Element]) -> list[Element]:
    """Copies that point the other way, with which undirected edges become pairs of arcs."""
    copies = [deepcopy(edge) for edge in edges if edge.get("source") != edge.get("target")]
    for edge in copies:
        edge.attrib |= {"source": edge.attrib["target"], "target": edge.attrib["source"]}
    return copies


def read_gexf(path: Path) -> dict[str, Listing]:
    import networkx as nx

    # Gephi has spelt the namespace in several ways, and NetworkX knows only some.
    data = re.sub(rb'xmlns="[^"]*gexf[^"]*"', b'xmlns="http://www.gexf.net/1.2draft"', path.read_bytes(), count=1)
    with parsing("GEXF"):
        root = fromstring(data)
        for element in root.findall("{*}graph[{*}edges]"):
            edges, usual = element.findall("{*}edges")[0], element.get("defaultedgetype")
            kinds = {edge: edge.attrib.pop("type", usual) for edge in edges.findall("{*}edge")}
            directed = any(kind in ("directed", "mutual") for kind in kinds.values()) if kinds else usual == "directed"
            element.set("defaultedgetype", "directed" if directed else "undirected")
            edges.extend(_reverses(edge for edge, kind in kinds.items() if directed and kind != "directed"))
        graph = nx.read_gexf(io.BytesIO(tostring(root)))
    defaults = graph.graph.get("edge_default", {})
    if any("weight" in attributes for *_, attributes in graph.edges(data=True)):
        defaults = {"weight": 1.0} | defaults  # Gephi leaves out a weight of one.
    for _, attributes in graph.nodes(data=True):
        attributes |= graph.graph.get("node_default", {}) | attributes
    for *_, attributes in graph.edges(data=True):
        attributes |= defaults | attributes
    return {"": replace(_listing(graph, None, data), remarks=(MERGED_TIMES,) * (graph.graph["mode"] == "dynamic"))}


def read_gml(path: Path) -> dict[str, Listing]:
    import networkx as nx

    # As a multigraph, so that repeated ties reach our own check, which names the remedy.
    text = re.sub(r"\bgraph\s*\[", "graph [ multigraph 1 ", read_text(path), count=1)
    with parsing("GML"):
        graph = nx.parse_gml(text, label="id")
    label = "label" if any("label" in data for _, data in graph.nodes(data=True)) else "name"
    return {"": _listing(graph, label, text.encode())}


def _listing(graph: Any, label: str | None, data: bytes, untyped: Collection[str | None] = ()) -> Listing:
    """Without the drawing instructions, and with the attribute `label` as the ids if it tells all nodes apart.

    The attributes that are `untyped` take the type of their cells, as in a table.
    """
    nodes, ends, ties = networkx_parts(graph)
    ids = pop_ids(nodes, label, list(graph))
    by_igraph = re.search(rb'<!-- Created by igraph -->|Creator "igraph', data) is not None

    def cleaned(table: pd.DataFrame) -> pd.DataFrame:
        table = table.drop(columns=_DRAWING, errors="ignore")
        # R's igraph writes text that is missing as "NA".
        table = table.mask(table.isin(["NA"])) if by_igraph else table
        return table.assign(**{name: typed(table[name]) for name in table if name in untyped})

    return list_graph(ids, cleaned(nodes), ends, cleaned(ties), graph.is_directed(), ["bipartite", "type"])


def read_matrix_market(path: Path) -> dict[str, Any]:
    from scipy.io import mminfo, mmread

    with parsing("Matrix Market"):
        symmetric = mminfo(path)[5] == "symmetric"
        matrix = mmread(path, spmatrix=False)
    return {"": replace(list_matrix(matrix), directed=False) if symmetric else matrix}
