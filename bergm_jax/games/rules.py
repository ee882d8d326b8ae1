"""Resolution rules: how the choices of a dyad's controllers decide its tie."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bergm_jax.errors import InputError, suggest
from bergm_jax.options import whole

MAX_CONTROLLERS = 15


class Rule:
    """`resolve` takes the choices of a dyad's `size` controllers, as a Boolean array, and says if there is a tie.

    >>> Rule(lambda yes: yes[0] & (yes[1] | yes[2]), 3, "a chair and one member").offset  # ln(3 / 5)
    -0.5108256237659907
    """

    def __init__(self, resolve: Callable[[np.ndarray], Any], size: int, name: str = "custom") -> None:
        self.size, self.name = whole(size, "A rule's number of controllers", 1, MAX_CONTROLLERS), name
        if not callable(resolve):
            raise InputError(f"A rule is a function of the controllers' choices, such as all; not {resolve!r}.")
        outcomes = [resolve(choices) for choices in self.choices(np.arange(2**self.size)).T]
        if not all(np.ndim(outcome) == 0 and outcome in (False, True) for outcome in outcomes):
            raise InputError("A rule must return True or False for every array of choices.")
        self.table = np.array(outcomes, bool)
        """The tie for each profile: a number whose bit k is the choice of controller k."""
        self.table.flags.writeable = False
        if self.table.all() or not self.table.any():
            raise InputError(f"The {name} rule gives the same tie whatever is chosen. Let some choice decide it.")

    @classmethod
    def from_table(cls, table: Sequence[bool], name: str) -> "Rule":
        size = (len(table) - 1).bit_length()
        return cls(lambda yes: table[yes @ (1 << np.arange(size))], size, name)

    @property
    def offset(self) -> float:
        """What the rule adds to the ERGM's edges coefficient: the log-odds of a tie if everyone tosses a coin."""
        return math.log(self.table.sum() / (~self.table).sum())

    @property
    def voices(self) -> np.ndarray:
        """The controllers whose choice can ever decide the tie."""
        profiles = np.arange(len(self.table))
        return np.flatnonzero([(self.table != self.table[profiles ^ 1 << k]).any() for k in range(self.size)])

    def choices(self, profiles: np.ndarray) -> np.ndarray:
        """Each controller's choice, on a new first axis."""
        return np.stack([profiles >> k & 1 == 1 for k in range(self.size)])

    def __repr__(self) -> str:
        return f"Rule({self.name}, {self.size} controller{'s' * (self.size > 1)}, offset {self.offset:.4g})"


def k_of_l(k: int, size: int) -> Rule:
    """A tie exists if at least `k` of its `size` controllers say yes."""
    k = whole(k, "k", 1, whole(size, "l", 1, MAX_CONTROLLERS))
    return Rule(lambda yes: yes.sum() >= k, size, _NAMES.get((k, size), f"{k}-of-{size}"))


_NAMES = {(1, 1): "unilateral", (1, 2): "epibolic", (2, 2): "symphonic"}
type Control = str | tuple[int, int] | Rule


def as_rule(control: Control) -> Rule:
    if isinstance(control, Rule):
        return control
    if isinstance(control, tuple | list) and len(control) == 2:
        return k_of_l(*control)
    for counts, name in _NAMES.items():
        if isinstance(control, str) and control == name:
            return k_of_l(*counts)
    raise InputError(
        f"control cannot be {control!r}. {suggest(control, _NAMES.values())} Other rules are games.k_of_l(k, l) and"
        " games.Rule(function, l)."
    )
