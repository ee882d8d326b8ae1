"""Finds the networks, matrices and data frames in R's .rds and .rda files."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from bergm_jax.errors import InputError
from bergm_jax.io.cells import parsing
from bergm_jax.io.parts import Unread
from bergm_jax.io.rgraphs import is_edge_list, list_edge_list, list_r_igraph, list_statnet
from bergm_jax.io.rmatrices import is_package_matrix, is_plain_matrix, matrix_axes, matrix_values, plain_matrix
from bergm_jax.io.robjects import RObject, data_frame
from bergm_jax.network.listing import Listing, list_matrix

_KIND = "an R data file"


def read_r(path: Path) -> dict[str, Any]:
    """The objects that could be networks, node tables or relations, by name."""
    import rdata

    with parsing(_KIND):
        parsed = rdata.parser.parse_file(path)
        converter = rdata.conversion.SimpleConverter(default_encoding=parsed.extra.encoding)
        found = _objects(RObject(parsed.object, converter), "")
    if not found:
        raise InputError("The file holds no network, igraph graph, matrix or data frame.")
    return found


def _objects(item: RObject, name: str) -> dict[str, Any]:
    if (part := _part(item)) is not None:
        return {name: part}
    nested = (_objects(member, f"{name}${label}".removeprefix("$")) for label, member in item.members.items())
    return {label: member for found in nested for label, member in found.items()}


def _part(item: RObject) -> Any:
    if "network" in item.classes:
        return _unread(lambda _: list_statnet(item), is_graph=True)
    if "igraph" in item.classes:
        return _unread(lambda _: list_r_igraph(item), is_graph=True)
    if is_edge_list(item):
        return _unread(lambda _: list_edge_list(item))
    if is_package_matrix(item):
        return _unread(lambda two_mode: list_matrix(matrix_values(item), bool(two_mode), matrix_axes(item)))
    if is_plain_matrix(item):
        return plain_matrix(item)
    return data_frame(item) if "data.frame" in item.classes else None


def _unread(listing: Callable[[bool | None], Listing], is_graph: bool = False) -> Unread:
    return Unread(parsing(_KIND)(listing), is_graph)
