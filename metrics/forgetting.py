"""Forgetting, positive when accuracy falls. It is 0 after a single task."""

from collections.abc import Sequence

import numpy as np

Matrix = Sequence[Sequence[float]]


def global_forgetting(accuracy: Matrix, task_sizes: Sequence[int]) -> float:
    """1 / (N - 1) Σ_i Σ_{n<i} |T_n| / |T_1:i| (R_nn - R_in) ("A Closer Look", equation 5)."""
    drops = [
        sum(task_sizes[n] * (accuracy[n][n] - accuracy[i][n]) for n in range(i)) / sum(task_sizes[: i + 1])
        for i in range(1, len(accuracy))
    ]
    return float(np.mean(drops)) if drops else 0.0


def local_forgetting(accuracy: Matrix) -> float:
    """1 / (N - 1) Σ_{n<N} (A_nn - A_Nn): equation 7, whose printed sign is reversed."""
    drops = [accuracy[n][n] - accuracy[-1][n] for n in range(len(accuracy) - 1)]
    return float(np.mean(drops)) if drops else 0.0
