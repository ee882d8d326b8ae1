"""Homophily within one mode of a bipartite network, whose nodes meet only through the other."""

from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Graph, Neighbours, Node, padded_size
from bergm_jax.graph.xla import read
from bergm_jax.network import Network
from bergm_jax.terms.arguments import check_width, factor, flag, number, per_node, with_keep
from bergm_jax.terms.ends import FIRST_MODE, SECOND_MODE
from bergm_jax.terms.subgraph import ByLevel
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term


class Matches(Term):
    """`increments` is read at each matching pair's shared partners, or else at the number of matches at the centre."""

    codes: Int[np.ndarray, " nodes"]
    centres: Int[np.ndarray, " nodes"] | None  # if partners count only at the level of the new tie's centre
    increments: Float[np.ndarray, "counts 1"]
    by_pair: bool = eqx.field(static=True)
    end: int = eqx.field(static=True)

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        node, centre = (j, i) if self.end else (i, j)
        own = read(self.codes, node)

        def match(k: Node) -> Array:
            return ((read(self.codes, k) == own) & (own >= 0)).astype(jnp.int32)

        def gain(k: Node) -> Array:
            both = Neighbours(k), Neighbours(node)
            shared = graph.count(*both) if self.centres is None else graph.sum(is_like_centre, *both)
            return match(k) * read(self.increments, shared)

        def is_like_centre(k: Node) -> Array:
            return read(self.centres, k) == read(self.centres, centre)

        if self.by_pair:
            return graph.sum(gain, Neighbours(centre))
        return read(self.increments, graph.sum(match, Neighbours(centre)))


def _matches(end: int, network: Network, attr: Any, diff: Any, alpha: Any, beta: Any, by: Any, levels: Any) -> Block:
    alpha, beta = number(alpha, "alpha", 0), number(beta, "beta", 0)
    if max(alpha, beta) != 1:
        raise FormulaError("alpha and beta lie between 0 and 1, and only one of them can be below 1.")
    own, other = (SECOND_MODE, FIRST_MODE) if end else (FIRST_MODE, SECOND_MODE)
    groups, count = factor(network, attr, levels, own.nodes(network)), np.arange(padded_size(network.n_nodes) + 1.0)
    values = (count > 0) * count**alpha if alpha < 1 else (count > 1) * count * np.maximum(count - 1, 0) ** beta / 2
    centres = None if by is None else factor(network, by, None, other.nodes(network))
    codes = None if centres is None else per_node(centres.codes)
    term: Term = Matches(per_node(groups.codes), codes, np.diff(values)[:, None], alpha < 1, end)
    names = [f"{own.prefix}nodematch.{groups.name}"]
    if flag(diff, "diff"):
        names = groups.names(f"{own.prefix}nodematch")
    if centres is not None:
        check_width(len(names) * len(centres.levels))
        names = [f"{name}.{level}" for name in names for level in centres.levels]
        term = ByLevel(term, per_node(centres.indicators()), 1 - end)
    if diff:
        term = ByLevel(term, per_node(groups.indicators()), end)
    return Block(names, term)


def b1nodematch(
    network: Network,
    attr: Any,
    diff: Any = False,
    keep: Any = None,
    beta: Any = 1,
    alpha: Any = 1,
    byb2attr: Any = None,
    levels: Any = None,
) -> Block:
    """The number of two-paths between first-mode nodes of the same level. `alpha` below 1 is a power on each pair's
    number of paths, and `beta` one on each tie's (Bomiriya et al. 2023)."""
    return _matches(0, network, attr, diff, alpha, beta, byb2attr, with_keep(levels, keep))


def b2nodematch(
    network: Network,
    attr: Any,
    diff: Any = False,
    keep: Any = None,
    beta: Any = 1,
    alpha: Any = 1,
    byb1attr: Any = None,
    levels: Any = None,
) -> Block:
    """The same as `b1nodematch`, for the second mode."""
    return _matches(1, network, attr, diff, alpha, beta, byb1attr, with_keep(levels, keep))


TERMS.update({build.__name__: Entry(build, Kind.BIPARTITE, "nodematch") for build in (b1nodematch, b2nodematch)})
