"""Figures as PNG bytes. They use no pyplot, so they need no screen and leave no global state."""

import io
import math
import textwrap
from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

Matrix = Sequence[Sequence[float]]
COLUMNS = 3


def png(figure: Figure) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=100, metadata={"Software": None})
    return buffer.getvalue()


def _panels(titles: Sequence[str], height: float) -> tuple[Figure, list[Axes]]:
    columns = min(len(titles), COLUMNS)
    rows = math.ceil(len(titles) / columns)
    figure = Figure((4.2 * columns + 0.8, height * rows), layout="constrained")
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(len(titles))]
    for axes, title in zip(panels, titles):
        axes.set_title(textwrap.fill(title, 44), parse_math=False, fontsize=10)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure, panels


def heat_maps(matrices: Mapping[str, Matrix], rows: str, columns: str, unit: str) -> bytes:
    """Fractions, shown as percent. Short rows leave their cells blank."""
    figure, panels = _panels(list(matrices), 4.0)
    for axes, matrix in zip(panels, matrices.values()):
        count = len(matrix)
        cells = 100 * np.array([[*row, *[np.nan] * (count - len(row))] for row in matrix])
        image = axes.imshow(cells, vmin=0, vmax=100, extent=(0.5, count + 0.5, count + 0.5, 0.5))
        axes.set(xlabel=columns, ylabel=rows)
        axes.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
        for i, n in np.argwhere(~np.isnan(cells)) if count <= 12 else ():
            colour = "white" if cells[i, n] < 55 else "black"
            axes.text(n + 1, i + 1, f"{cells[i, n]:.0f}", ha="center", va="center", color=colour, fontsize=8)
    figure.colorbar(image, ax=panels[:COLUMNS], label=unit, shrink=0.8, aspect=30)
    return png(figure)


def _draw_lines(axes: Axes, lines: Mapping[str, np.ndarray], scale: float) -> None:
    for index, trials in enumerate(lines.values()):
        tasks, mean = np.arange(1, trials.shape[1] + 1), scale * trials.mean(0)
        axes.plot(tasks, mean, marker="osD^v"[index % 5], markersize=4, color=f"C{index}")
        if len(trials) > 1:
            deviation = scale * trials.std(0, ddof=1)
            axes.fill_between(tasks, mean - deviation, mean + deviation, color=f"C{index}", alpha=0.15)
    axes.set_xlabel("Tasks learned")
    axes.grid(alpha=0.3)


def curves(panels: Mapping[str, Mapping[str, np.ndarray]], scale: float = 100, unit_range: bool = False) -> bytes:
    """Each line is an array of (seeds, tasks), drawn as its mean and deviation. Panels share one legend."""
    figure, all_axes = _panels(list(panels), 3.8)
    for axes, lines in zip(all_axes, panels.values()):
        _draw_lines(axes, lines, scale)
        if unit_range:
            axes.set_ylim(0, 1.03 * scale)
    names = list(next(iter(panels.values())))
    entry_inches = 0.8 + 0.085 * max(map(len, names))
    columns = int(np.clip(figure.get_figwidth() // entry_inches, 1, len(names)))
    figure.set_figheight(figure.get_figheight() + 0.25 * math.ceil(len(names) / columns))
    legend = figure.legend(all_axes[0].lines, names, loc="outside lower center", ncols=columns)
    for text in legend.get_texts():
        text.set_parse_math(False)
    return png(figure)


def scatter(series: Mapping[str, Sequence[tuple[float, float, str]]], x: str, y: str, log_x: bool = False) -> bytes:
    """Each series is a list of (x, y, note), joined by a line."""
    figure = Figure((8.5, 4.4), layout="constrained")
    axes = figure.add_subplot(xlabel=x, ylabel=y, xscale="log" if log_x else "linear")
    for index, points in enumerate(series.values()):
        xs, ys, _ = zip(*points)
        axes.plot(xs, ys, marker="osD^vPX"[index % 7], markersize=7, color=f"C{index}")
        for point in points:
            axes.annotate(point[2], point[:2], (6, 5), textcoords="offset points", fontsize=8, parse_math=False)
    axes.grid(alpha=0.3)
    axes.margins(0.1)
    names = [textwrap.fill(name, 30) for name in series]
    for text in figure.legend(axes.lines, names, loc="outside right upper", fontsize=9).get_texts():
        text.set_parse_math(False)
    return png(figure)


def accuracy_matrices(matrices: Mapping[str, Matrix]) -> bytes:
    return heat_maps(matrices, "After task", "Test images of task", "Accuracy (%)")
