"""A table as CSV, Markdown, LaTeX or JSON. Names from the user's data stay text in each."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.files import PathLike, write


def _texts(table: pd.DataFrame, change: Callable[[str], str]) -> pd.DataFrame:
    def cell(value: Any) -> Any:
        return change(value) if isinstance(value, str) else value

    return table.reset_index().map(cell).rename(columns=cell)


def to_csv(table: pd.DataFrame) -> str:
    """A spreadsheet would run a cell that begins with one of these as a formula, unless a quote comes first."""
    return _texts(table, lambda text: re.sub(r"^(?=\s*[=+\-@]|[\t\r])", "'", text)).to_csv(
        index=False, lineterminator="\n"
    )


def _tabulated(table: pd.DataFrame, style: str) -> str:
    from tabulate import tabulate

    is_text = [place for place, (_, column) in enumerate(table.items()) if not pd.api.types.is_numeric_dtype(column)]
    rows = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    return tabulate(rows, list(map(str, table.columns)), style, floatfmt=".4g", disable_numparse=is_text) + "\n"


def to_markdown(table: pd.DataFrame) -> str:
    return _tabulated(
        _texts(table, lambda text: re.sub(r"([\\`*_\[\]<>|&~$!])", r"\\\1", " ".join(text.split()))), "pipe"
    )


def to_latex(table: pd.DataFrame) -> str:
    return _tabulated(_texts(table, lambda text: " ".join(text.split())), "latex_booktabs")


def to_json(table: pd.DataFrame, force_ascii: bool = False) -> str:
    """One record for each row. What is infinite or missing is null."""
    return table.reset_index().to_json(orient="records", double_precision=15, force_ascii=force_ascii) + "\n"


_BY_SUFFIX = {".csv": to_csv, ".md": to_markdown, ".tex": to_latex, ".json": to_json}


def table_format(path: PathLike) -> Callable[[pd.DataFrame], str]:
    if (suffix := Path(path).suffix.lower()) not in _BY_SUFFIX:
        raise InputError(f"A table's file name ends in one of {', '.join(_BY_SUFFIX)}; {path} does not.")
    return _BY_SUFFIX[suffix]


def export(table: pd.DataFrame, path: PathLike, *, overwrite: bool = False) -> None:
    """Write a table, such as a `summary()`, in the format that the name ends in: .csv, .md, .tex or .json."""
    write(path, table_format(path)(table), overwrite)
