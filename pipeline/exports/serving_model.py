"""A stage as one Keras model of stock layers, from pixels to calibrated probabilities."""

import keras
import numpy as np
from keras import layers, ops

from ...models.graph import Tensor
from ...models.readout import Readout
from ..artifacts import layout
from ..artifacts.files import read_arrays
from ..artifacts.stages import Stage
from ..compute.keras_models import load_keras


def _dense(x: Tensor, kernel: np.ndarray, bias: np.ndarray, activation: str | None = None) -> Tensor:
    layer = layers.Dense(len(bias), activation, kernel_initializer="zeros")
    y = layer(x)
    layer.set_weights([kernel, bias])
    return y


def _read_out(depths: list[Tensor], readout: Readout) -> Tensor:
    x = ops.concatenate(depths, axis=1)[:, readout.encoder.start :]
    if (projection := readout.encoder.projection).size:
        x = _dense(x, projection, np.zeros(projection.shape[1]), "relu")
    x = _dense(x, readout.kernel, readout.bias)
    if readout.quadratic:
        x = -0.5 * ops.sum(ops.square(layers.Reshape((readout.classes, -1))(x)), axis=-1)
    return x


def serving_model(stage: Stage) -> keras.Model:
    """Takes images of the model's own size."""
    size = stage.manifest.settings.image_size
    images = keras.Input((size, size, 3), name="images")
    if stage.manifest.settings.analytic:
        depths = keras.tree.flatten(load_keras(stage.path / layout.EXTRACTOR)(images))
        scores = _read_out(depths, Readout.from_arrays(read_arrays(stage.path / layout.READOUT)))
    else:
        scores = load_keras(stage.path / layout.CLASSIFIER)(images)
    probabilities = layers.Softmax(name="probabilities")(layers.Rescaling(1 / stage.manifest.temperature)(scores))
    model = keras.Model(images, probabilities, name="growhead")
    model.trainable = False
    return model
