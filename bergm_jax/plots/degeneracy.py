"""Figures for degeneracy and the taper."""

from typing import TYPE_CHECKING

import pandas as pd

from bergm_jax.plots.figure import panels, plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def chains_from_afar(statistics: pd.DataFrame, observed: pd.Series) -> "Figure":
    figure, axes = panels(2 * len(observed), columns=2, size=(5.0, 2.4))
    for name, trace, histogram in zip(observed.index, axes[::2], axes[1::2], strict=True):
        values = statistics[name]
        late = values[values.index.get_level_values("step") >= values.index.get_level_values("step").max() // 4]
        bounds = min(late.min(), observed[name]) - 0.5, max(late.max(), observed[name]) + 0.5
        for colour, (start, chains) in enumerate(values.groupby("start", sort=False)):
            trace.plot(chains[start].unstack("chain"), color=f"C{colour}", linewidth=0.7)
            histogram.hist(late[start], bins=40, range=bounds, color=f"C{colour}", alpha=0.6, label=f"from {start}")
        trace.axhline(observed[name], color="black", linestyle="--")
        histogram.axvline(observed[name], color="black", linestyle="--", label="observed")
        margin = 0.1 * (bounds[1] - bounds[0])
        trace.set(xlabel="step", ylabel=plain(name), ylim=(bounds[0] - margin, bounds[1] + margin))
        histogram.set(xlabel=plain(name), yticks=[])
    axes[1].legend(frameon=False)
    return figure


def histograms(table: pd.DataFrame, observed: pd.Series) -> "Figure":
    figure, axes = panels(table.shape[1])
    for (name, values), panel in zip(table.items(), axes, strict=True):
        panel.hist(values, bins=30)
        if name in observed:
            panel.axvline(observed[name], color="black", linestyle="--")
        panel.set(xlabel=plain(name), ylabel="networks")
    return figure


def taper_path(table: pd.DataFrame) -> "Figure":
    terms = table.groupby("term", sort=False)
    figure, axes = panels(terms.ngroups)
    for (name, rows), panel in zip(terms, axes, strict=True):
        r = rows.index.get_level_values("r")
        panel.fill_between(r, rows["2.5%"], rows["97.5%"], alpha=0.25)
        panel.plot(r, rows["coef"], marker=".")
        panel.set(xscale="log", xlabel="r (a weaker taper to the right)", title=plain(name))
        panel.xaxis.set_major_formatter("{x:g}")
        panel.xaxis.set_minor_formatter("{x:g}")
    return figure
