"""A formula of bergm-jax 0.2 or earlier, rewritten so that it counts now what it counted then."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from bergm_jax.errors import BergmError
from bergm_jax.network import Network
from bergm_jax.terms.arguments import factor, select
from bergm_jax.terms.attributes import Reader, attribute
from bergm_jax.terms.custom import is_own
from bergm_jax.terms.ends import BOTH, FIRST_MODE, SECOND_MODE, Ends
from bergm_jax.terms.operators import Subgraph
from bergm_jax.terms.syntax import Expression, parse
from bergm_jax.terms.term import TERMS, Kind, build_term, parameters
from bergm_jax.terms.values import COMPARISONS, AsIs, BySize, evaluate
from bergm_jax.terms.vectors import as_factor, kind, label, plain

type Arguments = dict[str, Expression]

# The parameters of the constraints, and of the terms in which they stood in another order.
_ORDERS = {
    "bd": ("maxout", "maxin", "minout", "minin"),
    "blockdiag": ("attr",),
    "b1nodematch": ("attr", "diff", "alpha", "beta", "byb2attr", "levels"),
    "b2nodematch": ("attr", "diff", "alpha", "beta", "byb1attr", "levels"),
    **dict.fromkeys(("sociality", "b1sociality", "b2sociality"), ("base", "nodes")),
    **dict.fromkeys(("transitiveties", "cyclicalties"), ("attr", "levels")),
}
_ALIASES = {"attrname": "attr", "keep": "levels"}
_ATTRIBUTES = "attr", "by", "same", "byb1attr", "byb2attr"
_MODES = FIRST_MODE, SECOND_MODE


def upgraded(expression: Expression, network: Network) -> Expression:
    """The terms or constraints in `expression`, with the same statistics in the same order. Names may differ."""
    if expression.kind != "call" or is_own(expression.value):
        return expression
    if expression.value in TERMS or expression.value in _ORDERS:
        return _term(expression, network)
    if expression.is_call("S"):
        return _subgraph(expression, network)
    return _mapped(expression, partial(upgraded, network=network))


def _call(name: str, *arguments: Expression, **keywords: Expression) -> Expression:
    return Expression("call", name, arguments, tuple(keywords.items()))


def vector(values: Any) -> Expression:
    return _call("c", *map(Expression.constant, values))


def _mapped(call: Expression, change: Callable[[Expression], Expression]) -> Expression:
    keywords = tuple((key, change(value)) for key, value in call.keywords)
    return call._replace(arguments=tuple(map(change, call.arguments)), keywords=keywords)


def _bound(call: Expression, order: Any) -> Arguments:
    given = {_ALIASES.get(key, key).rstrip("_").replace("_", "."): value for key, value in call.keywords}
    return dict(zip((name for name in order if name not in given), call.arguments, strict=False)) | given


def _if_needed(written: Expression, rewritten: Expression, meaning: Callable[[Expression], Any]) -> Expression:
    """What the user wrote, if it still means the same."""
    with suppress(BergmError):
        if written == rewritten or np.array_equal(meaning(written), meaning(rewritten)):
            return written
    return rewritten


def _term(call: Expression, network: Network) -> Expression:
    name = call.value
    order = _ORDERS.get(name) or [each for each in parameters(TERMS[name]) if each != "keep"]
    written = _bound(call, order)
    given = written | {key: _attribute(written[key], network) for key in _ATTRIBUTES if key in written}
    if (base := evaluate(given.get("base", parse("NULL")))) is not None:
        # It overrode the newer argument, and 0 kept every cell of a mixing matrix too.
        given.pop(next(each for each in ("levels2", "nodes", "levels") if each in order), None)
        given |= {"levels2": parse("TRUE")} if name == "nodemix" and not np.any(base) else {}
    if name == "mm":
        given = _mixing(given, network)
    elif "levels" in order and name != "absdiffcat":
        given = _with_levels(name, given, network)
    has_moved = name in _ORDERS and written.keys() - dict(call.keywords).keys() - {"attr"}
    return _call(name, **given) if has_moved or given != written else call


def _with_levels(name: str, given: Arguments, network: Network) -> Arguments:
    """A term's categorical attributes in the order that they had, and with the levels that were picked."""
    ordered = given | {key: _ordered(given[key], network) for key in _ATTRIBUTES if key in given}
    mode = next((ends for ends in _MODES if ends.prefix in name and not name.endswith("star")), BOTH)
    picks = {"levels": mode, "b1levels": FIRST_MODE, "b2levels": SECOND_MODE}
    if not (attrs := [given[key] for key in _ATTRIBUTES if key in given and evaluate(given[key]) is not None]):
        return given
    if picks.keys() & given.keys():
        return ordered | {key: _picked(given[key], attrs[0], network, picks[key]) for key in picks if key in given}
    # Otherwise the names show whether the order matters, as it does not to nodematch("school").
    written = _call(name, **given)
    is_kept = _if_needed(written, _call(name, **ordered), lambda call: build_term(call, network).names) is written
    return given if is_kept else ordered


