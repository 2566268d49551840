"""Running class statistics. Merging is exact, so tasks in any order give what one joint fit does."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.linalg import lapack

WIDEST_IN_FLOAT64 = 4096  # a wider scatter is stored in float32


@dataclass(frozen=True)
class Statistics:
    """All in float64. A class not seen yet has a count of 0."""

    counts: np.ndarray  # (classes,)
    means: np.ndarray  # (classes, width)
    scatter: np.ndarray  # Σ (x - μ)(x - μ)ᵀ: (width, width) over all classes, or one for each
    spreads: np.ndarray  # Σ ‖x - μ‖² for each class
    removed_freedom: float = 0.0  # degrees of freedom that the scatter has, beyond those of `counts`

    @classmethod
    def of(
        cls,
        features: np.ndarray,
        labels: np.ndarray,
        classes: int,
        per_class: bool = False,
        weights: np.ndarray | None = None,
    ) -> Self:
        """With `weights`, a row of `features` counts as that many images."""
        weights = np.ones(len(labels)) if weights is None else weights
        counts = np.bincount(labels, weights, classes).astype(np.float64)
        means = np.zeros((classes, features.shape[1]))
        for label in np.flatnonzero(counts):
            own = labels == label
            means[label] = weights[own] @ features[own] / counts[label]
        deviations = (features - means[labels]) * np.sqrt(weights)[:, None]
        empty = cls(counts, means, empty_scatter(classes, features.shape[1], per_class), np.zeros(classes))
        return empty.with_deviations(deviations, labels)

    @property
    def width(self) -> int:
        return self.means.shape[1]

    @property
    def per_class(self) -> bool:
        return self.scatter.ndim == 3

    @property
    def freedom(self) -> float:
        """The scatter's degrees of freedom."""
        return float(np.maximum(self.counts - 1, 0).sum() + self.removed_freedom)

    def with_freedom(self, freedom: float) -> Self:
        """The same covariance, as if it were estimated from this many degrees of freedom."""
        if freedom == self.freedom or not self.freedom:
            return self
        scatter = self.scatter * (freedom / self.freedom)
        return replace(self, scatter=scatter, removed_freedom=self.removed_freedom + freedom - self.freedom)

    def with_deviations(self, deviations: np.ndarray, labels: np.ndarray, sign: int = 1) -> Self:
        """Adds each row to the scatter and spread of its class. The scatter is changed in place."""
        scatter = self.scatter
        accumulate = np.add if sign > 0 else np.subtract
        if self.per_class:
            for label in np.unique(labels):
                own = deviations[labels == label]
                accumulate(scatter[label], own.T @ own, out=scatter[label])
        elif len(labels):
            accumulate(scatter, deviations.T @ deviations, out=scatter)
        squares = np.bincount(labels, np.einsum("ij,ij->i", deviations, deviations), len(self.counts))
        return replace(self, spreads=self.spreads + sign * squares)

    def _combined(self, other: Self, sign: int) -> Self:
        """Chan, Golub and LeVeque's pairwise update, which also runs backward."""
        counts = self.counts + sign * other.counts
        share = np.divide(other.counts, counts, out=np.zeros_like(counts), where=counts > 0)
        shift = other.means - self.means
        combined = type(self)(
            counts=counts,
            means=self.means + sign * shift * share[:, None],
            scatter=self.scatter + other.scatter if sign > 0 else self.scatter - other.scatter,
            spreads=self.spreads + sign * other.spreads,
            removed_freedom=self.removed_freedom + sign * other.removed_freedom,
        )
        moved = np.flatnonzero(self.counts * share)
        return combined.with_deviations(shift[moved] * np.sqrt(self.counts * share)[moved, None], moved, sign)

    def __add__(self, other: Self) -> Self:
        return self._combined(other, 1)

    def __sub__(self, other: Self) -> Self:
        """Without some of the images that it holds."""
        return self._combined(other, -1)

    def placed(self, labels: Sequence[int] | np.ndarray, classes: int) -> Self:
        """Its classes under these labels, among `classes` in all. Classes with the same label become one."""
        labels = np.asarray(labels, int)
        counts = np.bincount(labels, self.counts, classes)
        means = np.zeros((classes, self.width))
        np.add.at(means, labels, self.means * (self.counts / np.maximum(counts[labels], 1))[:, None])
        scatter = empty_scatter(classes, self.width, self.per_class)
        if self.per_class:
            np.add.at(scatter, labels, self.scatter)
        else:
            scatter += self.scatter
        placed = type(self)(counts, means, scatter, np.bincount(labels, self.spreads, classes), self.removed_freedom)
        joined = np.flatnonzero(self.counts < counts[labels])
        shifts = (self.means[joined] - means[labels[joined]]) * np.sqrt(self.counts[joined])[:, None]
        return placed.with_deviations(shifts, labels[joined])

    def keeping(self, kept: np.ndarray) -> Self:
        """Only the classes at these indices. A shared scatter cannot give back the others' part."""
        scatter = self.scatter[kept] if self.per_class else self.scatter
        rest = type(self)(self.counts[kept], self.means[kept], scatter, self.spreads[kept])
        return rest if self.per_class else replace(rest, removed_freedom=self.freedom - rest.freedom)

    def without_scatter(self) -> Self:
        """Counts, means and spreads only."""
        lost = float(np.maximum(self.counts - 1, 0).sum())
        return replace(self, scatter=np.zeros_like(self.scatter), removed_freedom=-lost)

    def last_columns(self, width: int) -> Self:
        """Of the last `width` features at most, with one scatter for all classes."""
        scatter = self.scatter[..., -width:, -width:]
        return replace(self, means=self.means[:, -width:], scatter=scatter.sum(0) if self.per_class else scatter)

    def arrays(self, compact: bool = False) -> dict[str, np.ndarray | float]:
        """For storing: each scatter as its upper triangle, column by column."""
        scatters = self.scatter.reshape(-1, self.width, self.width)
        triangles = np.array([lapack.dtrttp(scatter.T)[0] for scatter in scatters])
        if compact or self.width > WIDEST_IN_FLOAT64:
            triangles = triangles.astype(np.float32)
        return {
            "counts": self.counts,
            "means": self.means,
            "spreads": self.spreads,
            "removed_freedom": self.removed_freedom,
            "triangles": triangles if self.per_class else triangles[0],
        }

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> Self:
        def unpacked(triangle: np.ndarray) -> np.ndarray:
            upper = lapack.dtpttr(arrays["means"].shape[1], triangle)[0]
            whole = upper + upper.T
            np.fill_diagonal(whole, upper.diagonal())
            return np.ascontiguousarray(whole.T if np.isfortran(whole) else whole)

        triangles = arrays["triangles"]
        scatter = np.stack([unpacked(each) for each in triangles]) if triangles.ndim == 2 else unpacked(triangles)
        return cls(arrays["counts"], arrays["means"], scatter, arrays["spreads"], float(arrays["removed_freedom"]))


def empty_scatter(classes: int, width: int, per_class: bool) -> np.ndarray:
    return np.zeros((classes, width, width) if per_class else (width, width))
