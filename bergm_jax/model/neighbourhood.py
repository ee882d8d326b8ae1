"""The networks one move away from the observed one, which a pseudo-likelihood sets against it."""

import numpy as np
from jaxtyping import Int

from bergm_jax.model.constraints import Constraints, Kept
from bergm_jax.model.density import Numbers, namespace
from bergm_jax.model.factorised import Factorised, by_tie
from bergm_jax.model.statistics import Terms, possible_ties, to_graph, toggled
from bergm_jax.model.survey import Survey, weighted_dyads
from bergm_jax.network import Network
from bergm_jax.network.ties import among

_REWIRINGS = 20_000
_KINDS: tuple[Kept, ...] = "tails", "heads", "degrees"


def rewired(kept: Kept, ties: Int[Numbers, "... ties 2"], fresh: Int[Numbers, "... 2"]) -> Int[Numbers, "... ties 2"]:
    """The ties that replace `ties` and keep what is to be kept: heads passed round, or ends taken from `fresh`."""
    xp = namespace(ties, fresh)
    if kept == "degrees":
        return xp.stack([ties[..., 0], xp.roll(ties[..., 1], 1, axis=-1)], axis=-1)
    return xp.where(np.array([kept == "tails", kept == "heads"]), ties, fresh[..., None, :])


def pseudo_likelihood(
    terms: Terms, network: Network, completed: Network, constraints: Constraints, survey: Survey | None
) -> Factorised:
    """Over the single ties that are observed and may be toggled; for those that may not be, over a sample of rewirings.

    What may be done is judged in the `completed` network, which is within the bounds.
    """

    def movable(dyads: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        kept = constraints.may_toggle(completed, dyads) & ~among(dyads, network.missing, network.n_nodes)
        return dyads[kept], weights[kept]

    if constraints.kept is not None:
        table = by_rewiring(terms, network, completed, constraints, constraints.kept)
    else:
        table = by_tie(terms, network, (movable(*block) for block in weighted_dyads(network, constraints.free, survey)))
    if constraints.bounds is None or (len(table.counts) and not constraints.bounds.pinned.any()):
        return table
    kinds = [kept for kept in _KINDS if (constraints & Constraints(kept=kept)).kept == kept != constraints.kept]
    # Rewirings weigh as much as the ties that have no other move.
    loose = constraints.may_toggle(completed, network.ties).sum() if len(table.counts) else 0
    held = 1 - loose / max(network.n_ties, 1)
    more = [by_rewiring(terms, network, completed, constraints, kept) for kept in kinds]
    parts = [table, *(each._replace(counts=each.counts * held / len(more)) for each in more)]
    return Factorised(*map(np.concatenate, zip(*(part[:3] for part in parts), strict=True)))


def by_rewiring(terms: Terms, network: Network, completed: Network, constraints: Constraints, kept: Kept) -> Factorised:
    """A sample of the moves among observed dyads that keep what is `kept`, within the `constraints`."""
    rng, moved = np.random.default_rng(0), 1 + (kept == "degrees")
    old = (
        network.ties[rng.integers(network.n_ties, size=(_REWIRINGS, moved))]
        if network.n_ties
        else np.zeros((0, moved, 2), int)
    )
    is_symmetric = not network.directed and network.first_mode is None
    old = rng.permuted(old, axis=2) if is_symmetric else old
    new = rewired(kept, old, rng.integers(network.n_nodes, size=(len(old), 2)))
    dyads = np.concatenate([old, new], axis=1)
    dyads, signs = np.sort(dyads, axis=2) if is_symmetric else dyads, np.repeat([-1, 1], moved)
    tails, heads = np.moveaxis(dyads, 2, 0)
    tied, unknown = (
        among(dyads.reshape(-1, 2), pairs, network.n_nodes).reshape(tails.shape)
        for pairs in (network.ties, network.missing)
    )
    legal = possible_ties(network, tails, heads) & (tied == (signs < 0)) & ~unknown & constraints.is_free(dyads)
    dyads = dyads[legal.all(1)]
    if constraints.bounds is not None:
        dyads = dyads[constraints.bounds.permit(completed, dyads, np.tile(signs, (len(dyads), 1)))]
    # Each rewiring is made and then undone.
    there_and_back, directions = np.concatenate([dyads, dyads[:, ::-1]], axis=1), np.append(signs, -signs[::-1])
    flat = there_and_back.reshape(-1, 2), np.tile(directions, len(dyads))
    changes = toggled(terms, to_graph(network), *flat, np.tile(np.arange(4 * moved) < 2 * moved, len(dyads)))
    alternatives = (changes.reshape(len(dyads), 2 * moved, changes.shape[-1]) * signs[:, None]).sum(1, keepdims=True)
    # Together they weigh as much as one choice for each tie.
    counts = np.full(len(dyads), 2 * network.n_ties / max(len(dyads), 1))
    return Factorised(np.where(np.abs(alternatives) > 1e-9, alternatives, 0), counts, np.ones(len(dyads)))
