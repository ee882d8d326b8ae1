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
from bergm_jax.terms.arguments import choice, counts
from bergm_jax.terms.ends import BOTH, FIRST_MODE, SECOND_MODE, Ends
from bergm_jax.terms.geometric import curved, fixed_decay, geometric_weights
from bergm_jax.terms.term import TERMS, Block, Entry, Kind, Term
from bergm_jax.terms.vectors import label

OUT, IN, MUTUAL = Direction.OUT, Direction.IN, Direction.MUTUAL
# The partners of the pair (a, b) are neighbours of a in the first direction and of b in the second.
TYPES = {"OTP": (OUT, IN), "ITP": (IN, OUT), "OSP": (OUT, OUT), "ISP": (IN, IN), "RTP": (MUTUAL, MUTUAL)}


class SharedPartners(Term):
    """The sum of `values[partners]` over ties ("e"), dyads ("d") or dyads without a tie ("n")."""

    values: Float[np.ndarray, "partners statistics"]
    increments: Float[np.ndarray, "partners statistics"]
    over: str = eqx.field(static=True)
    directions: tuple[Direction, Direction] = eqx.field(static=True)
    # The pairs within one mode of a bipartite network gain through one end of a tie alone: the tail (0) or head (1).
    ends: tuple[int, ...] = eqx.field(static=True, default=(0, 1))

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
            for end in {OUT: (0,), IN: (1,), MUTUAL: self.ends}[near]:
                node, partner = (j, i) if end else (i, j)
                sets = [Neighbours(partner, far.reverse)] + [Neighbours(node, tie)] * tied
                result += graph.sum(partial(self._gain_unless_self, graph, Neighbours(node, near), far), *sets)
        return result * graph.has(j, i) if graph.directed and first == MUTUAL else result

    def _gain_unless_self(self, graph: Graph, end: Neighbours, direction: Direction, other: Node) -> Array:
        return jnp.where(other == end.node, 0, self._gain(graph, end, direction, other))


def _block(over: str, ends: Ends, names: list[str], values: np.ndarray, network: Network, kind: str) -> Block:
    values, n = values.astype(float), int(ends.nodes(network).sum())
    pairs = 0 if over == "e" else n * (n - 1) // (1 if network.directed else 2)
    through = {FIRST_MODE: (0,), SECOND_MODE: (1,)}.get(ends, (0, 1))
    term = SharedPartners(values, np.diff(values, axis=0), over, TYPES[kind], through)
    return Block(names, term, empty=pairs * values[0], closure=over != "d" and network.first_mode is None)


def _partners(network: Network) -> np.ndarray:
    return np.arange(padded_size(network.n_nodes) + 1.0)[:, None]


def _stem(over: str, ends: Ends, network: Network, kind: str) -> str:
    return f"{over}sp.{kind}" if network.directed else f"{ends.prefix}{over}sp"


def with_partners(name: str, network: Network, kind: str) -> Block:
    """The number of ties with at least one shared partner."""
    return _block("e", BOTH, [name], _partners(network) > 0, network, kind)


def distribution(over: str, ends: Ends, network: Network, d: Any, type: Any = "OTP") -> Block:
    """The number of ties (esp), dyads (dsp) or untied dyads (nsp) with each number of shared partners in `d`. With
    direction, `type` says what makes k a partner of (i, j): OTP i → k → j, ITP j → k → i, OSP i → k ← j,
    ISP i ← k → j, RTP i ↔ k ↔ j."""
    wanted, kind = counts(d, "d"), choice(type, "type", TYPES)
    names = [_stem(over, ends, network, kind) + label(k) for k in wanted]
    return _block(over, ends, names, _partners(network) == wanted, network, kind)


def weighted(
    over: str,
    ends: Ends,
    network: Network,
    decay: Any = None,
    fixed: Any = False,
    cutoff: Any = None,
    type: Any = "OTP",
) -> Block:
    """Geometrically weighted shared partners: each further partner of a pair counts for less. Without `fixed=TRUE`
    the decay is estimated."""
    held, kind = fixed_decay(decay, fixed), choice(type, "type", TYPES)
    stem, partners = _stem(over, ends, network, kind), _partners(network)
    if held is not None:
        return _block(over, ends, [f"gw{stem}.fixed.{label(held)}"], geometric_weights(partners, held), network, kind)
    most = int((~ends.nodes(network)).sum()) or network.n_nodes - 2
    names, values, curve = curved(f"gw{stem}", stem, partners, decay, cutoff, most, _largest(over, ends, network, kind))
    return _block(over, ends, names, values, network, kind)._replace(curve=curve)


def _largest(over: str, ends: Ends, network: Network, kind: str) -> int:
    """The most partners that any of the observed pairs shares."""
    ties = network.with_ties(network.ties).to_adjacency(sparse=True)
    first, second = ({OUT: ties, IN: ties.T, MUTUAL: ties * ties.T}[direction] for direction in TYPES[kind])
    shared = first @ second.T
    pairs = {"e": shared * ties, "d": shared, "n": shared - shared * ties}[over].tocoo()
    return int(pairs.data[(pairs.row != pairs.col) & ends.nodes(network)[pairs.row]].max(initial=0))


for _prefix, _family in (("", distribution), ("gw", weighted)):
    for _over in "edn":
        _entry = Entry(partial(_family, _over, BOTH), Kind.ONE_MODE if _over == "e" else Kind.ANY, f"{_prefix}dsp")
        TERMS[f"{_prefix}{_over}sp"] = TERMS[f"d{_prefix}{_over}sp"] = _entry
    for _ends in (FIRST_MODE, SECOND_MODE):
        TERMS[f"{_prefix}{_ends.prefix}dsp"] = Entry(partial(_family, "d", _ends), Kind.BIPARTITE, f"{_prefix}dsp")
