"""Dyad-independent terms: the change depends on the two nodes alone."""

from collections.abc import Callable
from functools import cache, partial
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bergm_jax.errors import FormulaError, suggest
from bergm_jax.graph import Graph, Node, padded_size
from bergm_jax.graph.xla import read
from bergm_jax.network import Network
from bergm_jax.network.limits import check_by_dyad
from bergm_jax.terms.arguments import (
    Factor,
    choice,
    factor,
    flag,
    number,
    of_values,
    per_node,
    select,
    with_base,
    with_keep,
)
from bergm_jax.terms.attributes import LARGEST_CHANGE, numeric, one_numeric
from bergm_jax.terms.ends import BOTH, EVERY_END, FIRST_MODE, RECEIVER, SECOND_MODE, SENDER, Ends
from bergm_jax.terms.term import TERMS, Bare, Block, Entry, Kind, Term
from bergm_jax.terms.vectors import label


class Constant(Term):
    value: Float[np.ndarray, " 1"]

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return jnp.asarray(self.value)


class NodePair(Term):
    """A function of the traits of the tie's two ends."""

    traits: Float[np.ndarray, "nodes traits"]
    combine: Callable[..., Array] = eqx.field(static=True)
    parameters: tuple[np.ndarray, ...] = ()

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return self.combine(read(self.traits, i), read(self.traits, j), *self.parameters)


class DyadCovariate(Term):
    values: Float[np.ndarray, "nodes nodes 1"]

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        return read(self.values, i, j)


def _pair(
    names: list[str], traits: np.ndarray, combine: Callable[..., Array], *parameters: Any, covariate: bool = False
) -> Block:
    traits = traits.reshape(len(traits), -1)
    term = NodePair(per_node(traits), combine, tuple(map(np.asarray, parameters)))
    return Block(names, term, dependent=False, covariate=covariate, traits=traits)


def _same(a: Array, b: Array) -> Array:
    return (a == b) & (a >= 0)


def _difference(action: str, a: Array, b: Array, power: Array | None = None) -> Array:
    return _SIGN_ACTIONS[action](a - b) if power is None else _SIGN_ACTIONS[action](a - b) ** power


def _square(action: str, a: Array, b: Array) -> Array:
    return jnp.square(_difference(action, a, b))


def _sign(action: str, a: Array, b: Array) -> Array:
    return jnp.sign(_difference(action, a, b))


def _ends_if_same(a: Array, b: Array) -> Array:
    return _same(a[0], b[0]) * (a[1:] + b[1:])


def _within_reach(a: Array, b: Array) -> Array:
    return (a[:1] <= b[1:]) & (b[:1] <= a[1:])


_SIGN_ACTIONS: dict[str, Callable[[Array], Array]] = {
    "identity": jnp.positive,
    "abs": jnp.abs,
    "posonly": lambda x: jnp.maximum(x, 0),
    "negonly": lambda x: jnp.minimum(x, 0),
}
_FROM_TAIL = {"t-h": 1, "tail-head": 1, "b1-b2": 1, "h-t": -1, "head-tail": -1, "b2-b1": -1}
# A compiled program is reused only for the very same function.
_with_action = cache(partial)


def edges(network: Network) -> Block:
    """The number of ties."""
    return Block(["edges"], Constant(np.ones(1)), dependent=False)


def density(network: Network) -> Block:
    """The share of dyads that are tied."""
    return Block(["density"], Constant(np.array([1 / network.n_dyads])), dependent=False, covariate=True)


def meandeg(network: Network) -> Block:
    """The mean degree; with direction, the mean out-degree."""
    ends = 1 if network.directed else 2
    return Block(["meandeg"], Constant(np.array([ends / network.n_nodes])), dependent=False, covariate=True)


def covariate(name: str, ends: Ends, network: Network, attr: Any) -> Block:
    """The sum of a numeric attribute over the ends of all ties."""
    names, values = numeric(network, attr, ends.nodes(network))
    return _pair([f"{name}.{each}" for each in names], values, ends.combine, covariate=True)


def category(name: str, ends: Ends, network: Network, attr: Any, base: Any = None, levels: Any = -1) -> Block:
    """The number of tie ends at nodes of each level but the first."""
    groups = factor(network, attr, with_base(levels, base), ends.nodes(network))
    return _pair(groups.names(name), groups.indicators(), ends.combine)


