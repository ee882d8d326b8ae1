"""Reads a network from files."""

from collections.abc import Mapping
from os import PathLike
from typing import Any, Unpack

import pandas as pd

from bergm_jax.network import Network, Rules
from bergm_jax.network.listing import list_edges


def read_network(
    path: Any,
    nodes: Any = None,
    *,
    directed: bool | None = None,
    bipartite: str | bool | None = None,
    relations: Mapping[str, Any] | None = None,
    **rules: Unpack[Rules],
) -> Network:
    """A network from CSV edge and node tables."""
    tables = {name: _table(source) for name, source in (relations or {}).items()}
    return Network.from_listing(
        list_edges(_table(path)), _table(nodes), directed=directed, bipartite=bipartite, relations=tables, **rules
    )


def _table(source: Any) -> Any:
    return pd.read_csv(source, dtype=str) if isinstance(source, str | PathLike) else source
