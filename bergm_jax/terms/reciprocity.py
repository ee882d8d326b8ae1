"""Terms about the two ties within one dyad of a directed network."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Graph, Node
from bergm_jax.network import Network
from bergm_jax.terms.arguments import flag, with_keep
from bergm_jax.terms.dyadic import category, edges, nodematch, per_dyad, relation_values
from bergm_jax.terms.ends import BOTH
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term


class Mutual(Term):
    """The sum of a symmetric, dyad-independent `weight` over the dyads with both ties."""

    weight: Term

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return graph.has(j, i) * self.weight.change(graph, i, j)


class Asymmetric(Term):
    """The same sum over the dyads with one tie."""

    weight: Term

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return (1 - 2 * graph.has(j, i)) * self.weight.change(graph, i, j)


class DyadStates(Term):
    """The sum of `weight` over the dyads with both ties, with only the upward one, and with only the downward one."""

    weight: Term

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        reverse, upward = graph.has(j, i), (i < j).astype(jnp.int32)
        weight = self.weight.change(graph, jnp.minimum(i, j), jnp.maximum(i, j))
        return weight * jnp.stack([reverse, upward - reverse, 1 - upward - reverse])


def mutual(
    network: Network, same: Any = None, by: Any = None, diff: Any = False, keep: Any = None, levels: Any = None
) -> Block:
    """The number of dyads with both ties: all, those matching on `same`, or their nodes at each level of `by`."""
    if same is not None and by is not None:
        raise FormulaError("Give same or by, not both.")
    if same is not None:
        weight = nodematch(network, same, diff, keep, levels)
        stem = "mutual.same" if flag(diff, "diff") else "mutual"
        weight = weight._replace(names=[stem + name.removeprefix("nodematch") for name in weight.names])
    elif by is not None:
        weight = category("mutual.by", BOTH, network, by, levels=with_keep(levels, keep))
    else:
        weight = edges(network)._replace(names=["mutual"])
    return Block(weight.names, Mutual(weight.term), reciprocal=True)


def asymmetric(network: Network, attr: Any = None, diff: Any = False, keep: Any = None, levels: Any = None) -> Block:
    """The number of dyads with exactly one tie; with `attr`, of those whose nodes share a level."""
    weight = edges(network)._replace(names=[""]) if attr is None else nodematch(network, attr, diff, keep, levels)
    names = ["asymmetric" + name.removeprefix("nodematch") for name in weight.names]
    return Block(names, Asymmetric(weight.term), reciprocal=True)


def dyadcov(network: Network, x: Any, attrname: Any = None) -> Block:
    """A relation's upper triangle, summed over mutual dyads, over those with only i → j for i < j (`utri`), and over
    those with only the reverse (`ltri`). Without direction it equals `edgecov`."""
    name, values = relation_values(network, x, attrname)
    weight = per_dyad(f"dyadcov.{name}", values)
    if not network.directed:
        return weight
    names = [f"dyadcov.{name}.{state}" for state in ("mutual", "utri", "ltri")]
    return Block(names, DyadStates(weight.term), reciprocal=True, covariate=True)


TERMS.update(
    mutual=Entry(mutual, Kind.DIRECTED), asymmetric=Entry(asymmetric, Kind.DIRECTED), dyadcov=Entry(dyadcov, Kind.ANY)
)
