"""Tables of tie probabilities and of marginal effects."""

from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.infer.prediction import Naturals, describe, marginal_effects, tie_probabilities
from bergm_jax.model.specification import Specification
from bergm_jax.model.statistics import all_dyads, change_statistics, possible_ties, to_graph
from bergm_jax.network import Network
from bergm_jax.network.nodes import some, spelling
from bergm_jax.network.ties import encode


def prediction_table(model: Specification, natural: Naturals, wanted: Any = None) -> pd.DataFrame:
    network, pieces = model.network, []
    graph = to_graph(network)
    for dyads in all_dyads(network) if wanted is None else [dyad_positions(network, wanted)]:
        if len(dyads):
            tied = are_tied(network, dyads)
            signs = np.where(tied, -1, 1)
            toggles = signs[:, None] * change_statistics(model.terms, graph, dyads)
            columns = {"tie": tied} | tie_probabilities(toggles, signs, natural)
            pieces.append(pd.DataFrame(columns, dyad_index(network, dyads)))
    return pd.concat(pieces)


def effects_table(model: Specification, natural: Naturals) -> pd.DataFrame:
    return pd.DataFrame(
        describe(marginal_effects(model.pseudo_likelihood, natural)), pd.Index(model.statistic_names, name="term")
    )


def are_tied(network: Network, dyads: np.ndarray) -> np.ndarray:
    return np.isin(encode(dyads, network.n_nodes), encode(network.ties, network.n_nodes))


def dyad_index(network: Network, dyads: np.ndarray) -> pd.MultiIndex:
    ids = network.nodes.index
    return pd.MultiIndex([ids, ids], list(dyads.T), names=["source", "target"])


def node_positions(network: Network, ids: Any) -> np.ndarray:
    """Where the nodes with `ids` stand in the network."""
    given = pd.Index(list(ids), tupleize_cols=False)
    positions = spelling(network.nodes.index).get_indexer(spelling(given))
    if len(unknown := given[positions < 0].unique()):
        raise InputError(f"The network has no node {some(unknown, len(unknown))}. Give ids from network.nodes.index.")
    return positions


def dyad_positions(network: Network, wanted: Any) -> np.ndarray:
    """A user's pairs of node ids as positions, each in its canonical order."""
    pairs = np.array(wanted.iloc[:, :2] if isinstance(wanted, pd.DataFrame) else wanted, object)
    if isinstance(wanted, pd.MultiIndex):
        pairs = wanted.to_frame().to_numpy(object)
    if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
        raise InputError("dyads must be pairs of node ids, as in [(1, 2), (1, 3)], or a frame that starts with them.")
    dyads = node_positions(network, pairs.ravel()).reshape(-1, 2)
    dyads = dyads if network.directed else np.sort(dyads, axis=1)
    if len(wrong := pairs[~possible_ties(network, *dyads.T)]):
        listed = some((f"({tail}, {head})" for tail, head in wrong), len(wrong))
        raise InputError(f"{listed} cannot be tied: a tie joins two nodes, of different modes if there are two modes.")
    return dyads
