"""Moves that keep the number of ties, or the degrees, as observed: several toggles that stand or fall together."""

from typing import NamedTuple

import equinox as eqx
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from bergm_jax.graph.xla import read
from bergm_jax.model.constraints import Kept
from bergm_jax.model.neighbourhood import rewired
from bergm_jax.simulate.births import Births, DyadList
from bergm_jax.simulate.state import TieList
from bergm_jax.simulate.uniforms import Words, below, coin


class Rewire(NamedTuple):
    """The first `removed` of the ties in `slots`, which are `old`, give way to the first `added` of the `new`."""

    slots: Int[Array, " ties"]
    old: Int[Array, "ties 2"]
    new: Int[Array, "ties 2"]
    removed: Int[Array, ""]
    added: Int[Array, ""]  # at most one more or less
    hastings: Float[Array, ""]


def ordered(dyads: Int[Array, "ties 2"]) -> Int[Array, "ties 2"]:
    return jnp.stack([lax.min(*dyads.T), lax.max(*dyads.T)], axis=1)


class Rewiring(eqx.Module):
    births: Births | DyadList  # uniform, unless all that is kept is the number of ties
    kept: Kept = eqx.field(static=True)
    symmetric: bool = eqx.field(static=True)  # a tie's ends are interchangeable

    def propose(self, ties: TieList, step: Array, words: Words) -> Rewire:
        size = 1 if self.kept != "degrees" else 2 if self.symmetric else 3
        slots = jnp.stack([below(words.word(4 + k), ties.count) for k in range(size)])
        old = jnp.stack([read(ties.ends, slot) for slot in slots])
        fresh = jnp.stack(self.births.draw(*map(words.word, (1, 2, 3))))
        if self.symmetric and self.kept == "degrees":
            old = old.at[0].set(jnp.where(coin(words.word(1)), old[0, ::-1], old[0]))
        new, count = rewired(self.kept, old, fresh), jnp.int32(size)
        if size == 3:
            # Swaps alone never reverse a directed triangle, so now and then three ties pass their heads round.
            swapped = jnp.concatenate([rewired(self.kept, old[:2], fresh), old[2:]])
            new, count = jnp.where(step & 7 == 0, new, swapped), jnp.where(step & 7 == 0, count, 2)
        if self.symmetric:
            old, new = ordered(old), ordered(new)
        hastings = self.births.chance(*old[0]) / self.births.chance(*new[0]) if self.kept == "edges" else 1.0
        return Rewire(slots, old, new, count, count, jnp.where(ties.count > 0, hastings, 0))
