"""From listed pairs to the ties of a simple graph. Nothing is dropped or merged unless a rule says so."""

from dataclasses import replace
from typing import Literal, TypedDict

import numpy as np

from bergm_jax.errors import InputError, suggest
from bergm_jax.network.listing import Listing, select
from bergm_jax.network.nodes import some


class Rules(TypedDict, total=False):
    """What to do with data that a simple graph cannot hold. Without the rule, such data are refused."""

    weights: Literal["ignore"] | float | str | None
    """Take every listed pair as a tie, or only those of at least this weight."""
    loops: Literal["drop"] | None
    repeats: Literal["merge"] | None
    unknown: Literal["add", "drop"] | None
    """For nodes that the node table lacks: add them with blank attributes, or drop them with their ties."""
    asymmetry: Literal["either", "both"] | None
    """For arcs read as undirected: a tie where either arc is present, or only where both are."""


CHOICES = {"loops": ["drop"], "repeats": ["merge"], "unknown": ["add", "drop"], "asymmetry": ["either", "both"]}


def check_rules(rules: Rules) -> None:
    """Refuse a misspelt rule, which would otherwise look as if it had been applied."""
    for rule, value in rules.items():
        if rule not in Rules.__annotations__:
            raise InputError(f"There is no argument {rule!r}. {suggest(rule, Rules.__annotations__)}")
        if rule in CHOICES and value is not None and value not in CHOICES[rule]:
            raise InputError(f"{rule}={value!r} is not understood. {suggest(value, CHOICES[rule])}")
    _least_weight(rules)


def _least_weight(rules: Rules) -> float | None:
    if (value := rules.get("weights")) is None or value == "ignore":
        return None
    try:
        return float(value)
    except (TypeError, ValueError):
        raise InputError(f"weights={value!r} must be 'ignore' or the least weight that counts as a tie.") from None


def encode(pairs: np.ndarray, n: int) -> np.ndarray:
    """One integer for each pair, in the pairs' lexical order."""
    return pairs[:, 0].astype(np.int64) * n + pairs[:, 1]


def decode(codes: np.ndarray, n: int) -> np.ndarray:
    return np.column_stack(np.divmod(codes, n))


def among(pairs: np.ndarray, others: np.ndarray, n: int) -> np.ndarray:
    """Whether each of `pairs` is one of `others`."""
    codes, known = encode(pairs, n), np.append(np.sort(encode(others, n)), n * n)
    return known[np.searchsorted(known, codes)] == codes


def settle(listing: Listing, directed: bool, rules: Rules) -> tuple[np.ndarray, np.ndarray]:
    """The ties and the unobserved dyads. All that is unsettled is reported at once, to save the user round trips."""
    n, problems = len(listing.nodes), list[str]()
    listing = _binary(listing, rules, problems)
    if (loops := listing.ends[:, 0] == listing.ends[:, 1]).any():
        if not rules.get("loops"):
            problems.append(
                f"Nodes are tied to themselves: {listing.name(loops)}. Pass loops='drop' to leave these out."
            )
        listing = select(listing, ~loops)
    arcs, first = np.unique(encode(listing.ends, n), return_index=True)
    if len(arcs) < len(listing.ends) and not rules.get("repeats"):
        again = np.delete(np.arange(len(listing.ends)), first)
        problems.append(f"Ties are repeated: {listing.name(again)}. Pass repeats='merge' to count each once.")
    tails, heads = listing.missing.T
    unobserved = np.unique(encode(listing.missing, n)[tails != heads])
    if not directed:
        arcs, unobserved = _undirected(select(listing, first), unobserved, rules, problems)
    if len(clash := np.intersect1d(arcs, unobserved, assume_unique=True)):
        pairs = replace(listing, ends=decode(clash, n), rows=None).name(np.arange(len(clash)))
        problems.append(f"Dyads are listed both as ties and as missing: {pairs}. Remove them from one list.")
    if problems:
        raise InputError("\n".join(problems))
    return decode(arcs, n), decode(unobserved, n)


def _binary(listing: Listing, rules: Rules, problems: list[str]) -> Listing:
    least = _least_weight(rules)
    weights = np.ones(len(listing.ends)) if listing.weights is None else listing.weights
    if least is not None:
        if listing.weights is None and least > 1:
            problems.append(f"weights={least:g} was given, but the ties have no weights. Name their column 'weight'.")
        missing = np.concatenate([listing.missing, listing.ends[np.isnan(weights)]])
        return select(replace(listing, missing=missing), weights >= least)
    if rules.get("weights") is None and (valued := weights != 1).any():
        values = np.unique(weights[valued])
        problems.append(
            f"Ties have weights other than 1 ({some((f'{value:g}' for value in values), len(values))}): "
            f"{listing.name(valued)}. An ERGM models binary ties. Pass weights='ignore' to take all as ties, or the "
            "least weight that counts as one, such as weights=2."
            f"{' A blank weight is then an unobserved dyad.' * bool(np.isnan(values).any())}"
        )
    return listing


def _undirected(
    listing: Listing, unobserved: np.ndarray, rules: Rules, problems: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    n, rule = len(listing.nodes), rules.get("asymmetry")
    dyads = encode(np.sort(listing.ends, axis=1), n)
    ties, which, counts = np.unique(dyads, return_inverse=True, return_counts=True)
    returned = counts[which] == 2
    blanks, blank_counts = np.unique(encode(np.sort(decode(unobserved, n), axis=1), n), return_counts=True)
    remedy = "asymmetry='either' for a tie where either arc is present, or asymmetry='both' to need both."
    if listing.first_mode is None and rule == "both" and (listing.is_matrix or listing.directed is not False):
        # An unobserved arc decides the dyad only if the other arc is not known to be absent.
        return ties[counts == 2], blanks[(blank_counts == 2) | np.isin(blanks, ties) | (not listing.is_matrix)]
    if listing.first_mode is None and (listing.is_matrix or listing.directed):
        if rule is None and not returned.all():
            problems.append(
                f"The network is to be undirected, but arcs are not returned: {listing.name(~returned)}. "
                f"Pass directed=True, or {remedy}"
            )
        return ties, np.setdiff1d(blanks, ties)
    # A list that gives every tie in both directions loses nothing by being folded.
    if returned.any() and not returned.all() and rule is None and not rules.get("repeats"):
        twice = np.flatnonzero(returned)
        problems.append(
            "The network is to be undirected, but some ties are repeated in the other direction: "
            f"{listing.name(twice[np.argsort(dyads[twice], kind='stable')])}. Pass directed=True, or {remedy}"
        )
    return ties, blanks
