"""Networks from the files that researchers have."""

from bergm_jax.io.collection import read_networks
from bergm_jax.io.read import read_network

__all__ = ["read_network", "read_networks"]
