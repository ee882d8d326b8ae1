"""Networks as R's packages store them: statnet's network, networkLite and edge lists, and igraph."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.io.rmatrices import is_package_matrix, is_plain_matrix, matrix_axes, matrix_values
from bergm_jax.io.robjects import RObject, data_frame, scalar, table_of, table_of_records
from bergm_jax.io.tokens import MERGED_TIMES, MOST_NODES
from bergm_jax.network.graphs import list_graph, pop_ids
from bergm_jax.network.listing import Listing, list_matrix, select
from bergm_jax.network.nodes import spelling


def list_statnet(network: RObject) -> Listing:
    """A network with the matrices and networks that are stored on it."""
    settings = network.members["gal"].members
    _refuse_constraints(settings)
    listing = _statnet(network)
    relations, remarks = {}, [MERGED_TIMES] if "networkDynamic" in network.classes else []
    for name, item in settings.items():
        try:
            stored = _stored(item, listing)
        except InputError as error:
            remarks.append(f"The relation {name!r} is left out. {error}")
            continue
        if stored is not None:
            relations[name] = stored
            if _is_reordered(item, listing):
                remarks.append(f"{name!r} labels the nodes in another order. As in R, it is matched by position.")
    return replace(listing, relations=relations, remarks=tuple(remarks))


def _refuse_constraints(settings: dict[str, RObject]) -> None:
    """R adds the constraints that a network carries to every model of it, and a `Network` carries none."""
    if "ergm" not in settings or not {"constraints", "obs.constraints"} & settings["ergm"].members.keys():
        return
    strip = 'In R, run delete.network.attribute(net, "ergm") and save it again.'
    if block := settings.get(".blockID.vattr"):
        constraint = " + ".join(f"blockdiag('{name}')" for name in block.cells)
        raise InputError(
            f"This network combines several, and no tie can join two of its blocks. {strip} "
            f'Then give the model constraints="{constraint}".'
        )
    raise InputError(f"This network carries constraints of its own. {strip} Then give them to the model.")


def _statnet(network: RObject) -> Listing:
    parts, settings = network.members, network.members["gal"].members
    if scalar(settings, "hyper"):
        raise InputError("This network is a hypergraph. Save it as a bipartite network of nodes and groups.")
    if "networkLite" in network.classes:
        nodes = data_frame(parts["attr"])
        ends, ties = _numbered_ties(_edge_table(parts["el"]))
    else:
        # statnet leaves NULL in the place of a deleted tie.
        edges = [edge.members for edge in parts["mel"].items if edge.members]
        ends = np.array([(scalar(edge, "outl"), scalar(edge, "inl")) for edge in edges]) - 1
        nodes, ties = table_of_records(parts["val"].items), table_of_records([edge["atl"] for edge in edges])
    return _with_settings(nodes.drop(columns="na", errors="ignore"), ends, ties, settings)


def is_edge_list(item: RObject) -> bool:
    """Whether a matrix or data frame is a list of node numbers that says how many nodes there are."""
    return "n" in item.attributes and ("data.frame" in item.classes or (is_plain_matrix(item) and item.type != "STR"))


def list_edge_list(edges: RObject) -> Listing:
    settings = edges.attributes
    if (n := int(scalar(settings, "n"))) > MOST_NODES:
        raise InputError(f"The edge list declares {n:,} nodes, and at most {MOST_NODES:,} can be read.")
    names = {"vertex.names": settings["vnames"].cells} if "vnames" in settings else {}
    nodes = pd.DataFrame(names, index=range(n))
    # A third column is the value of a table, not the attribute of a graph.
    return replace(_with_settings(nodes, *_numbered_ties(_edge_table(edges)), settings), tie_attributes=None)


def _edge_table(edges: RObject) -> pd.DataFrame:
    return pd.DataFrame(matrix_values(edges)) if is_plain_matrix(edges) else data_frame(edges)


def _numbered_ties(table: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    return table.iloc[:, :2].to_numpy(np.int64) - 1, table.iloc[:, 2:]


def _with_settings(nodes: pd.DataFrame, ends: Any, ties: pd.DataFrame, settings: dict[str, RObject]) -> Listing:
    listing = list_graph(_ids(nodes, "vertex.names"), nodes, ends, ties, scalar(settings, "directed"))
    return replace(listing, first_mode=int(scalar(settings, "bipartite") or 0) or None)


def _stored(item: RObject, host: Listing) -> Listing | None:
    """A network attribute as ergm's `edgecov` reads it: by position, and above the diagonal if ties are undirected.

    None if it is not a matrix or network of the host's size.
    """
    n = len(host.nodes)
    if "network" in item.classes:
        listing = _statnet(item)
    elif is_package_matrix(item) or (is_plain_matrix(item) and item.type != "STR"):
        values = matrix_values(item)
        listing = list_matrix(values, values.shape != (n, n))
    else:
        return None
    if len(listing.nodes) != n or listing.first_mode not in (None, host.first_mode):
        return None
    listing = replace(listing, nodes=host.nodes[[]], labelled=True)
    if listing.directed is False or (host.directed and host.first_mode is None):
        return listing
    missing = listing.missing[np.less(*listing.missing.T)]
    return replace(select(listing, np.less(*listing.ends.T)), missing=missing, directed=False, is_matrix=False)


def _is_reordered(item: RObject, host: Listing) -> bool:
    """Whether the rows of a stored matrix are labelled with the host's nodes, but in another order."""
    if "network" in item.classes or isinstance(rows := matrix_axes(item)[0], pd.RangeIndex):
        return False
    ids = spelling(host.nodes.index[: len(rows)])
    return set(rows) == set(ids) and list(rows) != list(ids)


def list_r_igraph(graph: RObject) -> Listing:
    n, directed, tails, heads, *_ = graph.items
    ends = np.column_stack([tails.cells, heads.cells])
    _, _, nodes, ties = graph.items[8].items
    table = table_of(nodes, int(n.scalar))
    return list_graph(_ids(table, "name"), table, ends, table_of(ties, len(ends)), bool(directed.scalar), ["type"])


def _ids(nodes: pd.DataFrame, column: str) -> Any:
    return pop_ids(nodes, column, range(1, len(nodes) + 1))
