"""How far a photo is from every class, and how far is too far.

The distance has two parts: the plain distance to a class's mean, and the Mahalanobis distance along the directions in
which the classes differ. It travels in exports, so it must not hold the whole covariance, which can tell a learned
photo from a stranger.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import linalg, special

from ..ops import NUMPY, Ops, Tensor
from ..statistics import Statistics
from .closed_form import TINY, feature_scales

MOST_FEATURES = 2048  # the last ones, which are the deepest
BETWEEN_CLASS_WEIGHT = 10.0
BROAD_CLASS = 1.5  # a class whose photos lie this many times further out than most gets a cut of its own
# The default cut is e^(DEVIATIONS * deviation) * reach^REACH_POWER times a typical photo's distance.
DEVIATIONS, MOST_DEVIATION, REACH_POWER = 3.1, 0.45, 0.2
# Unrelated photos begin at about this share of the distance that features of 0 have. The cut stays below that.
UNRELATED_SHARE, LOWEST_CEILING = 0.5, 2.7
UNSEEN_DEVIATION = 0.25  # of log distance: what real photos have beyond their stand-ins
USUAL_DEVIATION = 0.15  # where there are no stand-ins to tell


@dataclass(frozen=True)
class Detector:
    scales: np.ndarray  # (width,)
    directions: np.ndarray  # (width, up to classes - 1)
    centre: np.ndarray  # (width,)
    means: np.ndarray  # (classes, width), less the centre
    typical: np.ndarray  # (classes,): the squared distance of a new photo of each
    deviation: float = USUAL_DEVIATION  # of its logarithm

    @classmethod
    def fit(cls, statistics: Statistics, kernel: np.ndarray | None, emphasis: np.ndarray | float = 1.0) -> Self:
        """`kernel` is the gaussian head's. Without one, only the plain distance counts, and needs no calibration."""
        deviations = feature_scales(statistics)
        variances = statistics.scatter.diagonal() / max(statistics.freedom, 1) / deviations**2
        scales = emphasis / deviations / np.sqrt(variances.mean() + TINY)
        centre = statistics.means.mean(0)
        means = statistics.means - centre
        directions = np.zeros((statistics.width, 0))
        if kernel is not None:
            squares, mixtures = linalg.eigh(means @ kernel, driver="evd", check_finite=False)
            spanned = squares > max(1e-7 * squares[-1], TINY)
            directions = kernel @ mixtures[:, spanned] * np.sqrt(BETWEEN_CLASS_WEIGHT / squares[spanned])
        expected = np.sum(np.square(np.broadcast_to(emphasis, statistics.width))) * (1 + 1 / statistics.counts)
        spreads = statistics.spreads / np.maximum(statistics.counts - 1, 1)
        typical = expected * _allowances(spreads / (np.median(spreads) + TINY))
        arrays: list[Any] = [np.asarray(array, np.float32) for array in (scales, directions, centre, means, typical)]
        return cls(*arrays)

    def class_distances(self, features: Tensor, ops: Ops = NUMPY) -> Tensor:
        """(images, classes) of squared distances."""
        centred = features[:, -len(self.centre) :] - self.centre[None]
        scaled_means = self.means * self.scales
        distances = _squared_distances(centred * self.scales[None], scaled_means, ops)
        if not self.directions.size:
            return distances
        return distances + _squared_distances(ops.dense(centred, self.directions), self.means @ self.directions, ops)

    def __call__(self, features: Tensor, ops: Ops = NUMPY) -> Tensor:
        """(images, 1): the distance to the nearest class, where a new photo of that class has about 1."""
        relative = self.class_distances(features, ops) / self.typical[None]
        return ops.maximum(ops.min(relative, axis=1, keepdims=True), 1e-6)

    def calibrated(self, distances: np.ndarray, labels: np.ndarray) -> Self:
        """By held-out images' squared distances to their nearest class."""
        logs = np.log(np.maximum(distances, TINY))
        overall = np.median(logs)
        counts = np.bincount(labels, minlength=len(self.means))
        class_offsets = np.bincount(labels, logs - overall, len(self.means)) / np.maximum(counts, 1)
        by_spread = np.maximum(self.typical / np.median(self.typical), 1)
        allowances = np.where(counts > 0, _allowances(np.exp(class_offsets)), by_spread)
        deviation = float(np.std(logs - np.log(allowances)[labels]))
        return replace(self, typical=(np.exp(overall) * allowances).astype(np.float32), deviation=deviation)

    def cut(self, rate: float = 0.0) -> float:
        """The distance past which a photo is unknown: `rate` of the classes' own photos, or by default next to none.

        The default reaches further where the classes are tight, since an unrelated photo then lies further out.
        """
        if rate:
            return float(np.exp(-special.ndtri(rate) * np.hypot(self.deviation, UNSEEN_DEVIATION)))
        origin = np.square((self.means + self.centre) * self.scales).sum(1)
        reach = max(np.median(origin / self.typical), 1)
        cut = np.exp(DEVIATIONS * min(self.deviation, MOST_DEVIATION)) * reach**REACH_POWER
        featureless = self(np.zeros((1, len(self.centre)), np.float32))[0, 0]
        return float(min(cut, max(UNRELATED_SHARE * featureless, LOWEST_CEILING)))


def _allowances(relative_distances: np.ndarray) -> np.ndarray:
    return np.maximum(relative_distances / BROAD_CLASS, 1)


def _squared_distances(points: Tensor, means: np.ndarray, ops: Ops) -> Tensor:
    lengths = ops.sum(ops.square(points), axis=1, keepdims=True)
    return lengths + ops.dense(points, -2 * means.T, np.square(means).sum(1))
