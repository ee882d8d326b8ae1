"""A grid of panels whose labels stay text."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def panels(count: int, columns: int = 3, size: tuple[float, float] = (3.8, 2.9)) -> tuple["Figure", list["Axes"]]:
    import matplotlib.pyplot as plt

    columns = min(columns, count)
    rows = -(-count // columns)
    figure = plt.figure(figsize=(size[0] * columns, size[1] * rows), layout="constrained")
    axes = [figure.add_subplot(rows, columns, place + 1) for place in range(count)]
    for each in axes:
        each.spines[["top", "right"]].set_visible(False)
    return figure, axes


def plain(text: object) -> str:
    """Matplotlib would typeset what stands between two dollar signs."""
    return str(text).replace("$", r"\$")
