"""Checking a term's arguments, and R's rules for attributes and their levels."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bergm_jax.errors import FormulaError, InputError, suggest
from bergm_jax.graph import padded_size
from bergm_jax.network import Network
from bergm_jax.terms.syntax import Expression
from bergm_jax.terms.values import AsIs, BySize, evaluate

MAX_COEFFICIENTS = 1000
LARGEST_CHANGE = 1e30  # the chain works in single precision


def label(value: Any) -> str:
    """A value as R prints it in a coefficient's name."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    return f"{value:.15g}" if isinstance(value, float | np.floating) else str(value)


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
    array = np.atleast_1d(value if isinstance(value, float | int | np.ndarray | np.number) else "")
    if array.dtype.kind not in "fi" or not (array >= least).all() or (np.floor(array) != array).any():
        raise FormulaError(f"{name} must be whole numbers of at least {least}, such as 2, 2:4 or c(2, 5).")
    check_width(len(array))
    return array.astype(float)


def choice(value: Any, name: str, options: Any) -> str:
    by_folded = {option.casefold(): option for option in options}
    if not isinstance(value, str) or value.casefold() not in by_folded:
        raise FormulaError(f"{name} cannot be {value!r}. {suggest(value, options)}")
    return by_folded[value.casefold()]


def check_width(coefficients: int) -> None:
    if coefficients > MAX_COEFFICIENTS:
        raise FormulaError(f"That makes {coefficients:,} coefficients; the limit is {MAX_COEFFICIENTS:,}.")


def per_node(values: np.ndarray, fill: float = 0) -> np.ndarray:
    """Pad one row per node to the network's size bucket."""
    extra = padded_size(len(values)) - len(values)
    return np.pad(values, [(0, extra)] + [(0, 0)] * (values.ndim - 1), constant_values=fill)


def _column(network: Network, name: str) -> np.ndarray:
    nodes = network.nodes
    if name not in nodes.columns:
        raise FormulaError(f"There is no node attribute {name!r}. {suggest(name, nodes.columns)}")
    if len(blank := nodes.index[nodes[name].isna()]):
        listed = ", ".join(map(str, blank[:5])) + (f" and {len(blank) - 5} more" if len(blank) > 5 else "")
        raise InputError(
            f"Attribute {name!r} has no value for node {listed}."
            " Fill it in, leave those nodes out, or say how it is distributed with Model(..., impute=...)."
        )
    return np.array(nodes[name].tolist())


def attributes(network: Network, attr: Any) -> dict[str, np.ndarray]:
    """The node attributes that `attr` stands for: a name, several names, or `~expression`."""
    if isinstance(attr, Expression):
        expression = attr.arguments[-1]
        values = evaluate(expression, lambda name: _column(network, name))
        if isinstance(values, str):
            return attributes(network, values)
        if not isinstance(values, np.ndarray) or values.shape != (network.n_nodes,):
            raise FormulaError(f"{attr} does not give one value for each node.")
        if (undefined := pd.isna(values)).any():
            raise InputError(f"{expression} is undefined for node {network.nodes.index[np.argmax(undefined)]}.")
        return {str(expression): values}
    names = np.atleast_1d(attr if isinstance(attr, str | np.ndarray) else 0)
    if names.dtype.kind != "U":
        raise FormulaError("An attribute is given by its name in quotes, or as a formula such as ~log(wealth).")
    return {str(name): _column(network, str(name)) for name in names}


def numeric(network: Network, attr: Any) -> tuple[list[str], np.ndarray]:
    """The names of numeric attributes, and their values as columns."""
    columns = attributes(network, attr)
    for name, values in columns.items():
        if values.dtype.kind not in "fiub":
            odd = values[np.argmax(pd.isna(pd.to_numeric(values, errors="coerce")))]
            raise FormulaError(
                f"Attribute {name!r} is not numeric: it holds {str(odd)!r}. For categories use nodefactor or nodematch."
            )
        if not (usable := np.abs(values.astype(float)) < LARGEST_CHANGE).all():
            raise InputError(f"{name} is infinite or too large for node {network.nodes.index[np.argmin(usable)]}.")
    return list(columns), np.column_stack(list(columns.values())).astype(float)


