"""Terms that sum a function of each node's degree."""

from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from bergm_jax.errors import FormulaError
from bergm_jax.graph import Direction, Graph, Neighbours, Node, padded_size
from bergm_jax.graph.xla import read
from bergm_jax.network import Network
from bergm_jax.terms.arguments import Factor, check_width, counts, factor, flag, number, per_node
from bergm_jax.terms.attributes import LARGEST_CHANGE
from bergm_jax.terms.ends import BOTH, EVERY_END, FIRST_MODE, RECEIVER, SECOND_MODE, SENDER, Ends
from bergm_jax.terms.geometric import curved, fixed_decay, geometric_weights
from bergm_jax.terms.subgraph import within_groups
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term
from bergm_jax.terms.vectors import label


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


class IsolatedTies(Term):
    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        def spoiled(node: Node) -> Array:
            def pendant() -> Array:
                return graph.sum(lambda k: (graph.degree(k) == 1).astype(jnp.int32), Neighbours(node))

            return lax.cond(graph.degree(node) == 1, pendant, lambda: jnp.int32(0))

        return ((graph.degree(i) + graph.degree(j) == 0).astype(jnp.int32) - spoiled(i) - spoiled(j))[None]


def _degrees(network: Network) -> np.ndarray:
    return np.arange(padded_size(network.n_nodes) + 1.0)[:, None]


def _largest(ends: Ends, network: Network) -> int:
    as_tail, as_head = (np.bincount(end, minlength=network.n_nodes) for end in network.ties.T)
    return int(ends.combine(as_tail, as_head).max())  # type: ignore[arg-type]


def increments(values: np.ndarray, ends: Ends, network: Network) -> np.ndarray:
    """The steps of a function of the degree, from its `values` at degrees 0, 1, ..."""
    if not (np.abs(values[: _largest(ends, network) + 2]) < LARGEST_CHANGE).all():
        raise FormulaError("It is too large to compute at this network's degrees. Use gwdegree or one of its kin.")
    return np.diff(np.nan_to_num(values.astype(float)).clip(-LARGEST_CHANGE, LARGEST_CHANGE), axis=0)


def _sum(names: list[str], values: np.ndarray, ends: Ends, network: Network, by: Factor | None = None) -> Block:
    """The sum over nodes of `values[degree]`, for each level of `by` apart."""
    check_width(len(names))
    indicators = None if by is None else per_node(by.indicators())
    sizes = ends.nodes(network).sum() if indicators is None else indicators.sum(0)
    term = DegreeSum(increments(values, ends, network), indicators, ends.combine)
    return Block(names, term, empty=np.outer(sizes, values[0]).ravel())


def _by_attribute(
    stems: list[str], values: np.ndarray, ends: Ends, network: Network, by: Any, levels: Any, separator: str = "."
) -> Block:
    if by is None:
        return _sum(stems, values, ends, network)
    groups = factor(network, by, levels, ends.nodes(network))
    check_width(len(stems) * len(groups.levels))
    names = [f"{stem}.{groups.name}{separator}{level}" for level in groups.levels for stem in stems]
    return _sum(names, values, ends, network, groups)


def _among_equals(stems: list[str], values: np.ndarray, ends: Ends, network: Network, by: Any, levels: Any) -> Block:
    groups = factor(network, by, levels)
    block = _sum([f"{stem}.{groups.name}" for stem in stems], values, ends, network)
    return block._replace(term=within_groups(block.term, groups, network))


def _homophilous(stems: list[str], values: np.ndarray, ends: Ends, network: Network, by: Any, levels: Any) -> Block:
    if levels is not None:
        raise FormulaError("levels cannot be combined with homophily=TRUE.")
    return _among_equals([f"{stem}.homophily" for stem in stems], values, ends, network, by, None)


