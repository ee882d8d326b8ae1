"""Blank node attributes, and how the user says that they are distributed."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from bergm_jax.errors import BergmError, InputError, suggest
from bergm_jax.model.constraint_text import build_constraints
from bergm_jax.network import Network

_POOL = 1 << 16  # draws that stand for a NumPyro distribution, which is slow to sample one value at a time


class Unknowns:
    """`cells` are the blanks, as an attribute and a node's position. Each is independent of the others a priori."""

    def __init__(self, network: Network, impute: Any) -> None:
        if not isinstance(impute, Mapping):
            raise InputError("impute maps attributes to their distributions, as in {'Sex': {'F': 0.5, 'M': 0.5}}.")
        self._network, self._nodes = network, network.nodes
        for name in impute:
            if name not in self._nodes:
                raise InputError(f"impute names {name!r}, which is no attribute. {suggest(name, self._nodes.columns)}")
        self._choices = {name: _choices(self._nodes[name], given) for name, given in impute.items()}
        self.cells = [(name, int(node)) for name in impute for node in np.flatnonzero(self._nodes[name].isna())]

    def check_constraints(self, constraints: str | None) -> None:
        """Which networks are possible must not depend on the blanks."""
        try:
            build_constraints(constraints, self._network)
        except BergmError as error:
            if "impute=" not in str(error):
                raise
            raise InputError(
                f"The constraints {constraints} read an attribute with blanks, and impute= serves the terms alone."
                " Fill in those blanks, or leave out their nodes."
            ) from None

    def draw(self, cell: int, rng: np.random.Generator) -> Any:
        values, cumulative = self._choices[self.cells[cell][0]]
        return values[np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right")]

    def draw_all(self, rng: np.random.Generator) -> list[Any]:
        return [self.draw(cell, rng) for cell in range(len(self.cells))]

    def completed(self, values: list[Any]) -> Network:
        columns = {name: self._nodes[name].tolist() for name in self._choices}
        for (name, node), value in zip(self.cells, values, strict=True):
            columns[name][node] = value
        ordered = {name: self._nodes[name].dtype for name in columns if self._nodes[name].dtype == "category"}
        return dataclasses.replace(self._network, _nodes=self._nodes.assign(**columns).astype(ordered))


def _choices(column: pd.Series, given: Any) -> tuple[list[Any], np.ndarray]:
    """The values that a blank may take, and their cumulative probabilities."""
    if hasattr(given, "log_prob") and given.shape() == () and pd.api.types.is_numeric_dtype(column):
        return np.asarray(given.sample(jax.random.key(0), (_POOL,)), float).tolist(), np.arange(1.0, _POOL + 1)
    if not isinstance(given, Mapping | pd.Series):
        raise InputError(
            f"Give the distribution of {column.name!r} as probabilities by level, or, if it is numeric, as a NumPyro"
            " distribution of one number."
        )
    levels = {level: level for level in column.dropna().tolist()}
    for level in dict(given):
        if level not in levels:
            raise InputError(f"No node has {column.name} = {level!r}. {suggest(level, levels)}")
    chances = pd.to_numeric(pd.Series(list(dict(given).values()), dtype=object), errors="coerce").to_numpy(float)
    if not (chances >= 0).all() or abs(chances.sum() - 1) > 1e-6:
        raise InputError(f"The probabilities for {column.name!r} must be at least 0 and add up to 1.")
    return [levels[level] for level in dict(given)], np.cumsum(chances)
