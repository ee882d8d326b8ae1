"""Many networks at once: from tables with a `network` column, or from a folder."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from bergm_jax.errors import InputError
from bergm_jax.io.attributes import attribute_table
from bergm_jax.io.cells import key
from bergm_jax.io.files import SUFFIXES, about, choose, contents, is_path, node_sheet, node_source
from bergm_jax.io.parts import Grid
from bergm_jax.io.read import read_network
from bergm_jax.io.tables import edge_table, list_table
from bergm_jax.network import Network
from bergm_jax.network.nodes import some, spelling

_ROLE = re.compile(r"(.*?)(?:(?:^|[-_. ])(?:edges|(nodes|attr|attributes)))?", re.IGNORECASE)


def read_networks(edges: Any, nodes: Any = None, *, directed: bool | None = None, **options: Any) -> dict[str, Network]:
    """Networks by name.

    `edges` is a file or data frame with a column `network`, and `nodes` has that column too, or else is shared by
    all. Or `edges` is a folder with a file for each network, in which `a_nodes.csv` is the node table of `a.csv` or
    `a_edges.csv`. The options are those of `read_network`.
    """
    if is_path(edges) and Path(edges).expanduser().is_dir():
        return _folder(Path(edges).expanduser(), nodes, {"directed": directed, **options})
    with about(edges):
        parts = contents(edges)
        part = choose(parts, options.pop("sheet", None), edges)
        table = edge_table(part.cells, (), True) if isinstance(part, Grid) else part
        if not isinstance(table, pd.DataFrame) or (ties := _groups(table)) is None:
            raise InputError("Several networks need an edge table with a column 'network'. For one, use read_network.")
    with about(nodes):
        table = node_source(node_sheet(parts) if nodes is None else nodes)
        table = attribute_table(table.cells, ()) if isinstance(table, Grid) else table
        members = _groups(table) if isinstance(table, pd.DataFrame) else None
        if members is not None and (absent := [name for name in ties if name not in members]):
            raise InputError(f"The node table has no rows for the networks {some(absent, len(absent))}. Add them.")
    networks = {}
    for name in ties if members is None else members:
        with about(f"Network {name}"):
            listing = list_table(ties.get(name, pd.DataFrame(columns=["source", "target"])))
            own = table if members is None else members[name]
            networks[name] = read_network(listing, own, directed=directed, **options)
    return networks


def _groups(table: pd.DataFrame) -> dict[str, pd.DataFrame] | None:
    keys = [key(name) for name in table]
    if "network" not in keys:
        return None
    names = table.iloc[:, keys.index("network")]
    if len(blank := table.index[names.isna() | names.isin([""])]):
        raise InputError(f"The column 'network' is blank in row {some(blank, len(blank))}. Fill it in.")
    rest = table.iloc[:, [k for k, name in enumerate(keys) if name != "network"]]
    return {str(name): group for name, group in rest.groupby(spelling(names).to_numpy(), sort=False)}


def _folder(folder: Path, nodes: Any, options: dict[str, Any]) -> dict[str, Network]:
    edge_files: dict[str, Path] = {}
    node_files: dict[str, Path] = {}
    for file in sorted(
        folder.iterdir(), key=lambda file: re.sub(r"\d+", lambda digits: digits[0].zfill(20), file.name)
    ):
        hidden = file.name.lower().startswith((".", "~$", "readme"))
        if file.suffix.lower() in SUFFIXES and not hidden and (role := _ROLE.fullmatch(file.stem)):
            files = node_files if role[2] else edge_files
            if (other := files.setdefault(role[1], file)) != file:
                raise InputError(f"{folder}: {other.name} and {file.name} would be the same network. Rename one.")
    nodes = node_files.get("") if nodes is None else nodes
    if "" in edge_files:
        return read_networks(edge_files[""], nodes, **options)
    if not edge_files:
        raise InputError(f"{folder}: The folder holds no network files ({', '.join(SUFFIXES)}).")
    if unused := [file.name for name, file in node_files.items() if name and name not in edge_files]:
        raise InputError(f"{folder}: No ties go with {some(unused, len(unused))}. Name each like its edge file.")
    return {name: read_network(file, node_files.get(name, nodes), **options) for name, file in edge_files.items()}
