"""Listings of graph objects, which have attributes on their nodes and their ties."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.network.listing import Listing, weights_of
from bergm_jax.network.nodes import attribute, node_table


def list_graph_object(item: Any) -> Listing | None:
    """From a `Network`, or a NetworkX or igraph graph. None for anything else."""
    if hasattr(item, "with_ties"):
        return Listing(item.nodes, item.ties, None, None, item.missing, item.directed, item.first_mode)
    if hasattr(item, "is_multigraph"):
        return list_networkx(item)
    return list_igraph(item) if hasattr(item, "get_edgelist") else None


def list_networkx(graph: Any) -> Listing:
    """From a NetworkX graph of any class. As in NetworkX, an edge without a `weight` weighs one if others have one."""
    nodes, ends, ties = networkx_parts(graph)
    if "weight" in ties:
        ties["weight"] = [weight for *_, weight in graph.edges(data="weight", default=1)]
    return list_graph(list(graph), nodes, ends, ties, graph.is_directed(), ["bipartite"])


def networkx_parts(graph: Any) -> tuple[pd.DataFrame, list[tuple[int, int]], pd.DataFrame]:
    """The attributes of the nodes, the positions of the ends of each edge, and the attributes of the edges."""
    nodes = pd.DataFrame([data for _, data in graph.nodes(data=True)], index=range(len(graph)))
    position = {node: k for k, node in enumerate(graph)}
    edges = list(graph.edges(data=True))
    ends = [(position[tail], position[head]) for tail, head, _ in edges]
    return nodes, ends, pd.DataFrame([data for _, _, data in edges], index=range(len(edges)))


def list_igraph(graph: Any) -> Listing:
    """From an igraph graph, whose vertices are known by the attribute `node` or `name` if they have one."""
    nodes = pd.DataFrame({name: graph.vs[name] for name in graph.vs.attributes()}, index=range(graph.vcount()))
    ties = pd.DataFrame({name: graph.es[name] for name in graph.es.attributes()}, index=range(graph.ecount()))
    ids = next((nodes.pop(column) for column in ("node", "name") if column in nodes), nodes.index)
    return list_graph(ids, nodes, graph.get_edgelist(), ties, graph.is_directed(), ["type"])


def pop_ids(nodes: pd.DataFrame, column: str | None, otherwise: Any) -> Any:
    """Takes out a column of names if they tell the nodes apart, which R and the graph formats do not require."""
    if column in nodes and (names := attribute(nodes[column])).is_unique and not names.hasnans:
        return nodes.pop(column)
    return otherwise


def list_graph(
    ids: Any, attributes: pd.DataFrame, ends: Any, ties: pd.DataFrame, directed: bool | None, marks: Sequence[str] = ()
) -> Listing:
    """From the parts of a graph object. As in statnet, a true tie attribute `na` marks an unobserved dyad.

    `marks` are the node attributes by which libraries mark a bipartite graph. One is obeyed if every tie crosses it.
    """
    nodes = node_table(attributes.set_axis(pd.Index(list(ids), name="node", tupleize_cols=False)))
    ends = np.asarray(ends, np.int64).reshape(-1, 2)
    if ((ends < 0) | (ends >= len(nodes))).any():
        raise InputError(f"A tie refers to a node beyond the {len(nodes)} that are declared. Correct the count.")
    first_mode, mode = None, next((mark for mark in marks if mark in nodes), None)
    if mode and not directed and set(nodes[mode].dropna()) == {0, 1} and not nodes[mode].hasnans:
        second = nodes[mode].to_numpy(bool)
        if (second[ends[:, 0]] != second[ends[:, 1]]).all():
            order = np.argsort(second, kind="stable")
            nodes, ends, first_mode = nodes.iloc[order], np.argsort(order)[ends], int((~second).sum())
    unobserved = ties["na"].isin([True]).to_numpy() if "na" in ties else np.zeros(len(ends), bool)
    ties = ties.drop(columns="na", errors="ignore")[~unobserved]
    ties = pd.DataFrame({name: attribute(column).array for name, column in ties.items()}, index=ties.index)
    return Listing(
        nodes, ends[~unobserved], weights_of(ties), None, ends[unobserved], directed, first_mode, tie_attributes=ties
    )
