"""How network-level covariates and groups set the mean of each network's coefficients."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from jaxtyping import Float

from bergm_jax.errors import InputError, suggest
from bergm_jax.network import Network
from bergm_jax.network.nodes import some, spelling
from bergm_jax.terms.arguments import label


def chosen_names(given: Any, names: list[str], what: str) -> list[str]:
    """Coefficients in the model's order, from "all", a name, a term such as "gwesp", or a list of these."""
    if not isinstance(given, str | list | tuple | None):
        raise InputError(f'{what} must be "all" or a list of coefficient names; not {given!r}.')
    chosen: set[str] = set()
    for word in [given] if isinstance(given, str) else given or []:
        found = [word] if word in names else [name for name in names if word == "all" or name.startswith(f"{word}.")]
        if not found:
            raise InputError(f"{what} names {word!r}, which is not a coefficient that can vary. {suggest(word, names)}")
        chosen.update(found)
    return [name for name in names if name in chosen]


def sizes(network: Network) -> dict[str, float]:
    """The covariates that every network has."""
    return {"n_nodes": network.n_nodes, "log_n_nodes": np.log(network.n_nodes)}


def network_table(data: Any, networks: Mapping[str, Network]) -> pd.DataFrame:
    """A row for each network, in their order: its size, and its row of `data`."""
    table = pd.DataFrame([sizes(network) for network in networks.values()], pd.Index(list(networks), name="network"))
    if data is None:
        return table
    if not isinstance(data, pd.DataFrame):
        raise InputError(f"data must be a data frame with a row for each network; not a {type(data).__name__}.")
    data = data.set_index("network") if "network" in data else data
    data = data.set_axis([str(name) for name in spelling(data.index.to_series())])
    if len(twice := data.index[data.index.duplicated()]):
        raise InputError(f"data has several rows for the networks {some(twice, len(twice))}. Keep one each.")
    if absent := [name for name in networks if name not in data.index]:
        raise InputError(
            f"data has no row for the networks {some(absent, len(absent))}. Name them in a column 'network'."
        )
    return table.drop(columns=list(data), errors="ignore").join(data)


class Covariate(NamedTuple):
    """A column of the network table as regressors: a number, less its mean unless it is 0 or 1; or categories."""

    name: str
    levels: list[str] | None
    centre: float = 0.0
    unit: float = 1.0

    @classmethod
    def of(cls, table: pd.DataFrame, name: Any, categorical: bool = False) -> "Covariate":
        if not isinstance(name, str) or name not in table:
            raise InputError(
                f"The networks have no covariate {name!r}. {suggest(name, table.columns)} Pass it in data."
            )
        column = table[name]
        if len(blank := table.index[column.isna() | column.isin([np.inf, -np.inf])]):
            raise InputError(f"The covariate {name!r} has no value for the networks {some(blank, len(blank))}.")
        if column.nunique() < 2:
            raise InputError(f"The covariate {name!r} is the same for all networks. Drop it.")
        if categorical or not pd.api.types.is_numeric_dtype(column):
            return cls(
                name,
                [label(level) for level in column.astype("category").cat.remove_unused_categories().cat.categories],
            )
        values = column.to_numpy(float)
        return cls(name, None) if np.isin(values, (0, 1)).all() else cls(name, None, values.mean(), values.std())

    @property
    def labels(self) -> list[str]:
        return [self.name] if self.levels is None else [f"{self.name}.{level}" for level in self.levels[1:]]

    def regressors(self, values: Mapping[Any, Any]) -> np.ndarray:
        if self.name not in values:
            raise InputError(f"Give the network's {self.name!r} in covariates.")
        value = values[self.name]
        if self.levels is not None:
            if label(value) not in self.levels:
                raise InputError(f"{self.name} has no level {label(value)!r}. {suggest(label(value), self.levels)}")
            return np.array(self.levels[1:]) == label(value)
        if not isinstance(value, int | float | np.number | np.bool_) or not np.isfinite(value):
            raise InputError(f"{self.name} must be a finite number; not {value!r}.")
        return np.array([float(value) - self.centre])


class Design:
    """The population's coefficients are one for each term, then the covariates' effects on the terms."""

    def __init__(
        self, names: list[str], linear: list[str], table: pd.DataFrame, covariates: Any, groups: Any, size_offset: bool
    ) -> None:
        """`linear` are the names that are not decays, which are the same in all networks."""
        if not isinstance(covariates, Mapping):
            covariates = {"edges": covariates} if covariates else {}
        if size_offset and "edges" not in names:
            raise InputError("The size offset is part of the coefficient of edges. Add edges to the formula.")
        self.names, self.size_offset = names, size_offset
        self.groups = None if groups is None else Covariate.of(table, groups, categorical=True)
        self.effects = [] if self.groups is None else [(names.index(name), self.groups) for name in linear]
        for term, columns in covariates.items():
            for name in chosen_names(term, linear, "covariates"):
                listed = columns if isinstance(columns, Sequence) and not isinstance(columns, str) else [columns]
                self.effects += [(names.index(name), Covariate.of(table, column)) for column in listed]
        self.labels = [f"{names[k]}:{each}" for k, covariate in self.effects for each in covariate.labels]
        self.terms = np.array([*range(len(names)), *(k for k, covariate in self.effects for _ in covariate.labels)])
        self.units = np.array([1.0] * len(names) + [each.unit for _, each in self.effects for _ in each.labels])

    def row(self, values: Mapping[Any, Any]) -> Float[np.ndarray, "terms population"]:
        """The matrix that takes the population's coefficients to one network's."""
        regressors = np.concatenate([np.ones(len(self.names)), *(each.regressors(values) for _, each in self.effects)])
        return (np.arange(len(self.names))[:, None] == self.terms) * regressors

    def offset(self, network: Network) -> Float[np.ndarray, " terms"]:
        """Krivitsky, Handcock and Morris (2011): with −log n in the edges coefficient, mean degree is free of n."""
        return -np.log(network.n_nodes) * self.size_offset * (np.array(self.names) == "edges")
