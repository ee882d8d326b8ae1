"""Coefficients that mean nothing because their statistics cannot vary, or that no network could tell apart."""

from collections.abc import Callable

import numpy as np
from jaxtyping import Bool

from bergm_jax.errors import IdentificationError
from bergm_jax.model.constraints import Constraints
from bergm_jax.model.excerpt import MAX_EXCERPT, Excerpt
from bergm_jax.model.factorised import Factorised
from bergm_jax.model.statistics import Terms, all_dyads
from bergm_jax.network import Network

_PROBES = 16384
_COMMON = 1e-3  # a share of the ties, or of the other dyads, that the sample of rewirings meets some twenty times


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


def _probes(terms: Terms, network: Network, constraints: Constraints) -> np.ndarray:
    """Change statistics met while random networks fill up, evenly and from one corner."""
    rng, free = np.random.default_rng(0), constraints.free
    excerpt = Excerpt.of(terms, network, MAX_EXCERPT if free is None else network.n_nodes)
    network = excerpt.network
    share = _PROBES / (network.n_dyads if free is None else free.sum())
    dyads = np.concatenate([block[rng.random(len(block)) < share] for block in all_dyads(network, free)])
    crowd = np.concatenate([block[block.max(1) < 128] for block in all_dyads(network, free)])
    orders = [rng.permutation(dyads) for _ in range(min(32, 1 + int(share)))] + [dyads, crowd, rng.permutation(crowd)]
    return np.concatenate([excerpt.increments(order) for order in orders])


def unvarying(
    terms: Terms,
    network: Network,
    rows: np.ndarray,
    jacobian: np.ndarray,
    constraints: Constraints,
    toggles: Callable[[], Factorised],
) -> Bool[np.ndarray, " coefficients"]:
    """The coefficients whose statistics no move from the observed network changes, nor any move in other networks.

    Rigid constraints hold more statistics still: those that `toggles` often change, and yet no rewiring does.
    """
    if not (still := ~(rows @ jacobian.T).any(0)).any():
        return still
    is_held = ~(_probes(terms, network, constraints) @ jacobian.T).any(0)
    if constraints.is_rigid:
        table = toggles()
        for counts in (table.counts * (table.signs == sign) for sign in (-1, 1)):
            is_held |= counts @ (table.rows() @ jacobian.T != 0) > _COMMON * counts.sum()
    return still & is_held


def dropped_notes(names: tuple[str, ...]) -> list[str]:
    if not names:
        return []
    what = "its statistic" if len(names) == 1 else "their statistics"
    return [f"Dropped {listing(list(names))}: no possible network was found that differs from the data in {what}."]


def check_identified(
    names: list[str], terms: Terms, network: Network, rows: np.ndarray, jacobian: np.ndarray, constraints: Constraints
) -> None:
    """`rows` are the changes that moves from the observed network make, and `jacobian` leads from them to `names`.

    A relation among them may hold for this network alone, as when no node is near the degree that a term counts.
    So it must also hold in other networks.
    """
    related = dependent_columns(rows @ jacobian.T)
    if len(related) and not constraints.is_rigid:
        related = dependent_columns(np.concatenate([rows, _probes(terms, network, constraints)]) @ jacobian.T)
    if len(related) == 1:
        raise IdentificationError(
            f"{names[related[0]]} has the same value in every network that was tried, so its coefficient means"
            " nothing. Drop the term, or leave that level out with levels=."
        )
    if len(related):
        *others, last = (names[k] for k in related)
        raise IdentificationError(
            f"{last} is collinear with {listing(others)}: in every network it is a fixed combination of"
            f" {'them' if len(others) > 1 else 'it'}. Drop one of these, or leave a level out with levels=."
        )
