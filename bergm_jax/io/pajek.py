"""Pajek's .net files. NetworkX and igraph both misread files that mix arcs with edges, so this is parsed here."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.io.tables import with_direction
from bergm_jax.io.tokens import MERGED_TIMES, count, number, position, words
from bergm_jax.network.listing import Listing, list_matrix
from bergm_jax.network.nodes import node_table

type Line = tuple[int, list[str]]

# The times at which a vertex or tie is present end its line, as in [1-4,7-*].
_TIMES = re.compile(r"[ \t]\[[\d ,*-]+\][ \t]*$", re.MULTILINE)


def parse_pajek(text: str) -> dict[str, Listing]:
    """Each relation in the file, by name."""
    text, timed = _TIMES.subn("", text)
    sections: list[tuple[Line, list[Line]]] = []
    for row, line in enumerate(text.split("\n"), 1):
        if line.lstrip().startswith("*"):
            sections.append(((row, words(re.sub(r"^\s*\*\s*", "", line)) or [""]), []))
        elif not line.lstrip().startswith("%") and (tokens := words(line)):
            if not sections:
                raise InputError(f"Line {row} comes before *Vertices, which starts a Pajek network.")
            sections[-1][1].append((row, tokens))
    sections = [section for section in sections if section[0][1][0].lower() != "network"]
    if not sections or sections[0][0][1][0].lower() != "vertices" or len(sections[0][0][1]) < 2:
        raise InputError("A Pajek network starts with *Vertices and their number.")
    (row, (_, size, *modes)), lines = sections[0]
    n = count(size, row)
    first_mode = position(modes[0], n - 1, row) + 1 if modes else None
    empty = Listing(_vertices(lines, n), np.empty((0, 2), np.int64), first_mode=first_mode)
    relations: dict[str, list[tuple[Line, list[Line]]]] = {}
    for section in sections[1:]:
        # The keyword may be followed by a count of the ties, and by the relation's number before its name.
        title = re.sub(r"^(\d+( |$))?(:\s*\d+\s+)?", "", " ".join(section[0][1][1:]))
        relations.setdefault(title, []).append(section)
    listings = {name: _relation(empty, parts) for name, parts in relations.items()} or {"": empty}
    return {name: replace(each, remarks=(MERGED_TIMES,) * bool(timed)) for name, each in listings.items()}


def _vertices(lines: list[Line], n: int) -> pd.DataFrame:
    labels = [str(k + 1) for k in range(n)]
    for row, (vertex, *rest) in lines:
        labels[position(vertex, n, row)] = rest[0] if rest else vertex
    if len(set(labels)) == n:
        return node_table(labels)
    return node_table({"node": range(1, n + 1), "label": labels})


def _relation(empty: Listing, sections: list[tuple[Line, list[Line]]]) -> Listing:
    n = len(empty.nodes)
    ties: list[tuple[int, int, float, int, bool]] = []
    for (start, (keyword, *_)), lines in sections:
        kind = keyword.lower()
        if kind == "matrix" and len(sections) == 1:
            return _matrix(empty, lines, start)
        if kind not in ("arcs", "edges", "arcslist", "edgeslist"):
            raise InputError(f"Line {start}: *{keyword} cannot be read here. Save the network alone, as a .net file.")
        for row, (tail, *rest) in lines:
            if not rest and not kind.endswith("list"):
                raise InputError(f"Line {row} names one vertex, and a tie needs two.")
            valued = len(rest) > 1 and not kind.endswith("list") and not rest[1].isalpha()
            weight = number(rest[1], row) if valued else 1.0
            for head in rest if kind.endswith("list") else rest[:1]:
                ties.append((position(tail, n, row), position(head, n, row), weight, row, kind.startswith("arcs")))
    table = np.array(ties, float).reshape(-1, 5)
    listing = replace(empty, ends=table[:, :2].astype(np.int64), weights=table[:, 2], rows=pd.Index(table[:, 3], int))
    return listing if empty.first_mode or not ties else with_direction(listing, table[:, 4] == 1)


def _matrix(empty: Listing, lines: list[Line], start: int) -> Listing:
    n = len(empty.nodes)
    height, width = (empty.first_mode, n - empty.first_mode) if empty.first_mode else (n, n)
    values = [number(token, row) for row, tokens in lines for token in tokens]
    if len(values) != height * width:
        raise InputError(f"The matrix from line {start} should be {height} by {width}, but has {len(values)} values.")
    listing = list_matrix(np.reshape(values, (height, width)), empty.first_mode is not None)
    return replace(listing, nodes=empty.nodes, labelled=True)
