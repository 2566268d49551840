"""A layer of filters fitted without labels to whitened patches (Coates, Lee and Ng, 2011)."""

import numpy as np
from keras import layers, ops

from ..graph import Tensor, fixed_layer

SIDE = 5
CONTRAST_FLOOR, VARIANCE_FLOOR, THRESHOLD = 10.0, 0.1, 0.5
PATCHES, ROUNDS = 100_000, 15


def _fit(images: np.ndarray, filters: int, random: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Spherical k-means, blind to sign. It starts from noise, so no filter is ever a patch of one image."""
    windows = np.lib.stride_tricks.sliding_window_view(images, (SIDE, SIDE, 3), axis=(1, 2, 3))
    chosen = tuple(random.integers(0, length, PATCHES) for length in windows.shape[:3])
    x = windows[chosen].reshape(PATCHES, -1).astype(np.float32)
    x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + CONTRAST_FLOOR)
    values, vectors = np.linalg.eigh(np.cov(x.T))
    whiten = (vectors / np.sqrt(values + VARIANCE_FLOOR) @ vectors.T).astype(np.float32)
    white = (x - x.mean(0)) @ whiten
    centres = random.standard_normal((filters, x.shape[1]), np.float32)
    for _ in range(ROUNDS):
        responses = white @ centres.T
        nearest = np.abs(responses).argmax(1)
        np.add.at(centres, nearest, white * responses[np.arange(PATCHES), nearest, None])
        centres /= np.linalg.norm(centres, axis=1, keepdims=True)
    return whiten @ centres.T, -x.mean(0) @ whiten @ centres.T


def patch_responses(images: Tensor, sample: np.ndarray, width: int, seed: int) -> Tensor:
    """A map of `width` channels: half as many filters, with both signs. Pixels are in 0..255."""
    kernel, bias = _fit(sample, (width + 1) // 2, np.random.default_rng(seed))
    kernel = np.hstack([kernel, -kernel])[:, :width]
    bias = np.concatenate([bias, -bias])[:width]
    values = 3 * SIDE**2
    centring = (np.eye(values) - 1 / values).reshape(SIDE, SIDE, 3, values)
    centred = fixed_layer(layers.Conv2D(values, SIDE, use_bias=False, name="tap_centring"), images, centring)
    contrast = ops.rsqrt(ops.mean(ops.square(centred), axis=-1, keepdims=True) + CONTRAST_FLOOR)
    return fixed_layer(layers.Dense(width, "relu"), centred * contrast, kernel, bias - THRESHOLD)
