"""What a term is, and the table of those that a formula can name."""

import inspect
import re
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
from bergm_jax.terms.absent import ABSENT
from bergm_jax.terms.calls import bound, r_name
from bergm_jax.terms.syntax import Expression
from bergm_jax.terms.values import evaluate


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
    sources: tuple[str, ...] = ()  # the statistics or levels that it is made of, where its names do not tell


def coefficient_names(block: Block) -> list[str]:
    return block.names if block.curve is None else block.curve.names


class Kind(Flag):
    UNDIRECTED = 1
    DIRECTED = 2
    BIPARTITE = 4
    ONE_MODE = UNDIRECTED | DIRECTED
    SYMMETRIC = UNDIRECTED | BIPARTITE
    ANY = ONE_MODE | BIPARTITE

    def __str__(self) -> str:
        return " or ".join(str(each.name).lower() for each in self)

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
# The arguments and meaning of the names that the formula itself gives a meaning.
OPERATORS = {
    "offset": (
        "term, which=TRUE",
        "The term, with coefficients that are given to the model and not estimated: all, or those that `which` picks.",
    ),
    "F": (
        "formula, filter",
        "The terms on those ties where one dyad-independent statistic is not zero, or passes a comparison:"
        ' `F(~triangle, ~nodematch("Grade"))`, `~!nodematch("Race")`, `~absdiff("Grade") <= 1`.',
    ),
    "S": (
        "formula, attrs",
        'The terms on the subgraph of some nodes, `S(~triangle, ~Sex == "F")`, or on the bipartite one of the ties from'
        " one set to another, `S(~edges, (Grade == 9) ~ (Grade > 9))`.",
    ),
    "NodematchFilter": ("formula, attrname", "The terms on the ties between nodes of the same level."),
    "Symmetrize": (
        'formula, rule="weak"',
        'The terms on a directed network read as undirected. A dyad is tied if it has either tie ("weak" or "max"),'
        ' both ("strong" or "min"), the one from the earlier node ("upper") or the one from the later ("lower").',
    ),
    "Sum": (
        "formulas, label",
        'The statistics of several formulas added up one by one, `Sum(list(~kstar(2), -3 ~ triangle), "open")`. The'
        ' left side of a formula multiplies its statistics: a number, a vector, a matrix, `"sum"` or `"mean"`.',
    ),
    "Label": (
        'formula, label, pos="("',
        'The terms under other names: `label(name)`, or with `pos` "prepend", "append" or "replace". `label` may be a'
        ' formula of the names, such as `~paste0(., ".wave1")`.',
    ),
    "For": (
        "formula, ...",
        'The terms once for each value of the named counters: `For(~absdiff(a, p), a = c("age", "wealth"), p = 1:2)`.',
    ),
}
# R's older arguments, each with those that override it. A term has the first of them that it takes.
_SUCCESSORS = {"base": ("levels2", "nodes", "levels"), "keep": ("levels",)}


class Bare(str):
    """A relation's name without quotes, as R users write a matrix or network of their workspace."""


def parameters(entry: Entry) -> dict[str, inspect.Parameter]:
    """A term's arguments under R's names."""
    _, *own = inspect.signature(entry.build).parameters.values()
    return {r_name(parameter.name): parameter for parameter in own}


def given_arguments(call: Expression, entry: Entry) -> dict[str, Expression]:
    """The arguments of `call` that take effect, by parameter."""
    known = parameters(entry)
    given = bound(call, known.values())
    for older, successors in _SUCCESSORS.items():
        if next((name for name in successors if name in known), None) in given:
            given.pop(older, None)
    return given


def _entry(name: str, network: Network) -> Entry:
    if name not in TERMS and name in ABSENT:
        raise FormulaError(
            f"R's {name} is not available. The nearest is {ABSENT[name]}; or write it yourself, with register_term."
        )
    if name not in TERMS:
        raise FormulaError(f"There is no such term. {suggest(name, [*TERMS, *OPERATORS])}")
    entry = TERMS[name]
    if (kind := Kind.of(network)) not in entry.kinds:
        remedy = f" Use {entry.instead}." if entry.instead and not _unsuited(entry.instead, kind) else ""
        raise FormulaError(f"It is for {entry.kinds} networks, and this one is {kind}.{remedy}")
    return entry


def _unsuited(instead: str, kind: Kind) -> bool:
    return kind not in TERMS[re.split(r"[ (]", instead)[0]].kinds


def build_term(call: Expression, network: Network) -> Block:
    """The block for one term of a formula, such as `nodematch("Grade", diff=TRUE)`."""
    entry = _entry(call.value, network)
    given = given_arguments(call, entry)
    return entry.build(network, **{name: _value(argument, network) for name, argument in given.items()})


def _value(argument: Expression, network: Network) -> Any:
    is_relation = argument.kind == "name" and argument.value in network.relations
    return Bare(argument.value) if is_relation else evaluate(argument)
