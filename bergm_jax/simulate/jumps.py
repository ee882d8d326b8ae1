"""Moves between phases: all the ties of one node, one block or the whole network are drawn afresh.

How many there will be is drawn first, most often nearly none or nearly all, and then which. So a hub can form or vanish
in one move, where single toggles would have to cross a valley.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from bergm_jax.graph import Storage
from bergm_jax.graph.xla import read, total, write
from bergm_jax.model.constraints import Constraints
from bergm_jax.model.density import Numbers
from bergm_jax.model.statistics import Terms, all_dyads, change_statistic
from bergm_jax.network import Network
from bergm_jax.simulate.limits import Limits
from bergm_jax.simulate.state import State
from bergm_jax.simulate.uniforms import Words, below, coin, mix, uniform


class Jumps(NamedTuple):
    dyads: Int[Numbers, "capacity 2"]  # set by set
    sets: Int[Numbers, "most 3"]  # where each starts in `dyads`, its size, and the most ties that it may hold
    n_sets: Int[Numbers, ""]

    @classmethod
    def of(cls, network: Network, constraints: Constraints) -> "Jumps":
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        n, dyads = network.n_nodes, np.concatenate(list(all_dyads(network, constraints.free)))
        blocks = connected_components(coo_array((np.ones(len(dyads)), tuple(dyads.T)), shape=(n, n)), False)[1]
        labels = np.concatenate([dyads[:, 0], dyads[:, 1] + n * network.directed, 2 * n + blocks[dyads[:, 0]]])
        own, sizes = np.unique(labels, return_counts=True)
        most = np.full(3 * n, len(dyads))
        if constraints.bounds is not None:
            most[: 2 * n] = constraints.bounds.most[..., 0].ravel()
        sets = np.column_stack([np.cumsum(sizes) - sizes, sizes, np.minimum(sizes, most[own])])
        ordered = np.tile(dyads, (3, 1))[np.argsort(labels, kind="stable")]
        padded = (np.resize(x.astype(np.int32), (1 << len(x).bit_length(), x.shape[1])) for x in (ordered, sets))
        return cls(next(padded), next(padded), np.int32(len(sets)))

    def run(self, terms: Terms, limits: Limits, state: State, natural: Array, stream: Array, budget: Array) -> State:
        """Moves, until they have visited `budget` dyads."""

        def attempt(carry: tuple[Array, State, Array]) -> tuple[Array, State, Array]:
            spent, state, toggled = carry
            words = Words.at(stream, spent)
            own = read(self.sets, below(words.word(1), self.n_sets))
            return spent + own[1], *self._move(terms, limits, state, natural, words, own, toggled)

        toggled = jnp.zeros(len(self.dyads), jnp.int32)
        state = lax.while_loop(lambda carry: carry[0] < budget, attempt, (jnp.int32(0), state, toggled))[1]
        return state if state.ties is None else lax.cond(budget > 0, State.relisted, lambda state: state, state)

    def _move(
        self, terms: Terms, limits: Limits, state: State, natural: Array, words: Words, own: Array, toggled: Array
    ) -> tuple[State, Array]:
        """It makes the toggles, noting their rows in `toggled`, and undoes them if they are refused."""
        start, size, most = own
        near = jnp.minimum(jnp.exp(uniform(words.word(2)) * jnp.log(most + 2.0)).astype(jnp.int32) - 1, most)
        wanted, stream = jnp.where(coin(words.word(3)), near, most - near), jnp.stack([words.word(4), words.stride])

        def visit(place: Array, carry: tuple) -> tuple:
            graph, left, before, count, change, toggled = carry
            i, j = read(self.dyads, start + place)
            old = graph.has(i, j)
            new = (below(mix(Words.at(stream, place).seed), size - place) < left).astype(jnp.int32)
            graph, sign = lax.optimization_barrier((graph.toggle(i, j, new - old), new - old))
            change = lax.cond(sign != 0, lambda: change + sign * change_statistic(terms, graph, i, j), lambda: change)
            return graph, left - new, before + old, count + sign * sign, change, write(toggled, start + place, count)

        zero = jnp.int32(0)
        carry = state.graph, wanted, zero, zero, jnp.zeros_like(state.excess), toggled
        graph, _, before, count, change, toggled = lax.fori_loop(zero, size, visit, carry)

        def is_lawful(place: Array, so_far: Array) -> Array:
            i, j = read(self.dyads, read(toggled, place))
            return so_far & limits.in_bounds(graph, i, j, 0)

        def undo(place: Array, graph: Storage) -> Storage:
            i, j = read(self.dyads, read(toggled, place))
            return graph.toggle(i, j, 1 - 2 * graph.has(i, j))

        eta, tau = jnp.split(natural, 2)
        log_ratio = total(limits.log_ratio(eta, tau, state.excess, change))
        log_ratio += _log_chance(before, size, most) - _log_chance(wanted, size, most)
        accept = jnp.log(uniform(words.word(0))) < log_ratio
        accept, graph = lax.optimization_barrier((lax.fori_loop(zero, count * accept, is_lawful, accept), graph))
        graph = lax.fori_loop(zero, count * ~accept, undo, graph)
        return state._replace(graph=graph, excess=jnp.where(accept, state.excess + change, state.excess)), toggled


def _log_chance(ties: Array, size: Array, most: Array) -> Float[Array, ""]:
    """Of proposing one given choice of so many `ties` among `size` dyads, up to a constant."""
    ties, size = ties.astype(float), size.astype(float)
    of_number = jnp.log(jnp.log1p(1 / (ties + 1)) + jnp.log1p(1 / (most - ties + 1)))
    return of_number + lax.lgamma(ties + 1) + lax.lgamma(size - ties + 1)
