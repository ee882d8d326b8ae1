"""Dyadic covariates: other relations on the nodes of a network."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.network.assemble import both_directions
from bergm_jax.network.graphs import list_graph_object
from bergm_jax.network.listing import Listing, as_two_modes, is_matrix, list_edges, list_matrix, select
from bergm_jax.network.nodes import some, spelling, typed
from bergm_jax.network.ties import encode

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def relation_matrices(
    sources: Mapping[str, Any], network: Listing, order: np.ndarray, directed: bool
) -> dict[str, "csr_array"]:
    """The covariates that are given, and those that `network` stores, as (n, n) matrices with an empty diagonal.

    A graph is 1 for each tie, and its numeric edge attributes are further relations, named "NAME.ATTRIBUTE".
    `order` gives the final position of each row of the user's node table, which an unlabelled matrix follows.
    """
    ids = network.nodes.index
    given = {str(name): _listing(source) for name, source in sources.items()}
    stored = {name: _among(listing, ids) for name, listing in network.relations.items() if name not in given}
    build = partial(_matrix, ids=ids, order=order, directed=directed, first_mode=network.first_mode)
    named, matrices = given | stored, {}
    for name, listing in named.items():
        for label, layer in _layers(name, listing).items():
            if label != name and label in named:
                continue
            try:
                matrices[label] = build(label, layer)
            except InputError as error:
                if label in given:
                    raise
                # The user did not ask for this one, and may never use it.
                warnings.warn(f"{error} The relation is left out.", stacklevel=4)
                if label == name:
                    break
    return matrices


def _layers(name: str, listing: Listing) -> dict[str, Listing]:
    if listing.tie_attributes is None:
        return {name: listing}
    numeric = {
        f"{name}.{attribute}": replace(listing, weights=column.to_numpy(float, na_value=np.nan))
        for attribute, column in listing.tie_attributes.items()
        if pd.api.types.is_numeric_dtype(column)
    }
    return {name: replace(listing, weights=None), **numeric}


def _among(listing: Listing, ids: pd.Index) -> Listing:
    """Without the nodes that `unknown="drop"` took out of the network."""
    kept = spelling(listing.nodes.index).isin(spelling(ids))
    position, missing = np.cumsum(kept) - 1, listing.missing[kept[listing.missing].all(axis=1)]
    listing = select(listing, kept[listing.ends].all(axis=1))
    return replace(listing, nodes=listing.nodes[kept], ends=position[listing.ends], missing=position[missing])


def _matrix(
    name: str, listing: Listing, ids: pd.Index, order: np.ndarray, directed: bool, first_mode: int | None
) -> "csr_array":
    from scipy.sparse import csr_array

    n = len(ids)
    if not listing.labelled and listing.first_mode is None and len(listing.nodes) == first_mode == n / 2:
        listing = as_two_modes(listing)
    listing = both_directions(listing) if directed and listing.directed is False else listing
    if listing.labelled:
        position = spelling(ids).get_indexer(spelling(listing.nodes.index))
        if len(unknown := listing.nodes.index[position < 0]):
            raise InputError(
                f"Relation {name!r} names nodes that the network lacks: {some(unknown, len(unknown))}. "
                "Add them to the node table, or remove them from the relation."
            )
    elif len(listing.nodes) == n and listing.first_mode in (None, first_mode):
        position = order if listing.first_mode is None else np.arange(n)
    else:
        raise InputError(f"Relation {name!r} has the wrong shape: a matrix without labels must be {n} by {n}.")
    listing = select(listing, listing.ends[:, 0] != listing.ends[:, 1])
    values = np.ones(len(listing.ends)) if listing.weights is None else listing.weights
    blank = np.concatenate([listing.ends[~np.isfinite(values)], listing.missing])
    apart = np.not_equal(*blank.T)
    if len(blank := listing.nodes.index.to_numpy().take(blank[apart])):
        pairs = some((f"({tail}, {head})" for tail, head in blank), len(blank))
        raise InputError(f"Relation {name!r} has no finite value for {pairs}. A covariate needs one for every dyad.")
    ends = position[listing.ends] if directed else np.sort(position[listing.ends], axis=1)
    if np.isin(values, (0, 1)).all():
        listing, ends, values = select(listing, values == 1), ends[values == 1], values[values == 1]
    _, first, which = np.unique(encode(ends, n), return_index=True, return_inverse=True)
    if (differs := values != values[first][which]).any():
        raise InputError(
            f"Relation {name!r} gives two values to the same dyad: {listing.name(differs)}. Give each dyad one"
            f"{'' if directed else ', the same in both directions'}."
        )
    matrix = csr_array((values[first], tuple(ends[first].T)), shape=(n, n), dtype=np.float64)
    matrix.eliminate_zeros()
    return matrix if directed else csr_array(matrix + matrix.T)


def _listing(source: Any) -> Listing:
    if isinstance(source, Listing):
        return source
    if (graph := list_graph_object(source)) is not None:
        return graph
    if is_matrix(source):
        return list_matrix(source)
    if isinstance(source, pd.DataFrame) and source.shape[1] > 3:
        third = typed(source.iloc[:, 2])
        if (listing := list_edges(source)).weights is not None or not pd.api.types.is_numeric_dtype(third):
            return listing
        source = source.iloc[:, :3]
    return list_edges(source)
