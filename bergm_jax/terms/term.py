"""What a term is, and the table of those that a formula can name."""

import inspect
from abc import abstractmethod
from collections.abc import Callable
from enum import Flag
from typing import Any, NamedTuple

import equinox as eqx
import numpy as np
from jaxtyping import Array, Float

from bergm_jax.errors import FormulaError, suggest
from bergm_jax.graph import Graph, Node
from bergm_jax.network import Network


class Term(eqx.Module):
    """A change statistic. The statistic itself is the sum of the changes as the ties are added one by one."""

    @abstractmethod
    def change(self, graph: Graph, i: Node, j: Node) -> Float[Array, " statistics"]:
        """What adding the tie from `i` to `j` adds to each statistic.

        `graph` never has that tie. In an undirected network `i < j`.
        """


class Curve(NamedTuple):
    """A geometrically weighted term whose decay is estimated. Its statistics count the units with 1, 2, ... ties or
    partners, the last of them with that many or more."""

    names: list[str]  # of the coefficient and of the decay
    start: float  # a first guess at the decay


class Block(NamedTuple):
    """A term as it stands in one model: its change statistic, and what the host needs to know about it."""

    names: list[str]
    term: Term
    empty: float | np.ndarray = 0.0  # the statistics of the network with no ties
    dependent: bool = True  # whether the change looks at other ties
    covariate: bool = False  # whether it has the unit of a numeric covariate
    traits: np.ndarray | None = None  # per node, the attributes that the change depends on
    reciprocal: bool = False  # whether the only other tie that it looks at is the reverse one
    closure: bool = False  # whether it rewards or penalises closing two-paths
    offset: bool = False  # whether its coefficients are given instead of estimated
    curve: "Curve | None" = None  # for a curved term, how its few coefficients set those of its many statistics


class Kind(Flag):
    UNDIRECTED = 1
    DIRECTED = 2
    BIPARTITE = 4
    ONE_MODE = UNDIRECTED | DIRECTED
    SYMMETRIC = UNDIRECTED | BIPARTITE
    ANY = ONE_MODE | BIPARTITE

    @classmethod
    def of(cls, network: Network) -> "Kind":
        if network.first_mode is not None:
            return cls.BIPARTITE
        return cls.DIRECTED if network.directed else cls.UNDIRECTED


class Entry(NamedTuple):
    build: Callable[..., Block]  # takes the network, then the term's arguments under R's names
    kinds: Kind
    instead: str = ""  # what to use on the other kinds of network


TERMS: dict[str, Entry] = {}
_OLD_KEYWORDS = {"attrname": "attr", "keep": "levels"}


def build_term(name: str, network: Network, arguments: list[Any], keywords: dict[str, Any]) -> Block:
    if name not in TERMS:
        raise FormulaError(f"There is no such term. {suggest(name, TERMS)}")
    build, kinds, instead = TERMS[name]
    if (kind := Kind.of(network)) not in kinds:
        suited = " or ".join(str(each.name).lower() for each in kinds)
        remedy = f" Use {instead}." if instead else ""
        raise FormulaError(f"It is for {suited} networks, and this one is {str(kind.name).lower()}.{remedy}")
    signature = inspect.signature(build)
    # Python cannot name a parameter `from` or `sign.action`.
    known = {parameter.rstrip("_").replace("_", "."): parameter for parameter in list(signature.parameters)[1:]}
    known |= {old: known[new] for old, new in _OLD_KEYWORDS.items() if new in known}
    named = {}
    for key, value in keywords.items():
        if (spelled := key.rstrip("_").replace("_", ".")) not in known:
            raise FormulaError(f"It has no argument {key!r}. {suggest(key, known)}")
        named[known[spelled]] = value
    try:
        signature.bind(network, *arguments, **named)
    except TypeError as error:
        raise FormulaError(f"{str(error).capitalize()}. It takes: {', '.join(known) or 'no arguments'}.") from None
    return build(network, *arguments, **named)
