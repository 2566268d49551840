"""The frozen features that a closed-form head reads, from several depths of a body."""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers, ops

from ... import GrowheadError
from ..graph import Tensor, fixed_layer, resolution_ends, rewire, walk
from .body import average
from .patches import patch_responses

MOST_FEATURES = 16384  # their scatter takes 2 GiB in memory
Tap = tuple[str, int, int]  # a layer, the width of its random features, and its grid


def _undeclared_taps(outputs: dict[str, Tensor], width: int) -> list[str]:
    """The last tokens, or the ends of the last three resolutions. A map that the features only average is left out."""
    tensors = {name: x for name, x in outputs.items() if isinstance(x, keras.KerasTensor) and x.ndim > 2}
    tensors = {name: x for name, x in tensors.items() if not name.startswith("pixel_")}
    if not tensors:
        return []
    last = list(tensors)[-1]
    if tensors[last].ndim == 3:
        return [last]
    return [name for name in resolution_ends(tensors)[-3:] if name != last or tensors[name].shape[-1] != width]


def grid_weights(side: int, grid: int) -> np.ndarray:
    """(cells, pixels): overlapping Gaussian windows, whose deviation is half a cell. One cell is a plain mean."""
    offsets = (np.arange(side) + 0.5) * grid / side - (np.arange(grid)[:, None] + 0.5)
    weights = np.exp(-2 * offsets**2) if grid > 1 else np.ones_like(offsets)
    weights /= weights.sum(1, keepdims=True)
    return np.kron(weights, weights).astype(np.float32)


def _pooled_in_grid(x: Tensor, width: int, grid: int, random: np.random.Generator, name: str) -> Tensor:
    if x.ndim != 4 or x.shape[1] != x.shape[2] or x.shape[1] < grid:
        raise GrowheadError(f"--features: expected a square map of at least {grid}x{grid}; received {x.shape[1:]}.")
    side, channels = x.shape[2:]
    x = layers.Reshape((side * side, channels))(x)
    if width:
        kernel = random.standard_normal((channels, width)) / np.sqrt(channels)
        x = fixed_layer(layers.Dense(width, "relu", use_bias=False, name=name), x, kernel - kernel.mean(0))
    pooled = layers.Flatten()(ops.matmul(grid_weights(side, grid), x))
    return ops.sign(pooled) * ops.sqrt(ops.abs(pooled))  # the root evens out the variances of ReLU outputs


def build_extractor(
    body: keras.Model,
    declared: Sequence[str] | None = None,
    chosen: Sequence[Tap] = (),
    *,
    flips: bool = False,
    seed: int = 0,
    patch_images: np.ndarray | None = None,
    raw_last: bool = False,
) -> keras.Model:
    """Images to one output for each `chosen` tap; or else for each tap that the backbone `declared`, and its features.

    Each is standardised within the image, so no scale has to be learned from a first task. The tap `patches` is
    fitted to `patch_images`. `raw_last` leaves the deepest as the body's own head would read it.
    """
    images = keras.Input(body.inputs[0].shape[1:], name="images")
    x = ops.concatenate([images, images[:, :, ::-1]], axis=0) if flips else images
    features, outputs = rewire(body, x)
    random, taps = np.random.default_rng(seed), []
    for index, (layer, width, grid) in enumerate(chosen):
        if layer == "patches" and patch_images is not None:
            taps.append(_pooled_in_grid(patch_responses(x, patch_images, width, seed), 0, grid, random, ""))
        elif layer in outputs:
            taps.append(_pooled_in_grid(outputs[layer], width, grid, random, f"tap_{index}"))
        else:
            ends = ", ".join(resolution_ends(outputs))
            raise GrowheadError(f"--features: the backbone has no layer {layer!r}. Its stages end at {ends}.")
    if not chosen:
        names = _undeclared_taps(outputs, features.shape[-1]) if declared is None else declared
        taps = [*(average(outputs[name]) for name in names), features]
    total = sum(tap.shape[1] for tap in taps)
    if total > MOST_FEATURES:
        raise GrowheadError(f"A closed-form head reads at most {MOST_FEATURES} features, and this has {total}.")
    if flips:
        taps = [ops.mean(ops.reshape(tap, (2, -1, tap.shape[1])), axis=0) for tap in taps]
    standardised = [
        layers.LayerNormalization(center=False, scale=False, epsilon=1e-12, name=f"depth_{index}")(tap)
        for index, tap in enumerate(taps)
    ]
    extractor = keras.Model(images, [*standardised[:-1], taps[-1]] if raw_last else standardised, name="extractor")
    extractor.trainable = False
    return extractor


def follow_body(extractor: keras.Model, body: keras.Model) -> None:
    """Gives an extractor the weights of its body as that is now, after more training."""
    trained = {layer.name: layer for layer in walk(body)}
    for layer in extractor.layers:
        if layer.weights and layer.name in trained:
            layer.set_weights(trained[layer.name].get_weights())
