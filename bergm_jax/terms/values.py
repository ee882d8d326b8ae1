"""The value of a term's argument: constants, arithmetic and node attributes, from a fixed table of functions."""

import operator
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bergm_jax.errors import FormulaError, suggest
from bergm_jax.terms.syntax import Expression

_MAX_SEQUENCE = 100_000


class AsIs(NamedTuple):
    """R's `I(...)`: levels given by value, where plain numbers would be positions."""

    values: np.ndarray


class BySize(NamedTuple):
    """R's `LARGEST` and `SMALLEST`, and their negations."""

    largest: bool
    keep: bool = True

    def __neg__(self) -> "BySize":
        return self._replace(keep=not self.keep)


def _sequence(first: float, last: float, by: float | None = None) -> np.ndarray:
    by = by or (1 if last >= first else -1)
    if not 0 <= (last - first) / by < _MAX_SEQUENCE:
        raise ValueError(f"a sequence has 1 to {_MAX_SEQUENCE:,} elements")
    return first + by * np.arange(int((last - first) / by + 1e-9) + 1)


_CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(("TRUE", "True", "T"), True),
    **dict.fromkeys(("FALSE", "False", "F"), False),
    **dict.fromkeys(("NULL", "None"), None),
    **dict.fromkeys(("Inf", "inf"), np.inf),
    "LARGEST": BySize(largest=True),
    "SMALLEST": BySize(largest=False),
}
_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "(": lambda x: x,
    "+": lambda *x: reduce(np.add, x, 0),
    "-": lambda x, y=None: -x if y is None else np.subtract(1 * x, y),
    "*": np.multiply,
    "/": np.divide,
    "^": np.float_power,
    ":": _sequence,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "&": np.logical_and,
    "|": np.logical_or,
    "!": np.logical_not,
    "%in%": np.isin,
    "c": lambda *x: np.concatenate([np.atleast_1d(part) for part in x]),
    "seq": _sequence,
    "range": lambda first, stop=None: _sequence(0, first - 1, 1) if stop is None else _sequence(first, stop - 1, 1),
    "I": lambda x: AsIs(np.atleast_1d(x)),
    "log": lambda x, base=np.e: np.log(x) / np.log(base),
    "log2": lambda x: np.log2(x),
    "log10": lambda x: np.log10(x),
    "log1p": lambda x: np.log1p(x),
    "exp": lambda x: np.exp(x),
    "sqrt": lambda x: np.sqrt(x),
    "abs": lambda x: np.abs(x),
    "mean": lambda x: np.mean(x),
    "median": lambda x: np.median(x),
    "sd": lambda x: np.std(x, ddof=1),
    "scale": lambda x: (x - np.mean(x)) / np.std(x, ddof=1),
    "ifelse": np.where,
}


def evaluate(expression: Expression, attribute: Callable[[str], np.ndarray] | None = None) -> Any:
    """The value of `expression`. After a `~`, where names are node attributes, `attribute` looks them up."""
    kind, value, arguments, keywords = expression
    if kind == "text":
        return value
    if kind == "number":
        return float(value)
    if kind == "name":
        if attribute is not None and (value not in _CONSTANTS or len(value) == 1):
            return attribute(value)
        if value in _CONSTANTS:
            return _CONSTANTS[value]
        raise FormulaError(f"{value} is not a value. Put an attribute's name in quotes: '{value}'.")
    if value == "~":
        return expression
    if value not in _FUNCTIONS:
        known = [name for name in _FUNCTIONS if name.isalnum()]
        raise FormulaError(f"A formula cannot call {value}(). {suggest(value, known)}")
    positional = [evaluate(argument, attribute) for argument in arguments]
    named = {key: evaluate(argument, attribute) for key, argument in keywords}
    try:
        with np.errstate(all="ignore"):
            return _FUNCTIONS[value](*positional, **named)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise FormulaError(f"Cannot work out {expression}: {error}.") from None
