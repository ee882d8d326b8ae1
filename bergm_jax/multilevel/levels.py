"""Making an attribute's levels mean the same in every network.

`nodefactor('role')` drops the first level that it sees, which differs between networks that lack some. So levels are
chosen once, among all networks' nodes, and each network gets a formula that asks for those of them that it has.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import count

import numpy as np
import pandas as pd

from bergm_jax.errors import BergmError, FormulaError
from bergm_jax.model.coefficients import coefficient_names
from bergm_jax.model.formula import build_blocks
from bergm_jax.network import Network
from bergm_jax.terms.arguments import factor, label
from bergm_jax.terms.syntax import Expression, parse
from bergm_jax.terms.term import TERMS, parameters
from bergm_jax.terms.values import evaluate

_ATTRIBUTES = ("attr", "attrs", "attrname", "same", "by")
_CHOICES = ("levels", "levels2", "b1levels", "b2levels", "base", "keep")
_ALL = Expression("name", "TRUE")


def _summands(expression: Expression) -> Iterator[Expression]:
    if expression.is_call("+", "("):
        for argument in expression.arguments:
            yield from _summands(argument)
    else:
        yield expression


def _names(term: Expression, network: Network) -> list[str]:
    blocks = build_blocks(str(term), network)
    return [name for _, block in blocks if not block.offset for name in coefficient_names(block)]


def _everyone(networks: Sequence[Network]) -> Network:
    """All the nodes, with no ties."""
    halves = [(each.nodes[: each.first_mode or 0], each.nodes[each.first_mode or 0 :]) for each in networks]
    nodes = pd.concat([half for side in zip(*halves, strict=True) for half in side], ignore_index=True)
    first_mode = sum(each.first_mode or 0 for each in networks) or None
    return Network(nodes, np.zeros((0, 2)), np.zeros((0, 2)), networks[0].directed, first_mode, {})


class _Plain:
    """A term that must have the same coefficients in every network."""

    def __init__(self, term: Expression, example: Network) -> None:
        self.term, self.names = term, _names(term, example)

    def within(self, network: Network) -> Expression | None:
        if (own := _names(self.term, network)) != self.names:
            odd = sorted(set(own) ^ set(self.names))[0]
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
        self.is_per_level = self.possible != _names(self._choosing(Expression("number", "1")), everyone)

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
        positions, numbers = [], (Expression("number", str(k)) for k in count(1))
        while statistics > 0:
            names = _names(self._choosing(position := next(numbers)), network)
            positions += [position] * (names[0] in self.names)
            statistics -= len(names)
        return positions

    def _labels(self, network: Network) -> list[Expression]:
        attribute = evaluate(next(self.given[key] for key in _ATTRIBUTES if key in self.given))
        chosen = next((evaluate(self.given[key]) for key in ("levels", "keep") if key in self.given), None)
        present = factor(network, attribute).levels
        return [Expression("text", each) for each in factor(self.everyone, attribute, chosen).levels if each in present]


class Agreement:
    """One formula over many networks. `names` are its coefficients, of which a network may have only some."""

    def __init__(self, formula: str, networks: Sequence[Network]) -> None:
        expression = parse(formula)
        expression = expression.arguments[-1] if expression.is_call("~") else expression
        self._formula, self._everyone = formula, _everyone(networks)
        self._largest = max(networks, key=lambda network: network.n_nodes)
        self._terms = [self._agreed(term) for term in _summands(expression)]
        self.names = [name for term in self._terms for name in term.names]

    def _agreed(self, term: Expression) -> _Plain | _Levelled:
        known, given = _arguments(term)
        selector = next((name for name in ("levels2", "levels") if name in known), None)
        if selector is None or not given.keys() & _ATTRIBUTES:
            return _Plain(term, self._largest)
        return _Levelled(term, given, selector, self._everyone)

    def _within(self, agreed: _Plain | _Levelled, network: Network) -> Expression | None:
        """A star that is too large for the network is left out too."""
        term, given = agreed.term, _arguments(agreed.term)[1]
        is_star = term.value.endswith("star") and "k" in given
        if not is_star or (sizes := np.atleast_1d(evaluate(given["k"]))).max() < network.n_nodes:
            return agreed.within(network)
        if not (possible := tuple(Expression("number", label(size)) for size in sizes if size < network.n_nodes)):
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
    known = list(parameters(TERMS[term.value])) if term.kind == "call" and term.value in TERMS else []
    given = dict(term.keywords)
    return known, given | dict(zip([name for name in known if name not in given], term.arguments, strict=False))
