"""Temperature scaling (Guo et al., 2017) from evidence that adds up across updates."""

import numpy as np

# Stored models hold one loss per entry: changing this grid changes the model format.
TEMPERATURES = np.logspace(-3, 4, 85)


def softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def log_loss_curve(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The summed negative log-likelihood at each of `TEMPERATURES`."""
    shifted = scores - scores.max(1, keepdims=True)
    true = shifted[np.arange(len(labels)), labels].sum(dtype=np.float64)
    return np.array([np.log(np.exp(shifted / t).sum(1)).sum() - true / t for t in TEMPERATURES.tolist()])


def best_temperature(curve: np.ndarray, scores: np.ndarray) -> float:
    """The temperature at the curve's minimum, once one imagined error is added to it.

    Without that error, flawless held-out photos would drive every confidence to 1. It picks the
    runner-up on an average row of `scores`, in the manner of Platt's smoothed targets.
    """
    if scores.shape[1] < 2:
        return 1.0
    runner_up = np.argpartition(scores, -2, axis=1)[:, -2]
    return float(TEMPERATURES[np.argmin(curve + log_loss_curve(scores, runner_up) / len(scores))])


def expected_calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = 15) -> float:
    """The mean gap between confidence and accuracy, over equal-width bins weighted by their counts."""
    index = np.clip(np.ceil(confidence * bins).astype(int) - 1, 0, bins - 1)
    return float(np.abs(np.bincount(index, confidence - correct)).sum() / len(confidence))
