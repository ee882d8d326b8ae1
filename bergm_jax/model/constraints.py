"""Which networks are possible: R's `constraints`, read and checked against the data."""

import inspect
from collections.abc import Callable
from typing import Any, Literal, NamedTuple

import numpy as np
from jaxtyping import Bool, Int

from bergm_jax.errors import BergmError, FormulaError, InputError, suggest
from bergm_jax.model.formula import build_blocks
from bergm_jax.model.statistics import all_dyads, change_statistics, to_graph
from bergm_jax.network import Network
from bergm_jax.network.limits import check_by_dyad
from bergm_jax.network.ties import among
from bergm_jax.terms.arguments import counts, factor
from bergm_jax.terms.syntax import Expression, parse
from bergm_jax.terms.values import evaluate

# What stays as observed: the number of ties, the degrees at their tails or at their heads, or all degrees.
type Kept = Literal["edges", "tails", "heads", "degrees"]


class Constraints(NamedTuple):
    free: Bool[np.ndarray, "nodes nodes"] | None = None  # the dyads that may differ from the data
    bounds: Int[np.ndarray, "2 nodes 2"] | None = None  # each node's least and most out-degree, then in-degree
    kept: Kept | None = None

    @property
    def is_dependent(self) -> bool:
        return self.bounds is not None or self.kept is not None

    def may_toggle(self, network: Network, dyads: np.ndarray) -> Bool[np.ndarray, " dyads"]:
        """Whether each of `dyads` is free, and could be toggled in `network` within the bounds."""
        allowed = np.ones(len(dyads), bool) if self.free is None else self.free[*dyads.T]
        if self.bounds is not None:
            signs = np.where(among(dyads, network.ties, network.n_nodes), -1, 1)
            for own, limits, ends in zip(degrees(network), self.bounds, dyads.T, strict=True):
                after, (least, most) = own[ends] + signs, limits[ends].T
                allowed &= (least <= after) & (after <= most)
        return allowed

    def __and__(self, other: "Constraints") -> "Constraints":
        free = [each.free for each in (self, other) if each.free is not None]
        bounds = [each.bounds for each in (self, other) if each.bounds is not None]
        kept = {self.kept, other.kept} - {None, "edges"}
        return Constraints(
            np.all(free, axis=0) if free else None,
            np.dstack([np.max(bounds, 0)[..., 0], np.min(bounds, 0)[..., 1]]) if bounds else None,
            "degrees" if len(kept) > 1 else kept.pop() if kept else self.kept or other.kept,
        )


def matrix(network: Network, dyads: np.ndarray) -> Bool[np.ndarray, "nodes nodes"]:
    marked = np.zeros((network.n_nodes,) * 2, bool)
    marked[dyads[:, 0], dyads[:, 1]] = True
    return marked if network.directed else marked | marked.T


def degrees(network: Network) -> Int[np.ndarray, "2 nodes"]:
    """Out-degrees, then in-degrees. In an undirected network both rows are the degrees."""
    counted = np.stack([np.bincount(ends, minlength=network.n_nodes) for ends in network.ties.T])
    return counted if network.directed else np.tile(counted.sum(0), (2, 1))


def _refuse(network: Network, broken: np.ndarray, what: str) -> None:
    if broken.any():
        tail, head = network.nodes.index[np.argwhere(broken)[0]]
        raise InputError(f"The data break it: from node {tail} to node {head} there is {what}.")


def _related(network: Network, name: Any) -> np.ndarray:
    relations = network.relations
    if not isinstance(name, str) or name not in relations:
        raise FormulaError(f"Name one of the network's relations, in quotes. {suggest(name, relations)}")
    return relations[name].toarray() != 0


def _bd(network: Network, maxout: Any = None, maxin: Any = None, minout: Any = None, minin: Any = None) -> Constraints:
    given = {"minout": minout, "maxout": maxout, "minin": minin, "maxin": maxin}
    bounds = np.zeros((2, network.n_nodes, 2), np.int32) + np.array([0, network.n_nodes], np.int32)
    for place, (name, value) in enumerate(given.items()):
        if value is None:
            continue
        if len(values := np.minimum(counts(value, name), network.n_nodes)) not in (1, network.n_nodes):
            raise FormulaError(f"{name} takes one number, or one for each node.")
        side, end = place // 2 if network.directed else slice(None), place % 2
        limits: Any = bounds[side, :, end]
        limits[:] = np.minimum(limits, values) if end else np.maximum(limits, values)
    observed = degrees(network)
    for row, node in np.argwhere((observed < bounds[..., 0]) | (observed > bounds[..., 1]))[:1].tolist():
        kind = ("out-degree", "in-degree")[row] if network.directed else "degree"
        raise InputError(f"The data break it: node {network.nodes.index[node]} has {kind} {observed[row, node]}.")
    if (bounds[..., 0] == bounds[..., 1]).all(1).any():
        raise FormulaError("It fixes every degree. Write degrees, odegrees or idegrees instead.")
    return Constraints(bounds=bounds)