def one_numeric(network: Network, attr: Any) -> tuple[str, np.ndarray]:
    names, values = numeric(network, attr)
    if len(names) > 1:
        raise FormulaError("It takes one attribute.")
    return names[0], values[:, 0]


def node_set(network: Network, expression: Expression, among: np.ndarray) -> np.ndarray:
    """Which nodes `among` some an expression picks: it is true for them, or gives their positions."""
    given = evaluate(expression, lambda name: _column(network, name)[among])
    given = _column(network, given)[among] if isinstance(given, str) else given
    if isinstance(given, tuple) or np.asarray(given).dtype.kind not in "fib":
        raise FormulaError(f"{expression} must be TRUE or FALSE for each node, as ~Grade > 9 is.")
    if np.size(given) == among.sum() > len(np.unique(given)) and np.asarray(given).dtype.kind != "b":
        raise FormulaError(f"Numbers pick nodes by position. To pick by value, compare: ~{expression} == 1.")
    if not np.any(given):
        raise FormulaError(f"{expression} picks no node.")
    nodes = np.flatnonzero(among)
    return np.isin(np.arange(len(among)), nodes[select(given, list(map(str, nodes)), "the nodes")])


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
    columns = attributes(network, attr)
    labels = np.array([".".join(map(label, row)) for row in zip(*columns.values(), strict=True)])
    values = next(iter(columns.values())) if len(columns) == 1 else labels
    # Numbers that print alike are one level.
    values = labels.astype(float) if values.dtype.kind == "f" else values
    among = np.ones(len(labels), bool) if among is None else among
    seen, first, sizes = np.unique(values[among], return_index=True, return_counts=True)
    order = list(range(len(seen)))
    if seen.dtype.kind == "U":
        order.sort(key=lambda k: (seen[k].casefold(), seen[k].swapcase()))
    name, known = ".".join(columns), labels[among][first][order].tolist()
    kept = [known[k] for k in select(levels, known, name, sizes[order])]
    return Factor(name, kept, np.where(among, pd.Index(kept).get_indexer(labels), -1).astype(np.int32))


def select(levels: Any, known: list[str], what: str, sizes: np.ndarray | None = None) -> list[int]:
    """The positions that R's `levels` argument picks: numbers count from 1, negative ones drop, text names."""
    everything = np.arange(len(known))
    if not known:
        raise FormulaError(f"There is nothing to count in {what}.")
    if levels is None:
        return everything.tolist()
    if isinstance(levels, BySize) and sizes is not None:
        extreme = np.argmax(sizes) if levels.largest else np.argmin(sizes)
        return everything[(everything == extreme) == levels.keep].tolist()
    if isinstance(levels, Expression | BySize):
        raise FormulaError(f"Give the levels of {what} as names or positions.")
    given = np.atleast_1d(levels.values if isinstance(levels, AsIs) else levels)
    if isinstance(levels, AsIs) or given.dtype.kind not in "fib":
        places = {level: place for place, level in enumerate(known)}
        for level in map(label, given):
            if level not in places:
                raise FormulaError(f"{what} has no level {level!r}. {suggest(level, known)}")
        kept = np.array([places[label(level)] for level in given])
    elif given.dtype.kind == "b":
        kept = everything[np.resize(given, len(known))]
    elif not np.isin(np.abs(given), everything + 1).all() or len(set(np.sign(given))) > 1:
        raise FormulaError(
            f"Numbers pick levels by position, 1 to {len(known)} for {what}, or all negative to drop them."
            " To pick by value, write I(...)."
        )
    else:
        kept = given.astype(int) - 1 if given[0] > 0 else np.setdiff1d(everything, -given - 1)
    if not len(kept):
        raise FormulaError(f"No level of {what} is left: it has only {', '.join(known[:12])}.")
    return list(dict.fromkeys(kept.tolist()))


def with_base(levels: Any, base: Any) -> Any:
    """R's older `base` argument: the positions to drop, or 0 for none."""
    if base is None:
        return levels
    dropped = counts(base, "base")
    return -dropped if dropped.any() else None
