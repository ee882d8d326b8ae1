"""The value of a term's argument: constants, arithmetic and node attributes, from a fixed table of functions."""

import operator
import warnings
from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from bergm_jax.errors import FormulaError, suggest
from bergm_jax.terms.syntax import Expression

_MAX_SEQUENCE = 10_000
_MAX_BYTES = 8_000_000  # of all the arguments of one call
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


class AsIs(NamedTuple):
    """R's `I(...)`: levels given by value, where plain numbers would be positions."""

    values: np.ndarray


class BySize(NamedTuple):
    """R's `LARGEST` and `SMALLEST`, and their negations."""

    largest: bool
    keep: bool = True


def _sequence(first: Any, last: Any, by: Any = None) -> np.ndarray:
    first, last, by = (float(np.asarray(x or 0).item()) for x in (first, last, by))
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
    "+": lambda *x: reduce(np.add, x, 0),
    "-": lambda x, y=None: np.negative(1 * x) if y is None else np.subtract(1 * x, y),
    "*": lambda x, y: np.multiply(x, y, dtype=float),
    "/": np.divide,
    "^": np.float_power,
    ":": _sequence,
    **COMPARISONS,
    "&": np.logical_and,
    "|": np.logical_or,
    "!": np.logical_not,
    "%in%": lambda x, table: np.isin(x, table)[()],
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
    "min": lambda x: np.min(x),
    "max": lambda x: np.max(x),
    "pmin": lambda x, y: np.minimum(x, y),
    "pmax": lambda x, y: np.maximum(x, y),
    "floor": lambda x: np.floor(x),
    "ceiling": lambda x: np.ceil(x),
    "round": lambda x: np.round(x),
    "as.numeric": lambda x: np.asarray(x).astype(float)[()],
    "ifelse": lambda test, yes, no: np.asarray(np.where(test, yes, no))[()],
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
    if value == "(":
        return evaluate(arguments[0], attribute)
    if value not in _FUNCTIONS:
        known = [name for name in _FUNCTIONS if name[0].isalpha()]
        raise FormulaError(f"A formula cannot call {value}(). {suggest(value, known)}")
    values: list[Any] = []
    elements = widest = 0
    for argument in (*arguments, *(argument for _, argument in keywords)):
        values.append(given := evaluate(argument, attribute))
        if isinstance(given, BySize) and value == "-" and len(arguments) == 1:
            return given._replace(keep=not given.keep)
        if given is None or isinstance(given, tuple):
            raise FormulaError(f"Cannot work out {expression}: {argument} is not a number or text.")
        elements, widest = elements + np.size(given), max(widest, np.asarray(given).itemsize)
        if elements * widest > _MAX_BYTES:
            raise FormulaError(f"The arguments of {value} are too long.")
    named = dict(zip((key for key, _ in keywords), values[len(arguments) :], strict=True))
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return _FUNCTIONS[value](*values[: len(arguments)], **named)
    except (TypeError, ValueError, ArithmeticError) as error:
        raise FormulaError(f"Cannot work out {expression}: {error}.") from None
