"""The sheets, matrices and objects in a file, before one of them is chosen."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from bergm_jax.network.listing import Listing


@dataclass(frozen=True)
class Grid:
    """Cells whose header has yet to be found, unlike those of a user's data frame."""

    cells: pd.DataFrame
    hidden: bool = False
    uncalculated: tuple[str, ...] = ()
    """The cells of a sheet that hold a formula but not its value."""


@dataclass(frozen=True)
class Unread:
    """A part that is listed only once it is chosen, so that a fault in another part does no harm."""

    listing: Callable[[bool | None], Listing]
    """Takes whether the network has two modes, or None if the user has not said."""
    is_graph: bool = False
