"""The user's network on the host: nodes, ties, attributes and unobserved dyads."""

from bergm_jax.network.network import Network
from bergm_jax.network.ties import Rules

__all__ = ["Network", "Rules"]
