"""Where a network chain stands."""

from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from bergm_jax.errors import DegeneracyError
from bergm_jax.graph import MAX_BITSET, Bitset, Direction, Lists, Node, Storage, padded_size
from bergm_jax.graph.xla import on_cpu, read, write
from bergm_jax.network import Network
from bergm_jax.runtime import checkpoint

_MAX_TIES = 2_000_000  # that a chain may always reach in a network too large for bits
_CHEAP = 1 << 16  # ties, whose list takes less time to copy than a thousand steps


class Toggle(NamedTuple):
    """A birth (sign 1), the death of the tie in `slot` of the tie list (sign -1), or nothing (sign 0)."""

    i: Node
    j: Node
    slot: Int[Array, ""]
    sign: Int[Array, ""]


class TieList(NamedTuple):
    """The ties in no order, so that a uniform one can be drawn. The first `count` rows are live."""

    ends: Int[Array, "capacity 2"]
    count: Int[Array, ""]  # type: ignore[assignment]

    def toggle(self, toggle: Toggle) -> "TieList":
        i, j, slot, sign = toggle
        tie = jnp.where(sign < 0, read(self.ends, self.count - 1), jnp.stack([i, j]))
        return TieList(write(self.ends, tie, jnp.where(sign < 0, slot, self.count)), self.count + sign)


class State(NamedTuple):
    graph: Storage
    ties: TieList | None  # kept only for a kernel that draws from it
    excess: Float[Array, " statistics"]  # the statistics minus the observed ones
    # The storage ran out of room and the chain stopped. Its run is void, and must be repeated with more room.
    overflowed: Bool[Array, ""]

    def toggle(self, toggle: Toggle) -> "State":
        graph = self.graph.toggle(toggle.i, toggle.j, toggle.sign)
        full = self.overflowed | graph.is_full()
        if self.ties is None:
            return State(graph, None, self.excess, full)
        ties = self.ties.toggle(toggle)
        return State(graph, ties, self.excess, full | (ties.count >= len(ties.ends)))

    def relisted(self) -> "State":
        """With its list of ties made afresh from the graph. The list must have room for all dyads."""
        graph, zero = self.graph, jnp.int32(0)
        assert self.ties is not None and isinstance(graph, Bitset)

        def of_node(i: Node, ties: TieList) -> TieList:
            def of_neighbour(rank: Array, ties: TieList) -> TieList:
                j = graph.neighbour(i, Direction.OUT, rank)
                return ties.toggle(Toggle(i, j, zero, (graph.directed | (i < j)).astype(jnp.int32)))

            return lax.fori_loop(zero, graph.degree(i), of_neighbour, ties)

        nodes = jnp.int32(graph.degrees.shape[-1])
        return self._replace(ties=lax.fori_loop(zero, nodes, of_node, TieList(self.ties.ends, zero)))

    def tie_array(self) -> np.ndarray:
        """The ties, on the host."""
        if self.ties is not None:
            return np.asarray(self.ties.ends)[: int(self.ties.count)].copy()
        return self.graph.tie_array()


class Capacity(NamedTuple):
    """The shapes of a state's storage."""

    ties: int | None  # rows of the tie list
    pool: int | None  # entries for the neighbour lists, or None for bits

    @classmethod
    def around(cls, network: Network, walks: Callable[[], bool] = lambda: True) -> "Capacity":
        """Ample room for such networks, in the faster storage. Lists pay only if the chain `walks` over neighbours."""
        size = padded_size(network.n_nodes)
        degrees = np.bincount(network.ties.ravel(), minlength=1) / (1 + network.directed)
        typical = (degrees**2).sum() / max(degrees.sum(), 1)
        listed = size > MAX_BITSET or (on_cpu() and size > 256 and 3 * typical < size / 32 and walks())
        every = size**2 // (1 if network.directed else 2)
        return cls(
            min(every, 1 << max(16383, 3 * network.n_ties).bit_length()),
            Lists.pool_for(network.n_ties, size, network.directed) if listed else None,
        )

    @classmethod
    def of(cls, state: State) -> "Capacity":
        pool = state.graph.pool.shape[-1] if isinstance(state.graph, Lists) else None
        return cls(None if state.ties is None else len(state.ties.ends), pool)

    def holds(self, network: Network, ties: int) -> bool:
        needed = Lists.pool_for(ties // 2, padded_size(network.n_nodes), network.directed)
        return ties < (self.ties or np.inf) and needed <= (self.pool or np.inf)

    def ample(self, network: Network) -> "Capacity":
        """For a run that cannot be repeated: room for every tie if that is cheap to copy, else twice as much."""
        if network.n_dyads < _CHEAP:
            return Capacity(self.ties and max(self.ties, 1 << network.n_dyads.bit_length()), None)
        return Capacity(self.ties and 2 * self.ties, self.pool and 2 * self.pool)

    def larger(self, network: Network) -> "Capacity":
        if self.pool is None or padded_size(network.n_nodes) <= MAX_BITSET:
            return Capacity(self.ties and 8 * self.ties, None)
        most = max(_MAX_TIES, 4 * network.n_ties)
        if self.holds(network, 2 * most):
            raise DegeneracyError(
                f"A simulated network passed {most:,} ties, against {network.n_ties:,} in the data: at these"
                " coefficients the model fills the network. Pass taper=Taper() to Model."
            )
        pool = 2 * self.pool
        return Capacity(self.ties and max(self.ties, pool // 8), pool)


def _to_parts(state: State) -> list:
    return [jax.tree.leaves(state.graph), *state[1:]]


def _from_parts(parts: list) -> State:
    graph, ties, excess, overflowed = parts
    return State(Bitset(*graph) if len(graph) == 2 else Lists(*graph), ties and TieList(*ties), excess, overflowed)


checkpoint.register(State, _to_parts, _from_parts)
checkpoint.register(Capacity, list, lambda sizes: Capacity(*(None if each is None else int(each) for each in sizes)))


def initial_state(network: Network, ties: np.ndarray, excess: np.ndarray, capacity: Capacity) -> State:
    shape = ties, padded_size(network.n_nodes), network.directed
    graph = Bitset.from_ties(*shape) if capacity.pool is None else Lists.from_ties(*shape, capacity.pool)
    listed = None
    if capacity.ties is not None:
        listed = TieList(np.pad(ties.astype(np.int32), ((0, capacity.ties - len(ties)), (0, 0))), np.int32(len(ties)))  # type: ignore[arg-type]
    return State(graph, listed, excess.astype(float), np.False_)  # type: ignore[arg-type]
