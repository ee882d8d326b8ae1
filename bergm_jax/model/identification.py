"""Refusing models whose coefficients no network could tell apart."""

import numpy as np

from bergm_jax.errors import IdentificationError
from bergm_jax.model.statistics import Terms, all_dyads, increments, possible_ties
from bergm_jax.network import Network

_PROBES = 16384


def dependent_columns(rows: np.ndarray) -> np.ndarray:
    """The columns that take part in the first exact linear relation among them; none if they have full rank."""
    norms = np.linalg.norm(rows, axis=0)
    triangle = np.linalg.qr(np.pad(rows / np.where(norms > 0, norms, 1), ((0, rows.shape[1]), (0, 0))), mode="r")
    redundant = np.flatnonzero(np.abs(np.diag(triangle)) < 1e-10)
    if not len(redundant):
        return redundant
    last = redundant[0]
    weights = np.linalg.solve(triangle[:last, :last], triangle[:last, last])
    return np.append(np.flatnonzero(np.abs(weights) > 1e-7), last)


def listing(names: list[str]) -> str:
    shown = names if len(names) <= 8 else [*names[:6], f"{len(names) - 7} more", names[-1]]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))


def check_identified(names: list[str], terms: Terms, network: Network, rows: np.ndarray) -> None:
    """`rows` are change statistics of the observed network.

    A relation among them may hold for this network alone, as when no node is near the degree that a term counts.
    So it must also hold while random networks fill up.
    """
    if not len(dependent_columns(rows)):
        return
    rng = np.random.default_rng(0)
    dyads = np.concatenate([block[rng.random(len(block)) * network.n_dyads < _PROBES] for block in all_dyads(network)])
    crowd = np.argwhere(np.ones((min(network.n_nodes, 128),) * 2))
    crowd = crowd[possible_ties(network, *crowd.T)]
    orders = [rng.permutation(dyads) for _ in range(min(32, 1 + _PROBES // network.n_dyads))]
    orders += [dyads, crowd, rng.permutation(crowd)]
    related = dependent_columns(np.concatenate([rows, *(increments(terms, network, order) for order in orders)]))
    if len(related) == 1:
        raise IdentificationError(
            f"{names[related[0]]} has the same value in every network on these nodes, so its coefficient means"
            " nothing. Drop the term, or leave that level out with levels=."
        )
    if len(related):
        *others, last = (names[k] for k in related)
        raise IdentificationError(
            f"{last} is collinear with {listing(others)}: in every network it is a fixed combination of"
            f" {'them' if len(others) > 1 else 'it'}. Drop one of these, or leave a level out with levels=."
        )
