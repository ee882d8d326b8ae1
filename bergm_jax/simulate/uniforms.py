"""Random numbers for the network chain, from a counter hash. Threefry would cost more than the rest of a step."""

from typing import NamedTuple

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int, UInt32

type Word = UInt32[Array, ""]


def mix(x: UInt32[Array, "..."]) -> UInt32[Array, "..."]:
    """Wellons's public-domain "lowbias32" permutation of 32 bits."""
    x = (x ^ (x >> 16)) * jnp.uint32(0x7FEB352D)
    x = (x ^ (x >> 15)) * jnp.uint32(0x846CA68B)
    return x ^ (x >> 16)


class Words(NamedTuple):
    """The random words of one step. Each is computed only in the branch that asks for it."""

    seed: Word
    # It differs between streams. Without it a step would have only 2³² outcomes, too few for a large network's dyads.
    stride: Word

    @classmethod
    def at(cls, stream: UInt32[Array, " 2"], step: Int[Array, ""]) -> "Words":
        return cls(mix(step.astype(jnp.uint32) + stream[0]) ^ stream[1], mix(stream[1]) | 1)

    def word(self, number: int) -> Word:
        return mix(self.seed + jnp.uint32(number + 1) * self.stride)


def below(word: Word, n: Int[Array, ""]) -> Int[Array, ""]:
    """A whole number from 0 to n − 1, or 0 if n is 0, from the word's high bits."""
    return lax.mulhi(word, n.astype(jnp.uint32)).astype(jnp.int32)


def remainder(word: Word, n: Int[Array, ""]) -> Word:
    """The randomness that `below(word, n)` leaves unused."""
    return word * n.astype(jnp.uint32)


def coin(word: Word) -> Array:
    """A fair coin from the word's lowest bit."""
    return word & 1 == 1


def uniform(word: Word) -> Float[Array, ""]:
    """A number strictly between 0 and 1."""
    return ((word >> 8) | 1).astype(jnp.int32).astype(jnp.float32) * jnp.float32(2**-24)