def _actors(name: str, ends: Ends, network: Network, nodes: Any) -> Factor:
    """Some nodes, each as a level of its own."""
    among = np.flatnonzero(ends.nodes(network))
    ids = list(map(label, network.nodes.index[among]))
    kept = among[select(of_values(nodes, among + 1.0, among + 1.0), ids, "the nodes")]
    codes = np.full(network.n_nodes, -1)
    codes[kept] = np.arange(len(kept))
    return Factor(name, [f"{name}{node + 1}" for node in kept], codes)


def activity(name: str, ends: Ends, network: Network, base: Any = None, nodes: Any = -1) -> Block:
    """The out-degree or in-degree of each node but the first."""
    actors = _actors(name, ends, network, with_base(nodes, base))
    return _pair(actors.levels, actors.indicators(), ends.combine)


def mode_activity(name: str, ends: Ends, network: Network, nodes: Any = -1, *, base: Any = None) -> Block:
    """The degree of each node of one mode but the first."""
    return activity(name, ends, network, base, nodes)


def sociality(network: Network, attr: Any = None, base: Any = None, levels: Any = None, nodes: Any = -1) -> Block:
    """The degree of each node but the first; with `attr`, counting only the ties within a level."""
    if attr is None:
        if levels is not None:
            raise FormulaError("levels are those of attr. To pick nodes, use nodes.")
        return activity("sociality", BOTH, network, base, nodes)
    actors, groups = _actors("sociality", BOTH, network, with_base(nodes, base)), factor(network, attr, levels)
    traits = np.column_stack([groups.codes, actors.indicators()])
    return _pair([f"{name}.{groups.name}" for name in actors.levels], traits, _ends_if_same)


def nodematch(network: Network, attr: Any, diff: Any = False, keep: Any = None, levels: Any = None) -> Block:
    """The number of ties between nodes of the same level; with `diff`, one count for each level."""
    groups = factor(network, attr, with_keep(levels, keep))
    if flag(diff, "diff"):
        return _pair(groups.names("nodematch"), groups.indicators(), jnp.multiply)
    return _pair([f"nodematch.{groups.name}"], groups.codes, _same)


def _powers(names: list[str], values: np.ndarray, action: str, power: float) -> Block:
    if power * np.log(max(np.ptp(values, axis=0).max(), 1)) > np.log(LARGEST_CHANGE):
        raise FormulaError("The differences are too large at that power. Rescale the attribute, as in ~x/1000.")
    # Centring keeps small differences between large values, such as dates, in single precision.
    values = values - np.median(values, axis=0).round()
    parameters = () if power in (1, 2) else (power,)
    combine = _with_action(_square if power == 2 else _difference, action)
    return _pair(names, values, combine, *parameters, covariate=True)


def absdiff(network: Network, attr: Any, pow: Any = 1) -> Block:
    """The sum over ties of the absolute difference in a numeric attribute, to the power `pow`."""
    (names, values), power = numeric(network, attr), number(pow, "pow", 0)
    return _powers([f"absdiff{label(power) * (power != 1)}.{name}" for name in names], values, "abs", power)


def diff(network: Network, attr: Any, pow: Any = 1, dir: Any = "t-h", sign_action: Any = "identity") -> Block:
    """The sum over ties of tail minus head (`dir="h-t"` for the reverse) to the power `pow`, or of its sign if that
    is 0. `sign.action` comes first: "identity", "abs", "posonly" or "negonly". Without direction it must be "abs"."""
    (name, values), power = one_numeric(network, attr), number(pow, "pow", 0)
    dir, action = choice(dir, "dir", _FROM_TAIL), choice(sign_action, "sign.action", _SIGN_ACTIONS)
    if Kind.of(network) == Kind.UNDIRECTED and action != "abs":
        raise FormulaError("Without direction a tie has no tail and head. Use absdiff, or sign.action='abs'.")
    if power % 1 and action in ("identity", "negonly"):
        raise FormulaError("A negative difference has no fractional power. Use sign.action='abs' or 'posonly'.")
    parts = [f"diff{label(power) * (power != 1)}", action * (action != "identity"), dir * (action != "abs"), name]
    names, values = [".".join(filter(None, parts))], _FROM_TAIL[dir] * values
    if power == 0:
        return _pair(names, np.unique(values, return_inverse=True)[1], _with_action(_sign, action))
    return _powers(names, values, action, power)


