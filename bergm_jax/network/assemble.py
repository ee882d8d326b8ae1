"""Joins listed pairs to a node table, and decides the direction and the modes."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError, suggest
from bergm_jax.network.listing import Listing, select, with_reverses
from bergm_jax.network.nodes import as_ids, node_table, second_mode, some, spelling
from bergm_jax.network.ties import Rules, encode


def arrange(listing: Listing, nodes: Any, bipartite: str | bool | None, rules: Rules) -> tuple[Listing, np.ndarray]:
    """The listing on its final nodes, and the final position of each row of the node table."""
    second = None if listing.first_mode is None else np.arange(len(listing.nodes)) >= listing.first_mode
    if nodes is not None:
        listing, position = _join(listing, node_table(nodes), rules)
        if second is not None and not isinstance(bipartite, str):
            second = _modes_of(listing, position[~second & (position >= 0)], position[second & (position >= 0)])
    if len(listing.nodes) < 2:
        raise InputError(f"A network needs at least two nodes, and this one has {len(listing.nodes)}.")
    if isinstance(bipartite, str):
        second = second_mode(listing.nodes, bipartite)
    elif bipartite and second is None:
        second = _modes_of(listing, *np.concatenate([listing.ends, listing.missing]).T)
    if second is None or bipartite is False:
        one_sided = listing.first_mode is not None
        listing = replace(listing, first_mode=None, is_matrix=listing.is_matrix and not one_sided)
        return listing, np.arange(len(listing.nodes))
    if (within := (second[listing.ends[:, 0]] == second[listing.ends[:, 1]]) & (np.ptp(listing.ends, 1) > 0)).any():
        raise InputError(f"The network is to be bipartite, but ties join nodes of one mode: {listing.name(within)}.")
    order = np.argsort(second, kind="stable")
    position = np.argsort(order)
    tails, heads = second[listing.missing].T
    missing = listing.missing[tails != heads]
    return replace(
        listing,
        nodes=listing.nodes.iloc[order],
        ends=position[listing.ends],
        missing=position[missing],
        first_mode=int((~second).sum()),
    ), position


def _join(listing: Listing, table: pd.DataFrame, rules: Rules) -> tuple[Listing, np.ndarray]:
    own = listing.nodes
    if listing.labelled:
        position = spelling(table.index).get_indexer(spelling(own.index))
    elif len(table) == len(own):
        position = np.arange(len(own))
    else:
        raise InputError(
            f"The matrix has {len(own)} nodes and no labels, but the node table has {len(table)} rows. "
            "Give one row for each node, in the matrix's order."
        )
    if (unknown := position < 0).any():
        if rules.get("unknown") is None:
            tied = unknown[listing.ends].any(axis=1)
            raise InputError(
                f"The node table lacks {some(map(repr, own.index[unknown].tolist()), unknown.sum())}"
                f"{f', named in {listing.name(tied)}' if tied.any() else ''}. "
                f"{suggest(own.index[unknown][0], table.index[:5000])} Correct the ids, or pass "
                "unknown='add' to add these nodes with blank attributes, or unknown='drop' to leave out their ties."
            )
        if rules["unknown"] == "add":
            position[unknown] = len(table) + np.arange(unknown.sum())
            ids = as_ids([*table.index, *own.index[unknown]])
            table = table.reset_index(drop=True).reindex(range(len(ids))).set_axis(ids)
    listing = select(listing, (position[listing.ends] >= 0).all(axis=1))
    missing = position[listing.missing]
    carried = own.drop(columns=table.columns, errors="ignore").set_axis(position)[position >= 0]
    table = pd.concat([table, carried.reindex(range(len(table))).set_axis(table.index)], axis=1)
    ends, missing = position[listing.ends], missing[(missing >= 0).all(axis=1)]
    return replace(listing, nodes=table, ends=ends, missing=missing), position


def _modes_of(listing: Listing, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    positions = np.arange(len(listing.nodes))
    in_first, in_second = np.isin(positions, first), np.isin(positions, second)
    for wrong, where in ((in_first & in_second, "both"), (~in_first & ~in_second, "neither")):
        if wrong.any():
            raise InputError(
                f"The mode of {some(listing.nodes.index[wrong], wrong.sum())} cannot be told: they are on {where} "
                "of the two sides. Give the two modes different ids, or name the column of the node table that "
                "gives the mode, as in bipartite='mode'."
            )
    return in_second


def direction(listing: Listing, directed: bool | None) -> bool:
    """Whether ties are directed: the caller's word, or else the source's."""
    if directed not in (True, False, None):
        raise InputError(f"directed must be True or False, not {directed!r}.")
    if listing.first_mode is not None:
        if directed:
            raise InputError("A bipartite network is undirected. Leave out directed=True, or pass bipartite=False.")
        return False
    if directed is not None or listing.directed is not None:
        return bool(listing.directed if directed is None else directed)
    tail, head = listing.ends.T
    # A matrix with one empty triangle is as often half of a symmetric one as it is a hierarchy.
    if listing.is_matrix and (tail < head).any() and (tail > head).any():
        n = len(listing.nodes)
        return not np.isin(encode(listing.ends[:, ::-1], n), encode(listing.ends, n)).all()
    raise InputError(
        "The data do not say whether ties are directed. Pass directed=True or directed=False "
        "(--directed or --undirected on the command line)."
    )


def both_directions(listing: Listing) -> Listing:
    """Undirected ties as pairs of arcs. A matrix has them already."""
    listing = with_reverses(listing, np.full(len(listing.ends), not listing.is_matrix))
    return replace(listing, missing=np.concatenate([listing.missing, listing.missing[:, ::-1]]))
