"""Dyad-independent terms: the change depends on the two nodes alone."""

from collections.abc import Callable
from functools import partial
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bergm_jax.errors import FormulaError, suggest
from bergm_jax.graph import Graph, Node, padded_size
from bergm_jax.graph.xla import read
from bergm_jax.network import Network
from bergm_jax.terms.arguments import Factor, factor, flag, label, number, numeric, per_node, select, with_base
from bergm_jax.terms.ends import BOTH, FIRST_MODE, RECEIVER, SECOND_MODE, SENDER, Ends
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term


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


def _distance(a: Array, b: Array) -> Array:
    return jnp.abs(a - b)


def _power_of_distance(a: Array, b: Array, power: Array) -> Array:
    return jnp.abs(a - b) ** power


def edges(network: Network) -> Block:
    """The number of ties."""
    return Block(["edges"], Constant(np.ones(1)), dependent=False)


def covariate(name: str, ends: Ends, network: Network, attr: Any) -> Block:
    """The sum of a numeric attribute over the ends of all ties."""
    names, values = numeric(network, attr)
    return _pair([f"{name}.{each}" for each in names], values, ends.combine, covariate=True)


def category(name: str, ends: Ends, network: Network, attr: Any, base: Any = None, levels: Any = -1) -> Block:
    """The number of tie ends at nodes of each level but the first."""
    groups = factor(network, attr, with_base(levels, base), ends.nodes(network))
    return _pair(groups.names(name), groups.indicators(), ends.combine)


def activity(name: str, ends: Ends, network: Network, base: Any = None, nodes: Any = -1) -> Block:
    """The degree of each node but the first."""
    among = np.flatnonzero(ends.nodes(network))
    kept = among[select(with_base(nodes, base), list(map(label, network.nodes.index[among])), "the nodes")]
    codes = np.full(network.n_nodes, -1)
    codes[kept] = np.arange(len(kept))
    names = [f"{name}{node + 1}" for node in kept]
    return _pair(names, Factor(name, names, codes).indicators(), ends.combine)


def nodematch(network: Network, attr: Any, diff: Any = False, levels: Any = None) -> Block:
    """The number of ties between nodes of the same level; with `diff`, one count for each level."""
    groups = factor(network, attr, levels)
    if flag(diff, "diff"):
        return _pair(groups.names("nodematch"), groups.indicators(), jnp.multiply)
    return _pair([f"nodematch.{groups.name}"], groups.codes, _same)


def absdiff(network: Network, attr: Any, pow: Any = 1) -> Block:
    """The sum over ties of the absolute difference in a numeric attribute, to the power `pow`."""
    names, values = numeric(network, attr)
    # Centring keeps small differences between large values, such as dates, in single precision.
    values = values - np.median(values, axis=0)
    if (power := number(pow, "pow", 0)) == 1:
        return _pair([f"absdiff.{name}" for name in names], values, _distance, covariate=True)
    return _pair([f"absdiff{label(power)}.{name}" for name in names], values, _power_of_distance, power, covariate=True)


def relation(network: Network, name: Any) -> np.ndarray:
    if not isinstance(name, str) or name not in network.relations:
        raise FormulaError(
            f"The network has no relation {name!r}. {suggest(name, network.relations)}"
            " Attach one with relations={name: ties or matrix} when reading the network."
        )
    return network.relations[name].toarray()


def edgecov(network: Network, x: Any) -> Block:
    """The sum over ties of a dyadic covariate: one of the network's `relations`."""
    values = np.pad(relation(network, x), (0, padded_size(network.n_nodes) - network.n_nodes))
    return Block([f"edgecov.{x}"], DyadCovariate(values[..., None]), dependent=False, covariate=True)


TERMS.update(
    edges=Entry(edges, Kind.ANY),
    nodematch=Entry(nodematch, Kind.ANY),
    absdiff=Entry(absdiff, Kind.ANY),
    edgecov=Entry(edgecov, Kind.ANY),
)
for _prefix, _actor, _ends in (
    ("node", "sociality", BOTH),
    ("nodeo", "sender", SENDER),
    ("nodei", "receiver", RECEIVER),
    ("b1", "b1sociality", FIRST_MODE),
    ("b2", "b2sociality", SECOND_MODE),
):
    for _build, _suffix in ((covariate, "cov"), (category, "factor")):
        _name = _prefix + _suffix
        TERMS[_name] = Entry(
            partial(_build, _name, _ends), Kind.ANY if _ends is BOTH else _ends.kinds, f"node{_suffix}"
        )
    _instead = "sender or receiver" if _ends is BOTH else "sociality"
    TERMS[_actor] = Entry(partial(activity, _actor, _ends), _ends.kinds, _instead)
