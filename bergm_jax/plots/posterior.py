"""Each coefficient's posterior, and its chains."""

from typing import TYPE_CHECKING

import numpy as np

from bergm_jax.plots.figure import panels, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def densities_and_traces(draws: np.ndarray, names: list[str]) -> "Figure":
    """`draws` has the axes (chain, draw, name)."""
    figure, axes = panels(2 * len(names), columns=2 if len(names) <= 8 else 4, size=(4.4, 1.7))
    stride = -(-draws.shape[1] // 500)
    for name, values, density, trace in zip(names, np.moveaxis(draws, 2, 0), axes[::2], axes[1::2], strict=True):
        density.hist(values.ravel(), bins=50, density=True)
        density.set(yticks=[])
        density.locator_params(axis="x", nbins=5)
        density.set_title(plain(name), loc="left", fontsize="medium")
        trace.plot(np.arange(draws.shape[1])[::stride], values[:, ::stride].T, linewidth=0.4, alpha=0.8)
    return figure
