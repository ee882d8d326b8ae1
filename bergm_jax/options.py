"""Checking the options that users pass."""

from numbers import Real
from typing import Any

import numpy as np

from bergm_jax.errors import InputError, suggest

MAX_ESS = 100_000


def whole(value: Any, name: str, least: int, most: float) -> int:
    if isinstance(value, bool) or not isinstance(value, Real) or not least <= value <= most or value != int(value):  # type: ignore[operator, call-overload]
        raise InputError(f"{name} must be a whole number from {least} to {most:,}; not {value!r}.")
    return int(value)  # type: ignore[call-overload]


def run_length(ess: Any, chains: Any) -> tuple[int, int]:
    return whole(ess, "ess", 1, MAX_ESS), whole(chains, "chains", 1, 64)


def one_of(value: Any, name: str, options: tuple[str, ...]) -> None:
    if value not in options:
        raise InputError(f"{name} cannot be {value!r}. {suggest(value, options)}")


def generator(seed: Any) -> np.random.Generator:
    """The source of all of a call's randomness."""
    return np.random.default_rng(None if seed is None else whole(seed, "seed", 0, 2**128))
