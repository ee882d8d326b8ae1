"""Model terms: one file for each family, which enters its terms in `TERMS` when imported."""

from bergm_jax.graph import Direction, Graph, Neighbours
from bergm_jax.graph.xla import read
from bergm_jax.terms import (
    affiliation,
    degree,
    diversity,
    dyadic,
    mixing,
    partners,
    paths,
    reciprocity,
    stars,
    triads,
    triangles,
)
from bergm_jax.terms.checking import check_term
from bergm_jax.terms.custom import register_term
from bergm_jax.terms.term import TERMS, Block, Curve, Kind, Term, build_term

FAMILIES = {
    "Ties and attributes": dyadic,
    "Mixing": mixing,
    "Reciprocity": reciprocity,
    "Degrees": degree,
    "Triangles": triangles,
    "Shared partners": partners,
    "Triads": triads,
    "Paths and cycles": paths,
    "Homophily in bipartite networks": affiliation,
    "Stars by level in bipartite networks": stars,
    "The diversity of a node's neighbours": diversity,
}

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
    "check_term",
    "read",
    "register_term",
]
