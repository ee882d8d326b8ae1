"""Goodness-of-fit panels."""

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from bergm_jax.gof import Check
from bergm_jax.plots.figure import panels, plain

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_LABELS = {
    "statistics": ("model statistic", "sds from the observed value"),
    "degree": ("degree", "nodes"),
    "idegree": ("in-degree", "nodes"),
    "odegree": ("out-degree", "nodes"),
    "b1degree": ("degree in the first mode", "nodes"),
    "b2degree": ("degree in the second mode", "nodes"),
    "espartners": ("edgewise shared partners", "ties"),
    "dspartners": ("dyadwise shared partners", "pairs"),
    "distance": ("geodesic distance", "pairs"),
    "triadcensus": ("triad type", "triads"),
}
_MAX_TICKS = 30


def plot_checks(checks: Mapping[str, Check]) -> "Figure":
    figure, axes = panels(len(checks), columns=2 if len(checks) == 4 else 3, size=(4.4, 3.3))
    for each, (name, check) in zip(axes, checks.items(), strict=True):
        _panel(each, name, check)
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
    return figure


def _panel(axes: "Axes", name: str, check: Check) -> None:
    observed, simulated = check.observed.to_numpy(float), check.simulated.to_numpy(float)
    if name == "statistics":
        spread = simulated.std(0)
        observed, simulated = 0 * observed, (simulated - observed) / np.where(spread > 0, spread, 1)
    low, lower, upper, high = np.quantile(simulated, [0.025, 0.25, 0.75, 0.975], axis=0)
    places = np.arange(len(observed))
    axes.vlines(places, low, high, color="C0", linewidth=1, label="95% of simulations")
    axes.bar(places, upper - lower, 0.6, lower, color="C0", alpha=0.5, label="50%")
    axes.use_sticky_edges = False
    axes.plot(places, observed, "k.-", linewidth=1, label="observed")
    if name in ("dspartners", "distance", "triadcensus"):
        # One count, such as that of the empty triads, is often thousands of times the others.
        axes.set_yscale("symlog", linthresh=1, linscale=0.3)
        axes.set_ylim(-0.3, 2 * max(high.max(), observed.max(), 1))
    is_named = name == "statistics" or (name == "triadcensus" and len(places) > 4)
    stride = -(-len(places) // (_MAX_TICKS if is_named else _MAX_TICKS // 3))
    ticks = places[(len(places) - 1) % stride if name == "distance" else 0 :: stride]
    axes.set_xticks(ticks, map(plain, check.observed.index[ticks]), rotation=90 * is_named, fontsize="small")
    axes.set(xlabel=_LABELS[name][0], ylabel=_LABELS[name][1])
