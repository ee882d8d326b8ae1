"""Opens a file by its kind, and picks among the sheets, matrices or objects in it."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from bergm_jax.errors import InputError, suggest
from bergm_jax.io.cells import key, read_text, text_grid
from bergm_jax.io.graphs import read_gexf, read_gml, read_graphml, read_matrix_market
from bergm_jax.io.matrices import looks_like_matrix
from bergm_jax.io.pajek import parse_pajek
from bergm_jax.io.parts import Grid, Unread
from bergm_jax.io.rfiles import read_r
from bergm_jax.io.tables import header_row
from bergm_jax.io.ucinet import parse_dl
from bergm_jax.io.workbooks import read_workbook
from bergm_jax.network.nodes import some

_READERS = {
    ".graphml": read_graphml,
    ".xml": read_graphml,
    ".gexf": read_gexf,
    ".gml": read_gml,
    ".mtx": read_matrix_market,
}
_WORKBOOKS = (".xlsx", ".xlsm")
_R_FILES = (".rds", ".rda", ".rdata")
_UNREADABLE = (".xls", ".ods", ".numbers", ".json", ".gz", ".zip", ".dta", ".sav", ".parquet", ".gephi", ".##h")
SUFFIXES = (".csv", ".tsv", ".txt", ".edgelist", ".edges", ".dat", ".dl", ".net", *_WORKBOOKS, *_READERS, *_R_FILES)
_NODE_SHEET = re.compile(r"node(s|list|table)?|vertices|vertexlist|(node|vertex)?attr(ibute)?s?")


def is_path(source: Any) -> bool:
    return isinstance(source, str | PathLike)


@contextmanager
def about(source: Any) -> Iterator[None]:
    """Puts the file's name before a refusal."""
    try:
        yield
    except (InputError, OSError) as error:
        if not is_path(source):
            raise
        raise InputError(f"{source}: {getattr(error, 'strerror', None) or error}") from error.__cause__


def contents(source: Any, spaces: bool = True) -> dict[str, Any]:
    """The parts of a file by name. Anything but a path is its own one part."""
    if not is_path(source):
        return {"": source}
    path = Path(source).expanduser()
    suffix = path.suffix.lower()
    if not path.exists():
        beside = [file.name for file in path.parent.glob("*") if file.suffix.lower() in SUFFIXES]
        raise InputError(f"There is no such file. {suggest(path.name, beside) if beside else 'Check the path.'}")
    if path.is_dir():
        raise InputError("This is a folder. Name a file in it, or use read_networks to read them all.")
    if suffix in _UNREADABLE:
        raise InputError(f"{suffix} files cannot be read. Unpack or export it as one of {', '.join(SUFFIXES)}.")
    if suffix in _READERS:
        return _READERS[suffix](path)
    if suffix in _R_FILES:
        return read_r(path)
    if suffix in _WORKBOOKS:
        return read_workbook(path)
    text = read_text(path)
    # Both formats go by many extensions, so they are known by their first word.
    if suffix == ".dl" or re.match(r"(?i)\s*dl[\s,]+(n[rcm]?|format)\b", text):
        return parse_dl(text)
    if suffix == ".paj" or re.search(r"(?im)^[ \t]*\*vertices\b", text[:20_000]):
        return parse_pajek(text)
    return {"": Grid(text_grid(text, spaces or suffix not in (".csv", ".tsv")))}


def is_graph(part: Any) -> bool:
    """Whether a part is one of R's network objects, which holds its own nodes."""
    return isinstance(part, Unread) and part.is_graph


def _is_r_file(source: Any) -> bool:
    return is_path(source) and Path(source).suffix.lower() in _R_FILES


def _visible(parts: dict[str, Any]) -> dict[str, Any]:
    """Without the hidden sheets, unless there are no others."""
    return {name: part for name, part in parts.items() if not (isinstance(part, Grid) and part.hidden)} or parts


def _calculated(part: Any) -> Any:
    """The part, unless it is a sheet in which a formula would pass for a blank."""
    if isinstance(part, Grid) and (cells := part.uncalculated):
        raise InputError(
            f"The workbook stores no value for the formula in {some(cells, len(cells))}. Open it in Excel or "
            "LibreOffice and save it, or write the values in place of the formulas."
        )
    return part