def _blockdiag(network: Network, attr: Any) -> Constraints:
    codes = factor(network, attr).codes
    _refuse(network, matrix(network, network.ties) & (codes[:, None] != codes), "a tie between blocks")
    return Constraints(free=codes[:, None] == codes)


def _fixedas(network: Network, present: Any = None, absent: Any = None) -> Constraints:
    tied, fixed = matrix(network, network.ties), matrix(network, network.ties[:0])
    for name, wrong, what in ((present, ~tied, "no tie"), (absent, tied, "a tie")):
        if name is not None:
            _refuse(network, _related(network, name) & wrong, what)
            fixed |= _related(network, name)
    return Constraints(free=~fixed)


def _fixallbut(network: Network, free_dyads: Any) -> Constraints:
    return Constraints(free=_related(network, free_dyads))


def _dyads(network: Network, fix: Any = None, vary: Any = None) -> Constraints:
    def touched(formula: Any) -> np.ndarray:
        blocks = [block for _, block in build_blocks(str(formula), network)]
        if any(block.dependent for block in blocks):
            raise FormulaError("Its terms must be dyad-independent.")
        terms, graph = tuple(block.term for block in blocks), to_graph(network)
        return matrix(
            network, np.concatenate([d[change_statistics(terms, graph, d).any(1)] for d in all_dyads(network)])
        )

    if fix is None and vary is None:
        raise FormulaError("Give fix=~terms or vary=~terms.")
    return Constraints(free=np.asarray((fix is not None and ~touched(fix)) | (vary is not None and touched(vary))))


def _keeps(kept: Kept, needs: str | None = None) -> Callable[[Network], Constraints]:
    def build(network: Network) -> Constraints:
        if needs and not {"directed": network.directed, "bipartite": network.first_mode is not None}[needs]:
            raise FormulaError(f"It is for {needs} networks. Use degrees.")
        if len(network.missing):
            raise InputError("What it fixes is not known, because some dyads are unobserved.")
        return Constraints(kept=kept)

    return build


_TABLE: dict[str, Callable[..., Constraints]] = {
    ".": lambda network: Constraints(),
    "edges": _keeps("edges"),
    "degrees": _keeps("degrees"),
    "nodedegrees": _keeps("degrees"),
    "odegrees": _keeps("tails", "directed"),
    "idegrees": _keeps("heads", "directed"),
    "b1degrees": _keeps("tails", "bipartite"),
    "b2degrees": _keeps("heads", "bipartite"),
    "bd": _bd,
    "blockdiag": _blockdiag,
    "fixedas": _fixedas,
    "fixallbut": _fixallbut,
    "Dyads": _dyads,
}


def build_constraints(text: str | None, network: Network) -> Constraints:
    result = Constraints()
    if text is not None:
        expression = parse(text)
        expression = expression.arguments[-1] if expression.is_call("~") else expression
        for part in expression.arguments if expression.is_call("+") else [expression]:
            try:
                result &= _build(part, network)
            except BergmError as error:
                raise type(error)(f"Constraint {part}: {error}") from None
    return result


def _build(part: Expression, network: Network) -> Constraints:
    if part.value not in _TABLE:
        raise FormulaError(f"There is no such constraint. {suggest(part.value, list(_TABLE)[1:])}")
    build, keywords = _TABLE[part.value], {key.replace(".", "_"): evaluate(value) for key, value in part.keywords}
    if build in (_blockdiag, _fixedas, _fixallbut, _dyads):
        check_by_dyad(network, "It")
    signature = inspect.signature(build)
    try:
        bound = signature.bind(network, *map(evaluate, part.arguments), **keywords)
    except TypeError:
        raise FormulaError(f"It takes: {', '.join(list(signature.parameters)[1:]) or 'no arguments'}.") from None
    return build(*bound.args, **bound.kwargs)
