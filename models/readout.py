"""A solved closed-form head: plain arrays that turn features into class scores."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Encoder:
    """What a head sees of the features. It is fixed before any data arrives."""

    start: int  # features before this column are left out
    projection: np.ndarray  # to random ReLU features; empty for none

    def __call__(self, features: np.ndarray) -> np.ndarray:
        chosen = features[:, self.start :]
        return np.maximum(chosen @ self.projection, 0) if self.projection.size else chosen


@dataclass(frozen=True)
class Readout:
    """Scores are x K + b. With several columns to a class, its score is -½ their squared norm."""

    encoder: Encoder
    kernel: np.ndarray
    bias: np.ndarray
    classes: int

    @property
    def quadratic(self) -> bool:
        return len(self.bias) > self.classes

    def __call__(self, features: np.ndarray) -> np.ndarray:
        scores = np.empty((len(features), self.classes), np.float32)
        for start in range(0, len(features), 512):
            y = self.encoder(features[start : start + 512]) @ self.kernel + self.bias
            if self.quadratic:
                y = -0.5 * np.square(y).reshape(len(y), self.classes, -1).sum(-1)
            scores[start : start + 512] = y
        return scores

    def arrays(self) -> dict[str, np.ndarray | int]:
        return {**vars(self.encoder), "kernel": self.kernel, "bias": self.bias, "classes": self.classes}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray]) -> "Readout":
        encoder = Encoder(int(arrays["start"]), arrays["projection"])
        return cls(encoder, arrays["kernel"], arrays["bias"], int(arrays["classes"]))
