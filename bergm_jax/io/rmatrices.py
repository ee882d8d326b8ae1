"""R's matrices: plain ones of numbers or text, and those of the Matrix package."""

import re
from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.io.robjects import RObject, scalar
from bergm_jax.io.tables import named_ends

# A class's letters give the type of the cells, the structure (general, symmetric or triangular) and the storage.
_MATRIX_CLASS = re.compile(r"[dln](?:[gst][CRT]|ge|sy|tr)Matrix")


def is_plain_matrix(item: RObject) -> bool:
    return item.type in ("LGL", "INT", "REAL", "STR") and "dim" in item.attributes and len(_shape(item)) == 2


def is_package_matrix(item: RObject) -> bool:
    return item.type == "S4" and "Dim" in item.attributes


def _shape(item: RObject) -> tuple[int, ...]:
    return tuple(map(int, item.attributes["Dim" if item.type == "S4" else "dim"].cells))


def matrix_values(item: RObject) -> Any:
    """The cells as a NumPy or SciPy array, with NaN for a number that is NA."""
    if item.type == "S4":
        return _package_values(item)
    return (np.array(item.cells, object) if item.type == "STR" else _numbers(item)).reshape(_shape(item), order="F")


def _numbers(vector: RObject) -> np.ndarray:
    return np.ma.filled(np.ma.asarray(vector.raw.value, float), np.nan)


def _package_values(item: RObject) -> Any:
    from scipy import sparse

    kind, slots, shape = item.classes[0], item.attributes, _shape(item)
    if not _MATRIX_CLASS.fullmatch(kind):
        raise InputError(f"A {kind} cannot be read. In R, save as.matrix(x) instead.")
    index = {name: slots[name].raw.value for name in "ijp" if name in slots}
    # A pattern matrix stores only where its entries are.
    values = _numbers(slots["x"]) if "x" in slots else np.ones(len(index.get("i", index.get("j", ()))))
    match kind[2]:
        case "C":
            matrix = sparse.csc_array((values, index["i"], index["p"]), shape)
        case "R":
            matrix = sparse.csr_array((values, index["j"], index["p"]), shape)
        case "T":
            matrix = sparse.coo_array((values, (index["i"], index["j"])), shape)
        case _:
            matrix = sparse.coo_array(values.reshape(shape, order="F"))
    if kind[2] in "CR":
        matrix.check_format()  # SciPy would otherwise follow a damaged index out of bounds.
    if kind[1] == "g":
        return matrix
    half = sparse.triu(matrix) if scalar(slots, "uplo") == "U" else sparse.tril(matrix)
    return half + sparse.triu(half.T, 1) + sparse.tril(half.T, -1) if kind[1] == "s" else half


def matrix_axes(item: RObject) -> list[pd.Index]:
    """The labels of the rows and the columns, with a range where there are none. One set serves a square matrix."""
    shape, names = _shape(item), item.attributes.get("Dimnames" if item.type == "S4" else "dimnames")
    rows, columns = [side.cells for side in names.items] if names else ([], [])
    if shape[0] == shape[1] and not named_ends(columns):
        rows, columns = rows or columns, columns or rows
    return [pd.Index(side) if side else pd.RangeIndex(size) for side, size in zip((rows, columns), shape, strict=True)]


def plain_matrix(item: RObject) -> Any:
    """An array if it holds numbers and has no labels, and otherwise a data frame."""
    values, (rows, columns) = matrix_values(item), matrix_axes(item)
    if isinstance(columns, pd.RangeIndex) and item.type == "STR":
        columns = pd.Index([f"V{k + 1}" for k in columns])
    bare = isinstance(rows, pd.RangeIndex) and isinstance(columns, pd.RangeIndex)
    return values if bare else pd.DataFrame(values, rows, columns)
