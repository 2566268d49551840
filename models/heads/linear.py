"""Heads as plain arrays that turn features into class scores."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..ops import NUMPY, Ops, Tensor
from .novelty import Detector


class Scores(NamedTuple):
    logits: Tensor  # (images, classes), at the calibrated temperature
    distance: Tensor | None = None  # (images, 1), to the nearest class; None if the head cannot tell


class Head(Protocol):
    @property
    def detector(self) -> Detector | None:
        """What finds photos that are like no class."""

    def __call__(self, features: Sequence[Tensor], temperature: np.ndarray | float, ops: Ops = NUMPY) -> Scores:
        """`features` holds the output of each of the model's networks."""


@dataclass(frozen=True)
class LogitsHead:
    """For a network that ends in its own Dense head."""

    detector: None = None

    def __call__(self, features: Sequence[Tensor], temperature: np.ndarray | float, ops: Ops = NUMPY) -> Scores:
        return Scores(features[0] / temperature)


@dataclass(frozen=True)
class Encoder:
    """What a closed-form head sees of the features. It is fixed before any data arrives."""

    start: int  # features before this column are left out
    projection: np.ndarray  # to random ReLU features; empty for none

    def __call__(self, features: Tensor, ops: Ops = NUMPY) -> Tensor:
        chosen = features[:, self.start :]
        return ops.maximum(ops.dense(chosen, self.projection), 0.0) if self.projection.size else chosen


@dataclass(frozen=True)
class ClosedFormHead:
    """Scores are x K + b. With several columns to a class, its score is -½ their squared norm."""

    encoder: Encoder
    kernel: np.ndarray
    bias: np.ndarray
    classes: int
    detector: Detector | None = None

    def scores(self, encoded: Tensor, ops: Ops = NUMPY) -> Tensor:
        outputs = ops.dense(encoded, self.kernel, self.bias)
        if len(self.bias) == self.classes:
            return outputs
        by_class = ops.reshape(ops.square(outputs), (-1, self.classes, len(self.bias) // self.classes))
        return ops.sum(by_class, axis=-1) * -0.5

    def __call__(self, features: Sequence[Tensor], temperature: np.ndarray | float, ops: Ops = NUMPY) -> Scores:
        encoded = self.encoder(features[0], ops)
        distance = self.detector(encoded, ops) if self.detector else None
        return Scores(self.scores(encoded, ops) / temperature, distance)
