"""Terms made from other terms: offsets, interactions, filters and induced subgraphs."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Bitset, Graph, Node
from bergm_jax.network import Network
from bergm_jax.terms.arguments import check_width, node_set
from bergm_jax.terms.ends import FIRST_MODE, SECOND_MODE
from bergm_jax.terms.subgraph import Filtered, induced, tie_set
from bergm_jax.terms.syntax import Expression
from bergm_jax.terms.term import Block, Term


class Interaction(Term):
    """The products of the changes on one side with those on the other. The left side varies fastest, as in R."""

    left: tuple[Term, ...]
    right: tuple[Term, ...]

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        left, right = (
            jnp.concatenate([term.change(graph, i, j).astype(float) for term in side])
            for side in (self.left, self.right)
        )
        return jnp.outer(right, left).ravel()


def _renamed(block: Block, rename: Callable[[str], str]) -> Block:
    curve = block.curve and block.curve._replace(names=list(map(rename, block.curve.names)))
    return block._replace(names=list(map(rename, block.names)), curve=curve)


def _prefixed(block: Block, prefix: str) -> Block:
    if block.offset:
        return _renamed(block, lambda name: f"offset({prefix}~{name.removeprefix('offset(')}")
    return _renamed(block, lambda name: f"{prefix}~{name}")


def _traits(*each: np.ndarray | None) -> np.ndarray | None:
    given = [traits for traits in each if traits is not None]
    return np.unique(np.column_stack(given), axis=1) if given else None


def offset(block: Block) -> Block:
    return block if block.offset else _renamed(block, "offset({})".format)._replace(offset=True)


def interaction(left: list[Block], right: list[Block]) -> Block:
    blocks = [*left, *right]
    for block in blocks:
        if block.dependent:
            raise FormulaError(
                f"{block.names[0]} depends on other ties, so a product with it is no statistic. To count it on"
                " some ties only, use F(~term, ~filter)."
            )
        if block.offset:
            raise FormulaError("Put offset() around the whole interaction.")
    first, second = ([name for block in side for name in block.names] for side in (left, right))
    check_width(len(first) * len(second))
    return Block(
        [f"{a}:{b}" for b in second for a in first],
        Interaction(tuple(block.term for block in left), tuple(block.term for block in right)),
        dependent=False,
        covariate=any(block.covariate for block in blocks),
        traits=_traits(*(block.traits for block in blocks)),
    )


def filtered(block: Block, prefix: str, allowed: Bitset, traits: np.ndarray | None) -> Block:
    """`block` on the ties in `allowed`, which depends on the nodes' `traits`."""
    term = Filtered(block.term, allowed, allowed)
    return _prefixed(block, prefix)._replace(term=term, traits=_traits(block.traits, traits))


class Subgraph(NamedTuple):
    """The ties among some nodes, or those from one set of nodes to another, as a network of its own."""

    network: Network
    members: np.ndarray
    allowed: Bitset
    sides: np.ndarray  # per node of the whole network, whether it is a tail and whether it is a head
    prefix: str

    @classmethod
    def of(cls, network: Network, attrs: Expression) -> "Subgraph":
        sets = zip(attrs.sides(), (FIRST_MODE, SECOND_MODE), strict=True)
        tails, heads = (node_set(network, side, ends.nodes(network)) for side, ends in sets)
        one_mode = np.array_equal(tails, heads)
        if not one_mode and (tails & heads).any():
            raise FormulaError("The two sets of nodes must be the same, or have no node in common.")
        members = np.concatenate([np.flatnonzero(side) for side in (tails, heads)[one_mode:]])
        if len(members) < 2:
            raise FormulaError(f"{attrs} picks one node, which can have no tie.")
        places, allowed = np.zeros(network.n_nodes, int), np.outer(tails, heads)
        places[members] = np.arange(len(members))
        allowed = allowed if network.directed else allowed | allowed.T
        relations = {name: matrix[members][:, members] for name, matrix in network.relations.items()}
        if not one_mode:
            across = (np.arange(len(members)) < tails.sum())[:, None] & heads[members]
            relations = {name: (matrix * across + (matrix * across).T).tocsr() for name, matrix in relations.items()}
        ties, missing = (places[dyads[allowed[tuple(dyads.T)]]] for dyads in (network.ties, network.missing))
        directed, first_mode = network.directed and one_mode, None if one_mode else int(tails.sum())
        part = Network(network.nodes.iloc[members], ties, missing, directed, first_mode, relations)
        prefix = f"S({','.join(map(str, attrs.arguments))})"
        return cls(part, members, tie_set(allowed, network.directed), np.column_stack([tails, heads]), prefix)

    def lift(self, block: Block) -> Block:
        """A block of the subgraph as one of the whole network."""
        traits = None
        if block.traits is not None:
            traits = np.zeros((len(self.sides), *block.traits.shape[1:]))
            traits[self.members] = block.traits
        term = induced(block.term, self.members, self.network.directed, self.allowed)
        return _prefixed(block, self.prefix)._replace(term=term, traits=_traits(traits, self.sides))