def _mixing(given: Arguments, network: Network) -> Arguments:
    """The arguments of `mm`, whose two sides each have an attribute and levels."""
    attrs, levels = given["attrs"], given.get("levels", parse("NULL"))
    written = [side.as_formula() for side in attrs.sides()] if attrs.is_call("~") else [attrs] * 2
    before = list(levels.sides()) if levels.is_call("~") else [levels] * 2
    sides, picks, factors = list(written), list(before), []
    for k in (k for k in (0, 1) if str(written[k]) != "~."):
        attr = _attribute(written[k], network)
        sides[k], picks[k] = _ordered(attr, network), _picked(before[k], attr, network, _MODES[k])
        factors.append(factor(network, evaluate(sides[k]), evaluate(picks[k]), _MODES[k].nodes(network)))
    if Kind.of(network) == Kind.UNDIRECTED and len(factors) == 2 and factors[0].name == factors[1].name:
        # One attribute with other levels in the rows than in the columns counted as two attributes.
        sides[1] = sides[1] if factors[0].levels == factors[1].levels else _call("(", _values(sides[1])).as_formula()
    if sides != written:
        given = given | {"attrs": _call("~", *dict.fromkeys(map(_values, sides)))}
    return given if picks == before else given | {"levels": _call("~", *picks)}


def _values(attr: Expression) -> Expression:
    """An attribute argument as an expression of the nodes' values."""
    if attr.is_call("~") and attr.arguments[-1].kind != "text":
        return attr.arguments[-1]
    names = np.ravel(evaluate(attr.arguments[-1] if attr.is_call("~") else attr)).tolist()
    columns = [Expression("name", name) for name in dict.fromkeys(names)]
    return columns[0] if len(columns) == 1 else _call("paste", *columns, sep=Expression.constant("."))


def _attribute(attr: Expression, network: Network) -> Expression:
    """The left side of a formula was ignored."""
    reader = Reader(network, BOTH.nodes(network))
    return _expression(attr.arguments[-1], reader).as_formula() if attr.is_call("~") else attr


def _expression(written: Expression, reader: Reader) -> Expression:
    """A factor was its values, text was ordered by code point, and no number or logical equalled any text."""
    call, value = _mapped(written, partial(_expression, reader=reader)), partial(evaluate, lookup=reader)
    if call.is_call("as.numeric"):
        return _if_needed(call, _mapped(call, partial(_call, "c")), value)
    if not call.is_call("%in%", *COMPARISONS):
        return call
    (left, right), (x, y) = call.arguments, (plain(value(each)) for each in call.arguments)
    if (kind(x) == "text") != (kind(y) == "text") and not (call.is_call("%in%") and np.isin(x, y).any()):
        never = _call("is.na", left if call.is_call("%in%") or x.size >= y.size else right)
        return _if_needed(call, _call("(", _call("!", never)) if call.is_call("!=") else never, value)
    if kind(x) == "text" and not call.is_call("%in%", "==", "!="):
        ranked = _call("factor", left, vector(np.union1d(x, y).tolist()), ordered=parse("TRUE"))
        return _if_needed(call, _call(call.value, ranked, right), value)
    return call


