"""R objects as `rdata` parses them. Only what is asked for is converted: a workspace holds much that cannot be."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class RObject:
    raw: Any
    converter: Any
    """The `rdata` converter that knows the file's encoding."""

    @property
    def type(self) -> str:
        """R's internal name of the type, such as "VEC" for a list and "STR" for text."""
        return self.raw.info.type.name

    @cached_property
    def attributes(self) -> dict[str, Self]:
        """The attributes, or the slots of an S4 object."""
        return self._pairs(self.raw.attributes)

    @property
    def classes(self) -> list[str]:
        return self.attributes["class"].cells if "class" in self.attributes else []

    @property
    def items(self) -> list[Self]:
        """The elements of a list."""
        return [replace(self, raw=raw) for raw in self.raw.value] if self.type == "VEC" else []

    @cached_property
    def members(self) -> dict[str, Self]:
        """The objects of a workspace or a list, by name or else by number."""
        if self.type != "VEC":
            return self._pairs(self.raw)
        names = self.attributes["names"].cells if "names" in self.attributes else [""] * len(self.raw.value)
        return {name or str(k): item for k, (name, item) in enumerate(zip(names, self.items, strict=True), 1)}

    def _pairs(self, link: Any) -> dict[str, Self]:
        pairs: dict[str, Self] = {}
        while link is not None and link.info.type.name == "LIST":
            name = str(len(pairs) + 1) if link.tag is None else self.converter.convert(link.tag)
            pairs[str(name)], link = replace(self, raw=link.value[0]), link.value[1]
        return pairs

    @property
    def cells(self) -> list[Any]:
        """A vector as Python values, with None for NA and the labels of a factor."""
        if self.type == "VEC":
            return [item.scalar for item in self.items]
        if self.type == "STR":
            return [self.converter.convert(cell) for cell in self.raw.value]
        cells = self.raw.value.tolist() if isinstance(self.raw.value, np.ndarray) else []
        if levels := self.levels:
            return [code and levels[code - 1] for code in cells]
        return [None if cell != cell else cell for cell in cells]

    @property
    def scalar(self) -> Any:
        """The one value of a vector. None if it has none, and a list if it has several."""
        cells = self.cells
        return cells[0] if len(cells) == 1 else (cells or None)

    @property
    def levels(self) -> list[str | None]:
        return self.attributes["levels"].cells if "factor" in self.classes else []


def scalar(objects: dict[str, RObject], name: str) -> Any:
    """The value of one of some members or attributes, or None if it is not among them."""
    return objects[name].scalar if name in objects else None


def table_of(vectors: RObject, size: int) -> pd.DataFrame:
    """A list of vectors as columns, without those that hold several values for a row."""
    columns = {name: _column(vector.cells, vector.items or [vector]) for name, vector in vectors.members.items()}
    return pd.DataFrame({name: cells for name, cells in columns.items() if len(cells) == size}, index=range(size))


def data_frame(frame: RObject) -> pd.DataFrame:
    """With R's row names as the index."""
    names = frame.attributes["row.names"].cells
    # R abbreviates the row names 1 to n as NA and -n.
    rows = pd.RangeIndex(1, abs(names[1]) + 1) if names[:1] == [None] else pd.Index(names)
    return table_of(frame, len(rows)).set_axis(rows)


def table_of_records(records: list[RObject]) -> pd.DataFrame:
    """Lists of values as rows, which is how statnet stores attributes."""
    rows, columns = [record.members for record in records], {}
    for name in dict.fromkeys(name for row in rows for name in row):
        columns[name] = _column([scalar(row, name) for row in rows], [row[name] for row in rows if name in row])
    return pd.DataFrame(columns, index=range(len(rows)))


def _column(cells: list[Any], vectors: list[RObject]) -> Any:
    """The cells, as categories in R's order if they all come from factors."""
    levels = dict.fromkeys(level for vector in vectors for level in vector.levels if level is not None)
    if not levels or not all(isinstance(cell, str | None) and (cell is None or cell in levels) for cell in cells):
        return cells
    return pd.Categorical(cells, list(levels), ordered=any("ordered" in vector.classes for vector in vectors))
