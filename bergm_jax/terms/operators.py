"""Operators that keep a term's statistics apart: offsets, labels, filters, subgraphs and symmetrized networks."""

from collections.abc import Callable
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Bitset, Direction
from bergm_jax.network import Network
from bergm_jax.network.limits import check_by_dyad
from bergm_jax.terms.arguments import choice, scope, select
from bergm_jax.terms.attributes import Reader
from bergm_jax.terms.combinations import Slice, joint_traits
from bergm_jax.terms.ends import FIRST_MODE, SECOND_MODE
from bergm_jax.terms.subgraph import Filtered, induced, symmetrized, tie_set
from bergm_jax.terms.syntax import Expression
from bergm_jax.terms.term import Block, coefficient_names
from bergm_jax.terms.values import AsIs, evaluate
from bergm_jax.terms.vectors import kind, plain

_MAX_RUNS = 32  # of statistics into which offset() may cut a term; the chain computes the term once for each
_POSITIONS = {"(": "{1}({0})", "prepend": "{1}{0}", "append": "{0}{1}", "replace": "{1}"}
_RULES = {"weak": "weak", "strong": "strong", "upper": "upper", "lower": "lower", "max": "weak", "min": "strong"}


def _unmarked(name: str, block: Block) -> str:
    return name.removeprefix("offset(")[:-1] if block.offset else name


def _renamed(block: Block, rename: Callable[[str], str]) -> Block:
    """An offset's mark stays outermost."""

    def marked(name: str) -> str:
        return ("offset({})" if block.offset else "{}").format(rename(_unmarked(name, block)))

    curve = block.curve and block.curve._replace(names=list(map(marked, block.curve.names)))
    return block._replace(names=list(map(marked, block.names)), curve=curve)


def _prefixed(block: Block, prefix: str) -> Block:
    return _renamed(block, lambda name: f"{prefix}~{name}")


def offsets(blocks: list[Block], which: Any) -> list[list[Block]]:
    """Each block in pieces, of which those with the coefficients that `which` picks are offsets."""
    names = [name for block in blocks for name in coefficient_names(block)]
    try:
        picked = np.isin(np.arange(len(names)), select(which, names, "the term"))
    except FormulaError:
        raise FormulaError(
            f"which must pick some of its {len(names)} coefficients, by position or with TRUE and FALSE."
            " Give their values to the model, with offset=."
        ) from None
    ends = np.cumsum([len(coefficient_names(block)) for block in blocks])
    return [_pieces(block, own) for block, own in zip(blocks, np.split(picked, ends[:-1]), strict=True)]


def _pieces(block: Block, picked: np.ndarray) -> list[Block]:
    runs = [(is_offset, list(places)) for is_offset, places in groupby(range(len(picked)), picked.__getitem__)]
    if len(runs) > 1 and block.curve is not None:
        raise FormulaError("A curved term is an offset as a whole or not at all. To hold its decay, write fixed=TRUE.")
    if len(runs) > _MAX_RUNS:
        raise FormulaError(f"which cuts the term into more than {_MAX_RUNS} pieces. Write it twice, with levels=.")
    pieces = []
    for is_offset, places in runs:
        piece = block if len(runs) == 1 else _slice(block, places[0], places[-1] + 1)
        is_new = is_offset and not piece.offset
        pieces.append(_renamed(piece, "offset({})".format)._replace(offset=True) if is_new else piece)
    return pieces


def _slice(block: Block, start: int, stop: int) -> Block:
    empty = np.broadcast_to(block.empty, len(block.names))[start:stop]
    return block._replace(names=block.names[start:stop], term=Slice(block.term, start, stop), empty=empty)


def labelled(blocks: list[Block], label: Any, pos: Any) -> list[Block]:
    """R's `Label`. A name that is to be replaced by NA stays."""
    pattern, is_curved = _POSITIONS[choice(pos, "pos", _POSITIONS)], any(block.curve for block in blocks)
    names = list(dict.fromkeys(_unmarked(x, block) for block in blocks for x in block.names + coefficient_names(block)))
    if isinstance(label, Expression):
        label, pattern = evaluate(label.arguments[-1], scope(dict.fromkeys((".", ".x"), np.array(names)))), "{1}"
    elif is_curved and (not isinstance(label, str) or pattern == "{1}"):
        raise FormulaError("A curved term takes one label, which is added to its names.")
    if label is None or isinstance(label, tuple) or kind(label) != "text" or np.size(label) not in (1, len(names)):
        raise FormulaError(f"label must be text: one for all {len(names)} statistics, or one for each.")
    labels = np.resize(plain(label), len(names))
    labels = np.where(pd.isna(labels), names if pattern == "{1}" else "NA", labels)
    new = {name: pattern.format(name, own) for name, own in zip(names, labels, strict=True)}
    return [_renamed(block, new.__getitem__)._replace(sources=(*block.names, *block.sources)) for block in blocks]


