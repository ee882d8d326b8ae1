"""The functions of R that a formula may call, under R's names for them and for their arguments."""

import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.terms import factors
from bergm_jax.terms.vectors import alike, compare, conformed, kind, numbers, plain, text, with_blanks

_MAX_SEQUENCE = 10_000
_MAX_DEGREE = 20  # of a polynomial; beyond it the powers are dependent in double precision
COMPARISONS: dict[str, Callable[[Any, Any], Any]] = {
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
}


def _length(size: Any) -> int:
    if not 1 <= (size := numbers(size).item()) <= _MAX_SEQUENCE:
        raise ValueError(f"a sequence or matrix has 1 to {_MAX_SEQUENCE:,} elements")
    return int(size)


def _sequence(from_: Any, to: Any = None, by: Any = None, length_out: Any = None) -> np.ndarray:
    if to is None and (by is not None or length_out is not None):
        raise ValueError("say where it ends, with to=")
    first, last = (numbers(end).item() for end in ((1, from_) if to is None else (from_, to)))
    if length_out is not None:
        return np.linspace(first, last, _length(length_out))
    step = (0 if by is None else numbers(by).item()) or (1 if last >= first else -1)
    return first + step * np.arange(_length(np.floor((last - first) / step + 1e-9) + 1))


def _combine(*xs: Any) -> np.ndarray:
    return np.concatenate([x.ravel("F") for x in alike(*xs)])


def _repeat(x: Any, times: Any = 1, each: Any = 1) -> np.ndarray:
    times = numbers(times).astype(int)
    _length(np.size(x) * _length(each) * times.mean())
    x = np.repeat(_combine(x), _length(each))
    return np.tile(x, times.item()) if times.size == 1 else np.repeat(x, times)


