"""The paper's augmentation. NumPy draws the numbers, so every backend and device count sees the same."""

import numpy as np
from keras import ops

from ...models.backbones.scaling import LUMA
from ...models.graph import Tensor

BRIGHTNESS, CONTRAST = 63 / 255, 0.8


def draw(random: np.random.Generator, count: int, image_size: int, flip: bool) -> np.ndarray:
    """One row per image: shift down, shift right, flip, brightness factor, contrast factor."""
    reach = image_size // 8  # 4 px at 32
    return np.column_stack(
        [
            random.integers(-reach, reach + 1, (count, 2)),
            random.integers(0, 2, count) * flip,
            random.uniform(1 - BRIGHTNESS, 1 + BRIGHTNESS, count),
            random.uniform(1 - CONTRAST, 1 + CONTRAST, count),
        ]
    ).astype(np.float32)


def augment(images: Tensor, draws: Tensor) -> Tensor:
    """Shifts with black padding, flips, and scales brightness and contrast as torchvision does."""
    batch, size = images.shape[:2]
    positions = ops.arange(size, dtype="int32")
    shifts = ops.cast(draws[:, :2], "int32")
    rows = (positions - shifts[:, :1])[:, :, None]
    columns = (ops.where(draws[:, 2:3] > 0, size - 1 - positions, positions) - shifts[:, 1:])[:, None, :]
    inside = (rows >= 0) & (rows < size) & (columns >= 0) & (columns < size)
    first_pixel = ops.arange(batch, dtype="int32")[:, None, None] * size * size
    sources = first_pixel + ops.clip(rows, 0, size - 1) * size + ops.clip(columns, 0, size - 1)
    x = ops.cast(ops.take(ops.reshape(images, (-1, 3)), sources, axis=0), "float32")
    brightness = draws[:, 3, None, None, None]
    contrast = draws[:, 4, None, None, None]
    x = ops.minimum(x * (ops.cast(inside, "float32")[..., None] * brightness), 255.0)
    grey = ops.sum(ops.mean(x, axis=(1, 2), keepdims=True) * LUMA, axis=-1, keepdims=True)
    return ops.clip(x * contrast + grey * (1 - contrast), 0.0, 255.0)
