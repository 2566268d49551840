"""Solvers from class statistics to a kernel and a bias. Each treats classes as equally likely, whatever their counts.

Regularisation is worked out from the statistics too, so it needs no old image and no task order.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg

from ..statistics import Statistics

Solution = tuple[np.ndarray, np.ndarray]  # kernel and bias
TINY = 1e-12


def oas_shrinkage(covariance: np.ndarray, samples: float) -> float:
    """The oracle-approximating shrinkage toward a multiple of the identity (Chen et al., 2010)."""
    squares = np.vdot(covariance, covariance)
    trace_squared = np.trace(covariance) ** 2
    denominator = (samples + 1) * (squares - trace_squared / len(covariance))
    return float(min((squares + trace_squared) / denominator, 1)) if denominator > 0 else 1.0


def _shrunk(covariance: np.ndarray, shrinkage: float) -> np.ndarray:
    shrunk = (1 - shrinkage) * covariance
    shrunk[np.diag_indices_from(shrunk)] += shrinkage * covariance.diagonal().mean() + TINY
    return shrunk


def feature_scales(statistics: Statistics) -> np.ndarray:
    """Each feature's deviation within a class. A floor keeps features that hardly vary from being blown up."""
    variances = np.maximum(statistics.scatter.diagonal(), 0) / max(statistics.freedom, 1)
    deviations = np.sqrt(variances)
    return deviations + 0.3 * deviations.mean() if deviations.any() else np.ones_like(deviations)


def _discriminant(
    statistics: Statistics, precision_times: Callable[[np.ndarray], np.ndarray], expected_distance: float
) -> Solution:
    """Scores are -½ the squared distance to each mean, up to a term that all classes share.

    `expected_distance` is a new image's squared distance from its true mean. A mean of n images is off
    by 1 / n of that, which is given back, or classes with few images would always lose.
    """
    centre = statistics.means.mean(0)  # centring keeps the scores small enough for float32
    kernel = precision_times((statistics.means - centre).T)
    offsets = np.sum((statistics.means + centre) * kernel.T, axis=1)
    return kernel, (expected_distance / statistics.counts - offsets) / 2


def nearest_mean(statistics: Statistics) -> Solution:
    """The class whose mean is closest."""
    expected_distance = np.trace(statistics.scatter) / max(statistics.freedom, 1)
    return _discriminant(statistics, lambda x: x, expected_distance)


def whitening(statistics: Statistics, shrinkage: float = 0.0) -> tuple[np.ndarray, float]:
    """W such that ‖(x - μ) W‖² is the distance under the shrunk covariance; and its mean for a new image."""
    scales = feature_scales(statistics)
    samples = max(statistics.freedom, 1)
    covariance = statistics.scatter / (scales * samples)
    covariance /= scales[:, None]
    shrinkage = min(shrinkage or oas_shrinkage(covariance, samples), 1 - 1e-6)
    floor = shrinkage * covariance.diagonal().mean() + TINY
    upper = linalg.cholesky(_shrunk(covariance, shrinkage).T, overwrite_a=True, check_finite=False)
    inverse = linalg.lapack.dtrtri(upper, overwrite_c=True)[0]
    # An image's squared distance when it is part of the covariance, and then, by Sherman-Morrison, when it is not.
    in_sample = max(len(scales) - floor * np.vdot(inverse.T, inverse.T), 0) / (1 - shrinkage)
    out_of_sample = in_sample / max(1 - (1 - shrinkage) * in_sample / samples, 1 / samples)
    inverse /= scales[:, None]
    return inverse, out_of_sample


def gaussian(statistics: Statistics, shrinkage: float = 0.0) -> Solution:
    """Gaussians with one shared covariance: linear discriminant analysis."""
    whiten, expected_distance = whitening(statistics, shrinkage)
    return _discriminant(statistics, lambda x: whiten @ (whiten.T @ x), expected_distance)


def fecam(statistics: Statistics) -> Solution:
    """Mahalanobis distance under each class's shrunk correlation matrix (Goswami et al., 2023)."""
    kernels, biases = [], []
    for scatter, count, mean in zip(statistics.scatter, statistics.counts, statistics.means):
        covariance = _shrunk(scatter / max(count - 1, 1), oas_shrinkage(scatter, count - 1))
        deviations = np.sqrt(covariance.diagonal())
        lower = linalg.cholesky(covariance / np.outer(deviations, deviations), lower=True)
        kernel = linalg.solve_triangular(lower, np.eye(len(lower)), lower=True).T
        kernels.append(kernel)
        biases.append(-mean @ kernel)
    return np.hstack(kernels), np.concatenate(biases)


def ridge(statistics: Statistics) -> Solution:
    """Least squares to one-hot targets, with the penalty that generalised cross-validation prefers."""
    images, classes = statistics.counts.sum(), len(statistics.counts)
    centre = statistics.means.mean(0)
    class_sums = (statistics.means - centre).T * (images / classes)
    within = statistics.scatter * (images - classes) / max(statistics.freedom, 1)
    gram = within + class_sums @ class_sums.T * (classes / images)
    values, vectors = linalg.eigh(gram, driver="evd", overwrite_a=True, check_finite=False)
    values = np.maximum(values, 0)
    rotated = vectors.T @ class_sums
    penalties = (values.mean() + TINY) * np.logspace(-3, 3, 25)[:, None]
    explained = ((values + 2 * penalties) / (values + penalties) ** 2) @ np.square(rotated).sum(1)
    residual_freedom = images - 1 - (values / (values + penalties)).sum(1)
    errors = (images * (1 - 1 / classes) - explained) / np.maximum(residual_freedom, TINY) ** 2
    kernel = vectors @ (rotated / (values + penalties[np.argmin(errors)])[:, None])
    return kernel, -centre @ kernel
