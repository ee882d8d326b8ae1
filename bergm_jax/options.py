"""Checking the options that users pass."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError, suggest

MAX_ESS = 100_000


def whole(value: Any, name: str, least: int, most: float) -> int:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= value <= most or value != int(value):  # type: ignore[operator, call-overload]
        raise InputError(f"{name} must be a whole number from {least} to {most:,}; not {value!r}.")
    return int(value)  # type: ignore[call-overload]


def run_length(ess: Any, chains: Any) -> tuple[int, int]:
    return whole(ess, "ess", 1, MAX_ESS), whole(chains, "chains", 1, 64)


def seconds(timeout: Any) -> float | None:
    if timeout is not None and (isinstance(timeout, bool) or not isinstance(timeout, Real) or not float(timeout) > 0):
        raise InputError(f"timeout must be a positive number of seconds; not {timeout!r}.")
    return None if timeout is None else float(timeout)


def by_label(given: Any) -> dict[Any, Any] | None:
    """The values of a dict, a pandas Series or a one-dimensional xarray, by label; None if they have only places."""
    if getattr(given, "ndim", 1) == 1 and hasattr(given, "to_series") and hasattr(given, "coords"):
        given = given.to_series()
    is_labelled = isinstance(given, pd.Series) and given.index.dtype.kind not in "iu"
    return dict(given) if is_labelled or isinstance(given, Mapping) else None


def in_order(given: Any, names: Sequence[str], what: str, default: Any = None) -> Any:
    """`given` with the values for `names` along its last axis. Any labels there decide, and places do otherwise."""
    if hasattr(given, "coords") and given.ndim > 1 and given.dims[-1] in given.coords:
        labels = given[given.dims[-1]].values.tolist()
        return given.values[..., in_order(pd.Series(range(len(labels)), labels), names, what)]
    if isinstance(given, pd.DataFrame):
        return given.to_numpy()[:, in_order(pd.Series(range(given.shape[1]), given.columns), names, what)]
    if (labelled := by_label(given)) is None:
        return given.to_numpy() if isinstance(given, pd.Series) else given
    for name in labelled:
        if name not in names:
            raise InputError(f"{what} names {name!r}, which is not a coefficient to estimate. {suggest(name, names)}")
    return [labelled.get(name, default) for name in names if name in labelled or default is not None]


def one_of(value: Any, name: str, options: tuple[str, ...]) -> None:
    if value not in options:
        raise InputError(f"{name} cannot be {value!r}. {suggest(value, options)}")


def generator(seed: Any) -> np.random.Generator:
    """The source of all of a call's randomness."""
    return np.random.default_rng(None if seed is None else whole(seed, "seed", 0, 2**128))
