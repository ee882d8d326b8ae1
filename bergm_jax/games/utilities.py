"""Utilities that have a potential.

An actor's utility counts the configurations that hold a tie which the actor controls. Changing such a tie then
changes the utility by just as much as the count over the whole network, so that count, an ERGM term, is a potential.
"""

from dataclasses import dataclass
from typing import NamedTuple

from bergm_jax.errors import FormulaError, InputError
from bergm_jax.network import Network
from bergm_jax.terms import Kind


class _Part(NamedTuple):
    name: str
    terms: dict[Kind, str]  # its potential on the kinds of network where it has a meaning


@dataclass(frozen=True, repr=False)
class Utility:
    """A sum of utilities, each with its own coefficients. Add others, or ERGM terms as text, with `+`."""

    parts: tuple[_Part, ...]

    def potential(self, network: Network) -> str:
        """The ERGM formula that is this utility's potential on `network`."""
        kind, terms = Kind.of(network), []
        for part in self.parts:
            if not (suited := [term for kinds, term in part.terms.items() if kind in kinds]):
                raise FormulaError(f"{part.name} has no meaning on {str(kind.name).lower()} networks. Drop it.")
            terms += suited
        return " + ".join(terms)

    def __add__(self, other: "Utility | str") -> "Utility":
        return Utility(self.parts + as_utility(other).parts)

    def __radd__(self, other: str) -> "Utility":
        return as_utility(other) + self

    def __repr__(self) -> str:
        return " + ".join(part.name for part in self.parts)


def _utility(name: str, terms: dict[Kind, str]) -> Utility:
    return Utility((_Part(name, terms),))


def as_utility(utility: Utility | str) -> Utility:
    if isinstance(utility, str):
        return _utility(utility, {Kind.ANY: utility})
    if not isinstance(utility, Utility):
        raise InputError(
            "A utility is a formula, or a sum such as games.edges() + games.reciprocity(). For a function of your own,"
            " check that it has a potential with games.find_potential, and make that a term with register_term."
        )
    return utility


def edges() -> Utility:
    """Σ_j y_ij: the worth of any tie."""
    return _utility("edges()", {Kind.ANY: "edges"})


def actor_edges() -> Utility:
    """θ_i Σ_j y_ij: how much more a tie is worth to each actor than to the first. Add it to `edges()`.

    An undirected tie is worth θ_i + θ_j to both its ends: were it θ_i to one and θ_j to the other, no potential
    would exist.
    """
    terms = {Kind.DIRECTED: "sender", Kind.UNDIRECTED: "sociality", Kind.BIPARTITE: "b1sociality + b2sociality"}
    return _utility("actor_edges()", terms)


def covariate(relation: str) -> Utility:
    """Σ_j x_ij y_ij, where x is one of the network's `relations`."""
    return _utility(f"covariate({relation!r})", {Kind.ANY: f"edgecov({relation!r})"})


def reciprocity() -> Utility:
    """Σ_j y_ij y_ji."""
    return _utility("reciprocity()", {Kind.DIRECTED: "mutual"})


def cycles() -> Utility:
    """Σ_jk y_ij y_jk y_ki: the three-cycles through the actor."""
    return _utility("cycles()", {Kind.DIRECTED: "ctriple", Kind.UNDIRECTED: "triangle"})


def transitivity() -> Utility:
    """Σ_jk (y_ij y_ik y_kj + y_ij y_ki y_kj): the transitive triples in which the actor sends a tie."""
    return _utility("transitivity()", {Kind.DIRECTED: "ttriple", Kind.UNDIRECTED: "triangle"})
