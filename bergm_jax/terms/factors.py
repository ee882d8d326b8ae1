"""R's functions that make factors, and those that join several attributes."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.terms.collation import collation
from bergm_jax.terms.vectors import alike, as_factor, columns, label, numbers, recoded, text

_MAX_INTERVALS = 10_000
_MARGIN = 0.001  # of the range, by which R widens the outer intervals so that they hold the extremes
_MOST_DIGITS = 12  # that R gives a break in order to tell it from the next


def _labelled(codes: np.ndarray, levels: list[str], labels: Any, ordered: Any) -> pd.Categorical:
    """Levels that are given the same label become one."""
    names = levels if labels is None else text(labels).ravel().tolist()
    if len(names) != len(levels):
        raise ValueError(f"there are {len(levels)} levels and {len(names)} labels")
    return recoded(codes, names, list(dict.fromkeys(names)), bool(ordered))


def factor(x: Any, levels: Any = None, labels: Any = None, *, ordered: Any = None) -> pd.Categorical:
    x = as_factor(x)
    x = x if levels is None else x.set_categories(text(levels).ravel().tolist())
    return _labelled(x.codes, x.categories.tolist(), labels, x.ordered if ordered is None else ordered)


def relevel(x: Any, ref: Any) -> pd.Categorical:
    """With the level `ref`, given by name or position, first."""
    levels = text((x if isinstance(x, pd.Categorical) else as_factor(x)).categories).tolist()
    first = ref if isinstance(ref, str) else dict(enumerate(levels, 1)).get(numbers(ref).item())
    if first not in levels:
        raise ValueError(f"there is no level {label(ref)}")
    return factor(x, np.array(list(dict.fromkeys([first, *levels]))))


def cut(
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = True,
    dig_lab: Any = 3,
    ordered_result: Any = False,
) -> Any:
    """The interval in which each number lies. One number in `breaks` is a count of equally long intervals."""
    x, breaks = numbers(x).ravel(), np.sort(numbers(breaks).ravel())
    if len(breaks) == 1:
        if not 2 <= breaks[0] <= _MAX_INTERVALS:
            raise ValueError(f"the number of intervals is from 2 to {_MAX_INTERVALS:,}")
        breaks = np.linspace(np.nanmin(x), np.nanmax(x), int(breaks[0]) + 1)
        breaks[[0, -1]] += np.ptp(breaks) * np.array([-_MARGIN, _MARGIN])
    if not (np.diff(breaks) > 0).all():
        raise ValueError("the breaks are not distinct")
    codes, outer = np.searchsorted(breaks, x, "left" if right else "right") - 1, 0 if right else -1
    if include_lowest:
        codes[x == breaks[outer]] = outer % (len(breaks) - 1)
    codes[codes == len(breaks) - 1] = -1
    if labels is False:
        return np.where(codes < 0, np.nan, codes + 1)
    levels = _intervals(breaks, bool(right), int(numbers(dig_lab).item()))
    if include_lowest:
        levels[outer] = f"[{levels[outer][1:-1]}]"
    return _labelled(codes, levels, labels, ordered_result)


def _intervals(breaks: np.ndarray, right: bool, digits: int) -> list[str]:
    ends = [f"{end:.{min(digits, _MOST_DIGITS)}g}".replace("inf", "Inf") for end in breaks]
    if len(set(ends)) < len(ends):
        if digits >= _MOST_DIGITS:
            return [f"Range_{k}" for k in range(1, len(ends))]
        return _intervals(breaks, right, digits + 1)
    return list(map(("({},{}]" if right else "[{},{})").format, ends, ends[1:]))


def cbind(*xs: Any, deparse_level: Any = 1, names: Sequence[str]) -> pd.DataFrame:
    """Columns side by side. `names` are those of the arguments, and a matrix brings its own."""
    height, parts, headings = max(len(x) if np.ndim(x) else 1 for x in xs), [], []
    for x, name in zip(xs, names, strict=True):
        parts += [part if np.size(part) > 1 else np.repeat(part, height) for part in columns(x)]
        headings += list(x.columns) if isinstance(x, pd.DataFrame) else [name * (np.ndim(x) < 2)] * len(columns(x))
    return pd.DataFrame(dict(enumerate(parts))).set_axis(headings, axis=1)


def _joined(parts: Sequence[np.ndarray]) -> list[str]:
    return list(map(".".join, zip(*(part.tolist() for part in parts), strict=True)))


def _in_order(labels: list[str], keys: list[Any]) -> pd.Categorical:
    places = dict(zip(labels, keys, strict=True))
    return pd.Categorical(labels, sorted(places, key=places.__getitem__))


def interaction(*xs: Any) -> pd.Categorical:
    """The combinations of levels, with the first factor's varying fastest."""
    parts = list(map(as_factor, xs))
    if not parts or any(part.isna().any() for part in parts):
        raise ValueError("some values are missing")
    keys = zip(*(part.codes.tolist() for part in reversed(parts)), strict=True)
    return _in_order(_joined(list(map(text, parts))), list(keys))


def crossed(xs: Sequence[Any]) -> pd.Categorical:
    """The combinations as ergm orders them: as text, in which a factor stands by its codes."""
    parts = list(map(text, alike(*(x.codes + 1.0 if isinstance(x, pd.Categorical) else x for x in xs))))
    labels = [text(x) if isinstance(x, pd.Categorical) else part for x, part in zip(xs, parts, strict=True)]
    keys = _joined(parts)
    ranks = {key: collation(key) for key in set(keys)}
    return _in_order(_joined(labels), [ranks[key] for key in keys])
