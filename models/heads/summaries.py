"""One update's photos of one class, as a mean and a thin factor of their scatter.

A summary can be taken out of a model again, whole. Its factor's rows are principal directions, each a mixture of all
the photos, and which mixture is not kept.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ..statistics import Statistics, empty_scatter

_LARGEST_LEVEL = np.iinfo(np.int16).max
_ROWS_AT_ONCE = 4096


def principal_rows(rows: np.ndarray, most: int) -> np.ndarray:
    """Orthogonal rows with the same RᵀR, longest first, up to `most` of them."""
    # Not SciPy's solver: it has threads of its own, which fight NumPy's when small calls alternate.
    if len(rows) <= rows.shape[1]:
        mixtures = np.linalg.eigh(rows @ rows.T)[1]
        return mixtures[:, ::-1][:, :most].T @ rows
    squares, directions = np.linalg.eigh(rows.T @ rows)
    return (directions * np.sqrt(np.maximum(squares, 0)))[:, ::-1][:, :most].T


@dataclass(frozen=True)
class ClassSummary:
    count: int
    independent: int  # the count, with each group of near-copies as one photo
    mean: np.ndarray  # (width,)
    levels: np.ndarray  # (rows, width) of int16, which halves the size and moves no answer
    steps: np.ndarray  # (rows,): the value of one level

    @classmethod
    def of(cls, features: np.ndarray, independent: int) -> Self:
        mean = features.mean(0, dtype=np.float64)
        factor = principal_rows(features - mean, len(features) - 1)
        steps = (np.abs(factor).max(1, initial=1e-30) / _LARGEST_LEVEL).astype(np.float32)
        levels = np.round(factor / steps[:, None]).astype(np.int16)
        return cls(len(features), independent, mean.astype(np.float32), levels, steps)

    @property
    def factor(self) -> np.ndarray:
        """F, such that the scatter is FᵀF."""
        return self.levels * self.steps[:, None].astype(np.float64)


def joined(summaries: Sequence[ClassSummary]) -> tuple[np.ndarray, np.ndarray]:
    """The mean of all their photos, and a factor of the scatter about it."""
    counts = np.array([summary.count for summary in summaries], np.float64)
    means = np.array([summary.mean for summary in summaries], np.float64)
    mean = counts @ means / counts.sum()
    between = (means - mean) * np.sqrt(counts)[:, None]
    return mean, np.vstack([*(summary.factor for summary in summaries), between])


def statistics_of(by_class: Sequence[Sequence[ClassSummary]], width: int, per_class: bool) -> Statistics:
    classes = len(by_class)
    counts = np.array([sum(summary.count for summary in own) for own in by_class], np.float64)
    total = Statistics(counts, np.zeros((classes, width)), empty_scatter(classes, width, per_class), np.zeros(classes))
    present = np.flatnonzero(counts).tolist()
    waiting: dict[int, np.ndarray] = {}
    for label in present:
        total.means[label], waiting[label] = joined(by_class[label])
        lengths = [len(factor) for factor in waiting.values()]
        if sum(lengths) >= _ROWS_AT_ONCE or label == present[-1]:  # one large product is far quicker than many thin
            rows = np.vstack(list(waiting.values()), dtype=np.float32)  # finer than the 16 bits that they have
            total = total.with_deviations(rows, np.repeat(list(waiting), lengths))
            waiting.clear()
    return total
