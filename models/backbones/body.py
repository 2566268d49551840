"""From a Keras backbone to a body: a network that takes pixels in 0..255 and gives one feature vector per image."""

import inspect
import itertools
import re
from dataclasses import dataclass

import keras
from keras import layers

from ... import GrowheadError
from ..graph import Substitute, Tensor, fixed_layer, rewire
from ..small_maps import without_dead_taps
from .scaling import LUMA, Scaling, has_class_token

FEATURES = "features"
RESERVED = re.compile(r"features|images|(pixel|tap)_\w+|depth_\d+|task_(head|join)_\d+")  # a backbone's get other names


@dataclass(frozen=True)
class Backbone:
    model: keras.Model
    scaling: Scaling
    # The layers that a closed-form head reads beside the pooled output. None for a model that does not say.
    taps: tuple[str, ...] | None = None
    # Whether the first token stands for the image, and not their mean. None for a model that does not say.
    class_token: bool | None = None


def input_shape(model: keras.Model) -> tuple[int | None, ...]:
    """Without the batch. It is empty for a model that does not state one."""
    return tuple(model.inputs[0].shape[1:]) if getattr(model, "inputs", None) else ()


def fit_input(model: keras.Model, images: Tensor, scaling: Scaling) -> Tensor:
    """Square RGB pixels as the model takes them: scaled and, if it was built so, grey or oblong."""
    x = images[..., ::-1] if scaling.bgr else images
    x = layers.Rescaling(scaling.gain.tolist(), scaling.offset.tolist(), name="pixel_scaling")(x)
    shape = input_shape(model)
    if len(shape) < 2 or None in shape[:2]:
        return x
    height, width, *channels = shape
    if height != width:
        x = layers.Resizing(height, width, name="pixel_resizing")(x)
    if channels in ([], [1]):
        x = fixed_layer(layers.Conv2D(1, 1, use_bias=False, name="pixel_greying"), x, LUMA.reshape(1, 1, 3, 1))
    return x if channels else x[..., 0]


def _is_augmentation(layer: keras.Layer) -> bool:
    return ".preprocessing." in type(layer).__module__ and "training" in inspect.signature(layer.call).parameters


def connect(model: keras.Model, x: Tensor, watch: Substitute = lambda layer, x: None) -> Tensor:
    """Calls the model without dead kernel taps, and with augmentation at rest, which an export would leave active."""
    trim, numbers = without_dead_taps(), itertools.count()

    def substitute(layer: keras.Layer, x: Tensor) -> Tensor | None:
        watch(layer, x)
        if RESERVED.fullmatch(layer.name):
            renamed = layer.from_config(layer.get_config() | {"name": f"own_{layer.name}_{next(numbers)}"})
            output = renamed(x)
            renamed.set_weights(layer.get_weights())
            return output
        return layer(x, training=False) if _is_augmentation(layer) else trim(layer, x)

    try:
        output, _ = rewire(model, x, substitute)
    except (ValueError, TypeError) as error:
        raise GrowheadError(f"The backbone does not take {x.shape[1]}x{x.shape[2]} RGB images: {error}") from error
    if not isinstance(output, keras.KerasTensor) or output.ndim not in (2, 3, 4):
        raise GrowheadError(f"Expected a backbone with one vector, token or map output; received {output}.")
    return output


def average(x: Tensor) -> Tensor:
    """Over a map's pixels, or over tokens."""
    if x.ndim == 2:
        return x
    return layers.GlobalAveragePooling2D()(x) if x.ndim == 4 else layers.GlobalAveragePooling1D()(x)


def build_body(backbone: Backbone, image_size: int) -> keras.Model:
    """Images to the features that a Dense head reads."""
    images = keras.Input((image_size, image_size, 3), name="images")
    output = connect(backbone.model, fit_input(backbone.model, images, backbone.scaling))
    first_token = output.ndim == 3 and has_class_token(output.shape[1])
    if backbone.class_token is not None:
        first_token = backbone.class_token
    pooled = output[:, 0] if first_token else average(output)
    return keras.Model(images, layers.Identity(name=FEATURES)(pooled), name="body")
