"""The figures of a report on one model, as PNG bytes."""

from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure

from .plots import png

CONFIDENCE_BINS = 10


def confusion_matrix(names: Sequence[str], counts: np.ndarray) -> bytes:
    side = 3.5 + 0.3 * len(names)
    figure = Figure((side, side), layout="constrained")
    axes = figure.add_subplot(xlabel="Answer", ylabel="Class")
    shares = counts / np.maximum(counts.sum(1, keepdims=True), 1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    labels = [name if len(name) <= 26 else f"{name[:12]}…{name[-13:]}" for name in names]
    axes.set_xticks(range(len(names)), labels, rotation=90, fontsize=9, parse_math=False)
    axes.set_yticks(range(len(names)), labels, fontsize=9, parse_math=False)
    for row, column in np.argwhere(counts):
        colour = "white" if shares[row, column] > 0.6 else "black"
        axes.text(column, row, counts[row, column], ha="center", va="center", color=colour, fontsize=8)
    return png(figure)


def reliability(confidence: np.ndarray, correct: np.ndarray) -> bytes:
    figure = Figure((5, 4.6), layout="constrained")
    axes = figure.add_subplot(xlabel="Confidence (%)", ylabel="Accuracy (%)", xlim=(0, 105), ylim=(-3, 108))
    axes.plot([0, 100], [0, 100], color="grey", linestyle="--", linewidth=1)
    bins = np.minimum((confidence * CONFIDENCE_BINS).astype(int), CONFIDENCE_BINS - 1)
    for own in (bins == index for index in np.unique(bins)):
        point = 100 * confidence[own].mean(), 100 * correct[own].mean()
        axes.plot(*point, "o", color="C0", markersize=4 + 8 * np.sqrt(own.mean()))
        axes.annotate(str(own.sum()), point, (0, 8), textcoords="offset points", ha="center", fontsize=8)
    axes.grid(alpha=0.3)
    return png(figure)


def learning_curve(photos: Sequence[float], accuracies: Sequence[float]) -> bytes:
    figure = Figure((6.5, 3.8), layout="constrained")
    axes = figure.add_subplot(xlabel="Photos learned, for an average class", ylabel="Accuracy (%)", xscale="log")
    axes.plot(photos, 100 * np.array(accuracies), marker="o")
    lowest = 100 * min(accuracies)
    axes.set_ylim(max(lowest - 10, 0), min(100 * max(accuracies) + 10, 101))  # so that noise looks like noise
    axes.set_xticks(photos, [f"{count:.0f}" for count in photos])
    axes.minorticks_off()
    axes.grid(alpha=0.3)
    return png(figure)
