"""Terms that sum a function of the number of shared partners, over ties (esp), dyads (dsp) or non-ties (nsp)."""

from functools import partial
from typing import Any

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from bergm_jax.graph import Direction, Graph, Neighbours, Node, padded_size
from bergm_jax.graph.xla import read
from bergm_jax.network import Network
from bergm_jax.terms.arguments import choice, counts, label
from bergm_jax.terms.geometric import curved, fixed_decay, geometric_weights
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term

OUT, IN, MUTUAL = Direction.OUT, Direction.IN, Direction.MUTUAL
# The partners of the pair (a, b) are neighbours of a in the first direction and of b in the second.
TYPES = {"OTP": (OUT, IN), "ITP": (IN, OUT), "OSP": (OUT, OUT), "ISP": (IN, IN), "RTP": (MUTUAL, MUTUAL)}


class SharedPartners(Term):
    """The sum of `values[partners]` over ties ("e"), dyads ("d") or dyads without a tie ("n")."""

    values: Float[np.ndarray, "partners statistics"]
    increments: Float[np.ndarray, "partners statistics"]
    over: str = eqx.field(static=True)
    directions: tuple[Direction, Direction] = eqx.field(static=True)

    def change(self, graph: Graph, i: Node, j: Node) -> Array:
        if self.over == "n":
            return self._over_dyads(graph, i, j) - self._over_ties(graph, i, j)
        return self._over_ties(graph, i, j) if self.over == "e" else self._over_dyads(graph, i, j)

    def _over_ties(self, graph: Graph, i: Node, j: Node) -> Array:
        ends = Neighbours(i, self.directions[0]), Neighbours(j, self.directions[1])
        own = read(self.values, graph.count(*ends))
        if graph.directed:
            return own + self._gains(graph, i, j, tied=True)
        # Both ends gain through the same nodes, so one pass serves.
        return own + graph.sum(lambda k: self._gain(graph, ends[0], OUT, k) + self._gain(graph, ends[1], OUT, k), *ends)

    def _over_dyads(self, graph: Graph, i: Node, j: Node) -> Array:
        return self._gains(graph, i, j, tied=False)

    def _gain(self, graph: Graph, end: Neighbours, direction: Direction, other: Node) -> Array:
        return read(self.increments, graph.count(Neighbours(other, direction), end))

    def _gains(self, graph: Graph, i: Node, j: Node, tied: bool) -> Array:
        """What the pairs add that gain a partner: each joins one end of the new tie to a neighbour of the other."""
        first, second = self.directions
        sides = ((first, second, OUT), (second, first, IN)) if graph.directed else ((MUTUAL, MUTUAL, OUT),)
        result = jnp.zeros_like(self.values[0])
        for near, far, tie in sides:
            for node, partner in {OUT: [(i, j)], IN: [(j, i)], MUTUAL: [(i, j), (j, i)]}[near]:
                sets = [Neighbours(partner, far.reverse)] + [Neighbours(node, tie)] * tied
                result += graph.sum(partial(self._gain_unless_self, graph, Neighbours(node, near), far), *sets)
        return result * graph.has(j, i) if graph.directed and first == MUTUAL else result

    def _gain_unless_self(self, graph: Graph, end: Neighbours, direction: Direction, other: Node) -> Array:
        return jnp.where(other == end.node, 0, self._gain(graph, end, direction, other))


def _block(over: str, names: list[str], values: np.ndarray, network: Network, kind: str) -> Block:
    values, n = values.astype(float), network.n_nodes
    pairs = 0 if over == "e" else n * (n - 1) // (1 if network.directed else 2)
    term = SharedPartners(values, np.diff(values, axis=0), over, TYPES[kind])
    return Block(names, term, empty=pairs * values[0], closure=over != "d")


def _partners(network: Network) -> np.ndarray:
    return np.arange(padded_size(network.n_nodes) + 1.0)[:, None]


def distribution(over: str, network: Network, d: Any, type: Any = "OTP") -> Block:
    """The number of ties (esp), dyads (dsp) or untied dyads (nsp) with each number of shared partners in `d`."""
    wanted, kind = counts(d, "d"), choice(type, "type", TYPES)
    stem = f"{over}sp.{kind}" if network.directed else f"{over}sp"
    return _block(over, [stem + label(k) for k in wanted], _partners(network) == wanted, network, kind)


def weighted(
    over: str, network: Network, decay: Any = None, fixed: Any = False, cutoff: Any = None, type: Any = "OTP"
) -> Block:
    """Geometrically weighted shared partners: each further partner of a pair counts for less."""
    held, kind = fixed_decay(decay, fixed), choice(type, "type", TYPES)
    stem = f"{over}sp.{kind}" if network.directed else f"{over}sp"
    if held is None:
        largest = _most_partners(over, network, kind)
        names, values, curve = curved(
            f"gw{stem}", stem, _partners(network), decay, cutoff, network.n_nodes - 2, largest
        )
        return _block(over, names, values, network, kind)._replace(curve=curve)
    return _block(over, [f"gw{stem}.fixed.{label(held)}"], geometric_weights(_partners(network), held), network, kind)


def _most_partners(over: str, network: Network, kind: str) -> int:
    """The most partners that any of the observed pairs shares."""
    ties = network.with_ties(network.ties).to_adjacency(sparse=True)
    first, second = ({OUT: ties, IN: ties.T, MUTUAL: ties * ties.T}[direction] for direction in TYPES[kind])
    shared = first @ second.T
    pairs = {"e": shared * ties, "d": shared, "n": shared - shared * ties}[over].tocoo()
    return int(pairs.data[pairs.row != pairs.col].max(initial=0))


for _over in "edn":
    _kinds = Kind.ANY if _over == "d" else Kind.ONE_MODE
    for _alias in ("", "d"):
        TERMS[f"{_alias}{_over}sp"] = Entry(partial(distribution, _over), _kinds, "dsp")
        TERMS[f"{_alias}gw{_over}sp"] = Entry(partial(weighted, _over), _kinds, "gwdsp")
