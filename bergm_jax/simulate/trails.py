"""Moves that keep a chain irreducible where tight bounds on degrees refuse the usual ones.

Two networks within the same bounds differ by trails whose dyads are tied in the one and in the other by turns, and each
trail can be toggled by itself within those bounds. So some ties pass their heads round. That closes a trail; a fresh
end opens it, and with a tie too few or too many it changes the number of ties.
"""

import equinox as eqx
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from bergm_jax.graph.xla import read
from bergm_jax.model.connectivity import LONGEST_TRAIL, needs_trails
from bergm_jax.model.constraints import Constraints
from bergm_jax.model.density import Numbers
from bergm_jax.network import Network
from bergm_jax.simulate.rewiring import Rewire, ordered
from bergm_jax.simulate.state import TieList
from bergm_jax.simulate.uniforms import Words, below, coin, uniform

_ONE_MORE = 0.3  # the chance that a trail has a further tie; short ones are accepted far more often
# The share of the steps: where some ties can move in no other way, and where trails only get the chain out of corners.
_MAIN_SHARE, _SIDE_SHARE = 0.5, 0.1
_CLOSED, _NEW_HEAD, _NEW_TAIL, _NEW_ENDS, _BIRTH, _DEATH = range(6)


class Trails(eqx.Module):
    share: Float[Numbers, ""]
    spans: Int[Numbers, "2 2"]  # the first node that can be a tail, and how many can; then the same for heads
    resizes: bool = eqx.field(static=True)  # the number of ties may change
    symmetric: bool = eqx.field(static=True)  # a tie's ends are interchangeable

    @classmethod
    def of(cls, network: Network, constraints: Constraints) -> "Trails | None":
        """None if the chain has no need of them."""
        if not needs_trails(network, constraints):
            return None
        (_, bounds, kept), n, first = constraints, network.n_nodes, network.first_mode
        share = _MAIN_SHARE if bounds is not None and bounds.pinned.any() else _SIDE_SHARE
        spans = np.array([[0, n], [0, n]] if first is None else [[0, first], [first, n - first]], np.int32)
        return cls(np.float32(share), spans, kept is None, not network.directed and first is None)

    def is_next(self, words: Words) -> Array:
        return uniform(words.word(1)) < self.share

    def propose(self, ties: TieList, words: Words) -> Rewire:
        """The way back takes the new ties in the opposite order. Only a change in their number makes it less likely."""
        kind = below(words.word(2), jnp.int32(_DEATH + 1 if self.resizes else _BIRTH))
        is_birth, is_death, is_open = kind == _BIRTH, kind == _DEATH, (kind > _CLOSED) & (kind < _BIRTH)
        further = (jnp.log(uniform(words.word(3))) / np.float32(np.log(_ONE_MORE))).astype(jnp.int32)
        size, rows = jnp.minimum(2 - is_open + further, LONGEST_TRAIL), jnp.arange(LONGEST_TRAIL, dtype=jnp.int32)
        fresh = self.spans[:, 0] + below(jnp.stack([words.word(4), words.word(5)]), self.spans[:, 1])

        picks = jnp.stack([words.word(7 + row) for row in range(LONGEST_TRAIL)])
        slots = below(picks, jnp.broadcast_to(ties.count, picks.shape))
        old = jnp.stack([read(ties.ends, slot) for slot in slots])
        old = jnp.where(self.symmetric & coin(picks)[:, None], old[:, ::-1], old)
        tails, heads = jnp.where((is_birth & (rows == size - 1))[:, None], fresh, old).T
        heads = jnp.where(rows == size - 1, heads[0], jnp.roll(heads, -1))
        heads = jnp.where(is_open & (kind != _NEW_TAIL) & (rows == 0), fresh[1], heads)
        tails = jnp.where(is_open & (kind != _NEW_HEAD) & (rows == below(words.word(6), size)), fresh[0], tails)
        new = jnp.stack([tails, heads], axis=1)
        if self.symmetric:
            old, new = ordered(old), ordered(new)

        fewer = (ties.count - is_death).astype(jnp.float32)
        pairs = self.spans[:, 1].astype(jnp.float32).prod() / (1 + self.symmetric)
        growth = pairs / (fewer + 1) * (fewer / (fewer + 1)) ** (size - 1).astype(jnp.float32)
        hastings = jnp.where(is_birth, growth, jnp.where(is_death, 1 / growth, 1))
        return Rewire(slots, old, new, size - is_birth, size - is_death, hastings)
