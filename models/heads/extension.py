"""New classes inside a base model's own network. Its head stays as it is, and is only ever outscored.

All is solved from the new classes' statistics, so a later update needs none of an earlier one's photos:

- Each new class gets a row beside the old ones, fitted on points drawn from its Gaussian.
- The best of those rows' logits falls for an image far from every new class, which no row alone can tell.
- Among themselves, the new classes are told apart by their distances, over all the depths of the network.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from scipy.special import logsumexp

from ..ops import NUMPY, Ops, Tensor
from ..statistics import Statistics
from .closed_form import whitening
from .linear import Scores

DECAY = 0.012  # of a new row as long as the old ones, beside a weight of 0.1 for each class's loss
OLD_WEIGHT, OLD_CONFIDENCE, OLD_NOISE = 0.5, 1.5, 2.0  # of the made-up old images, beside the new classes'
TYPICAL, FALL = 0.35, 10.0  # the log of the distance ratio at which the new logit starts to fall, and its slope
PRIOR_PHOTOS = 5  # a class's spread counts for as much as the shared one at this many photos
FEW_PHOTOS = 40  # with fewer degrees of freedom, the whitening fits their noise and a new image lies further out
POINTS = 2000


def _nothing() -> np.ndarray:
    return np.zeros(0, np.float32)


@dataclass(frozen=True)
class ExtendedHead:
    base_kernel: np.ndarray  # reads the last features
    base_bias: np.ndarray
    rows: np.ndarray = field(default_factory=_nothing)  # like base_kernel, for the new classes
    whiten: np.ndarray = field(default_factory=_nothing)
    centre: np.ndarray = field(default_factory=_nothing)  # of the whitened means, which are relative to it
    means: np.ndarray = field(default_factory=_nothing)
    excess: np.ndarray = field(default_factory=_nothing)  # distance owed to the noise in each mean
    expected: np.ndarray = field(default_factory=_nothing)  # distance of a new image of each class
    detector: None = None  # the base model's classes have no statistics

    def _distances(self, features: Tensor, ops: Ops) -> Tensor:
        white = ops.dense(features, self.whiten, -self.centre)
        lengths = ops.sum(ops.square(white), axis=1, keepdims=True)
        return lengths + ops.dense(white, -2 * self.means.T, np.square(self.means).sum(1))

    def __call__(self, features: Sequence[Tensor], temperature: np.ndarray | float, ops: Ops = NUMPY) -> Scores:
        """The temperature applies among the new classes only."""
        last = features[0][:, -len(self.base_kernel) :]
        old = ops.dense(last, self.base_kernel, self.base_bias)
        if not self.rows.size:
            return Scores(old)
        distances = self._distances(features[0], ops)
        ratio = ops.maximum(ops.min(distances / self.expected[None], axis=1, keepdims=True), 1e-6)
        best_row = ops.max(ops.dense(last, self.rows, self.base_bias.mean()), axis=1, keepdims=True)
        best_new = best_row - FALL * ops.maximum(ops.log(ratio) - TYPICAL, 0.0)
        new = (distances - self.excess[None]) * -0.5 / temperature
        return Scores(ops.concatenate([old, new - ops.max(new, axis=1, keepdims=True) + best_new], axis=1))

    def keeping(self, kept: np.ndarray) -> Self:
        """Only these of the base's classes, and no new ones."""
        return type(self)(self.base_kernel[:, kept], self.base_bias[kept])

    def fitted(self, statistics: Statistics, shrinkage: float = 0.0) -> Self:
        whiten, expected_distance = whitening(statistics, shrinkage)
        counts = statistics.counts
        means = statistics.means @ whiten
        samples = max(statistics.freedom, 1)
        shared_spread = np.trace(statistics.scatter) / samples + 1e-12
        spreads = (statistics.spreads / shared_spread + PRIOR_PHOTOS) / (counts - 1 + PRIOR_PHOTOS)
        leeway = np.exp(max(FEW_PHOTOS / samples - 1, 0) / 4)
        fields = {
            "rows": self._fit_rows(statistics.last_columns(len(self.base_kernel)), spreads),
            "whiten": whiten,
            "centre": means.mean(0),
            "means": means - means.mean(0),
            "excess": expected_distance / counts,
            "expected": np.maximum(expected_distance, 1e-6) * (1 + 1 / counts) * spreads * leeway,
        }
        arrays: dict = {name: np.ascontiguousarray(array, np.float32) for name, array in fields.items()}
        return replace(self, **arrays)

    def _fit_rows(self, last: Statistics, spreads: np.ndarray) -> np.ndarray:
        from . import logistic  # SciPy's optimiser takes longer to import than a prediction does to make

        # A softmax ignores what all the old rows share, so the new rows are fitted without it and given it back.
        shared = self.base_kernel.mean(1, keepdims=True) if len(self.base_bias) > 1 else 0.0
        kernel = self.base_kernel - shared
        bias = self.base_bias - self.base_bias.mean()
        old_classes, new_classes = len(bias), len(last.counts)

        labels = np.arange(new_classes * max(POINTS // new_classes, 20)) % new_classes
        standard_noise = np.random.default_rng(0).standard_normal((len(labels), last.width))
        noise = standard_noise @ np.linalg.inv(whitening(last)[0])
        new_points = last.means[labels] + noise * np.sqrt(spreads[labels, None])

        # A made-up old image: a new one, less what the old head sees in its class, moved until an old class is sure.
        seen_by_old_head = (last.means @ kernel + bias) @ np.linalg.pinv(kernel, rcond=0.05)
        neutral = (last.means - seen_by_old_head)[labels] + OLD_NOISE * noise
        every_pair_fits = old_classes * new_classes <= len(labels)
        old_labels = np.arange(len(labels)) // (new_classes if every_pair_fits else 1) % old_classes
        old_rows = kernel.T[old_labels]
        sure_logit = OLD_CONFIDENCE * (new_points @ kernel + bias).max(1).mean()
        shortfalls = sure_logit - (neutral * old_rows).sum(1) - bias[old_labels]
        old_points = neutral + old_rows * (shortfalls / (np.square(old_rows).sum(1) + 1e-12))[:, None]

        points = np.vstack([new_points, old_points])
        targets = np.vstack([np.eye(new_classes)[labels], np.zeros((len(labels), new_classes))])
        weights = np.repeat([new_classes, OLD_WEIGHT * min(old_classes, 100)], len(labels)) / (10 * len(labels))
        decay = DECAY / (np.square(kernel).sum(0).mean() + 1e-12)
        old_logit = logsumexp(points @ kernel + bias, axis=1)
        # Centred features give rows that sum to 0, which do not answer to an image's overall activity.
        centred = points - points.mean(1, keepdims=True)
        return logistic.fit(centred, targets, weights, decay, other_logit=old_logit) + shared
