"""One entry for every file format and Python object."""

import warnings
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, Unpack

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError, suggest
from bergm_jax.io.attributes import attribute_table, refuse_doubtful_ids
from bergm_jax.io.cells import below_titles
from bergm_jax.io.files import about, choose, choose_relation, contents, is_graph, is_path, node_sheet, node_source
from bergm_jax.io.parts import Grid, Unread
from bergm_jax.io.tables import list_grid, list_table, named_ends
from bergm_jax.network import Network, Rules
from bergm_jax.network.graphs import list_graph_object
from bergm_jax.network.listing import Listing, is_matrix, list_matrix
from bergm_jax.network.nodes import node_table, spelling


def read_network(
    path: Any,
    nodes: Any = None,
    *,
    directed: bool | None = None,
    bipartite: str | bool | None = None,
    relations: Mapping[str, Any] | None = None,
    sheet: str | None = None,
    layout: Literal["edges", "matrix"] | None = None,
    header: bool | None = None,
    **rules: Unpack[Rules],
) -> Network:
    """A network from a file, or from a NetworkX, igraph, pandas, NumPy or SciPy object.

    Args:
        path: An edge list or matrix (CSV, TSV, text, xlsx), or a GraphML, GML, GEXF, Pajek, UCINET DL, Matrix Market,
            .rds or .rda file.
        nodes: A file or data frame with a row for each node: its id, then its attributes.
        directed: Needed where the file does not say.
        bipartite: The node column that gives the mode, or True if the columns of an edge list are the modes.
        relations: Files, data frames, matrices or networks by name, for `edgecov('name')`.
        sheet: Which to read, of several sheets, matrices or R objects in the file.
        layout: Whether a table is an edge list or a matrix, if its shape misleads.
        header: Whether a table starts with column names, if its first row could also be a tie.
        rules: What to do with weights, loops, repeats, unknown nodes and asymmetry. See `Rules`.
    """
    if layout not in (None, "edges", "matrix"):
        raise InputError(f"layout={layout!r} is not understood. {suggest(layout, ['edges', 'matrix'])}")
    if not isinstance(relations, Mapping | None):
        raise InputError("relations must map names to files, tables or matrices, as in {'kin': 'kin.csv'}.")
    with about(path):
        parts = contents(path)
        part = choose(parts, sheet, path)
    with about(path if nodes is None else nodes):
        nodes = node_sheet(parts) if nodes is None and not is_graph(part) else nodes
        table = node_source(nodes)
        known = _mentioned(table)
    with about(path):
        listing = _listing(part, known, bipartite, layout, header)
        _remark(listing, path)
        if isinstance(part, Grid) and table is None and not listing.is_matrix:
            refuse_doubtful_ids(listing.nodes.index)
    listing = _numbered(listing, ()) if is_path(path) else listing
    ids = set(spelling(listing.nodes.index))
    if isinstance(table, Grid):
        with about(nodes):
            table = node_table(attribute_table(table.cells, ids))
        ids = set(spelling(table.index))
    elif table is not None:
        ids = known
    listing = _numbered(listing, ids) if is_path(path) and table is not None else listing
    covariates = {
        name: _relation(str(name), source, parts if _same_file(source, path) else None, part, ids)
        for name, source in (relations or {}).items()
    }
    with about(path):
        return Network.from_listing(
            listing, table, directed=directed, bipartite=bipartite, relations=covariates, **rules
        )


def _numbered(listing: Listing, ids: Collection[str]) -> Listing:
    """Numbers the nodes of a bare matrix from one. If those are the `ids`, they are matched in whatever order."""
    if listing.labelled:
        return listing
    numbers = pd.Index(np.arange(1, len(listing.nodes) + 1), name="node")
    labelled = len(ids) == len(numbers) and all(str(number) in ids for number in numbers)
    return replace(listing, nodes=listing.nodes.set_axis(numbers), labelled=labelled)


def _mentioned(table: Any) -> set[str]:
    """What could be a node id in the node table. Its own header is not among them."""
    if not isinstance(table, Grid):
        return set() if table is None else set(spelling(node_table(table).index))
    return set(below_titles(table.cells).iloc[1:].to_numpy().ravel())


def _listing(
    item: Any, known: Collection[str], bipartite: str | bool | None, layout: str | None, header: bool | None
) -> Listing:
    if isinstance(item, Listing):
        return item
    if isinstance(item, Unread):
        return item.listing(bipartite if isinstance(bipartite, bool) else None)
    if isinstance(item, Grid):
        return list_grid(item.cells, known, bipartite is True, layout, header)
    if (graph := list_graph_object(item)) is not None:
        return graph
    if not pd.api.types.is_list_like(item):
        raise InputError(f"A network cannot be read from {item!r}. Give a path, a graph, a data frame or a matrix.")
    if layout == "matrix" or (layout is None and is_matrix(item) and not named_ends(getattr(item, "columns", ()))):
        return list_matrix(item, bipartite is True)
    return list_table(pd.DataFrame(item))


def _remark(listing: Listing, source: Any) -> None:
    for remark in listing.remarks:
        warnings.warn(f"{source}: {remark}", stacklevel=3)


def _same_file(one: Any, other: Any) -> bool:
    return is_path(one) and is_path(other) and Path(one).expanduser().resolve() == Path(other).expanduser().resolve()


def _relation(name: str, source: Any, parts: dict[str, Any] | None, network: Any, known: Collection[str]) -> Any:
    """A file as a listing. `parts` are its contents if it is the file from which the part `network` was chosen."""
    if not is_path(source):
        return source
    with about(source):
        listing = _listing(choose_relation(parts or contents(source), name, source, network), known, False, None, None)
        _remark(listing, source)
        return _numbered(listing.relations.get(name, listing), known)
