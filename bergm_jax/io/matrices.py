"""Adjacency and incidence matrices in a grid of cells."""

from typing import Any

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.io.cells import as_whole, below_titles, is_number, key, refuse_doubtful_points, whole_numbers
from bergm_jax.network.nodes import NOT_AVAILABLE, some


def _values(cells: np.ndarray) -> np.ndarray:
    """Cells as numbers: NaN for NA and the like, infinity for other words, and zero for a blank."""
    codes, distinct = pd.factorize(cells.ravel())
    words: dict[str, float] = {"": 0, "-": 0, "true": 1, "false": 0} | {na.lower(): np.nan for na in NOT_AVAILABLE}
    numbers = [
        float(cell.replace(",", ".")) if is_number(cell) else words.get(cell.lower(), np.inf) for cell in distinct
    ]
    return np.array(numbers, float)[codes].reshape(cells.shape)


def _binary(values: np.ndarray) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _labelling(table: pd.DataFrame) -> tuple[bool, bool] | None:
    """Whether a matrix has labels above and at its left. None if the table does not look like a matrix."""
    height, width = table.shape
    top, left = table.iloc[0].tolist(), table.iloc[1:, 0]
    if height < 2 or width < 2:
        return None
    mirrored = len(set(_loosely(top[1:])) & set(_loosely(left.head(width).tolist()))) > max((width - 1) / 2, 1)
    if mirrored and top[0] == "" and (width > 3 or height == width):
        return True, True
    if mirrored and height == width and left.is_unique and not is_number(top[0]) and top[0] not in NOT_AVAILABLE:
        return True, True
    values = _values(table.head(width + 200).to_numpy())
    has_corner = top[0] == "" and table.iloc[1, 1] != ""
    if (
        height == width
        and not has_corner
        and (_binary(values) or not (np.nan_to_num(values.diagonal()).any() or np.isinf(values).any()))
    ):
        return False, False
    if width < 3:
        return None
    if _binary(values):
        return False, False
    if height == width + 1 and top[0] and (_binary(values[1:]) or not np.nan_to_num(values[1:].diagonal()).any()):
        return True, False
    body = values[1:, 1:]
    if np.isinf(body).mean() > 0.1 or not left.is_unique:
        return None
    sparse = width > 3 and (np.nan_to_num(body) == 0).mean() > 0.25
    if top[0] == "" or np.isinf(values[0, 0]):
        if _binary(values[:, 1:]) and top[0]:
            return False, True
        if _binary(body) or sparse or (width > 3 and np.isinf(values[1:, 0]).all()):
            return True, True
    return None


def looks_like_matrix(grid: pd.DataFrame) -> bool:
    return not grid.empty and _labelling(below_titles(grid)) is not None


def matrix_of(grid: pd.DataFrame, header: bool | None, two_mode: bool) -> Any:
    """The numbers, as a labelled frame or a bare array."""
    table = below_titles(grid)
    above, left = _labelling(table) or (header is not False,) * 2
    above = above if header is None else header
    body = table.iloc[int(above) :, int(left) :]
    refuse_doubtful_points(body, "The matrix")
    cells = body.to_numpy()
    values = _values(cells)
    if len(wrong := np.argwhere(np.isinf(values))):
        where = some((f"{cells[i, j]!r} in row {body.index[i]}" for i, j in wrong), len(wrong))
        raise InputError(
            f"The matrix has cells that are not numbers: {where}. Write 0 for no tie and NA for an unobserved dyad, "
            "or pass layout='edges' if this is an edge list."
        )
    rows = whole_numbers(table.iloc[int(above) :, 0]).tolist() if left else None
    columns = whole_numbers(table.iloc[0, int(left) :]).tolist() if above else None
    for side, labels in (("Row", rows), ("Column", columns)):
        if labels and "" in labels:
            raise InputError(f"{side} {labels.index('') + 1} of the matrix has no label. Label it or delete it.")
        if labels and key(labels[-1]) in ("total", "totals", "sum"):
            raise InputError(f"{side} {len(labels)} of the matrix ({labels[-1]}) sums up the others. Delete it.")
    if rows and columns and not two_mode and _loosely(rows) == _loosely(columns):
        # R rewrites column names, so that John Bosco becomes John.Bosco, and not row names.
        columns = rows
    values = _fill_blanks(values, cells == "")
    if values.shape[0] == values.shape[1] and (rows or columns) and not two_mode:
        return pd.DataFrame(values, index=rows or columns, columns=columns or rows)
    if rows is None and columns is None:
        return values
    rows = rows or [f"row {k + 1}" for k in range(len(values))]
    return pd.DataFrame(values, index=rows, columns=columns or [f"column {k + 1}" for k in range(values.shape[1])])


def _loosely(labels: list[str]) -> list[str]:
    return [key(as_whole(label)) for label in labels]


def _fill_blanks(values: np.ndarray, blank: np.ndarray) -> np.ndarray:
    """Blanks are zeros if no zero is written, the mirror image if they fill one triangle, and otherwise unobserved."""
    square = values.shape[0] == values.shape[1]
    counted = ~np.eye(len(values), dtype=bool) if square else np.ones_like(blank)
    if not ((values == 0) & ~blank & counted).any():
        return values
    if square and ((blank ^ blank.T) == counted).all() and not (np.triu(blank, 1).any() and np.tril(blank, -1).any()):
        return np.where(blank, values.T, values)
    return np.where(blank, np.nan, values)
