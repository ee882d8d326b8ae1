"""Terms that sum a function of each node's degree."""

from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Direction, Graph, Node, padded_size
from bergm_jax.graph.xla import read
from bergm_jax.network import Network
from bergm_jax.terms.arguments import Factor, check_width, counts, factor, flag, label, per_node
from bergm_jax.terms.ends import BOTH, FIRST_MODE, RECEIVER, SECOND_MODE, SENDER, Ends
from bergm_jax.terms.geometric import curved, fixed_decay, geometric_weights
from bergm_jax.terms.subgraph import within_groups
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term


class DegreeSum(Term):
    """Row d of `increments` is what a node adds when its degree rises from d."""

    increments: Float[np.ndarray, "degrees statistics"]
    indicators: Float[np.ndarray, "nodes levels"] | None
    combine: Callable[[Array, Array], Array] = eqx.field(static=True)

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        def at(node: Node, direction: Direction) -> Array:
            increment = read(self.increments, graph.degree(node, direction))
            return increment if self.indicators is None else jnp.outer(read(self.indicators, node), increment).ravel()

        return self.combine(at(i, Direction.OUT), at(j, Direction.IN))


class Isolates(Term):
    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        def alone(node: Node) -> Array:
            return (graph.degree(node, Direction.OUT) + graph.degree(node, Direction.IN) == 0).astype(jnp.int32)

        return -(alone(i) + alone(j))[None]


def _degrees(network: Network) -> np.ndarray:
    return np.arange(padded_size(network.n_nodes) + 1.0)[:, None]


def _sum(names: list[str], values: np.ndarray, ends: Ends, network: Network, by: Factor | None = None) -> Block:
    """The sum over nodes of `values[degree]`, for each level of `by` apart."""
    check_width(len(names))
    indicators = None if by is None else per_node(by.indicators())
    sizes = ends.nodes(network).sum() if indicators is None else indicators.sum(0)
    term = DegreeSum(np.diff(values.astype(float), axis=0), indicators, ends.combine)
    return Block(names, term, empty=np.outer(sizes, values[0]).ravel())


def _by_attribute(
    stems: list[str], values: np.ndarray, ends: Ends, network: Network, by: Any, levels: Any, separator: str = "."
) -> Block:
    groups = factor(network, by, levels, ends.nodes(network))
    names = [f"{stem}.{groups.name}{separator}{level}" for level in groups.levels for stem in stems]
    return _sum(names, values, ends, network, groups)


def _among_equals(stems: list[str], values: np.ndarray, ends: Ends, network: Network, by: Any, levels: Any) -> Block:
    groups = factor(network, by, levels)
    block = _sum([f"{stem}.{groups.name}" for stem in stems], values, ends, network)
    return block._replace(term=within_groups(block.term, groups, network.directed))


def _homophilous(stems: list[str], values: np.ndarray, ends: Ends, network: Network, by: Any, levels: Any) -> Block:
    if levels is not None:
        raise FormulaError("levels cannot be combined with homophily=TRUE.")
    return _among_equals([f"{stem}.homophily" for stem in stems], values, ends, network, by, None)


def degree(ends: Ends, network: Network, d: Any, by: Any = None, homophily: Any = False, levels: Any = None) -> Block:
    """The number of nodes with each degree in `d`."""
    wanted = counts(d, "d")
    values = _degrees(network) == wanted
    if by is None:
        return _sum([f"{ends.prefix}degree{label(k)}" for k in wanted], values, ends, network)
    build = _homophilous if flag(homophily, "homophily") else _by_attribute
    return build([f"{ends.prefix}deg{label(k)}" for k in wanted], values, ends, network, by, levels)


def star(name: str, ends: Ends, network: Network, k: Any, attr: Any = None, levels: Any = None) -> Block:
    """The number of stars with `k` ties; with `attr`, of those whose nodes all share a level."""
    sizes, degrees = counts(k, "k", least=1), _degrees(network)
    if sizes.max() >= network.n_nodes:
        raise FormulaError(f"A network of {network.n_nodes} nodes has no star with {label(sizes.max())} ties.")
    ranks = np.arange(sizes.max())
    with np.errstate(over="ignore"):
        values = np.cumprod(np.maximum(degrees - ranks, 0) / (ranks + 1), axis=1)[:, sizes.astype(int) - 1].round()
    stems = [f"{name}{label(size)}" for size in sizes]
    if attr is None:
        return _sum(stems, values, ends, network)
    return _among_equals(stems, values, ends, network, attr, levels)


def gwdegree(
    ends: Ends,
    network: Network,
    decay: Any = None,
    fixed: Any = False,
    attr: Any = None,
    cutoff: Any = None,
    levels: Any = None,
) -> Block:
    """Geometrically weighted degree: each further tie of a node counts for less."""
    if (held := fixed_decay(decay, fixed)) is None:
        if attr is not None:
            raise FormulaError("With attr the decay cannot be estimated. Give one, as in (0.5, fixed=TRUE).")
        name, most = f"gw{ends.prefix}degree", int((~ends.nodes(network)).sum()) or network.n_nodes - 1
        largest = ends.combine(*(np.bincount(end, minlength=network.n_nodes) for end in network.ties.T)).max()
        names, values, curve = curved(name, name, _degrees(network), decay, cutoff, most, int(largest))
        return _sum(names, values, ends, network)._replace(curve=curve)
    decay, values = held, geometric_weights(_degrees(network), held)
    if attr is None:
        return _sum([f"gw{ends.prefix}deg.fixed.{label(decay)}"], values, ends, network)
    return _by_attribute([f"gw{ends.prefix}deg{label(decay)}"], values, ends, network, attr, levels)


def isolates(network: Network) -> Block:
    """The number of nodes with no tie."""
    return Block(["isolates"], Isolates(), empty=network.n_nodes)


TERMS["isolates"] = Entry(isolates, Kind.ANY)
for _ends in (BOTH, SENDER, RECEIVER, FIRST_MODE, SECOND_MODE):
    _star = f"{_ends.prefix or 'k'}star"
    for _name, _build, _symmetric, _directed in (
        (f"{_ends.prefix}degree", partial(degree, _ends), "degree", "idegree or odegree"),
        (f"gw{_ends.prefix}degree", partial(gwdegree, _ends), "gwdegree", "gwidegree or gwodegree"),
        (_star, partial(star, _star, _ends), "kstar", "istar or ostar"),
    ):
        TERMS[_name] = Entry(_build, _ends.kinds, _directed if _ends is BOTH else _symmetric)
