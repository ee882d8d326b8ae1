"""From a formula's text to its terms."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from bergm_jax.errors import BergmError, FormulaError, IdentificationError
from bergm_jax.model.statistics import all_dyads, change_statistics, to_graph
from bergm_jax.network import Network
from bergm_jax.network.limits import check_by_dyad
from bergm_jax.terms import Block, build_term
from bergm_jax.terms.arguments import check_width, number
from bergm_jax.terms.operators import Subgraph, filtered, interaction, offset
from bergm_jax.terms.subgraph import tie_set
from bergm_jax.terms.syntax import Expression, parse
from bergm_jax.terms.values import COMPARISONS, evaluate

type Labelled = list[tuple[str, Block]]

_MAX_NESTING = 4  # of F() and S()


def build_blocks(formula: str, network: Network) -> Labelled:
    """Each term's name in the formula, and what it stands for."""
    expression = parse(formula)
    return _sum(expression.arguments[-1] if expression.is_call("~") else expression, network, 0)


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
    if term.is_call("offset"):
        if len(term.arguments) != 1 or term.keywords:
            raise FormulaError(f"{term}: offset() takes one term. Give its coefficient to the model, with offset=.")
        return [(label, offset(block)) for label, block in _sum(term.arguments[0], network, depth)]
    if term.kind not in ("name", "call") or not term.value[0].isalpha():
        raise FormulaError(f"{term} is not a term. A formula is a sum of terms, such as edges + nodematch('Grade').")
    with _blaming(term):
        if not term.is_call("F", "S"):
            return [(term.value, build_term(term, network))]
        if depth == _MAX_NESTING:
            raise FormulaError(f"F() and S() can be nested {_MAX_NESTING} deep.")
        check_by_dyad(network, "It")
        return (_filter if term.is_call("F") else _subgraph)(term, network, depth + 1)


def _operands(term: Expression, second: str, example: str) -> tuple[Expression, Expression]:
    """The terms inside F() or S(), and the formula that says where to count them."""
    given = dict(term.keywords)
    given |= zip([key for key in ("formula", second) if key not in given], term.arguments, strict=False)
    if set(given) != {"formula", second} or len(term.arguments) + len(term.keywords) != 2:
        raise FormulaError(f"It takes a formula and {second}, as in {example}.")
    terms, where = (each if each.is_call("~") else each.as_formula() for each in (given["formula"], given[second]))
    return terms.arguments[-1], where


def _subgraph(term: Expression, network: Network, depth: int) -> Labelled:
    terms, attrs = _operands(term, "attrs", "S(~edges + triangle, ~Sex == 'F')")
    subgraph = Subgraph.of(network, attrs)
    return [(label, subgraph.lift(block)) for label, block in _sum(terms, subgraph.network, depth)]


def _filter(term: Expression, network: Network, depth: int) -> Labelled:
    terms, where = _operands(term, "filter", "F(~triangle, ~nodematch('Grade'))")
    source, negated, compare, threshold = where.arguments[-1], False, COMPARISONS["!="], 0.0
    prefix = f"F({source})"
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
    return [(label, filtered(block, prefix, ties, test.traits)) for label, block in _sum(terms, kept, depth)]
