"""From a formula's text to its terms."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from inspect import Parameter
from typing import Any

import numpy as np

from bergm_jax.errors import BergmError, FormulaError, IdentificationError
from bergm_jax.model.statistics import all_dyads, change_statistics, to_graph
from bergm_jax.network import Network
from bergm_jax.network.limits import check_by_dyad
from bergm_jax.terms import Block, build_term
from bergm_jax.terms.arguments import check_width, number
from bergm_jax.terms.calls import bound
from bergm_jax.terms.combinations import interaction, weighted_sum
from bergm_jax.terms.operators import Subgraph, Symmetrization, filtered, labelled, offsets
from bergm_jax.terms.subgraph import tie_set
from bergm_jax.terms.syntax import MAX_LENGTH, Expression, parse
from bergm_jax.terms.term import OPERATORS
from bergm_jax.terms.values import COMPARISONS, evaluate
from bergm_jax.terms.vectors import plain

type Labelled = list[tuple[str, Block]]

_MAX_NESTING = 4  # of F(), S() and their kin, each of which the chain enters through a branch


def build_blocks(formula: str, network: Network) -> Labelled:
    """Each term's name in the formula, and what it stands for."""
    return _sum(_right_side(parse(formula)), network, 0)


def _sum(expression: Expression, network: Network, depth: int) -> Labelled:
    blocks: Labelled = []
    names: Counter[str] = Counter()
    for summand in expression.arguments if expression.is_call("+") else [expression]:
        for label, block in _summand(summand, network, depth):
            blocks.append((label, block))
            names.update(block.names)
            if repeated := [name for name in block.names if names[name] > 1]:
                raise IdentificationError(f"{repeated[0]} is in the formula more than once. Keep one.")
            check_width(len(names))
    return blocks


@contextmanager
def _blaming(term: Expression) -> Iterator[None]:
    try:
        yield
    except BergmError as error:
        raise type(error)(f"{term}: {error}") from error.__cause__


def _summand(term: Expression, network: Network, depth: int) -> Labelled:
    if term.is_call("+", "("):
        return _sum(term if term.is_call("+") else term.arguments[0], network, depth)
    if term.is_call(":", "*"):
        left, right = (_sum(side, network, depth) for side in term.arguments)
        with _blaming(term):
            product = interaction([block for _, block in left], [block for _, block in right])
        return [*(left + right) * term.is_call("*"), (f"{left[0][0]}:{right[0][0]}", product)]
    if term.kind not in ("name", "call") or not term.value[0].isalpha():
        raise FormulaError(f"{term} is not a term. A formula is a sum of terms, such as edges + nodematch('Grade').")
    with _blaming(term):
        if term.is_call("For"):
            return _sum(_unrolled(term), network, depth)
        if not term.is_call(*OPERATORS):
            return [(term.value, build_term(term, network))]
        depth += not term.is_call("offset", "Sum", "Label")
        if depth > _MAX_NESTING:
            raise FormulaError(f"F(), S() and their kin can be nested {_MAX_NESTING} deep.")
        return _OPERATORS[term.value](network, depth, *_operands(term))


def _unrolled(loop: Expression) -> Expression:
    """The sum that For() stands for. The first counter varies slowest."""
    if len(loop.arguments) != 1 or not loop.keywords or any(call.is_call("For") for call in loop.arguments[0].calls()):
        raise FormulaError(
            "It takes one formula with no other For() in it, and named counters: For(~degree(k), k=1:3)."
        )
    terms = [_right_side(loop.arguments[0])]
    for name, sequence in loop.keywords:
        if (values := evaluate(sequence)) is None or isinstance(values, tuple):
            raise FormulaError(f"{name} must be numbers or text.")
        if np.size(values) * sum(len(str(term)) for term in terms) > MAX_LENGTH:
            raise FormulaError(f"Written out, it has more than {MAX_LENGTH:,} characters.")
        constants = [Expression.constant(value) for value in plain(values).ravel().tolist()]
        terms = [term.substituted(name, constant) for term in terms for constant in constants]
    return Expression("call", "+", tuple(terms))


