"""Formulas as stock Keras layers, which load without growhead."""

from typing import Any

import keras
import numpy as np
from keras import layers

from ..graph import fixed_layer
from . import Ops, Tensor
from .int8 import InputRange, Int8Kernel


class _KerasOps:
    def __getattr__(self, name: str) -> Any:
        return getattr(keras.ops, name)

    def dense(self, x: Tensor, kernel: np.ndarray, bias: np.ndarray | float = 0.0) -> Tensor:
        """A bias may have a row for each token."""
        if np.ndim(bias) == 2:
            layer = layers.EinsumDense("btd,de->bte", np.shape(bias), bias_axes="te", kernel_initializer="zeros")
            return fixed_layer(layer, x, kernel, bias)
        layer = layers.Dense(kernel.shape[1], kernel_initializer="zeros")
        return fixed_layer(layer, x, kernel, np.broadcast_to(bias, layer.units))

    def int8_dense(self, x: Tensor, kernel: Int8Kernel, bias: np.ndarray, inputs: InputRange) -> Tensor:
        """The same weights, on inputs that are not rounded."""
        return self.dense(x, kernel.to_float(), bias)

    def layer_norm(self, x: Tensor, width: int, epsilon: float) -> Tensor:
        return layers.LayerNormalization(center=False, scale=False, epsilon=epsilon)(x)


KERAS: Ops = _KerasOps()
