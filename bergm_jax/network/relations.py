"""Dyadic covariates: other relations on the nodes of a network."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.network.assemble import both_directions
from bergm_jax.network.listing import Listing, is_matrix, list_edges, list_matrix, select
from bergm_jax.network.nodes import some, spelling, typed
from bergm_jax.network.ties import encode

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def relation_matrix(
    name: str, source: Any, ids: pd.Index, order: np.ndarray, directed: bool, first_mode: int | None
) -> "csr_array":
    """The covariate as an (n, n) matrix with an empty diagonal.

    `order` gives the position in `ids` of each row of the user's node table, which an unlabelled matrix follows.
    """
    from scipy.sparse import csr_array

    n = len(ids)
    listing = _listing(source)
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
    if is_matrix(source):
        return list_matrix(source)
    if isinstance(source, pd.DataFrame) and source.shape[1] > 3:
        third = typed(source.iloc[:, 2])
        if (listing := list_edges(source)).weights is not None or not pd.api.types.is_numeric_dtype(third):
            return listing
        source = source.iloc[:, :3]
    return list_edges(source)
