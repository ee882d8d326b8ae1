"""Classic small networks, with the node order and attribute names that R users know."""

import json
from importlib.resources import files

import pandas as pd

from bergm_jax.errors import InputError, suggest
from bergm_jax.network import Network

NAMES = ("flomarriage", "flobusiness", "samplike", "sampson", "kapferer", "davis")


def load(name: str) -> Network:
    """A bundled network. Node ids are the names of the families, people or events.

    - `flomarriage`, `flobusiness`: ties between Florentine families, collected by John Padgett (Breiger and
      Pattison 1986).
    - `samplike` or `sampson`: liking among monks (Sampson 1968).
    - `kapferer`: sociable contact in a Zambian tailor shop (Kapferer 1972).
    - `davis`: women by the events that they attended (Davis, Gardner and Gardner 1941).
    """
    if name not in NAMES:
        raise InputError(f"There is no bundled network {name!r}. {suggest(name, NAMES)}")
    stem = "samplike" if name == "sampson" else name
    data = json.loads(files(__name__).joinpath(f"{stem}.json").read_bytes())
    ids = data["nodes"]["node"]
    edges = [(tail, ids[head]) for tail, heads in zip(ids, data["heads"], strict=True) for head in heads]
    return Network.from_edges(
        edges, pd.DataFrame(data["nodes"]), directed=data["directed"], bipartite=data["bipartite"]
    )
