"""Model terms: one file for each family, which enters its terms in `TERMS` when imported."""

from bergm_jax.graph import Direction, Graph, Neighbours
from bergm_jax.graph.xla import read
from bergm_jax.terms import affiliation, degree, dyadic, mixing, partners, paths, reciprocity, triads, triangles
from bergm_jax.terms.term import TERMS, Block, Curve, Kind, Term, build_term

FAMILIES = dyadic, mixing, reciprocity, degree, triangles, partners, triads, paths, affiliation

__all__ = [
    "FAMILIES",
    "TERMS",
    "Block",
    "Curve",
    "Direction",
    "Graph",
    "Kind",
    "Neighbours",
    "Term",
    "build_term",
    "read",
]
