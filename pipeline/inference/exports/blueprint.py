"""What every export computes, written once for any graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ....models.heads.linear import Head
from ....models.ops import Ops, Tensor
from ...store.stages import Stage
from ..classifier import outputs_of

_FIXED_POINT = np.array(2.0**22)  # of Pillow's filter weights


@dataclass(frozen=True)
class Blueprint:
    stage: Stage
    head: Head
    cut: float | None  # the distance past which a photo is unknown; None for no such output
    precision: str

    @property
    def classes(self) -> list[str]:
        return self.stage.manifest.classes

    @property
    def image_sizes(self) -> list[int]:
        return [network.image_size for network in self.stage.manifest.networks]

    @property
    def interpolation(self) -> str:
        return self.stage.manifest.pixel_format.interpolation

    def outputs(self, features: Sequence[Tensor], ops: Ops) -> dict[str, Tensor]:
        _, probabilities, distance = outputs_of(features, self.head, self.stage.manifest, ops)
        if self.cut is None:
            return {"probabilities": probabilities}
        return {"probabilities": probabilities, "unknown": ops.greater(ops.max(distance, axis=1), self.cut)}


def _clip(x: Tensor, low: float, high: float, ops: Ops) -> Tensor:
    return ops.minimum(ops.maximum(x, np.array(low)), np.array(high))


def _polynomial(x: Tensor, coefficients: Sequence[float]) -> Tensor:
    """The highest power's coefficient is first."""
    total = np.array(coefficients[0])
    for coefficient in coefficients[1:]:
        total = x * total + np.array(coefficient)
    return total


def _filter_weights(distances: Tensor, interpolation: str, ops: Ops) -> Tensor:
    near = _clip(distances, 0.0, 1.0, ops)
    if interpolation == "bilinear":
        return _polynomial(near, (-1.0, 1.0))
    far = _clip(distances, 1.0, 2.0, ops)  # each piece of the cubic is 0 at the ends of its range
    return _polynomial(near, (1.5, -2.5, 0.0, 1.0)) + _polynomial(far, (-0.5, 2.5, -4.0, 2.0))


def _resize_rows(x: Tensor, size: int, interpolation: str, ops: Ops) -> Tensor:
    """Along the last axis of four."""
    half, one = np.array(0.5), np.array(1.0)
    length = ops.length(x, 3)
    scale = length / np.array(float(size))
    centres = scale * (np.arange(size) + 0.5)[None]
    distances = ops.abs(ops.reshape(ops.arange(length), (-1, 1)) + half - centres) / ops.maximum(scale, one)
    weights = _filter_weights(distances, interpolation, ops)
    weights = ops.floor(weights / ops.sum(weights, axis=0, keepdims=True) * _FIXED_POINT + half)
    return _clip(ops.floor(ops.matmul(x, weights) / _FIXED_POINT + half), 0.0, 255.0, ops)


def resize_as_pillow(images: Tensor, size: int, interpolation: str, ops: Ops) -> Tensor:
    """Its antialiased resize, to the last bit. An int8 network would answer to any pixel that differed."""
    channels_first = ops.transpose(ops.cast(images, "float64"), (0, 3, 1, 2))
    narrower = ops.transpose(_resize_rows(channels_first, size, interpolation, ops), (0, 1, 3, 2))
    resized = ops.transpose(_resize_rows(narrower, size, interpolation, ops), (0, 3, 2, 1))
    return ops.cast(resized, "float32")
