"""How large a network may be."""

from bergm_jax.errors import InputError
from bergm_jax.network.network import Network

MAX_NODES = 200_000
MAX_NODES_BY_DYAD = 10_000


def check_size(network: Network) -> None:
    if network.n_nodes > MAX_NODES:
        raise InputError(f"The network has {network.n_nodes:,} nodes; the limit is {MAX_NODES:,}. Model a part of it.")


def check_by_dyad(network: Network, what: str, remedy: str = "Do without it, or model a part of the network.") -> None:
    """Refuse `what`, which takes a value for every dyad, if there are too many."""
    if network.n_nodes > MAX_NODES_BY_DYAD:
        raise InputError(
            f"{what} takes a value for every dyad, about {8 * network.n_nodes**2 / 1e9:,.1f} GB for"
            f" {network.n_nodes:,} nodes; the limit is {MAX_NODES_BY_DYAD:,}. {remedy}"
        )