def filtered(block: Block, prefix: str, allowed: Bitset, traits: np.ndarray | None) -> Block:
    """`block` on the ties in `allowed`, which depends on the nodes' `traits`."""
    term = Filtered(block.term, allowed, allowed)
    return _prefixed(block, prefix)._replace(term=term, traits=joint_traits(block.traits, traits))


def _node_set(network: Network, expression: Expression, among: np.ndarray) -> np.ndarray:
    """The nodes `among` some that an expression picks: it is true for them, or gives their positions."""
    reader, nodes = Reader(network, among), np.flatnonzero(among)
    given = evaluate(expression, reader)
    given = reader(given) if isinstance(given, str) else given.values if isinstance(given, AsIs) else given
    if given is None or isinstance(given, tuple) or kind(given) == "text":
        raise FormulaError(f"{expression} must be TRUE or FALSE for each node, as ~Grade > 9 is.")
    if len(given := plain(given).ravel()) in (len(nodes), len(among)):
        given = reader.complete(given, expression)
        if kind(given) == "number" and len(np.unique(given)) < len(given):
            raise FormulaError(f"Numbers pick nodes by position. To pick by value, compare: ~{expression} == 1.")
    if not np.any(given):
        raise FormulaError(f"{expression} picks no node.")
    # The second mode's positions follow the first's. To drop nodes, R also lets them be counted from 1.
    if kind(given) == "number" and (np.abs(given[given != 0]) > nodes[0]).all():
        given = given - np.sign(given) * nodes[0]
    elif kind(given) == "number" and (given > 0).any():
        raise FormulaError(f"The nodes of the second mode have the positions {nodes[0] + 1} to {nodes[-1] + 1}.")
    return nodes[select(given, list(map(str, nodes)), "the nodes")]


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
        picked = [_node_set(network, side, ends.nodes(network)) for side, ends in sets]
        tails, heads = (np.isin(np.arange(network.n_nodes), side) for side in picked)
        one_mode = np.array_equal(tails, heads)
        if not one_mode and (tails & heads).any():
            raise FormulaError("The two sets of nodes must be the same, or have no node in common.")
        members = np.concatenate(picked[one_mode:])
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
        prefix = f"S({','.join(dict.fromkeys(map(str, attrs.arguments)))})"
        return cls(part, members, tie_set(allowed, network.directed), np.column_stack([tails, heads]), prefix)

    def lift(self, block: Block) -> Block:
        """A block of the subgraph as one of the whole network."""
        traits = None
        if block.traits is not None:
            traits = np.zeros((len(self.sides), *block.traits.shape[1:]))
            traits[self.members] = block.traits
        term = induced(block.term, self.members, self.network.directed, self.allowed)
        return _prefixed(block, self.prefix)._replace(term=term, traits=joint_traits(traits, self.sides))


class Symmetrization(NamedTuple):
    """A directed network read as undirected. Relations are read above their diagonal, as in R."""

    network: Network
    rule: str

    @classmethod
    def of(cls, network: Network, rule: Any) -> "Symmetrization":
        from scipy.sparse import triu

        if not network.directed:
            raise FormulaError("It is for directed networks.")
        rule, upward = _RULES[choice(rule, "rule", _RULES)], np.less(*network.ties.T)
        if rule in ("upper", "lower"):
            check_by_dyad(network, "It")
            ties = network.ties[upward == (rule == "upper")]
        else:
            dyads, arcs = np.unique(np.sort(network.ties), axis=0, return_counts=True)
            ties = dyads[arcs > (rule == "strong")]
        relations = {name: (triu(matrix) + triu(matrix).T).tocsr() for name, matrix in network.relations.items()}
        return cls(Network(network.nodes, ties, ties[:0], False, None, relations), rule)

    def lift(self, block: Block) -> Block:
        """A block of the undirected network as one of the directed one."""
        block, nodes = _prefixed(block, f"Symmetrize({self.rule})"), np.arange(self.network.n_nodes)
        if self.rule in ("upper", "lower"):
            read = nodes[:, None] < nodes if self.rule == "upper" else nodes[:, None] > nodes
            return block._replace(term=induced(block.term, nodes, False, tie_set(read, True)), traits=nodes)
        term = symmetrized(block.term, Direction.EITHER if self.rule == "weak" else Direction.MUTUAL, self.network)
        return block._replace(term=term, dependent=True, reciprocal=not block.dependent)
