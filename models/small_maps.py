"""Convolutions on maps of a few pixels, where much of the kernel meets only padding."""

from dataclasses import dataclass
from typing import Any

import keras
from keras import layers, ops

from .graph import Substitute, Tensor


@dataclass(frozen=True)
class Geometry:
    """One side of a square convolution."""

    source: Tensor  # before any padding
    kernel: int
    stride: int
    padding: int  # before the first pixel
    outputs: int

    @property
    def inputs(self) -> int:
        return int(self.source.shape[1])


class ConvolutionFinder:
    """Shown a model's layers in order, it recognises plain convolutions and the padding before them."""

    def __init__(self) -> None:
        self._padded: dict[int, tuple[Tensor, Tensor, int]] = {}

    def pad(self, layer: layers.ZeroPadding2D, x: Tensor) -> Tensor:
        padded = layer(x)
        rows, columns = layer.padding
        if rows == columns:
            self._padded[id(padded)] = padded, x, rows[0]
        return padded

    def geometry(self, layer: Any, x: Tensor) -> Geometry | None:
        if type(layer) is not layers.Conv2D or layer.groups != 1 or layer.dilation_rate != (1, 1):
            return None
        if any(a != b for a, b in (layer.kernel_size, layer.strides, x.shape[1:3])):
            return None
        kernel, stride = layer.kernel_size[0], layer.strides[0]
        outputs = layer.compute_output_shape(x.shape)[1]
        _, source, padding = self._padded.get(id(x), (x, x, 0))
        if layer.padding == "same":
            padding += max((outputs - 1) * stride + kernel - x.shape[1], 0) // 2
        return Geometry(source, kernel, stride, padding, outputs)


def without_dead_taps() -> Substitute:
    """Cuts kernels that give a 1x1 map down to the taps that meet the image. No output changes.

    At 32 px this drops more than half of ResNet-18's weights, with their gradients and Adam's work.
    """
    finder = ConvolutionFinder()

    def substitute(layer: Any, x: Tensor) -> Tensor | None:
        if type(layer) is layers.ZeroPadding2D:
            return finder.pad(layer, x)
        shape = finder.geometry(layer, x)
        if shape is None or shape.outputs > 1:
            return None
        live = min(shape.kernel - shape.padding, shape.inputs)
        if not 0 < live < shape.kernel:
            return None
        changes = {"kernel_size": live, "strides": shape.inputs, "padding": "valid"}
        trimmed = layers.Conv2D.from_config(layer.get_config() | changes)
        output = trimmed(shape.source)
        kernel, *bias = layer.get_weights()
        taps = slice(shape.padding, shape.padding + live)
        trimmed.set_weights([kernel[taps, taps], *bias])
        return output

    return substitute


class MatrixConvolution(keras.Layer):
    """A convolution as one matrix product per output pixel, on the same weights, skipping padding.

    CPU convolution kernels, and above all their gradients, are many times slower on tiny maps.
    """

    def __init__(self, convolution: layers.Conv2D, shape: Geometry) -> None:
        super().__init__(name=convolution.name, dtype=convolution.dtype_policy)
        self.convolution = convolution
        self.side = shape.outputs
        starts = [position * shape.stride - shape.padding for position in range(shape.outputs)]
        pixels = [(row, column) for row in range(shape.inputs) for column in range(shape.inputs)]
        # For each output pixel: the input pixels that it sees, and the tap that meets each.
        self._windows = tuple(
            tuple(
                (pixel, (row - top) * shape.kernel + column - left)
                for pixel, (row, column) in enumerate(pixels)
                if 0 <= row - top < shape.kernel and 0 <= column - left < shape.kernel
            )
            for top in starts
            for left in starts
        )

    def call(self, x: Tensor) -> Tensor:
        layer, channels = self.convolution, x.shape[-1]
        kernel = ops.reshape(ops.cast(layer.kernel, x.dtype), (-1, layer.filters))
        flat = ops.reshape(x, (-1, x.shape[1] * x.shape[2] * channels))
        products = []
        pixels = ops.split(flat, x.shape[1] * x.shape[2], axis=1)
        taps = ops.split(kernel, kernel.shape[0] // channels)
        for window in self._windows:
            seen = flat if len(window) == len(pixels) else ops.concatenate([pixels[p] for p, _ in window], 1)
            met = kernel if len(window) == len(taps) else ops.concatenate([taps[t] for _, t in window])
            products.append(ops.matmul(seen, met))
        y = ops.reshape(ops.concatenate(products, axis=1), (-1, self.side, self.side, layer.filters))
        return layer.activation(y + ops.cast(layer.bias, y.dtype) if layer.use_bias else y)

    def compute_output_shape(self, input_shape: tuple[int, ...]) -> tuple[int, ...]:
        return (input_shape[0], self.side, self.side, self.convolution.filters)


def as_matrix_products(largest_output: int) -> Substitute:
    finder = ConvolutionFinder()

    def substitute(layer: Any, x: Tensor) -> Tensor | None:
        if type(layer) is layers.ZeroPadding2D:
            return finder.pad(layer, x)
        shape = finder.geometry(layer, x)
        if shape is None or shape.outputs > largest_output or shape.padding >= shape.kernel:
            return None
        return MatrixConvolution(layer, shape)(shape.source)

    return substitute
