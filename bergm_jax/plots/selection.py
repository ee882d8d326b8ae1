"""Which panels a user asked for."""

from collections.abc import Sequence

import numpy as np

from bergm_jax.errors import InputError
from bergm_jax.options import one_of


def chosen(wanted: str | Sequence[str] | None, known: list[str]) -> list[str]:
    names = known if wanted is None else np.atleast_1d(wanted).tolist()
    if not names:
        raise InputError(f"Name at least one panel to plot, such as {known[0]!r}.")
    for name in names:
        one_of(name, "A panel", tuple(known))
    return names
