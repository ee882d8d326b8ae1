"""Making an attribute's levels mean the same in every network.

`nodefactor('role')` drops the first level that it sees, which differs between networks that lack some. So levels are
chosen once, among all networks' nodes, and each network gets a formula that asks for those of them that it has.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import BergmError, FormulaError
from bergm_jax.model.coefficients import coefficient_names
from bergm_jax.model.formula import build_blocks
from bergm_jax.network import Network
from bergm_jax.terms.arguments import factor, with_keep
from bergm_jax.terms.collation import collation
from bergm_jax.terms.ends import BOTH, FIRST_MODE, SECOND_MODE
from bergm_jax.terms.syntax import Expression, parse
from bergm_jax.terms.term import TERMS, given_arguments, parameters
from bergm_jax.terms.values import evaluate
from bergm_jax.terms.vectors import kind

type Orders = dict[str, list[list[Any]]]

_ATTRIBUTES = ("attr", "attrs", "same", "by", "b1attr")
_CHOICES = ("levels", "levels2", "b1levels", "b2levels", "base", "keep")
# The terms that count one mode's levels without naming them in their statistics.
_MODES = {
    **dict.fromkeys(("b1nodematch", "b2factordistinct"), FIRST_MODE),
    **dict.fromkeys(("b2nodematch", "b1factordistinct"), SECOND_MODE),
}
_ALL, _NULL = Expression.constant(True), Expression("name", "NULL")


def _summands(expression: Expression) -> Iterator[Expression]:
    if expression.is_call("+", "("):
        for argument in expression.arguments:
            yield from _summands(argument)
    else:
        yield expression


def _names(term: Expression, network: Network) -> list[str]:
    blocks = build_blocks(str(term), network)
    return [name for _, block in blocks if not block.offset for name in coefficient_names(block)]


def _chosen_levels(term: Expression, given: dict[str, Expression], network: Network) -> list[str]:
    attribute = evaluate(next(given[key] for key in _ATTRIBUTES if key in given))
    chosen = with_keep(*(evaluate(given[key]) if key in given else None for key in ("levels", "keep")))
    return factor(network, attribute, chosen, _MODES.get(term.value, BOTH).nodes(network)).levels


def _meaning(term: Expression, network: Network) -> list[str]:
    """The term's coefficients and offsets, and the statistics and levels behind them that their names do not show."""
    blocks = [block for _, block in build_blocks(str(term), network)]
    meaning = [name for block in blocks for name in coefficient_names(block)]
    meaning += [source for block in blocks if block.curve is None for source in block.sources]
    for call in term.calls():
        # A term inside an operator may be for another kind of network than this.
        with suppress(BergmError):
            given = _arguments(call)[1]
            if given.keys() & _ATTRIBUTES and given.get("levels", given.get("keep", _ALL)) not in (_ALL, _NULL):
                meaning += _chosen_levels(call, given, network)
    return meaning


def _merged(orders: list[list[Any]]) -> list[Any]:
    """An order that keeps each of `orders`, sorted where they leave a choice. Where they clash, the first decides."""
    merged = []
    while orders := [order for order in orders if order]:
        later = {level for order in orders for level in order[1:]}
        ready = [order[0] for order in orders if order[0] not in later] or [orders[0][0]]
        merged.append(min(ready, key=lambda level: (collation(level), 0) if isinstance(level, str) else ((), level)))
        orders = [[level for level in order if level != merged[-1]] for order in orders]
    return merged


def _level_orders(formula: str, networks: Sequence[Network]) -> Orders:
    """For each categorical attribute that the formula may name, the different lists of categories that it has."""
    orders: Orders = {}
    for network in networks:
        for name, column in network.nodes.select_dtypes("category").items():
            if name in formula and (own := column.cat.categories.tolist()) not in orders.setdefault(name, []):
                orders[name].append(own)
    return orders


def _check_comparable(expression: Expression, orders: Orders) -> None:
    """Refuse the functions that would give one name to different things."""
    for call in expression.calls():
        if call.is_call("COLLAPSE_SMALLEST") or "COLLAPSE_SMALLEST" in map(str, call.arguments):
            raise FormulaError(
                "COLLAPSE_SMALLEST would pool other levels in each network. Name them, as in"
                " ~ifelse(Race %in% c('Black', 'Other'), 'rare', Race)."
            )
        own = orders.get(call.arguments[0].value, []) if call.arguments else []
        if call.is_call("as.numeric", "as.integer") and len(own) > 1 and kind(own[0]) == "text":
            raise FormulaError(f"{call} gives codes, which differ between the networks. Give all the same categories.")


def _everyone(networks: Sequence[Network], orders: Orders) -> Network:
    """All the nodes, with no ties."""
    halves = [(each.nodes[: each.first_mode or 0], each.nodes[each.first_mode or 0 :]) for each in networks]
    nodes = pd.concat([half for side in zip(*halves, strict=True) for half in side], ignore_index=True)
    for name, own in orders.items():
        known = own[0] if len(own) == 1 else _merged(own)
        # Values that are in no list come from networks in which the attribute is not categorical.
        nodes[name] = pd.Categorical(nodes[name], list(dict.fromkeys([*known, *nodes[name].dropna()])))
    first_mode = sum(each.first_mode or 0 for each in networks) or None
    return Network(nodes, np.zeros((0, 2)), np.zeros((0, 2)), networks[0].directed, first_mode, {})