def degree(ends: Ends, network: Network, d: Any, by: Any = None, homophily: Any = False, levels: Any = None) -> Block:
    """The number of nodes with each degree in `d`: at each level of `by` apart, or with `homophily`, counting only
    the ties within a level."""
    wanted = counts(d, "d")
    values = _degrees(network) == wanted
    if by is None:
        return _sum([f"{ends.prefix}degree{label(k)}" for k in wanted], values, ends, network)
    build = _homophilous if flag(homophily, "homophily") else _by_attribute
    return build([f"{ends.prefix}deg{label(k)}" for k in wanted], values, ends, network, by, levels)


def degrange(
    ends: Ends,
    network: Network,
    from_: Any,
    to: Any = np.inf,
    by: Any = None,
    homophily: Any = False,
    levels: Any = None,
) -> Block:
    """The number of nodes whose degree is at least `from` and less than `to`. `by` is as for `degree`."""
    lows, highs = counts(from_, "from"), counts(to, "to")
    if (len(lows) != len(highs) and min(len(lows), len(highs)) > 1) or (lows >= highs).any():
        raise FormulaError("Give one value of to, or one for each value of from, and each larger than from.")
    ranges = [label(low) + (f"to{label(high)}" if high < np.inf else "+") for low, high in np.broadcast(lows, highs)]
    stems, degrees = [f"{ends.prefix}deg{each}" for each in ranges], _degrees(network)
    values = (lows <= degrees) & (degrees < highs)
    if by is not None and flag(homophily, "homophily"):
        return _homophilous(stems, values, ends, network, by, levels)
    return _by_attribute(stems, values, ends, network, by, levels, separator="")


def mindegree(ends: Ends, network: Network, d: Any) -> Block:
    """The number of nodes with at least each degree in `d`."""
    wanted = counts(d, "d")
    return _sum([f"{ends.prefix}mindeg{label(k)}" for k in wanted], _degrees(network) >= wanted, ends, network)


def concurrent(ends: Ends, network: Network, by: Any = None, levels: Any = None) -> Block:
    """The number of nodes with two ties or more, at each level of `by` apart."""
    return _by_attribute([f"{ends.prefix}concurrent"], _degrees(network) >= 2, ends, network, by, levels, separator="")


def concurrentties(network: Network, by: Any = None, levels: Any = None) -> Block:
    """The sum over nodes of their ties beyond the first, at each level of `by` apart."""
    return _by_attribute(["concurrentties"], np.maximum(_degrees(network) - 1, 0), BOTH, network, by, levels, "")


def popularity(ends: Ends, network: Network) -> Block:
    """The sum over nodes of the degree to the power 1.5."""
    return _sum([f"{ends.prefix}degree1.5"], _degrees(network) ** 1.5, ends, network)


def star_counts(sizes: np.ndarray, network: Network) -> np.ndarray:
    """For each degree, the number of a node's stars with each number of ties in `sizes`."""
    if sizes.max() >= network.n_nodes:
        raise FormulaError(f"A network of {network.n_nodes} nodes has no star with {label(sizes.max())} ties.")
    ranks, degrees = np.arange(sizes.max()), _degrees(network)
    with np.errstate(all="ignore"):
        return np.cumprod(np.maximum(degrees - ranks, 0) / (ranks + 1), axis=1)[:, sizes.astype(int) - 1].round()


def star(ends: Ends, network: Network, k: Any, attr: Any = None, levels: Any = None) -> Block:
    """The number of stars with `k` ties; with `attr`, of those whose nodes all share a level."""
    values = star_counts(sizes := counts(k, "k", least=1), network)
    stems = [f"{ends.prefix or 'k'}star{label(size)}" for size in sizes]
    if attr is None:
        return _sum(stems, values, ends, network)
    return _among_equals(stems, values, ends, network, attr, levels)


def altkstar(network: Network, lambda_: Any, fixed: Any = False) -> Block:
    """Alternating k-stars (Snijders et al. 2006). Beside `edges`, it is the same model as `gwdegree(log(lambda))`.
    Without `fixed=TRUE` the logarithm of `lambda` is estimated, as `altkstar.decay`."""
    if not flag(fixed, "fixed"):
        return _curved_stars(network, np.log(number(lambda_, "To be estimated, lambda", 1)))
    weight, degrees = np.float64(number(lambda_, "lambda", 1e-6)), _degrees(network)
    # What a node adds as its degree rises from d is λ(1 − (1 − 1/λ)^d).
    with np.errstate(all="ignore"):
        steps = (
            geometric_weights(degrees, np.log(weight)) if weight >= 1 else weight * (1 - (1 - 1 / weight) ** degrees)
        )
        values = np.cumsum(np.pad(steps[:-1], ((1, 0), (0, 0))), axis=0)
    return _sum([f"altkstar.{label(weight)}"], values, BOTH, network)


