"""From a backbone to a network that takes 0..255 pixels and gives one feature vector per image."""

from collections.abc import Callable
from functools import partial
from typing import Any

import keras
import numpy as np
from keras import layers

from .. import GrowheadError
from .graph import Tensor, replay, resolution_ends
from .resnet import resnet18, small_net
from .small_maps import without_dead_taps

FEATURES = "features"
FROM_SCRATCH: dict[str, Callable[[int], keras.Model]] = {
    "resnet18": resnet18,
    "resnet18_cifar": partial(resnet18, cifar_stem=True),
    "small": small_net,
}

# Mean and deviation of pixels in 0..1.
Scaling = tuple[Any, Any]
SCALINGS: dict[str, Scaling] = {
    "none": (0.0, 1 / 255),
    "unit": (0.0, 1.0),
    "signed": (0.5, 0.5),
    "imagenet": ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225)),
    "cifar": ((0.5071, 0.4865, 0.4409), (0.2673, 0.2564, 0.2762)),
}


def _connect(backbone: keras.Model, size: int, scaling: Scaling) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
    mean, deviation = (np.asarray(values) for values in scaling)
    images = keras.Input((size, size, 3), name="images")
    x = layers.Rescaling((1 / (255 * deviation)).tolist(), (-mean / deviation).tolist(), name="pixel_scaling")(images)
    try:
        output, by_layer = replay(backbone, x, without_dead_taps())
    except (ValueError, TypeError) as error:
        raise GrowheadError(f"The backbone does not take {size}x{size} RGB images: {error}") from error
    if not isinstance(output, keras.KerasTensor) or output.ndim not in (2, 3, 4):
        raise GrowheadError(f"Expected a backbone with one vector, token or map output; received {output}.")
    return images, output, by_layer


def _pool(x: Tensor) -> Tensor:
    if x.ndim == 4:
        return layers.GlobalAveragePooling2D()(x)
    return x[:, 0] if x.ndim == 3 else x  # a transformer's class token


def build_body(backbone: keras.Model, image_size: int, scaling: Scaling) -> keras.Model:
    """Images to the features that a Dense head reads."""
    images, output, _ = _connect(backbone, image_size, scaling)
    return keras.Model(images, layers.Identity(name=FEATURES)(_pool(output)), name="body")


def _depths(output: Tensor, by_layer: dict[str, Tensor]) -> list[Tensor]:
    if output.ndim == 3:
        # KerasHub's DINOv2 encoder also returns each block's tokens; its ViT does not.
        pyramids = [value[1] for value in by_layer.values() if isinstance(value, tuple | list)]
        blocks = [pyramids[-1][f"stage{n}"] for n in range(1, len(pyramids[-1]) + 1)] if pyramids else []
        quarters = [blocks[len(blocks) * n // 4 - 1] for n in (1, 2, 3) if blocks]
        return [*(layers.GlobalAveragePooling1D()(tokens) for tokens in [*quarters, output]), output]
    ends = resolution_ends(by_layer)[-3:]
    blocks = [name for name in by_layer if name.endswith("_out")]
    maps = [tensor for name, tensor in by_layer.items() if name in {*ends, *blocks[-2:]}]
    return [*(tensor for tensor in maps if tensor is not output), output]


def build_extractor(backbone: keras.Model, image_size: int, scaling: Scaling) -> keras.Model:
    """Images to features pooled at several depths, one output per depth, deepest last.

    Each depth is standardised within the image, so no scale has to be learned from a first task.
    """
    images, output, by_layer = _connect(backbone, image_size, scaling)
    features = [
        layers.LayerNormalization(center=False, scale=False, epsilon=1e-12, name=f"depth_{index}")(_pool(x))
        for index, x in enumerate(_depths(output, by_layer))
    ]
    extractor = keras.Model(images, features, name="extractor")
    extractor.trainable = False
    return extractor
