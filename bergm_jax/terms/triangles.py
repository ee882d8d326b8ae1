"""Triangles, and their transitive and cyclic kinds in directed networks."""

from functools import partial
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Direction, Graph, Neighbours, Node
from bergm_jax.network import Network
from bergm_jax.terms.arguments import factor, flag
from bergm_jax.terms.combinations import WeightedSum
from bergm_jax.terms.dyadic import relation_values
from bergm_jax.terms.partners import TYPES, with_partners
from bergm_jax.terms.subgraph import Filtered, symmetrized, tie_set, within_groups
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term

# A new tie completes one triple for each of its shared partners of these types.
_COMPLETED = {"triangle": ("OTP", "OSP", "ISP", "ITP"), "ttriple": ("OTP", "OSP", "ISP"), "ctriple": ("ITP",)}


class Triples(Term):
    types: tuple[str, ...] = eqx.field(static=True)

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        directions = [TYPES[kind] for kind in (self.types if graph.directed else self.types[:1])]
        return jnp.asarray(sum(graph.count(Neighbours(i, a), Neighbours(j, b)) for a, b in directions))[None]


def triples(name: str, network: Network, attr: Any = None, diff: Any = False, levels: Any = None) -> Block:
    """The number of triangles (transitive or cyclic triples); with `attr`, of those whose nodes share a level."""
    term = Triples(_COMPLETED[name])
    if attr is None:
        return Block([name], term, closure=True)
    groups, diff = factor(network, attr, levels), flag(diff, "diff")
    names = groups.names(name) if diff else [f"{name}.{groups.name}"]
    return Block(names, within_groups(term, groups, network, diff), traits=groups.codes, closure=True)


def closed_ties(
    name: str, kind: str, network: Network, attr: Any = None, diff: Any = False, levels: Any = None
) -> Block:
    """The number of ties i → j with a two-path from i to j (`transitiveties`) or from j to i (`cyclicalties`); with
    `attr`, all three nodes share a level."""
    if flag(diff, "diff"):
        raise FormulaError("It has no diff=TRUE. Write it once for each level, with Label() and levels=.")
    block = with_partners(name, network, kind)
    if attr is None:
        return block
    groups = factor(network, attr, levels)
    term = within_groups(block.term, groups, network)
    return block._replace(names=[f"{name}.{groups.name}"], term=term, traits=groups.codes)


def localtriangle(network: Network, x: Any, attrname: Any = None) -> Block:
    """The number of triangles whose nodes are all neighbours in the symmetric relation `x`."""
    name, near = relation_values(network, x, attrname)
    if not np.isin(near, (0, 1)).all() or (near != near.T).any():
        raise FormulaError(f"Relation {name!r} must be symmetric and hold only 0 and 1.")
    allowed = tie_set(near > 0, network.directed)
    return Block([f"localtriangle.{name}"], Filtered(Triples(_COMPLETED["triangle"]), allowed, allowed), closure=True)


def simmelianties(network: Network) -> Block:
    """The number of ties that lie in a triad with all six ties."""
    dyads = with_partners("simmelianties", network, "OTP")
    return dyads._replace(term=WeightedSum((symmetrized(dyads.term, Direction.MUTUAL, network),), np.array([2.0])))


TERMS["triangle"] = TERMS["triangles"] = Entry(partial(triples, "triangle"), Kind.ONE_MODE, "gwdsp")
TERMS["ttriple"] = TERMS["ttriad"] = Entry(partial(triples, "ttriple"), Kind.DIRECTED, "triangle")
TERMS["ctriple"] = TERMS["ctriad"] = Entry(partial(triples, "ctriple"), Kind.DIRECTED, "triangle")
for _name, _kind in (("transitiveties", "OTP"), ("cyclicalties", "ITP")):
    TERMS[_name] = Entry(partial(closed_ties, _name, _kind), Kind.ONE_MODE, "gwdsp")
TERMS["localtriangle"] = Entry(localtriangle, Kind.ONE_MODE, "gwdsp")
TERMS["simmelianties"] = Entry(simmelianties, Kind.DIRECTED, "transitiveties")