def _curved_stars(network: Network, decay: float) -> Block:
    """A tie that joins d others at a node adds the geometric weight of d, so the statistics count such ties by d."""
    others, most = _degrees(network), network.n_nodes - 2
    names, steps, curve = curved("altkstar", "altkstar", others, decay, None, most, _largest(BOTH, network))
    names = [f"altkstar#{k + 2}+" for k in range(len(names))]
    return _sum(names, np.cumsum(steps, axis=0) - steps, BOTH, network)._replace(curve=curve)


def gwdegree(
    ends: Ends,
    network: Network,
    decay: Any = None,
    fixed: Any = False,
    attr: Any = None,
    cutoff: Any = None,
    levels: Any = None,
) -> Block:
    """Geometrically weighted degree: each further tie of a node counts for less. Without `fixed=TRUE` the decay is
    estimated."""
    if (held := fixed_decay(decay, fixed)) is None:
        if attr is not None:
            raise FormulaError("With attr the decay cannot be estimated. Give one, as in (0.5, fixed=TRUE).")
        name, most = f"gw{ends.prefix}degree", int((~ends.nodes(network)).sum()) or network.n_nodes - 1
        names, values, curve = curved(name, name, _degrees(network), decay, cutoff, most, _largest(ends, network))
        return _sum(names, values, ends, network)._replace(curve=curve)
    decay, values = held, geometric_weights(_degrees(network), held)
    if attr is None:
        return _sum([f"gw{ends.prefix}deg.fixed.{label(decay)}"], values, ends, network)
    return _by_attribute([f"gw{ends.prefix}deg{label(decay)}"], values, ends, network, attr, levels)


def isolates(network: Network) -> Block:
    """The number of nodes with no tie."""
    return Block(["isolates"], Isolates(), empty=network.n_nodes)


def isolatededges(network: Network) -> Block:
    """The number of ties whose ends have no other tie."""
    return Block(["isolatededges"], IsolatedTies())


_FAMILIES: list[tuple[str, Callable[..., Block], tuple[Ends, ...]]] = [
    ("{}degree", degree, EVERY_END),
    ("{}degrange", degrange, EVERY_END),
    ("{}mindegree", mindegree, (FIRST_MODE, SECOND_MODE)),
    ("{}concurrent", concurrent, (BOTH, FIRST_MODE, SECOND_MODE)),
    ("{}degree1.5", popularity, (BOTH, SENDER, RECEIVER)),
    ("gw{}degree", gwdegree, EVERY_END),
]
for _pattern, _family, _variants in _FAMILIES:
    _directed = f"{_pattern.format('i')} or {_pattern.format('o')}" if SENDER in _variants else "idegrange or odegrange"
    _symmetric = _pattern.format("") if BOTH in _variants else "degrange"
    for _ends in _variants:
        _instead = _directed if _ends is BOTH else _symmetric
        TERMS[_pattern.format(_ends.prefix)] = Entry(partial(_family, _ends), _ends.kinds, _instead)
for _ends in EVERY_END:
    TERMS[f"{_ends.prefix or 'k'}star"] = Entry(
        partial(star, _ends), _ends.kinds, "istar or ostar" if _ends is BOTH else "kstar"
    )
TERMS.update(
    altkstar=Entry(altkstar, Kind.SYMMETRIC, "gwidegree or gwodegree"),
    concurrentties=Entry(concurrentties, Kind.SYMMETRIC),
    isolates=Entry(isolates, Kind.ANY),
    isolatededges=Entry(isolatededges, Kind.SYMMETRIC),
)
