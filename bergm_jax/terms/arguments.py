"""Checking a term's arguments, and R's rules for choosing among an attribute's levels."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bergm_jax.errors import FormulaError, suggest
from bergm_jax.graph import padded_size
from bergm_jax.network import Network
from bergm_jax.terms.attributes import attribute
from bergm_jax.terms.syntax import Expression
from bergm_jax.terms.values import AsIs, BySize, evaluate
from bergm_jax.terms.vectors import as_factor, kind, label, plain, spelled

MAX_COEFFICIENTS = 1000


class NothingLeftError(FormulaError):
    """A choice among levels picks none."""


def flag(value: Any, name: str) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise FormulaError(f"{name} must be TRUE or FALSE.")
    return bool(value)


def number(value: Any, name: str, least: float = -np.inf) -> float:
    array = np.asarray(value if isinstance(value, float | int | np.ndarray | np.number) else None)
    if array.size != 1 or array.dtype.kind not in "fi" or not least <= array.item() < np.inf:
        raise FormulaError(f"{name} must be one finite number{f' of at least {least:g}' if least > -np.inf else ''}.")
    return float(array.item())


def counts(value: Any, name: str, least: int = 0) -> np.ndarray:
    """Whole numbers, as floats, since an upper bound may be Inf."""
    array = np.ravel(value if isinstance(value, float | int | np.ndarray | np.number) else "")
    if array.dtype.kind not in "fi" or not (array >= least).all() or (np.floor(array) != array).any():
        raise FormulaError(f"{name} must be whole numbers of at least {least}, such as 2, 2:4 or c(2, 5).")
    check_width(len(array))
    return array.astype(float)


def finite(value: Any, name: str) -> np.ndarray:
    """Numbers of any shape."""
    array = plain("" if value is None or isinstance(value, tuple) else value)
    if array.dtype.kind not in "fib" or not np.isfinite(array).all():
        raise FormulaError(f"{name} must be finite numbers.")
    return array.astype(float)


def choice(value: Any, name: str, options: Any) -> str:
    """The option that `value` names, or of which alone it is the start."""
    wanted = value.casefold() if isinstance(value, str) else "?"
    fitting = [option for option in options if option.casefold() == wanted]
    fitting = fitting or [option for option in options if option.casefold().startswith(wanted)]
    if len(fitting) != 1:
        raise FormulaError(f"{name} cannot be {value!r}. {suggest(value, options)}")
    return fitting[0]


def check_width(coefficients: int) -> None:
    if coefficients > MAX_COEFFICIENTS:
        raise FormulaError(f"That makes {coefficients:,} coefficients; the limit is {MAX_COEFFICIENTS:,}.")


def per_node(values: np.ndarray, fill: float = 0) -> np.ndarray:
    """Pad one row per node to the network's size bucket."""
    extra = padded_size(len(values)) - len(values)
    return np.pad(values, [(0, extra)] + [(0, 0)] * (values.ndim - 1), constant_values=fill)


class Factor(NamedTuple):
    """A categorical attribute. `codes` gives each node's place in `levels`, or -1 if its level was left out."""

    name: str
    levels: list[str]
    codes: np.ndarray

    def indicators(self) -> np.ndarray:
        check_width(len(self.levels))
        return (self.codes[:, None] == np.arange(len(self.levels))).astype(float)

    def names(self, prefix: str, separator: str = ".") -> list[str]:
        return [f"{prefix}.{self.name}{separator}{level}" for level in self.levels]


def factor(network: Network, attr: Any, levels: Any = None, among: np.ndarray | None = None) -> Factor:
    """The attribute as categories, sorted as R does, keeping `levels` of those seen `among` some nodes."""
    among = np.ones(network.n_nodes, bool) if among is None else among
    given = attribute(network, attr, among)
    groups = as_factor(values := given.as_one())
    _, first, sizes = np.unique(groups.codes, return_index=True, return_counts=True)
    known = groups.categories.tolist()
    kept = select(of_values(levels, values[first], values), known, given.name, sizes)
    codes = np.full(network.n_nodes, -1, np.int32)
    codes[among] = pd.Index(kept).get_indexer(groups.codes)
    return Factor(given.name, [known[k] for k in kept], codes)


def of_values(levels: Any, distinct: Any, values: Any) -> Any:
    """`levels`, worked out if it is a formula, in which `.` or `.levels` is `distinct` and `.attr` all `values`."""
    if not isinstance(levels, Expression) or len(levels.arguments) > 1:
        return levels
    return evaluate(levels.arguments[0], scope({".": distinct, ".levels": distinct, ".attr": values}))


def scope(known: dict[str, Any]) -> Callable[[str], Any]:
    def lookup(name: str) -> Any:
        if name not in known:
            raise FormulaError(f"{name} has no meaning here. {suggest(name, known)}")
        return known[name]

    return lookup


def select(levels: Any, known: list[str], what: str, sizes: np.ndarray | None = None) -> list[int]:
    """The positions that R's `levels` argument picks: numbers count from 1, negative ones drop, text names."""
    everything = np.arange(len(known))
    if not known:
        raise FormulaError(f"There is nothing to count in {what}.")
    if levels is None:
        return everything.tolist()
    levels = levels.marks(sizes) if isinstance(levels, BySize) and sizes is not None else levels
    if isinstance(levels, tuple) and not isinstance(levels, AsIs):
        raise FormulaError(f"Give the levels of {what} as names or positions.")
    given = plain(levels.values if isinstance(levels, AsIs) else levels).ravel("F")
    if pd.isna(given).any():
        raise FormulaError(f"NA is not a level of {what}.")
    if isinstance(levels, AsIs) or kind(given) == "text":
        kept = _by_value(given, known, what)
    elif kind(given) == "logical":
        kept = everything[np.resize(given, len(known))]
    elif not np.isin(np.abs(given := given[given != 0]), everything + 1).all() or len(set(np.sign(given))) != 1:
        raise FormulaError(
            f"Numbers pick levels by position, 1 to {len(known)} for {what}, or all negative to drop them."
            " To pick by value, write I(...)."
        )
    else:
        kept = given.astype(int) - 1 if given[0] > 0 else np.setdiff1d(everything, -given - 1)
    if not len(kept):
        raise NothingLeftError(f"No level of {what} is left: it has only {', '.join(known[:12])}.")
    return list(dict.fromkeys(kept.tolist()))


def _by_value(given: np.ndarray, known: list[str], what: str) -> np.ndarray:
    """A level that R prints as 1e+05 may also be written 100000."""
    places = {level: place for place, level in enumerate(known)}
    kept = []
    for level in map(spelled, given):
        short = label(float(level)) if level.isdecimal() and level.endswith("00000") else level
        if level not in places and short not in places:
            raise FormulaError(f"{what} has no level {level!r}. {suggest(level, known)}")
        kept.append(places[level if level in places else short])
    return np.array(kept)


def with_base(levels: Any, base: Any) -> Any:
    """R's older `base` argument: the positions to drop, or negative ones to keep, or 0 for all."""
    if base is None:
        return levels
    dropped = finite(base, "base")
    return -dropped if dropped.any() else None


def with_keep(levels: Any, keep: Any) -> Any:
    """R's older `keep` argument, which is `levels` in another place."""
    return levels if keep is None else keep
