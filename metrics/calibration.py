"""Temperature scaling, from evidence that adds up across updates."""

import numpy as np

# Stored models hold one value per entry: changing this grid changes the model format.
TEMPERATURES = np.logspace(-3, 4, 85)


def softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def overconfidence_curve(scores: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Summed confidence less the number of right answers, at each of `TEMPERATURES`. It only falls."""
    shifted = scores - scores.max(1, keepdims=True)
    confidence = [(1 / np.exp(shifted / t).sum(1)).sum(dtype=np.float64) for t in TEMPERATURES.tolist()]
    return np.array(confidence) - np.sum(scores.argmax(1) == labels)


def best_temperature(curve: np.ndarray) -> float:
    """The temperature at which mean confidence equals accuracy, once half an error is added.

    Without that half, flawless held-out photos would drive every confidence to 1.
    """
    if np.ptp(curve) == 0:  # a single class
        return 1.0
    return float(np.exp(np.interp(0.5, -curve, np.log(TEMPERATURES))))


def expected_calibration_error(confidence: np.ndarray, correct: np.ndarray, bins: int = 15) -> float:
    """The mean gap between confidence and accuracy, over equal-width bins weighted by their counts."""
    index = np.clip(np.ceil(confidence * bins).astype(int) - 1, 0, bins - 1)
    return float(np.abs(np.bincount(index, confidence - correct)).sum() / len(confidence))