def smalldiff(network: Network, attr: Any, cutoff: Any) -> Block:
    """The number of ties whose ends differ in a numeric attribute by `cutoff` or less."""
    (name, values), cutoff = one_numeric(network, attr), number(cutoff, "cutoff", 0)
    # Ranks are compared, so that single precision draws the line where double precision does.
    seen, ranks = np.unique(values, return_inverse=True)
    reach = np.array([np.searchsorted(seen - value, cutoff, "right") - 1 for value in seen])
    return _pair([f"smalldiff.{name}{label(cutoff)}"], np.column_stack([ranks, reach[ranks]]), _within_reach)


def relation(network: Network, name: Any) -> np.ndarray:
    if not isinstance(name, str) or name not in network.relations:
        raise FormulaError(
            f"The network has no relation {name!r}. {suggest(name, network.relations)}"
            " Attach one with relations={name: ties or matrix} when reading the network."
        )
    check_by_dyad(network, "It")
    return network.relations[name].toarray()


def relation_values(network: Network, x: Any, attrname: Any) -> tuple[str, np.ndarray]:
    """R's name for the relation `x` or its edge attribute `attrname`, and the values.

    As in R, `attrname` merely labels a matrix. A relation of zeros and ones could be a network that lacks the
    attribute, so it is not taken for one.
    """
    values = relation(network, x)
    if attrname is None:
        return x, values
    own = [name.removeprefix(f"{x}.") for name in network.relations if name.startswith(f"{x}.")]
    if isinstance(attrname, str) and attrname in own:
        return attrname if isinstance(x, Bare) else f"{x}.{attrname}", relation(network, f"{x}.{attrname}")
    if not isinstance(attrname, str) or own or np.isin(values, (0, 1)).all():
        raise FormulaError(
            f"Relation {x!r} has no numeric edge attribute {attrname!r}. {suggest(attrname, own)}"
            " To count its ties, leave the attribute out."
        )
    return attrname, values


def per_dyad(name: str, values: np.ndarray) -> Block:
    term = DyadCovariate(np.pad(values, (0, padded_size(len(values)) - len(values)))[..., None])
    return Block([name], term, dependent=False, covariate=True, traits=np.arange(len(values)))


def edgecov(network: Network, x: Any, attrname: Any = None) -> Block:
    """The sum over ties of a dyadic covariate: one of the network's `relations`, or its edge attribute `attrname`."""
    name, values = relation_values(network, x, attrname)
    return per_dyad(f"edgecov.{name}", values)


def hamming(network: Network, x: Any) -> Block:
    """The number of dyads on which the network differs from the relation `x`."""
    tied = relation(network, x) != 0
    np.fill_diagonal(tied, False)
    empty = tied[: network.first_mode, network.first_mode :].sum() if network.first_mode else tied.sum()
    empty = empty / 2 if Kind.of(network) == Kind.UNDIRECTED else empty
    return per_dyad(f"hamming.{x}", 1.0 - 2 * tied)._replace(empty=float(empty), covariate=False)


for _build in (edges, density, meandeg, nodematch, absdiff, smalldiff, edgecov, hamming, diff):
    TERMS[_build.__name__] = Entry(_build, Kind.ANY)
for _ends in EVERY_END:
    for _family, _suffix in ((covariate, "cov"), (category, "factor")):
        _name = _ends.stem + _suffix
        TERMS[_name] = Entry(
            partial(_family, _name, _ends), Kind.ANY if _ends is BOTH else _ends.kinds, f"node{_suffix}"
        )
TERMS["sociality"] = Entry(sociality, BOTH.kinds, "sender or receiver")
for _name, _actor, _ends in (
    ("sender", activity, SENDER),
    ("receiver", activity, RECEIVER),
    ("b1sociality", mode_activity, FIRST_MODE),
    ("b2sociality", mode_activity, SECOND_MODE),
):
    TERMS[_name] = Entry(partial(_actor, _name, _ends), _ends.kinds, "sociality")
TERMS.update(match=TERMS["nodematch"], nodemain=TERMS["nodecov"])