def _matrix(data: Any, nrow: Any = None, ncol: Any = None, byrow: Any = False) -> np.ndarray:
    data = _combine(data)
    width = _length(ncol) if ncol is not None else 1 if nrow is None else -(-len(data) // _length(nrow))
    height = -(-len(data) // width) if nrow is None else _length(nrow)
    if _length(height * width) % len(data):
        raise ValueError(f"{len(data)} values do not fill {height} rows and {width} columns")
    return np.resize(data, height * width).reshape((height, width), order="C" if byrow else "F")


def _diagonal(x: Any) -> np.ndarray:
    entries = np.ones(_length(x)) if np.size(x) == 1 else numbers(x)
    _length(len(entries) ** 2)
    return np.diag(entries)


def _below_diagonal(x: Any, diag: Any = False) -> np.ndarray:
    height, width = np.shape(x)
    return np.tri(height, width, 0 if diag else -1, bool)


def _elementwise(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *xs: reduce(function, conformed(*map(numbers, xs)))


def _unary(function: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda x: function(numbers(x))


def _summary(function: Callable[[Any], Any]) -> Callable[..., Any]:
    """Blanks are always left out, so that an attribute of one mode of a bipartite network can be centred."""
    return lambda x, *, na_rm=True: function(numbers(x)[~pd.isna(plain(x))])


def _pooled(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda *xs, na_rm=True: _summary(function)(_combine(*xs))


def _logical(decisive: bool, x: Any, y: Any) -> np.ndarray:
    """`|` if TRUE on one side is `decisive`, and `&` if FALSE is. It decides even beside a blank."""
    pair = np.stack(conformed(numbers(x), numbers(y)))
    decided = (~np.isnan(pair) & ((pair != 0) == decisive)).any(0)
    return with_blanks(decided == decisive, ~decided & np.isnan(pair).any(0))


def _ifelse(test: Any, yes: Any, no: Any) -> np.ndarray:
    test, yes, no = conformed(numbers(test), *alike(yes, no))
    chosen = np.where(test != 0, yes, no)
    return with_blanks(chosen, np.isnan(test) | pd.isna(chosen))


def _among(x: Any, table: Any) -> np.ndarray:
    x, table = alike(x, table)
    return pd.Series(x.ravel()).isin(table.ravel()).to_numpy().reshape(x.shape)


def _round(x: Any, digits: Any = 0) -> np.ndarray:
    """To the nearer of the two candidates as they are stored, or else to the even one: 0.15 is nearer to 0.1."""
    x, scale = numbers(x), 10 ** numbers(digits).item()
    down, up = np.floor(x * scale), np.ceil(x * scale)
    below, above = x - down / scale, up / scale - x
    return np.where((below < above) | ((below == above) & (down % 2 == 0)), down, up) / scale


def _scale(x: Any, center: Any = True, scale: Any = True) -> np.ndarray:
    x = numbers(x)
    x = x - (np.nanmean(x, axis=0) * center if kind(center) == "logical" else numbers(center))
    spread = np.sqrt(np.nansum(x**2, axis=0) / (np.sum(~np.isnan(x), axis=0) - 1))
    return x / (spread**scale if kind(scale) == "logical" else numbers(scale))


def _poly(x: Any, degree: Any = 1, raw: Any = False) -> pd.DataFrame:
    """Powers, or the orthonormal polynomials with positive leading coefficients."""
    x, degree = numbers(x).ravel(), _length(degree)
    known = ~np.isnan(x)
    if degree > _MAX_DEGREE or not (raw or degree < len(np.unique(x[known]))):
        raise ValueError(f"the degree must be less than the number of distinct values, and at most {_MAX_DEGREE}")
    powers = np.vander(x if raw else _scale(x), degree + 1, increasing=True)
    if not raw:
        basis, triangle = np.linalg.qr(powers[known])
        powers[known] = basis * np.sign(np.diag(triangle))
    return pd.DataFrame(powers[:, 1:], columns=[str(k + 1) for k in range(degree)])


def _as_numeric(x: Any) -> np.ndarray:
    """A factor of text gives its codes."""
    if kind(x) != "text":
        return numbers(x)
    if isinstance(x, pd.Categorical):
        return with_blanks(x.codes + 1.0, x.codes < 0)
    return pd.to_numeric(plain(x).ravel(), errors="coerce").astype(float).reshape(np.shape(x))


def _paste(*xs: Any, sep: Any = " ") -> np.ndarray:
    parts = conformed(*(np.where(pd.isna(each), "NA", each).astype(str) for each in map(text, xs)))
    return reduce(lambda joined, part: np.strings.add(np.strings.add(joined, text(sep).item()), part), parts)


def _on_text(function: Callable[[str], str], x: Any) -> np.ndarray:
    x = text(x)
    return with_blanks(np.reshape([function(each or "") for each in x.ravel().tolist()], x.shape), pd.isna(x))


def _substring(x: Any, start: Any, stop: Any) -> np.ndarray:
    return _on_text(operator.itemgetter(slice(_length(start) - 1, _length(stop))), x)


_ARITHMETIC = {"*": np.multiply, "/": np.divide, "^": np.power, "%%": np.mod, "%/%": np.floor_divide}
_UNARY = ("log2", "log10", "log1p", "exp", "sqrt", "abs", "sign", "sin", "cos", "floor", "trunc")
FUNCTIONS: dict[str, Callable[..., Any]] = {
    "+": _elementwise(np.add),
    "-": lambda x, y=None: -numbers(x) if y is None else _elementwise(np.subtract)(x, y),
    **{symbol: _elementwise(function) for symbol, function in _ARITHMETIC.items()},
    **{symbol: partial(compare, relation) for symbol, relation in COMPARISONS.items()},
    "&": partial(_logical, False),
    "|": partial(_logical, True),
    "!": lambda x: compare(operator.eq, numbers(x), 0),
    "%in%": _among,
    "ifelse": _ifelse,
    "is.na": lambda x: pd.isna(plain(x)),
    ":": _sequence,
    "c": _combine,
    "seq": _sequence,
    "range": lambda first, stop=None: _sequence(0, first - 1, 1) if stop is None else _sequence(first, stop - 1, 1),
    "rep": _repeat,
    "length": lambda x: float(np.size(x)),
    **{name: _unary(getattr(np, name)) for name in _UNARY},
    "ceiling": _unary(np.ceil),
    "log": lambda x, base=np.e: np.log(numbers(x)) / np.log(numbers(base)),
    "round": _round,
    "pmin": _elementwise(np.minimum),
    "pmax": _elementwise(np.maximum),
    "mean": _summary(np.mean),
    "median": _summary(np.median),
    "sd": _summary(partial(np.std, ddof=1)),
    "var": _summary(partial(np.var, ddof=1)),
    "sum": _pooled(np.sum),
    "min": _pooled(np.min),
    "max": _pooled(np.max),
    "quantile": lambda x, probs=(0, 0.25, 0.5, 0.75, 1), na_rm=True: np.nanquantile(numbers(x), numbers(probs)),
    "rank": lambda x: pd.Series(numbers(x)).rank().to_numpy(),
    "scale": _scale,
    "poly": _poly,
    "as.numeric": _as_numeric,
    "as.integer": lambda x: np.trunc(_as_numeric(x)),
    "as.character": text,
    "paste": _paste,
    "paste0": lambda *xs: _paste(*xs, sep=""),
    "substr": _substring,
    "toupper": partial(_on_text, str.upper),
    "tolower": partial(_on_text, str.lower),
    "factor": factors.factor,
    "as.factor": lambda x: x if isinstance(x, pd.Categorical) else factors.factor(x),
    "relevel": factors.relevel,
    "cut": factors.cut,
    "interaction": factors.interaction,
    "cbind": factors.cbind,
    "rbind": lambda *xs: np.vstack(alike(*xs)),
    "matrix": _matrix,
    "diag": _diagonal,
    "t": lambda x: np.atleast_2d(plain(x).T),
    "lower.tri": _below_diagonal,
    "upper.tri": lambda x, diag=False: ~_below_diagonal(x, not diag),
}
