"""Statistics over the time of a play."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bergm_jax.plots.figure import panels, plain
from bergm_jax.plots.selection import chosen

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAX_STEPS = 5000


def plot_trajectory(table: pd.DataFrame, duration: float, wanted: str | list[str] | None) -> "Figure":
    known = list(table.columns)
    # Per-actor terms, which come in dozens, tend to stand in the middle of a formula.
    names = chosen(wanted, known) if wanted is not None or len(known) <= 9 else [*known[:2], *known[-7:]]
    table = table.iloc[np.unique(np.linspace(0, len(table) - 1, _MAX_STEPS).astype(int))]
    figure, axes = panels(len(names))
    for each, name in zip(axes, names, strict=True):
        each.step([*table.index, duration], [*table[name], table[name].iloc[-1]], where="post", linewidth=0.8)
        each.axhline(table[name].iloc[0], color="k", linestyle=":", linewidth=1)
        each.set(xlabel="time", title=plain(name))
    return figure
