"""Stacking pytrees of one shape, so that one compiled program serves them all."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
from jaxtyping import Int


class Group[T](NamedTuple):
    """Pytrees of one shape, stacked."""

    places: Int[Any, " members"]  # where they stood in the list
    stacked: T


def signature(tree: Any) -> Hashable:
    """Equal for pytrees that one compiled program can take."""
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(np.shape(leaf) for leaf in leaves)


def stack[T](trees: Sequence[T]) -> T:
    return jax.tree.map(lambda *leaves: np.stack(leaves), *trees)


def grouped[T](trees: Sequence[T]) -> list[Group[T]]:
    places = defaultdict(list)
    for place, tree in enumerate(trees):
        places[signature(tree)].append(place)
    return [Group(np.array(each), stack([trees[place] for place in each])) for each in places.values()]


def joined[T](pieces: Sequence[T], axis: int) -> T:
    return jax.tree.map(lambda *parts: np.concatenate(parts, axis), *pieces)
