"""Model terms: one file for each family, which enters its terms in `TERMS` when imported."""

from bergm_jax.terms import degree, dyadic, partners, reciprocity, triangles
from bergm_jax.terms.term import TERMS, Block, Curve, Kind, Term, build_term

__all__ = [
    "TERMS",
    "Block",
    "Curve",
    "Kind",
    "Term",
    "build_term",
    "degree",
    "dyadic",
    "partners",
    "reciprocity",
    "triangles",
]
