"""The log-odds of a tie, given all the others."""

from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.model.density import features
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import all_dyads, possible_ties, toggle_changes
from bergm_jax.network import Network
from bergm_jax.network.limits import check_by_dyad


def log_odds(model: Specification, natural: np.ndarray, dyads: np.ndarray) -> np.ndarray:
    """With the other dyads as observed, and the unobserved ones absent. The taper's part is included."""
    changes, signs = toggle_changes(model.terms, model.network, dyads)
    return (signs[:, None] * features(changes)) @ natural.T


def labelled_dyads(network: Network, pairs: Any = None) -> tuple[np.ndarray, pd.MultiIndex]:
    """The positions and the ids of some `pairs` of node ids, or of all dyads."""
    ids = network.nodes.index
    if pairs is None:
        check_by_dyad(network, "The result", "Name the dyads that you want, with log_odds or predict.")
        dyads = given = np.concatenate(list(all_dyads(network)))
    else:
        pairs = pairs.to_frame() if isinstance(pairs, pd.MultiIndex) else pairs
        if isinstance(pairs, pd.DataFrame):
            pairs = pairs[["source", "target"]] if {"source", "target"} <= set(pairs) else pairs.iloc[:, :2]
        typed = np.array(pairs, object)
        if typed.ndim not in (1, 2) or typed.shape[-1] != 2 or any(isinstance(x, list | tuple) for x in typed.flat):
            raise InputError("Give dyads as pairs of node ids, such as [('a', 'b'), ('a', 'c')].")
        typed = typed.reshape(-1, 2)
        given = ids.astype(str).get_indexer(typed.ravel().astype(str)).reshape(-1, 2)
        dyads = given if network.directed else np.sort(given, axis=1)
        for pair in typed[(given < 0).any(1) | ~possible_ties(network, *dyads.T)][:1]:
            raise InputError(f"{tuple(pair)} is not a pair of nodes that could be tied in this network.")
    return dyads, pd.MultiIndex.from_arrays([ids[given[:, 0]], ids[given[:, 1]]], names=["source", "target"])
