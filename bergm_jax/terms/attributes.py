"""Node attributes as a term's argument gives them: by name, by several names, or as an expression after `~`."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bergm_jax.errors import FormulaError, InputError, suggest
from bergm_jax.network import Network
from bergm_jax.network.nodes import some
from bergm_jax.terms.factors import crossed
from bergm_jax.terms.syntax import Expression
from bergm_jax.terms.values import NODE_IDS, AsIs, Collapsed, evaluate
from bergm_jax.terms.vectors import alike, as_factor, columns, from_pandas, kind, numbers, plain, text, with_blanks

LARGEST_CHANGE = 1e30  # the chain works in single precision


class Attribute(NamedTuple):
    """One or more columns of values, none of them missing, for the nodes that a term looks at."""

    name: str
    headings: list[str]
    columns: list[Any]

    def as_one(self) -> Any:
        """The combinations of the columns' values, if there are several."""
        return self.columns[0] if len(self.columns) == 1 else crossed(self.columns)


class Reader:
    """Finds attributes by name, and remembers which, to say whose blank it was that spoiled a result."""

    def __init__(self, network: Network, among: np.ndarray) -> None:
        self.nodes, self.among, self.read = network.nodes, among, list[str]()

    def __call__(self, name: str) -> Any:
        if name == NODE_IDS and name not in self.nodes:
            return from_pandas(self.nodes.index)
        if name not in self.nodes:
            raise FormulaError(f"There is no node attribute {name!r}. {suggest(name, self.nodes.columns)}")
        self.read.append(name)
        return from_pandas(self.nodes[name])

    def complete(self, values: Any, what: object) -> Any:
        """The values for the nodes that are looked at, from values for those, for all nodes, or one for all."""
        values = values if isinstance(values, pd.Categorical) else np.atleast_1d(values)
        if len(values) not in (1, self.among.sum(), len(self.among)):
            raise FormulaError(f"{what} does not give one value for each node.")
        rows = np.flatnonzero(self.among) if len(values) == len(self.among) else np.arange(self.among.sum())
        values = values[rows % len(values)]
        if (undefined := pd.isna(values)).any():
            nodes = self.nodes.iloc[np.flatnonzero(self.among)[undefined]]
            for name in self.read:
                if len(blank := nodes.index[nodes[name].isna()]):
                    raise InputError(
                        f"Attribute {name!r} has no value for node {some(blank, len(blank))}."
                        " Fill it in, leave those nodes out, or say how it is distributed with Model(..., impute=...)."
                    )
            raise InputError(f"{what} is undefined for node {nodes.index[0]}.")
        return values if isinstance(values, pd.Categorical) else with_blanks(values, False)


def attribute(network: Network, attr: Any, among: np.ndarray) -> Attribute:
    """What `attr` stands for at the nodes `among`. An expression sees all nodes, whose other values may be blank."""
    reader = Reader(network, among)
    if isinstance(attr, Collapsed):
        return _collapsed(attribute(network, attr.attr, among), attr)
    if isinstance(attr, AsIs):
        return _split("", attr.values, reader)
    if isinstance(attr, Expression):
        name, expression = _titled(attr)
        values = evaluate(expression, reader)
        if isinstance(values, str):
            return attribute(network, values, among)
        return _split(name, values.values if isinstance(values, AsIs) else values, reader)
    names = np.ravel(attr if isinstance(attr, str | np.ndarray) else 0)
    if names.dtype.kind != "U":
        raise FormulaError("An attribute is given by its name in quotes, or as a formula such as ~log(wealth).")
    headings = list(dict.fromkeys(names.tolist()))
    return Attribute(".".join(headings), headings, [reader.complete(reader(name), name) for name in headings])


def _titled(formula: Expression) -> tuple[str, Expression]:
    """An expression goes by its text, unless it is named as `"name" ~ x` or `~structure(x, name="name")`."""
    *titles, expression = formula.arguments
    if expression.is_call("structure") and [key for key, _ in expression.items()] == ["", "name"]:
        titles, expression = titles or [expression.keywords[0][1]], expression.arguments[0]
    if titles and titles[0].kind != "text":
        raise FormulaError(f"In {formula}, the attribute's name must be in quotes.")
    return titles[0].value if titles else expression.value if expression.kind == "name" else str(expression), expression


def _split(name: str, values: Any, reader: Reader) -> Attribute:
    """Columns go by their own names if all have one, and otherwise by number."""
    if values is None or isinstance(values, tuple):
        raise FormulaError(f"{name} does not give one value for each node.")
    parts = [reader.complete(column, name) for column in columns(values)]
    headings = list(values.columns) if isinstance(values, pd.DataFrame) else [""]
    if not all(headings) or all(map(str.isdigit, headings)):
        headings = [f"{name}.{k + 1}" for k in range(len(parts))]
    return Attribute(name, headings if len(parts) > 1 else [name], parts)


def _collapsed(given: Attribute, rule: Collapsed) -> Attribute:
    values = given.as_one()
    groups = as_factor(values)
    pooled = rule.smallest.marks(np.bincount(groups.codes))[groups.codes]
    merged = np.where(pooled, *alike(rule.into, values))
    if len(given.columns) == 1 and isinstance(values, pd.Categorical):
        order = dict.fromkeys([*groups.categories, text(rule.into).item()])
        return given._replace(columns=[pd.Categorical(text(merged), list(order))])
    return Attribute(given.name, [given.name], [merged])


def numeric(network: Network, attr: Any, among: np.ndarray | None = None) -> tuple[list[str], np.ndarray]:
    """The names of numeric attributes, and their values as columns, which are 0 outside the nodes `among`."""
    among = np.ones(network.n_nodes, bool) if among is None else among
    _, names, parts = attribute(network, attr, among)
    values = np.zeros((network.n_nodes, len(parts)))
    for name, part, column in zip(names, parts, values.T, strict=True):
        if kind(part) == "text":
            odd = plain(part)[np.argmax(pd.isna(pd.to_numeric(plain(part), errors="coerce")))]
            raise FormulaError(
                f"Attribute {name!r} is not numeric: it holds {str(odd)!r}. For categories use nodefactor or nodematch;"
                " ~as.numeric(x) reads text as numbers, and gives a factor's codes."
            )
        column[among] = numbers(part)
        if not (usable := np.abs(column) < LARGEST_CHANGE).all():
            raise InputError(f"{name} is infinite or too large for node {network.nodes.index[np.argmin(usable)]}.")
    return names, values


def one_numeric(network: Network, attr: Any, among: np.ndarray | None = None) -> tuple[str, np.ndarray]:
    names, values = numeric(network, attr, among)
    if len(names) > 1:
        raise FormulaError("It takes one attribute.")
    return names[0], values[:, 0]