def _tables(parts: dict[str, Any]) -> dict[str, Any]:
    return {name: part for name, part in parts.items() if isinstance(part, Grid | pd.DataFrame)}


def node_sheet(parts: dict[str, Any]) -> Any:
    """The table that is named as the nodes, beside others in the same file."""
    named = {name: part for name, part in _tables(parts).items() if _NODE_SHEET.fullmatch(key(name))}
    return next(iter(_visible(named).values()), None) if len(parts) > 1 else None


def node_source(nodes: Any) -> Any:
    """The grid or data frame that holds the node table."""
    parts = contents(nodes, spaces=False)
    if not is_path(nodes):
        return _calculated(nodes)
    if (named := node_sheet(parts)) is not None:
        return _calculated(named)
    tables = _visible(_tables(parts))
    wide = {
        name: part for name, part in tables.items() if (part.cells if isinstance(part, Grid) else part).shape[1] > 1
    }
    if len(tables := wide or tables) != 1:
        raise InputError(
            f"The file must hold one node table, but holds {some(map(repr, tables), len(tables)) or 'none'}. "
            "Name the right sheet 'nodes', or save it as CSV."
        )
    return _calculated(next(iter(tables.values())))


def _holding_ties(parts: dict[str, Any]) -> dict[str, Any]:
    """The parts that could hold ties, without hidden sheets and those of nodes and notes."""
    nodes = node_sheet(parts)
    others = _visible({name: part for name, part in parts.items() if nodes is None or part is not nodes})
    if len(others) == 1:
        return others
    grids = {name: part for name, part in others.items() if isinstance(part, Grid)}
    clear = {name: g for name, g in grids.items() if header_row(g.cells) is not None or looks_like_matrix(g.cells)}
    return clear or {name: grid for name, grid in grids.items() if grid.cells.shape[1] > 1} or others


def choose(parts: dict[str, Any], sheet: str | None, source: Any) -> Any:
    """The part that is named, or else the first that holds ties. R's networks go before its tables and matrices."""
    if sheet is not None:
        if list(parts) == [""]:
            raise InputError(f"There is only one network here. Leave out sheet={sheet!r}.")
        if str(sheet) not in parts:
            raise InputError(f"There is no sheet, matrix or object named {sheet!r}. {suggest(sheet, parts)}")
        return _calculated(parts[str(sheet)])
    first, *rest = {name: part for name, part in parts.items() if is_graph(part)} or _holding_ties(parts)
    others = some(map(repr, rest), len(rest))
    # The order of R's objects says nothing about which is the main one.
    if rest and _is_r_file(source):
        raise InputError(f"The file holds {first!r} and {others}. Choose one, as in sheet={first!r}.")
    if rest:
        warnings.warn(f"{source}: read {first!r} and not {others}. Pass sheet= to choose.", stacklevel=3)
    return _calculated(parts[first])


def choose_relation(parts: dict[str, Any], name: str, source: Any, network: Any) -> Any:
    """The part that has the relation's name, or else the first that holds ties.

    `network` is the part that the ties were read from, which a workspace never gives as a relation.
    """
    is_workspace = _is_r_file(source) and list(parts) != [""]
    others = {label: part for label, part in parts.items() if not (is_workspace and part is network)}
    near = [label for label in others if label.rpartition("$")[2].casefold() == name.casefold()]
    if name in others or len(near) == 1:
        return _calculated(others[name if name in others else near[0]])
    first, *rest = _holding_ties(parts)
    holds_network = any(part is network for part in parts.values())
    if (is_workspace and (rest or holds_network)) or (rest and holds_network):
        raise InputError(
            f"The file holds no relation named {name!r}. {suggest(name, others)} A relation is read from the sheet, "
            "matrix or object that has its name."
        )
    if rest:
        warnings.warn(f"{source}: read {first!r} as {name!r}. Name a relation like its sheet to choose.", stacklevel=4)
    return _calculated(parts[first])