def _levels(attr: Expression, network: Network, ends: Ends) -> tuple[list[str], np.ndarray, np.ndarray]:
    """The levels as they were spelled and sorted, with the first node and the size of each.

    A factor's own order did not count: numbers went by size, and text and combinations by their letters without case.
    """
    found = attribute(network, evaluate(attr), ends.nodes(network))
    _, first, sizes = np.unique(as_factor(found.as_one()).codes, return_index=True, return_counts=True)
    rows = list(zip(*(plain(column)[first].tolist() for column in found.columns), strict=True))
    names = [".".join(f"{x:.15g}" if isinstance(x, float) else label(x) for x in row) for row in rows]
    keys: list[Any] = rows if kind(found.as_one()) != "text" else [(x.casefold(), x.swapcase()) for x in names]
    order = sorted(range(len(keys)), key=keys.__getitem__)
    return [names[k] for k in order], first[order], sizes[order]


def _ordered(attr: Expression, network: Network) -> Expression:
    """The attribute with its levels in the order that they had."""
    if evaluate(attr) is None:
        return attr
    (_, first, _), now = _levels(attr, network, BOTH), factor(network, evaluate(attr))
    if (np.diff(now.codes[first]) > 0).all():
        return attr
    levels = plain(evaluate(values := _values(attr), Reader(network, BOTH.nodes(network))))[first]
    return _call("~", Expression.constant(now.name), _call("factor", values, vector(levels.tolist())))


def _picked(levels: Expression, attr: Expression, network: Network, ends: Ends) -> Expression:
    """Of equally large levels LARGEST was the first, and numbers and logicals in a level's name had other spellings."""
    given, (names, _, sizes) = evaluate(levels), _levels(attr, network, ends)
    values = given.values if isinstance(given, AsIs) else given
    if isinstance(given, BySize) and given.largest:
        positions = parse(f"{'' if given.keep else '-'}{sizes.argmax() + 1}")
    elif isinstance(values, str | np.ndarray) and kind(values) == "text":
        positions = vector([k + 1 for k in select(values, names, str(attr))])
    else:
        return levels
    ordered = evaluate(_ordered(attr, network))
    return _if_needed(levels, positions, lambda x: factor(network, ordered, evaluate(x), ends.nodes(network)).codes)


def _subgraph(call: Expression, network: Network) -> Expression:
    """Each side saw its own mode alone and counted it from 1, and the nodes stayed in the network's order."""
    written = _bound(call, ("formula", "attrs"))
    attrs = written["attrs"] if written["attrs"].is_call("~") else written["attrs"].as_formula()
    reader = Reader(network, BOTH.nodes(network))

    def positions(side: Expression, ends: Ends) -> Expression:
        nodes = np.flatnonzero(ends.nodes(network))
        picked = evaluate(_expression(side, reader), lambda name: reader(name)[nodes])
        picked = reader(picked)[nodes] if isinstance(picked, str) else picked
        return vector((np.sort(nodes[select(picked, list(map(str, nodes)), "the nodes")]) + 1.0).tolist())

    def meaning(attrs: Expression) -> list[int]:
        part = Subgraph.of(network, attrs)
        return [*part.members, part.network.first_mode or 0]

    rows, columns = map(positions, attrs.sides(), _MODES)
    kept = _if_needed(attrs, rows.as_formula() if rows == columns else _call("~", rows, columns), meaning)
    formula = upgraded(written["formula"], Subgraph.of(network, kept).network)
    return call if (formula, kept) == (written["formula"], attrs) else _call("S", formula, kept)
