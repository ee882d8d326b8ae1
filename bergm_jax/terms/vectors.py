"""R's types of vector, and how one is turned into another.

Numbers, logicals and text are NumPy arrays, a factor is a pandas Categorical, and what `cbind` makes is a data frame.
A missing number is NaN; logicals or text with missing values are arrays of objects, with None.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.terms.collation import collation

_DIGITS = 15  # that R prints


def label(value: Any) -> str:
    """A value as R prints it in a coefficient's name: a number in the shorter notation, so 1e+05 but 150000."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if not isinstance(value, float | np.floating):
        return str(value)
    if not np.isfinite(value):
        return str(value).replace("inf", "Inf").replace("nan", "NaN")
    scientific = np.format_float_scientific(float(f"{value + 0.0:.{_DIGITS}g}"), trim="-")
    return min(np.format_float_positional(float(scientific), trim="-"), scientific, key=len)


def spelled(value: Any) -> str:
    """The same, with an integer printed as any other number, unless it would lose digits."""
    is_short = isinstance(value, int | np.integer) and not isinstance(value, bool) and abs(value) < 10**_DIGITS
    return label(float(value) if is_short else value)


def with_blanks(values: Any, blank: Any) -> np.ndarray:
    values = np.asarray(values)
    if not np.any(blank):
        return np.array(values.tolist()) if values.dtype == object else values
    return np.where(blank, np.nan, values) if values.dtype.kind in "fiu" else np.where(blank, np.array(None), values)


def from_pandas(column: pd.Series | pd.Index) -> Any:
    """A column of a node table as a vector. What is neither a number nor a logical is text."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return pd.Categorical(column)
    codes, seen = pd.factorize(column)
    values = np.array(seen.tolist() or [np.nan])
    if values.dtype.kind not in "fiub" or values.ndim > 1:
        values = np.array([spelled(value) for value in seen.tolist()])
    return with_blanks(values[codes], codes < 0)


def plain(x: Any) -> np.ndarray:
    """A factor as its values, and bound columns as a matrix."""
    if isinstance(x, pd.DataFrame):
        return np.column_stack(alike(*columns(x)))
    if isinstance(x, pd.Categorical):
        return with_blanks(from_pandas(x.categories)[x.codes], x.codes < 0) if len(x.categories) else np.asarray(x)
    return np.asarray(x)


def columns(x: Any) -> list[Any]:
    """Those of a matrix; a vector is one."""
    if isinstance(x, pd.DataFrame):
        return [from_pandas(column) for _, column in x.items()]
    return list(x.T) if np.ndim(x) == 2 else [x]


def kind(x: Any) -> str:
    """The type to which the values belong: "logical", "number" or "text"."""
    x = plain(x)
    if x.dtype == object:
        return "text" if any(isinstance(value, str) for value in x.flat) else "logical"
    return {"b": "logical", "U": "text"}.get(x.dtype.kind, "number")


def numbers(x: Any) -> np.ndarray:
    if kind(x := plain(x)) == "text":
        raise TypeError("text is not a number")
    return np.where(pd.isna(x), np.nan, x).astype(float)


def text(x: Any) -> np.ndarray:
    if kind(x := plain(x)) == "text":
        return x
    codes, seen = pd.factorize(x.ravel())
    spellings = np.array([*map(spelled, seen.tolist()), ""])
    return with_blanks(spellings[codes], codes < 0).reshape(x.shape)


def alike(*xs: Any) -> list[np.ndarray]:
    """The vectors in the one type that can hold them all."""
    kinds = set(map(kind, xs))
    convert: Callable[[Any], np.ndarray] = text if "text" in kinds else numbers if "number" in kinds else plain
    return list(map(convert, xs))


def conformed(*xs: np.ndarray) -> tuple[np.ndarray, ...]:
    """The arrays in one shape. As in R, a vector runs down each column of a matrix."""
    has_matrix = any(x.ndim == 2 for x in xs)
    return np.broadcast_arrays(*(x[:, None] if has_matrix and x.ndim == 1 else x for x in xs))


def as_factor(x: Any) -> pd.Categorical:
    """The values that occur as levels of text, in R's order. Numbers that print alike are one level."""
    is_factor = isinstance(x, pd.Categorical)
    codes, seen = pd.factorize(x if is_factor else plain(x).ravel("F"), sort=True)
    labels = text(seen).tolist()
    levels = sorted(labels, key=collation) if kind(x) == "text" and not is_factor else list(dict.fromkeys(labels))
    return recoded(codes, labels, levels, is_factor and x.ordered)


def recoded(codes: np.ndarray, labels: list[str], levels: list[str], ordered: bool = False) -> pd.Categorical:
    """The factor whose values are `labels[codes]`, and blank where that is not among `levels` or the code is -1."""
    places = np.append(pd.Index(levels).get_indexer(labels), -1)
    return pd.Categorical.from_codes(places[codes], levels, ordered)


def compare(relation: Callable[[Any, Any], Any], x: Any, y: Any) -> np.ndarray:
    """Beside text a number is text. Text has the order of its locale, or else that of an ordered factor."""
    factors = [each for each in (x, y) if isinstance(each, pd.Categorical) and kind(each) == "text"]
    pair = np.stack(conformed(*alike(x, y)))
    blank = pd.isna(pair).any(0)
    if kind(pair) != "text":
        return with_blanks(relation(*numbers(pair)), blank)
    ranked = as_factor(pair.ravel())
    if factors and relation(0, 1) != relation(1, 0):
        if not factors[0].ordered:
            raise TypeError("the levels of a factor are not larger or smaller, unless it is ordered")
        levels = text(factors[0].categories).tolist()
        if unknown := set(ranked.categories) - set(levels):
            raise ValueError(f"{min(unknown)!r} is not one of the factor's levels")
        ranked = ranked.set_categories(levels)
    return with_blanks(relation(*ranked.codes.reshape(pair.shape)), blank)
