"""BatchNormalization through TensorFlow's fused kernel, in place of Keras's dozen passes over the map."""

from typing import Any

import keras
import tensorflow as tf

from ...models.graph import Tensor


class FusedBatchNorm(keras.Layer):
    def __init__(self, layer: keras.layers.BatchNormalization) -> None:
        super().__init__(name=layer.name, dtype=layer.dtype_policy)
        self.layer = layer

    def call(self, x: Tensor, training: bool = False) -> Tensor:
        layer = self.layer
        training = bool(training and layer.trainable)
        moving = layer.moving_mean.value, layer.moving_variance.value
        y, mean, variance = tf.compat.v1.nn.fused_batch_norm(
            x, layer.gamma.value, layer.beta.value, *moving, epsilon=layer.epsilon, is_training=training
        )
        if training:
            count = x.shape[0] * x.shape[1] * x.shape[2]
            biased = variance * (count - 1) / count  # Keras tracks the biased variance
            layer.moving_mean.assign(layer.momentum * moving[0] + (1 - layer.momentum) * mean)
            layer.moving_variance.assign(layer.momentum * moving[1] + (1 - layer.momentum) * biased)
        return y

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return input_shape


def fuse_batch_norm(layer: Any, x: Tensor) -> Tensor | None:
    if type(layer) is not keras.layers.BatchNormalization or x.ndim != 4 or layer.axis not in (-1, 3):
        return None
    plain = layer.scale and layer.center and not (layer.synchronized or layer.renorm)
    return FusedBatchNorm(layer)(x) if plain else None