def _operands(term: Expression) -> list[Expression]:
    """An operator's arguments, in the order and with the defaults that the term reference shows."""
    shown = parse(f"c({OPERATORS[term.value][0]})")
    defaults: dict[str, Any] = {each.value: Parameter.empty for each in shown.arguments} | dict(shown.keywords)
    given = bound(term, [Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=x) for name, x in defaults.items()])
    return list((defaults | given).values())


def _right_side(formula: Expression) -> Expression:
    return formula.arguments[-1] if formula.is_call("~") else formula


def _offset(network: Network, depth: int, term: Expression, which: Expression) -> Labelled:
    labels, blocks = zip(*_sum(term, network, depth), strict=True)
    pieces = offsets(list(blocks), evaluate(which))
    return [(label, piece) for label, own in zip(labels, pieces, strict=True) for piece in own]


def _label(network: Network, depth: int, formula: Expression, label: Expression, pos: Expression) -> Labelled:
    labels, blocks = zip(*_sum(_right_side(formula), network, depth), strict=True)
    return list(zip(labels, labelled(list(blocks), evaluate(label), evaluate(pos)), strict=True))


def _weighted_sum(network: Network, depth: int, formulas: Expression, label: Expression) -> Labelled:
    parts = []
    for formula in [each for _, each in formulas.items()] if formulas.is_call("list", "c") else [formulas]:
        weights = evaluate(formula.arguments[0]) if formula.is_call("~") and len(formula.arguments) == 2 else 1.0
        parts.append((weights, [block for _, block in _sum(_right_side(formula), network, depth)]))
    return [("Sum", weighted_sum(parts, evaluate(label)))]


def _within(view: Subgraph | Symmetrization, formula: Expression, depth: int) -> Labelled:
    return [(label, view.lift(block)) for label, block in _sum(_right_side(formula), view.network, depth)]


def _subgraph(network: Network, depth: int, formula: Expression, attrs: Expression) -> Labelled:
    check_by_dyad(network, "It")
    return _within(Subgraph.of(network, attrs if attrs.is_call("~") else attrs.as_formula()), formula, depth)


def _symmetrize(network: Network, depth: int, formula: Expression, rule: Expression) -> Labelled:
    return _within(Symmetrization.of(network, evaluate(rule)), formula, depth)


def _nodematch_filter(network: Network, depth: int, formula: Expression, attrname: Expression) -> Labelled:
    names = ",".join(each.value for each in (attrname.arguments if attrname.is_call("c") else [attrname]))
    return _filter(network, depth, formula, Expression("call", "nodematch", (attrname,)), f"NodematchFilter({names})")


def _filter(network: Network, depth: int, formula: Expression, where: Expression, prefix: str = "") -> Labelled:
    check_by_dyad(network, "It")
    source, negated, compare, threshold = _right_side(where), False, COMPARISONS["!="], 0.0
    prefix = prefix or f"F({source})"
    while source.is_call("(", "!"):
        source, negated = source.arguments[0], negated != source.is_call("!")
    if source.is_call(*COMPARISONS):
        compare, threshold = COMPARISONS[source.value], number(evaluate(source.arguments[1]), "The filter's bound")
        source = source.arguments[0]
    (_, test), *others = _sum(source, network, depth)
    if others or len(test.names) > 1 or test.dependent or np.any(test.empty):
        raise FormulaError("The filter must be one dyad-independent statistic, such as ~nodematch('Grade').")
    allowed, graph = np.zeros((network.n_nodes,) * 2, bool), to_graph(network)
    for dyads in all_dyads(network):
        allowed[tuple(dyads.T)] = compare(change_statistics((test.term,), graph, dyads)[:, 0], threshold) != negated
    kept, ties = network.with_ties(network.ties[allowed[tuple(network.ties.T)]]), tie_set(allowed, network.directed)
    inside = _sum(_right_side(formula), kept, depth)
    return [(label, filtered(block, prefix, ties, test.traits)) for label, block in inside]


_OPERATORS: dict[str, Callable[..., Labelled]] = {
    "offset": _offset,
    "F": _filter,
    "S": _subgraph,
    "NodematchFilter": _nodematch_filter,
    "Symmetrize": _symmetrize,
    "Sum": _weighted_sum,
    "Label": _label,
}