class _Plain:
    """A term that must have the same coefficients in every network."""

    def __init__(self, term: Expression, example: Network) -> None:
        self.term, self.names, self._meaning = term, _names(term, example), _meaning(term, example)

    def within(self, network: Network) -> Expression | None:
        if (own := _meaning(self.term, network)) != self._meaning:
            odd = min(set(own) ^ set(self._meaning), default="another order")
            raise FormulaError(
                f"{self.term} has {odd} in some networks and not in others. Name its levels, or use a term whose"
                " coefficients mean the same in all."
            )
        return self.term


class _Levelled:
    """A term with an attribute and a choice among its levels."""

    def __init__(self, term: Expression, given: dict[str, Expression], selector: str, everyone: Network) -> None:
        self.term, self.given, self.selector, self.everyone = term, given, selector, everyone
        self.names, self.possible = _names(term, everyone), _names(self._choosing(_ALL), everyone)
        self.is_per_level = self.possible != _names(self._choosing(Expression.constant(1)), everyone)

    def _choosing(self, *choice: Expression) -> Expression:
        kept = [item for item in self.given.items() if item[0] not in _CHOICES]
        chosen = choice[0] if len(choice) == 1 else Expression("call", "c", choice)
        return Expression("call", self.term.value, (), (*kept, (self.selector, chosen)))

    def within(self, network: Network) -> Expression | None:
        """The term as `network` needs it; None if all its statistics are 0 there."""
        is_default = not self.given.keys() & _CHOICES
        with suppress(BergmError):
            if is_default and _names(self.term, network) == self.names:
                return self.term
        own = _names(self._choosing(_ALL), network)
        if unseen := [name for name in own if name not in self.possible]:
            raise FormulaError(f"No fitted network has the level of {unseen[0]}, so its coefficient is unknown.")
        choice = self._positions(network, len(own)) if self.is_per_level else self._labels(network)
        return self._choosing(*choice) if choice else None

    def _positions(self, network: Network, statistics: int) -> list[Expression]:
        positions, numbers = [], map(Expression.constant, count(1))
        while statistics > 0:
            names = _names(self._choosing(position := next(numbers)), network)
            positions += [position] * (names[0] in self.names)
            statistics -= len(names)
        return positions

    def _labels(self, network: Network) -> list[Expression]:
        present = _chosen_levels(self.term, {key: x for key, x in self.given.items() if key not in _CHOICES}, network)
        chosen = _chosen_levels(self.term, self.given, self.everyone)
        return [Expression.constant(each) for each in chosen if each in present]


class Agreement:
    """One formula over many networks. `names` are its coefficients, of which a network may have only some."""

    def __init__(self, formula: str, networks: Sequence[Network]) -> None:
        expression = parse(formula)
        expression = expression.arguments[-1] if expression.is_call("~") else expression
        _check_comparable(expression, orders := _level_orders(formula, networks))
        self._formula, self._everyone = formula, _everyone(networks, orders)
        self._largest = max(networks, key=lambda network: network.n_nodes)
        self._terms = [self._agreed(term) for term in _summands(expression)]
        self.names = [name for term in self._terms for name in term.names]

    def _agreed(self, term: Expression) -> _Plain | _Levelled:
        known, given = _arguments(term)
        selector = next((name for name in ("levels2", "levels") if name in known), None)
        if selector is None or "nodes" in known or not given.keys() & _ATTRIBUTES:
            return _Plain(term, self._largest)
        levelled = _Levelled(term, given, selector, self._everyone)
        # Pooled cells, and cells of reordered levels, are not among those that positions can pick.
        return levelled if set(levelled.names) <= set(levelled.possible) else _Plain(term, self._largest)

    def _within(self, agreed: _Plain | _Levelled, network: Network) -> Expression | None:
        """A star that is too large for the network is left out too."""
        term, given = agreed.term, _arguments(agreed.term)[1]
        is_star = term.value.endswith("star") and "k" in given
        if not is_star or (sizes := np.atleast_1d(evaluate(given["k"]))).max() < network.n_nodes:
            return agreed.within(network)
        if not (possible := tuple(Expression.constant(size) for size in sizes if size < network.n_nodes)):
            return None
        given["k"] = Expression("call", "c", possible)
        return self._agreed(Expression("call", term.value, (), tuple(given.items()))).within(network)

    def formula(self, network: Network) -> str:
        terms = [self._within(term, network) for term in self._terms]
        if terms == [term.term for term in self._terms]:
            return self._formula
        if not any(terms):
            raise FormulaError("It has none of the levels that the formula counts. Add edges, or leave it out.")
        return " + ".join(str(term) for term in terms if term is not None)


def _arguments(term: Expression) -> tuple[list[str], dict[str, Expression]]:
    """The names of the arguments that a term takes, and those that it was given."""
    if not term.is_call(*TERMS):
        return [], {}
    given = given_arguments(term, TERMS[term.value])
    return list(parameters(TERMS[term.value])), given
