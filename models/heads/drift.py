"""Carrying class statistics into the features of a backbone that has moved."""

from dataclasses import replace

import numpy as np
from scipy import linalg

from ..statistics import Statistics

PENALTY = 0.01  # on the map's distance from the identity, as a share of the features' mean square


def products(old: np.ndarray, new: np.ndarray) -> np.ndarray:
    """What `carry` needs of some images' features under both backbones. It adds up over batches."""
    rows = np.hstack([old, np.ones((len(old), 1)), new - old])
    return rows.T @ rows


def carry(statistics: Statistics, sums: np.ndarray) -> Statistics:
    """Fits new ≈ old P + b by ridge regression. Means become μP + b, and a scatter S becomes PᵀSP plus the misfit.

    The identity is the prior, so directions that the new images leave unexplored stay where they are.
    """
    width = statistics.width
    inputs, movements = slice(width + 1), slice(width + 1, None)
    gram, cross, moved = sums[inputs, inputs], sums[inputs, movements], sums[movements, movements]
    images = gram[width, width]
    penalty = PENALTY * np.trace(gram[:width, :width]) / width + 1e-12
    change = linalg.solve(gram + np.diag(np.append(np.full(width, penalty), 0)), cross, assume_a="pos")
    misfit = (moved - change.T @ cross - cross.T @ change + change.T @ gram @ change) / images
    mapping = np.eye(width) + change[:width]
    freedom = np.maximum(statistics.counts - 1, 0)[:, None, None] if statistics.per_class else statistics.freedom
    scatter = mapping.T @ statistics.scatter @ mapping + freedom * misfit
    return replace(statistics, means=statistics.means @ mapping + change[width], scatter=scatter)
