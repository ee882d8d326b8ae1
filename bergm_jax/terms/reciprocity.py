"""Terms about the two ties within one dyad of a directed network."""

from typing import Any

from jaxtyping import Array

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Graph, Node
from bergm_jax.network import Network
from bergm_jax.terms.arguments import flag
from bergm_jax.terms.dyadic import category, edges, nodematch
from bergm_jax.terms.ends import BOTH
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term


class Mutual(Term):
    """The sum of a symmetric, dyad-independent `weight` over the dyads with both ties."""

    weight: Term

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return graph.has(j, i) * self.weight.change(graph, i, j)


def mutual(network: Network, same: Any = None, by: Any = None, diff: Any = False, levels: Any = None) -> Block:
    """The number of dyads with both ties: all, those matching on `same`, or their nodes at each level of `by`."""
    if same is not None and by is not None:
        raise FormulaError("Give same or by, not both.")
    if same is not None:
        weight = nodematch(network, same, diff, levels)
        stem = "mutual.same" if flag(diff, "diff") else "mutual"
        weight = weight._replace(names=[stem + name.removeprefix("nodematch") for name in weight.names])
    elif by is not None:
        weight = category("mutual.by", BOTH, network, by, levels=levels)
    else:
        weight = edges(network)._replace(names=["mutual"])
    return Block(weight.names, Mutual(weight.term), reciprocal=True)


TERMS["mutual"] = Entry(mutual, Kind.DIRECTED)
