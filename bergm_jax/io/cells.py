"""Text files as grids: frames of text, indexed by row number, with "" for a blank cell."""

import csv
import io
import re
import unicodedata
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.network.nodes import NOT_AVAILABLE

# A mark needs a space after it to start a comment, since "#metoo" can be a node.
_REMARKS = re.compile(r"^(?:[#%]+(?: .*)?|```\w*|sep=.)$", re.MULTILINE)
_FLOAT = re.compile(r"\d{1,15}\.0+|\d(\.\d+)?[eE]\+0?\d")


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Turns a library's failure, of whatever class, into a refusal."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"This cannot be read as {kind} ({error}). Check the file, or export it again.") from error


def read_text(path: Path) -> str:
    """The file's text, with one kind of line end."""
    data = path.read_bytes()
    with parsing("text in UTF-8, UTF-16 or Windows-1252"):
        return canonical(io.TextIOWrapper(io.BytesIO(data), "ascii" if data.isascii() else _encoding(data)).read())


def _encoding(data: bytes) -> str:
    # Loading this takes longer than reading most networks.
    import chardet

    usual = ["utf-8", "utf-8-sig", "utf-16", "cp1252"]
    return chardet.detect(data, max_bytes=len(data) + 1, include_encodings=usual)["encoding"] or "utf-8"


def canonical(text: str) -> str:
    """One spelling for texts that look the same."""
    return unicodedata.normalize("NFC", text).replace("\N{NO-BREAK SPACE}", " ").replace("\0", "")


def text_grid(text: str, spaces: bool = True) -> pd.DataFrame:
    """The cells of delimited text. With `spaces`, text that has no other separator is split at spaces."""
    text = _REMARKS.sub("", text)
    separator = _separator(text[:20_000].lstrip("\n"), " " if spaces else ",")
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        rows = [tuple(map(str.strip, row)) for row in reader]
    except csv.Error as error:
        raise InputError(f"Line {reader.line_num} cannot be split into cells ({error}). Check its quotes.") from error
    if len(rows) > 1 and len(rows[0]) == len(rows[1]) - 1 > 0:
        # R's write.table, and matrices typed by hand, have no cell above the row names.
        quoted = text.split("\n", 2)[1].startswith('"') and separator in " \t"
        if quoted or (rows[0][0] == rows[1][0] and len(rows[0]) == sum(map(any, rows[1:]))):
            rows[0] = ("", *rows[0])
    grid = grid_of(rows)
    grid.attrs["separator"] = separator  # pandas hands this on to every part of the grid.
    return grid


def _separator(sample: str, default: str) -> str:
    present = [mark for mark in ",;\t|" if mark in sample]
    if len(present) < 2:
        return present[0] if present else default
    # Importing this takes longer than reading most networks.
    import clevercsv

    with parsing("delimited text"):
        dialect = clevercsv.Detector().detect("\n".join(sample.split("\n")[:60]), delimiters=present)
    return dialect.delimiter if dialect and dialect.delimiter else default


def grid_of(rows: Sequence[Sequence[str]]) -> pd.DataFrame:
    """Rows of any lengths as a grid."""
    lengths = np.fromiter(map(len, rows), int, len(rows))
    width = lengths.max(initial=0)
    if len(rows) * width > 20 * lengths.sum() + 10**7:
        raise InputError(f"Row {lengths.argmax() + 1} has {width:,} cells, far more than the others. Check it.")
    cells = np.full((len(rows), width), "", object)
    cells[np.arange(width) < lengths[:, None]] = np.fromiter(chain.from_iterable(rows), object, lengths.sum())
    return compact(pd.DataFrame(cells, index=range(1, len(rows) + 1), dtype=object, copy=False))


def compact(grid: pd.DataFrame) -> pd.DataFrame:
    """Without the rows and columns that are wholly blank."""
    filled = grid.to_numpy() != ""
    return grid.iloc[filled.any(axis=1), filled.any(axis=0)]


def below_titles(grid: pd.DataFrame) -> pd.DataFrame:
    """From the first row that spans the table, give or take a blank corner."""
    filled = (grid.head(30).to_numpy() != "").sum(axis=1)
    spans = filled >= min(max(2, grid.shape[1] // 2 + 1), filled.max(initial=0))
    return compact(grid.iloc[spans.argmax() :]) if spans.any() and not spans[0] else grid


def decimal_points(cells: pd.DataFrame) -> pd.DataFrame:
    """With 1,5 as 1.5. A column in which every comma might group thousands is left as text."""
    cells = cells.copy()
    for k in range(cells.shape[1]):
        values = cells.iloc[:, k].unique()
        commas = [value for value in values if "," in value]
        is_decimal = not all(re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", value) for value in commas)
        if is_decimal and all(re.fullmatch(r"(-?\d+(,\d+)?|NA)?", value) for value in values):
            cells.iloc[:, k] = cells.iloc[:, k].str.replace(",", ".")
    return cells


def refuse_doubtful_points(cells: pd.DataFrame, what: str) -> None:
    """Semicolons separate cells where a comma is the decimal mark, and there 45.000 is forty-five thousand."""
    if cells.attrs.get("separator") != ";":
        return
    values = [value for value in pd.unique(cells.to_numpy().ravel()) if value not in ("", "-", *NOT_AVAILABLE)]
    pointed = [value for value in values if "." in value]
    if pointed and all(map(is_number, values)) and all(re.fullmatch(r"[-+]?[1-9]\d{0,2}\.\d{3}", x) for x in pointed):
        row, value = cells.index[(cells == pointed[0]).any(axis=1)][0], pointed[0]
        raise InputError(
            f"{what} has {value!r} in row {row}, which is ambiguous in a file with semicolons: it may be "
            f"{value.replace('.', '')} or {float(value):g}. Remove the points if they group thousands, or else save "
            "the file with commas or tabs between the cells."
        )


def key(name: object) -> str:
    """A column name without its case, spaces and punctuation."""
    return re.sub(r"[\W_]", "", str(name)).casefold()


def is_number(cell: str) -> bool:
    return re.fullmatch(r"[-+]?(\d+[.,]?\d*|\.\d+)([eE][-+]?\d+)?", cell) is not None


def whole_numbers(ids: pd.Series) -> pd.Series:
    """With 7.0 as 7, if every id is written so: a program did that, and the other tables may have escaped it."""
    floats = all(isinstance(cell, str) and as_whole(cell) != cell for cell in ids)
    return ids.map(as_whole) if floats and len(ids) else ids


def as_whole(cell: str) -> str:
    """7 for 7.0 or 7e+00, and any other text as it is."""
    return str(int(float(cell))) if _FLOAT.fullmatch(cell) and float(cell).is_integer() else cell
