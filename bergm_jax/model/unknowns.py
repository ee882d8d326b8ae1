"""Blank node attributes, and how the user says that they are distributed."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from bergm_jax.errors import BergmError, InputError, suggest
from bergm_jax.graph.xla import copied
from bergm_jax.model.constraint_text import build_constraints
from bergm_jax.model.specification import Specification
from bergm_jax.network import Network

_POOL = 1 << 16  # draws that stand for a NumPyro distribution, which is slow to sample one value at a time


class Unknowns:
    """`cells` are the blanks, as an attribute and a node's position. Each is independent of the others a priori.

    A blank is held as a number: its value if it has a NumPyro distribution, else the place of its level in `impute`.
    """

    def __init__(self, network: Network, impute: Any) -> None:
        if not isinstance(impute, Mapping):
            raise InputError("impute maps attributes to their distributions, as in {'Sex': {'F': 0.5, 'M': 0.5}}.")
        self._network, self._nodes, self._relations = network, network.nodes, dict(network.relations)
        for name in impute:
            if name not in self._nodes:
                raise InputError(f"impute names {name!r}, which is no attribute. {suggest(name, self._nodes.columns)}")
        self._choices = {name: _choices(self._nodes[name], given) for name, given in impute.items()}
        self.impute = {name: copied(each) if hasattr(each, "log_prob") else dict(each) for name, each in impute.items()}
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

    def draw(self, cell: int, rng: np.random.Generator) -> float:
        _, numbers, cumulative = self._choices[self.cells[cell][0]]
        return numbers[np.searchsorted(cumulative, rng.random() * cumulative[-1], side="right")]

    def draw_all(self, rng: np.random.Generator) -> np.ndarray:
        return np.array([self.draw(cell, rng) for cell in range(len(self.cells))])

    def values(self, blanks: Iterable[float]) -> list[Any]:
        """What one number for each blank stands for."""
        levels = [self._choices[name].levels for name, _ in self.cells]
        return [float(x) if own is None else own[int(x)] for own, x in zip(levels, blanks, strict=True)]

    def filled(self, model: Specification, blanks: Iterable[float]) -> Specification:
        """The terms of `model` with these numbers in the blanks."""
        other = Specification(model.formula, self.completed(blanks), offset=model.given_offset)
        if other.statistic_names != model.statistic_names:
            raise InputError("The formula's levels change with the imputed values. Name the levels with levels=.")
        return other

    def completed(self, blanks: Iterable[float]) -> Network:
        columns = {name: self._nodes[name].tolist() for name in self._choices}
        for (name, node), value in zip(self.cells, self.values(blanks), strict=True):
            columns[name][node] = value
        ordered = {name: self._nodes[name].dtype for name in columns if self._nodes[name].dtype == "category"}
        nodes, own = self._nodes.assign(**columns).astype(ordered), self._network
        return Network(nodes, own.ties, own.missing, own.directed, own.first_mode, self._relations)


class _Choices(NamedTuple):
    levels: list[Any] | None
    numbers: np.ndarray  # that a blank may take
    cumulative: np.ndarray  # probabilities


def _choices(column: pd.Series, given: Any) -> _Choices:
    if hasattr(given, "log_prob") and given.shape() == () and pd.api.types.is_numeric_dtype(column):
        return _Choices(None, np.asarray(given.sample(jax.random.key(0), (_POOL,)), float), np.arange(1.0, _POOL + 1))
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
    return _Choices([levels[level] for level in dict(given)], np.arange(len(chances), dtype=float), np.cumsum(chances))
