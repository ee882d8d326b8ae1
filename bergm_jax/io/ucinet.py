"""UCINET's DL files, which no Python library reads."""

import re
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError, suggest
from bergm_jax.io.parts import Unread
from bergm_jax.io.tokens import count, number, position, words
from bergm_jax.network.listing import Listing, as_two_modes, list_matrix
from bergm_jax.network.nodes import node_table, some

FORMATS = {
    "fullmatrix": "fm",
    "lowerhalf": "lh",
    "upperhalf": "uh",
    "edgelist1": "el1",
    "edgelist2": "el2",
    "nodelist1": "nl1",
    "nodelist1b": "nl1b",
    "nodelist2": "nl2",
}
_LABELS = re.compile(r"\b(?:(row|col|column|matrix|level)\s+)?labels\s*(?::\s*)?(embedded\b:?)?", re.IGNORECASE)

type Line = tuple[int, list[str]]


@dataclass
class _Side:
    """The rows or the columns. In a one-mode network they are the same object."""

    size: int
    labels: dict[str, int]
    respelt: set[str] = field(default_factory=set)
    """The words that were taken for a label in another letter case."""

    def __post_init__(self) -> None:
        self.folded = {label.casefold(): k for label, k in self.labels.items()}

    def find(self, word: str, row: int, embedded: bool) -> int:
        """The position of a node, by its number or its label. As in UCINET, letter case makes no new label."""
        if not embedded:
            return position(word, self.size, row)
        if word not in self.labels and word.casefold() in self.folded:
            self.respelt.add(word)
            return self.folded[word.casefold()]
        return self.add(word, row)

    def add(self, word: str, row: int) -> int:
        if (found := self.labels.setdefault(word, len(self.labels))) >= self.size:
            raise InputError(f"Line {row}: {word!r} is one label more than the {self.size} that are declared.")
        self.folded.setdefault(word.casefold(), found)
        return found

    def head(self, word: str, row: int) -> int:
        """The position of a matrix's row or column. Each has its own label, even if only the case differs."""
        return self.add(word, row) if len(self.labels) < self.size else self.find(word, row, True)

    def ids(self) -> list[str]:
        """The labels, and numbers for the nodes that have none, unless the declared size counted each spelling."""
        size = len(self.labels) if len(self.labels) + len(self.respelt) == self.size else self.size
        return [*self.labels, *(str(k + 1) for k in range(len(self.labels), size))]


def parse_dl(text: str) -> dict[str, Listing | Unread]:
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
    alike = rows.size == columns.size and list(rows.folded) == list(columns.folded)
    # NR and NC may declare two modes of one size. Only labels can tell.
    square = alike and form == "fullmatrix" and "n" not in sizes and not rows.labels
    one_mode = alike or ("nr" not in sizes and not (rows.labels and columns.labels))
    if one_mode and not form.endswith("2") and not (square and embedded):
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
    if square and not embedded:
        return {name: Unread(partial(_square, each)) for name, each in zip(names, listings, strict=True)}
    return dict(zip(names, listings, strict=True))


def _square(listing: Listing, two_mode: bool | None) -> Listing:
    """A matrix without labels whose NR and NC are equal, as the user says that it is to be read."""
    n = len(listing.nodes)
    if two_mode is None:
        raise InputError(
            f"NR={n} and NC={n} may be one mode of {n} nodes, or two of {n} each. Pass bipartite=True or "
            f"bipartite=False, or declare one mode as N={n}."
        )
    return as_two_modes(listing) if two_mode else replace(listing, labelled=False)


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
        order = np.array([columns.head(*next(stream)) if "col" in embedded else j for j in range(width)])
        for k in range(height):
            i = rows.head(*next(stream)) if "row" in embedded else k
            matrix[i, order[stated[k]]] = [number(*next(stream)) for _ in range(stated[k].sum())]
        if form != "fullmatrix":
            matrix = np.where(matrix == 0, matrix.T, matrix)
        if rows is columns:
            listing = replace(list_matrix(matrix), nodes=node_table(rows.ids()), labelled=True)
        else:
            same = bool(rows.labels) and rows.folded.keys() == columns.folded.keys()
            top = columns.ids()
            top = np.take(rows.ids(), [rows.find(word, 1, True) for word in top]).tolist() if same else top
            listing = list_matrix(pd.DataFrame(matrix, rows.ids(), top), not same)
        listings.append(listing if form == "fullmatrix" else replace(listing, directed=False))
    return listings


def _lists(lines: list[Line], form: str, rows: _Side, columns: _Side, embedded: bool) -> list[Listing]:
    if "1" in form and rows is not columns:
        raise InputError(f"The format {form} is for one mode. Declare N, or use {form.partition('1')[0]}2.")
    if form == "nodelist1b":
        lines = _with_senders(lines, rows, embedded)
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
    ids = rows.ids()
    first_mode = None if rows is columns else len(ids)
    if first_mode and set(ids).intersection(columns.ids()):
        ids = [*(f"row {node}" for node in ids), *(f"column {node}" for node in columns.ids())]
    elif first_mode:
        ids += columns.ids()
    nodes, listings = node_table(ids), []
    respelt = sorted(rows.respelt | columns.respelt)
    remark = f"DL labels ignore letter case, so these name no further nodes: {some(map(repr, respelt), len(respelt))}."
    for ties in layers[:-1] if len(layers) > 1 and not layers[-1] else layers:
        table = np.array(ties, float).reshape(-1, 4)
        table = table[table[:, 2] != 0]
        ends = table[:, :2].astype(np.int64) + np.array([0, first_mode or 0])
        listing = Listing(nodes, ends, table[:, 2], pd.Index(table[:, 3], int), first_mode=first_mode)
        listings.append(replace(listing, remarks=(remark,) * bool(respelt)))
    return listings


def _with_senders(lines: list[Line], side: _Side, embedded: bool) -> list[Line]:
    """NODELIST1B as NODELIST1. Its lines follow the order of the nodes, and each starts with its number of ties."""
    if embedded and not side.labels:
        raise InputError("NODELIST1B does not name the sender of a line. List the labels in the header.")
    senders = list(side.labels) if embedded else [str(k + 1) for k in range(side.size)]
    lines = [line for line in lines if line[1][0] not in ("!", "|")]
    if not lines or len(lines) % side.size:
        raise InputError(f"NODELIST1B needs a line for each of the {side.size} nodes, but there are {len(lines)}.")
    listed: list[Line] = []
    for k, (row, (size, *heads)) in enumerate(lines):
        if size != str(len(heads)):
            raise InputError(f"Line {row} starts with {size!r}, where NODELIST1B has its number of ties, {len(heads)}.")
        listed.append((row, [senders[k % side.size], *heads]))
        if (k + 1) % side.size == 0:
            listed.append((row, ["!"]))
    return listed
