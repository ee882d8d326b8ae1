"""The value of a term's argument: constants, arithmetic and node attributes, from a fixed table of functions."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bergm_jax.errors import FormulaError, suggest
from bergm_jax.terms.calls import bound, r_name
from bergm_jax.terms.functions import COMPARISONS, FUNCTIONS
from bergm_jax.terms.syntax import Expression
from bergm_jax.terms.vectors import numbers, plain

__all__ = ["COMPARISONS", "NODE_IDS", "AsIs", "BySize", "Collapsed", "evaluate"]

type Lookup = Callable[[str], Any]

NODE_IDS = "vertex.names"
_MAX_BYTES = 8_000_000  # of all the arguments of one call


class AsIs(NamedTuple):
    """R's `I(...)`: levels given by value, where plain numbers would be positions."""

    values: Any


class BySize(NamedTuple):
    """R's `LARGEST` and `SMALLEST`, of `n` levels, and their negations."""

    largest: bool
    n: int = 1
    keep: bool = True

    def marks(self, sizes: np.ndarray) -> np.ndarray:
        """Which levels it picks. Of two with the same size, the later counts as the larger."""
        ranks = np.argsort(np.argsort(sizes, kind="stable"))
        return ((len(sizes) - 1 - ranks if self.largest else ranks) < self.n) == self.keep


class Collapsed(NamedTuple):
    """R's `COLLAPSE_SMALLEST`: an attribute whose `smallest` levels have the one value `into`."""

    attr: Any
    smallest: BySize
    into: Any


def _by_size(largest: bool, n: Any) -> BySize:
    if (n := numbers(n).item()) < 1 or n % 1:
        raise ValueError("the number of levels must be a whole number of at least 1")
    return BySize(largest, int(n))


def _collapsed(object: Any, n: Any, into: Any) -> Collapsed:
    if pd.isna(into := plain(into).item()):
        raise ValueError("into must be a value")
    return Collapsed(object, _by_size(False, n), into)


_CONSTANTS: dict[str, Any] = {
    **dict.fromkeys(("TRUE", "True"), True),
    **dict.fromkeys(("FALSE", "False"), False),
    **dict.fromkeys(("NULL", "None"), None),
    **dict.fromkeys(("Inf", "inf"), np.inf),
    "LARGEST": BySize(largest=True),
    "SMALLEST": BySize(largest=False),
}
# An attribute of the same name comes before these.
_DEFAULTS: dict[str, Any] = {"T": True, "F": False, "pi": np.pi, "NA": np.array(None)}
_FUNCTIONS: dict[str, Callable[..., Any]] = FUNCTIONS | {
    "I": lambda x: AsIs(x),
    "LARGEST": lambda n: _by_size(True, n),
    "SMALLEST": lambda n: _by_size(False, n),
    "COLLAPSE_SMALLEST": _collapsed,
}


def evaluate(expression: Expression, lookup: Lookup | None = None) -> Any:
    """The value of `expression`. After a `~`, where names are node attributes or levels, `lookup` finds them."""
    kind, value, arguments = expression[:3]
    if kind == "text":
        return value
    if kind == "number":
        return float(value.removesuffix("L"))
    if kind == "name":
        return _named(value, lookup)
    if value == "~":
        return expression
    if value == "(":
        return evaluate(arguments[0], lookup)
    if value == "%>%":
        return evaluate(arguments[0].piped(arguments[1]), lookup)
    if lookup is not None and arguments and str(arguments[0]) in (".", ".nw"):
        if value == "network.size":
            return float(len(lookup(NODE_IDS)))
        if value == "%v%" and arguments[1].kind == "text":
            return lookup(arguments[1].value)
    if value not in _FUNCTIONS:
        known = [name for name in _FUNCTIONS if name[0].isalpha()]
        raise FormulaError(f"A formula cannot call {value}(). {suggest(value, known)}")
    return _call(expression, lookup)


def _named(name: str, lookup: Lookup | None) -> Any:
    if name in _CONSTANTS:
        return _CONSTANTS[name]
    try:
        if lookup is None:
            raise FormulaError(f"{name} is not a value. Put an attribute's name in quotes: '{name}'.")
        return lookup(name)
    except FormulaError:
        if name not in _DEFAULTS:
            raise
        return _DEFAULTS[name]


def _call(call: Expression, lookup: Lookup | None) -> Any:
    function = _FUNCTIONS[call.value]
    loose, named = _arguments(call, function)
    values: list[Any] = []
    elements = widest = 0
    for argument in (*(argument for _, argument in loose), *named.values()):
        given = evaluate(argument, lookup)
        values.append(given := given.values if isinstance(given, AsIs) and lookup is not None else given)
        if isinstance(given, BySize) and call.is_call("-") and len(call.arguments) == 1:
            return given._replace(keep=not given.keep)
        if function is _collapsed and argument is named["object"]:
            continue
        if given is None or isinstance(given, tuple):
            raise FormulaError(f"Cannot work out {call}: {argument} is not a number or text.")
        elements, widest = elements + np.size(given), max(widest, _item_size(given))
        if elements * widest > _MAX_BYTES:
            raise FormulaError(f"The arguments of {call.value} are too long.")
    options = dict(zip(named, values[len(loose) :], strict=True))
    if call.is_call("cbind"):
        is_shown = str(named.get("deparse_level")) == "2"
        options["names"] = [key or str(each) * (is_shown or each.kind == "name") for key, each in loose]
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            return _shaped(function(*values[: len(loose)], **options), values)
    except (TypeError, ValueError, ArithmeticError, IndexError) as error:
        raise FormulaError(f"Cannot work out {call}: {error}.") from None


def _arguments(
    call: Expression, function: Callable[..., Any]
) -> tuple[list[tuple[str, Expression]], dict[str, Expression]]:
    """The arguments of a function that takes any number, with their names if any; and those of its own parameters."""
    parameters = inspect.signature(function).parameters.values()
    if not any(each.kind == each.VAR_POSITIONAL for each in parameters):
        try:
            return [], bound(call, parameters)
        except FormulaError as error:
            raise FormulaError(f"Cannot work out {call}. {error}") from None
    options = {r_name(each.name): each.name for each in parameters if each.kind == each.KEYWORD_ONLY}
    loose = [(key, each) for key, each in call.items() if key not in options]
    if not call.is_call("c", "cbind", "rbind") and (keys := [key for key, _ in loose if key]):
        raise FormulaError(f"Cannot work out {call}. It has no argument {keys[0]!r}.")
    return loose, {options[key]: each for key, each in call.keywords if key in options}


def _item_size(x: Any) -> int:
    """The bytes that one element may come to take."""
    x = plain(x)
    return np.array(max(map(str, x.flat), key=len)).itemsize if x.dtype == object else x.itemsize


def _shaped(result: Any, arguments: list[Any]) -> Any:
    """One value as a Python scalar, and a function of bound columns under their names."""
    if isinstance(result, np.ndarray | np.generic) and result.ndim == 0 and result.dtype != object:
        return result.item()
    frames = [each for each in arguments if isinstance(each, pd.DataFrame)]
    if frames and isinstance(result, np.ndarray) and result.shape == frames[0].shape:
        return pd.DataFrame(result, columns=frames[0].columns)
    return result
