"""The sheets of an Excel workbook as grids."""

from pathlib import Path
from typing import Any

import pandas as pd

from bergm_jax.io.cells import canonical, grid_of, parsing
from bergm_jax.io.parts import Grid


def read_workbook(path: Path) -> dict[str, Grid]:
    """Each sheet by name."""
    with (
        parsing("an Excel workbook"),
        pd.ExcelFile(path, "openpyxl") as values,
        pd.ExcelFile(path, "openpyxl", engine_kwargs={"data_only": False}) as formulas,
    ):
        sheets = values.parse(None, header=None, dtype=str, na_filter=False)
        return {
            str(name): Grid(
                grid_of([[canonical(cell).strip() for cell in row] for row in sheet.fillna("NA").to_numpy()]),
                hidden=values.book[name].sheet_state != "visible",
                uncalculated=_uncalculated(formulas.book[name], values.book[name]),
            )
            for name, sheet in sheets.items()
        }


def _uncalculated(formulas: Any, values: Any) -> tuple[str, ...]:
    """Programs that write formulas do not work them out. One that came out as empty text has the type "str"."""
    formulas.reset_dimensions()  # Some programs declare the size of every sheet as one cell.
    places = {cell.coordinate for row in formulas.rows for cell in row if cell.data_type == "f"}
    blanks = (cell for row in values.rows for cell in row if cell.value is None and cell.data_type != "str")
    found = (place for cell in blanks if (place := getattr(cell, "coordinate", None)) in places)
    return tuple(f"{values.title}!{place}" for place in found) if places else ()
