"""Running class statistics. Merging is exact, so tasks in any order give what one joint fit does."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np


@dataclass(frozen=True)
class Statistics:
    """All in float64. A class not seen yet has a count of 0."""

    counts: np.ndarray  # (classes,)
    means: np.ndarray  # (classes, width)
    scatter: np.ndarray  # Σ (x - μ)(x - μ)ᵀ: (width, width) over all classes, or one for each
    removed_freedom: float = 0.0  # degrees of freedom that removed classes left in a shared scatter

    @classmethod
    def of(cls, features: np.ndarray, labels: np.ndarray, classes: int, per_class: bool = False) -> Self:
        counts = np.bincount(labels, minlength=classes).astype(np.float64)
        means = np.zeros((classes, features.shape[1]))
        for label in np.flatnonzero(counts):
            means[label] = features[labels == label].mean(0, dtype=np.float64)
        centred = features - means[labels]
        if not per_class:
            return cls(counts, means, centred.T @ centred)
        groups = (centred[labels == label] for label in range(classes))
        return cls(counts, means, np.stack([group.T @ group for group in groups]))

    @property
    def per_class(self) -> bool:
        return self.scatter.ndim == 3

    @property
    def freedom(self) -> float:
        return float(np.maximum(self.counts - 1, 0).sum() + self.removed_freedom)

    def widened(self, classes: int) -> Self:
        def pad(array: np.ndarray) -> np.ndarray:
            return np.pad(array, [(0, classes - len(array))] + [(0, 0)] * (array.ndim - 1))

        scatter = pad(self.scatter) if self.per_class else self.scatter
        return replace(self, counts=pad(self.counts), means=pad(self.means), scatter=scatter)

    def __add__(self, other: Self) -> Self:
        """Chan, Golub and LeVeque's pairwise update."""
        counts = self.counts + other.counts
        share = other.counts / np.maximum(counts, 1)
        shift = other.means - self.means
        between = shift * np.sqrt(self.counts * share)[:, None]
        scatter = self.scatter + other.scatter
        for label in np.flatnonzero(self.counts * share) if self.per_class else ():
            scatter[label] += np.outer(between[label], between[label])
        if not self.per_class and between.any():
            scatter += between.T @ between
        means = self.means + shift * share[:, None]
        return type(self)(counts, means, scatter, self.removed_freedom + other.removed_freedom)

    def keeping(self, kept: np.ndarray) -> Self:
        """Only the classes at these indices. A shared scatter cannot give back the others' part."""
        scatter = self.scatter[kept] if self.per_class else self.scatter
        rest = type(self)(self.counts[kept], self.means[kept], scatter)
        return rest if self.per_class else replace(rest, removed_freedom=self.freedom - rest.freedom)
