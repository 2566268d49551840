"""A user's own Keras model, and how its pixels must be scaled."""

from collections.abc import Iterator
from typing import Any

import keras
import numpy as np
from keras import layers

from ... import GrowheadError
from ..graph import walk
from .scaling import CHOICES, SCALINGS, Scaling

_SCALING_LAYERS = (layers.Rescaling, layers.Normalization, layers.BatchNormalization, layers.Lambda)
_ARITHMETIC = {"Add", "Subtract", "Multiply", "Divide", "TrueDivide"}  # what `preprocess_input` leaves in a graph
_CAFFE_LAYERS = {"conv2_block1_0_bn", "block5_pool"}  # only Keras's ResNet v1 and VGG have these


def _operations(model: keras.Model) -> Iterator[Any]:
    for operation in model.operations if isinstance(model, keras.Function) else model.layers:
        if isinstance(operation, keras.Model):
            yield from _operations(operation)
        else:
            yield operation


def _scales_itself(model: keras.Model) -> bool:
    for operation in _operations(model):
        if isinstance(operation, _SCALING_LAYERS) or type(operation).__name__ in _ARITHMETIC:
            return True
        if getattr(operation, "weights", None):
            return False
    return True  # it has no weights to be wrong for


def _is_untrained(model: keras.Model) -> bool:
    """Its biases and gains are all still the constants that they started as."""
    vectors = [weight for weight in model.get_weights() if weight.ndim == 1]
    return all(np.ptp(vector) == 0 for vector in vectors)


def scaling_for(model: keras.Model, normalization: str, flag: str) -> Scaling:
    """Nothing in a trained model says how its pixels were scaled outside it, so that is never guessed."""
    needs_caffe = bool(_CAFFE_LAYERS & {layer.name for layer in walk(model)})
    if _scales_itself(model) or (flag == "backbone" and _is_untrained(model)):
        return SCALINGS.get(normalization, SCALINGS["none"])
    if needs_caffe and normalization in ("auto", "imagenet"):
        raise GrowheadError(
            f"--{flag} is Keras's ResNet or VGG. Its ImageNet weights need --normalization=caffe, which is their "
            "preprocess_input. If you trained it on other pixels, pass unit, signed, none or torch."
        )
    if normalization == "auto":
        raise GrowheadError(f"--{flag} does not scale its own pixels. Say how they were scaled in training: {CHOICES}.")
    return SCALINGS[normalization]
