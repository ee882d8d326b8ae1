"""UCINET's DL files, which no Python library reads."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError, suggest
from bergm_jax.io.tokens import count, number, position, words
from bergm_jax.network.listing import Listing, list_matrix
from bergm_jax.network.nodes import node_table

FORMATS = {
    "fullmatrix": "fm",
    "lowerhalf": "lh",
    "upperhalf": "uh",
    "edgelist1": "el1",
    "edgelist2": "el2",
    "nodelist1": "nl1",
    "nodelist2": "nl2",
}
_LABELS = re.compile(r"\b(?:(row|col|column|matrix|level)\s+)?labels\s*(?::\s*)?(embedded\b:?)?", re.IGNORECASE)

type Line = tuple[int, list[str]]


@dataclass
class _Side:
    """The rows or the columns. In a one-mode network they are the same object."""

    size: int
    labels: dict[str, int]

    def find(self, word: str, row: int, embedded: bool) -> int:
        if not embedded:
            return position(word, self.size, row)
        if (found := self.labels.setdefault(word, len(self.labels))) >= self.size:
            raise InputError(f"Line {row}: {word!r} is one label more than the {self.size} that are declared.")
        return found

    def ids(self) -> list[str]:
        return [*self.labels, *(str(k + 1) for k in range(len(self.labels), self.size))]


def parse_dl(text: str) -> dict[str, Listing]:
    """Each matrix in the file, by name."""
    parts = re.split(r"\bdata\s*:", text, maxsplit=1, flags=re.IGNORECASE)
    if len(parts) < 2 or not re.match(r"\s*dl\b", text, re.IGNORECASE):
        raise InputError("A UCINET file starts with DL, and has DATA: before its values.")
    head, data = parts
    sizes = {name.lower(): count(size, 1) for name, size in re.findall(r"(?i)\b(n[rcm]?)\s*[=,\s]\s*(\d+)", head)}
    if "n" not in sizes and not {"nr", "nc"} <= sizes.keys():
        raise InputError("The DL header must give the number of nodes, as N=16 or as NR=18 NC=14.")
    form = _format(head)
    labels, embedded = _labels(head)
    rows = _side(sizes.get("nr", sizes.get("n", 0)), labels.get("row", labels.get("", [])))
    columns = _side(sizes.get("nc", rows.size), labels.get("col", labels.get("", [])))
    if not form.endswith("2") and (columns == rows or ("nr" not in sizes and not (rows.labels and columns.labels))):
        rows = columns = rows if rows.labels else columns
    lines = [(row, found) for row, line in enumerate(data.split("\n"), head.count("\n") + 1) if (found := words(line))]
    if "list" in form:
        listings = _lists(lines, form, rows, columns, bool(embedded))
    else:
        diagonal = not re.search(r"diagonal\s*=?\s*absent", head, re.IGNORECASE)
        listings = _matrices(lines, form, rows, columns, embedded, diagonal, sizes.get("nm", 1))
    names = labels.get("mat", labels.get("lev", []))
    if len(set(names)) != len(listings):
        names = [str(k + 1) for k in range(len(listings))]
    return dict(zip(names, listings, strict=True))


def _format(head: str) -> str:
    stated = re.search(r"\bformat\s*=?\s*(\w+)", head, re.IGNORECASE)
    word = stated[1].lower() if stated else "fullmatrix"
    for form, short in FORMATS.items():
        if word in (form, short):
            return form
    raise InputError(f"The DL format {word!r} cannot be read. {suggest(word, FORMATS)}")


def _labels(head: str) -> tuple[dict[str, list[str]], set[str]]:
    """The lists of labels by what they label, and the sides whose labels are embedded in the data."""
    labels, embedded = {}, set[str]()
    parts = _LABELS.split(head)[1:]
    for side, inline, text in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        side = (side or "").lower()[:3]
        if inline:
            embedded |= {side} if side else {"row", "col"}
        else:
            labels[side] = words(re.split(r"(?i)\b(?:format|diagonal|n[rcm]?)\s*=", text)[0])
    return labels, embedded


def _side(size: int, labels: list[str]) -> _Side:
    if labels and not len(labels) == len(set(labels)) == size:
        raise InputError(
            f"The DL header declares {size} nodes but lists {len(labels)} labels, {len(set(labels))} of them distinct. "
            "Put labels with spaces in double quotes."
        )
    return _Side(size, {label: k for k, label in enumerate(labels)})


def _matrices(
    lines: list[Line], form: str, rows: _Side, columns: _Side, embedded: set[str], diagonal: bool, layers: int
) -> list[Listing]:
    height, width = rows.size, columns.size
    if form != "fullmatrix" and rows is not columns:
        raise InputError(f"The format {form} needs a square matrix, declared as N={height}.")
    cells = height * width if form == "fullmatrix" else height * (height + 1) // 2
    cells -= 0 if diagonal else min(height, width)
    expected = layers * (cells + height * ("row" in embedded) + width * ("col" in embedded))
    tokens = [(word, row) for row, found in lines for word in found]
    if len(tokens) != expected or not cells:
        raise InputError(f"The DL header calls for {expected:,} entries after DATA:, but there are {len(tokens):,}.")
    stated = np.ones((height, width), bool) if diagonal else ~np.eye(height, width, dtype=bool)
    stated = np.tril(stated) if form == "lowerhalf" else np.triu(stated) if form == "upperhalf" else stated
    stream, listings = iter(tokens), []
    for _ in range(layers):
        matrix = np.zeros((height, width))
        order = np.array([columns.find(*next(stream), True) if "col" in embedded else j for j in range(width)])
        for k in range(height):
            i = rows.find(*next(stream), True) if "row" in embedded else k
            matrix[i, order[stated[k]]] = [number(*next(stream)) for _ in range(stated[k].sum())]
        if form != "fullmatrix":
            matrix = np.where(matrix == 0, matrix.T, matrix)
        if rows is columns:
            listing = replace(list_matrix(matrix), nodes=node_table(rows.ids()), labelled=True)
        else:
            distinct = rows.labels and set(rows.labels) == set(columns.labels)
            listing = list_matrix(pd.DataFrame(matrix, rows.ids(), columns.ids()), not distinct)
        listings.append(listing if form == "fullmatrix" else replace(listing, directed=False))
    return listings


def _lists(lines: list[Line], form: str, rows: _Side, columns: _Side, embedded: bool) -> list[Listing]:
    if form.endswith("1") and rows is not columns:
        raise InputError(f"The format {form} is for one mode. Declare N, or use {form[:-1]}2.")
    layers: list[list[tuple[int, int, float, int]]] = [[]]
    for row, (tail, *rest) in lines:
        if tail in ("!", "|"):
            layers.append([])
            continue
        i = rows.find(tail, row, embedded)
        is_edge = form.startswith("edge")
        if is_edge and len(rest) > 2:
            raise InputError(f"Line {row} has more than two nodes and a weight. Put labels with spaces in quotes.")
        weight = number(rest[1], row) if is_edge and len(rest) > 1 else 1.0
        layers[-1] += [(i, columns.find(head, row, embedded), weight, row) for head in (rest[:1] if is_edge else rest)]
    ids, first_mode = rows.ids(), None if rows is columns else rows.size
    if first_mode and set(ids).intersection(columns.ids()):
        ids = [*(f"row {node}" for node in ids), *(f"column {node}" for node in columns.ids())]
    elif first_mode:
        ids += columns.ids()
    nodes, listings = node_table(ids), []
    for ties in layers[:-1] if len(layers) > 1 and not layers[-1] else layers:
        table = np.array(ties, float).reshape(-1, 4)
        table = table[table[:, 2] != 0]
        ends = table[:, :2].astype(np.int64) + np.array([0, first_mode or 0])
        listings.append(Listing(nodes, ends, table[:, 2], pd.Index(table[:, 3], int), first_mode=first_mode))
    return listings
