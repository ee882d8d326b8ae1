"""R's `constraints`, read and checked against the data."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np
from jaxtyping import Bool

from bergm_jax.errors import BergmError, FormulaError, InputError, suggest
from bergm_jax.model.bounds import DegreeBounds
from bergm_jax.model.connectivity import check_connected
from bergm_jax.model.constraints import Constraints, Kept, matrix
from bergm_jax.model.formula import build_blocks
from bergm_jax.model.statistics import Terms, all_dyads, change_statistics, to_graph
from bergm_jax.network import Network
from bergm_jax.network.limits import check_by_dyad
from bergm_jax.terms.arguments import NothingLeftError, factor
from bergm_jax.terms.attributes import attribute, numeric
from bergm_jax.terms.calls import bound
from bergm_jax.terms.mixing import nodemix
from bergm_jax.terms.syntax import Expression, parse
from bergm_jax.terms.values import evaluate
from bergm_jax.terms.vectors import kind, numbers, plain

# They only tune R's proposals, so their arguments are not even read.
_HINTS = "sparse", "strat", "triadic", ".triadic"


def _refuse(network: Network, broken: np.ndarray, what: str) -> None:
    if broken.any():
        tail, head = network.nodes.index[np.argwhere(broken)[0]]
        raise InputError(f"The data break it: from node {tail} to node {head} there is {what}.")


def _related(network: Network, name: Any) -> np.ndarray:
    relations = network.relations
    if not isinstance(name, str) or name not in relations:
        raise FormulaError(f"Name one of the network's relations, in quotes. {suggest(name, relations)}")
    return relations[name].toarray() != 0


def _groups(network: Network, attribs: Any) -> Bool[np.ndarray, "nodes groups"]:
    """R's logical matrix, which may be an expression of attributes; or the levels of one attribute."""
    if isinstance(attribs, str | Expression):
        if len(columns := attribute(network, attribs, np.ones(network.n_nodes, bool)).columns) == 1:
            return factor(network, attribs).indicators() == 1
        attribs = np.column_stack(list(map(plain, columns)))
    groups = np.zeros(()) if isinstance(attribs, tuple) or kind(attribs) == "text" else numbers(attribs)
    if groups.ndim != 2 or len(groups) != network.n_nodes or not np.isin(groups, (0, 1)).all():
        raise FormulaError(
            "Its first argument is attribs: an attribute, or a logical matrix with a row for each node and a column for"
            " each group. To bound the degrees themselves, name the bound: bd(maxout=5)."
        )
    return groups == 1


def _limits(network: Network, given: Any, name: str, groups: int) -> np.ndarray:
    """A bound for each node and group, NaN where there is none."""
    given = numeric(network, given)[1] if isinstance(given, Expression) else given
    values = np.array(-1) if isinstance(given, tuple) or kind(given) == "text" else numbers(given)
    if ((values < 0) | (np.floor(values) < values)).any():
        raise FormulaError(f"{name} must be whole numbers of at least 0, or NA for no bound.")
    values = values if values.ndim == 2 else values.reshape(-1, 1)
    if len(values) not in (1, network.n_nodes) or values.shape[1] not in (1, groups):
        by_group = f", or a matrix with {groups} columns and one row or a row for each node" * (groups > 1)
        raise FormulaError(f"{name} takes one number, or one for each node{by_group}.")
    return np.minimum(values, network.n_nodes)


def _bd(
    network: Network, attribs: Any = None, maxout: Any = None, maxin: Any = None, minout: Any = None, minin: Any = None
) -> Constraints:
    bounds = DegreeBounds.none(network.n_nodes, None if attribs is None else _groups(network, attribs))
    for name, given in {"maxout": maxout, "maxin": maxin, "minout": minout, "minin": minin}.items():
        if given is not None:
            counts, tighter = (bounds.most, np.fmin) if name.startswith("max") else (bounds.least, np.fmax)
            own = counts[int(name.endswith("in")) if network.directed else slice(None), :, int(attribs is not None) :]
            own[:] = tighter(own, _limits(network, given, name, own.shape[-1]))
    observed, unknown = bounds.counts(network, network.ties), bounds.counts(network, network.missing)
    broken = (observed + unknown < bounds.least) | (observed > bounds.most) | (bounds.least > bounds.most)
    for side, node, group in np.argwhere(broken)[:1].tolist():
        what = ("out-degree", "in-degree")[side] if network.directed else "degree"
        raise InputError(
            f"The data break it: node {network.nodes.index[node]} has {what} {observed[side, node, group]}"
            f"{f' in group {group} of attribs' * bool(group)}."
        )
    return Constraints(bounds=bounds)


def _counted(network: Network, terms: Terms) -> Bool[np.ndarray, "nodes nodes"]:
    """The dyads whose ties change a statistic of some dyad-independent terms."""
    graph = to_graph(network)
    return matrix(network, np.concatenate([d[change_statistics(terms, graph, d).any(1)] for d in all_dyads(network)]))


def _blocks(
    network: Network, attr: Any, levels: Any = None, levels2: Any = False, b1levels: Any = None, b2levels: Any = None
) -> Constraints:
    with suppress(NothingLeftError):
        block = nodemix(network, attr, None, b1levels, b2levels, levels, levels2)
        return Constraints(free=~_counted(network, (block.term,)))
    return Constraints()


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
        return _counted(network, tuple(block.term for block in blocks))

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
    "blocks": _blocks,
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
                result &= Constraints() if part.value in _HINTS else _build(part, network)
            except BergmError as error:
                raise type(error)(f"Constraint {part}: {error}") from None
    result = result.simplified(network)
    check_connected(network, result)
    return result


def _build(part: Expression, network: Network) -> Constraints:
    if part.value not in _TABLE:
        raise FormulaError(f"There is no such constraint. {suggest(part.value, list(_TABLE)[1:])}")
    build = _TABLE[part.value]
    if build in (_blocks, _blockdiag, _fixedas, _fixallbut, _dyads):
        check_by_dyad(network, "It")
    _, *parameters = inspect.signature(build).parameters.values()
    return build(network, **{name: evaluate(value) for name, value in bound(part, parameters).items()})
