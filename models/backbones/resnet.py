"""Networks trained from scratch, with PyTorch's padding, BatchNorm and initialisation."""

from collections.abc import Callable
from functools import partial

import keras
from keras import layers

from ..graph import Tensor
from .body import Backbone
from .scaling import SCALINGS


def _conv_bn(x: Tensor, filters: int, kernel: int, stride: int, name: str) -> Tensor:
    # With a stride, Keras's "same" pads only the right and the bottom.
    if stride > 1 and kernel > 1:
        x = layers.ZeroPadding2D(kernel // 2, name=f"{name}_pad")(x)
    x = layers.Conv2D(
        filters,
        kernel,
        stride,
        padding="same" if stride == 1 else "valid",
        use_bias=False,
        kernel_initializer=keras.initializers.VarianceScaling(2.0, "fan_out", "untruncated_normal"),
        name=f"{name}_conv",
    )(x)
    return layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=f"{name}_bn")(x)


def _block(x: Tensor, filters: int, stride: int, name: str) -> Tensor:
    shortcut = x if stride == 1 else _conv_bn(x, filters, 1, stride, f"{name}_0")
    x = layers.ReLU(name=f"{name}_1_relu")(_conv_bn(x, filters, 3, stride, f"{name}_1"))
    x = layers.Add(name=f"{name}_add")([shortcut, _conv_bn(x, filters, 3, 1, f"{name}_2")])
    return layers.ReLU(name=f"{name}_out")(x)


def resnet18(image_size: int, cifar_stem: bool = False) -> keras.Model:
    """He et al., 2016. The ImageNet stem shrinks the image fourfold; the CIFAR stem keeps its size."""
    images = keras.Input((image_size, image_size, 3))
    kernel, stride = (3, 1) if cifar_stem else (7, 2)
    x = layers.ReLU(name="conv1_relu")(_conv_bn(images, 64, kernel, stride, "conv1"))
    if not cifar_stem:
        x = layers.MaxPooling2D(3, 2, name="pool1_pool")(layers.ZeroPadding2D(1, name="pool1_pad")(x))
    for stack, filters in enumerate((64, 128, 256, 512)):
        x = _block(x, filters, 2 if stack else 1, f"stack{stack}_block0")
        x = _block(x, filters, 1, f"stack{stack}_block1")
    return keras.Model(images, x)


def plain6(image_size: int) -> keras.Model:
    """Six convolutions with no shortcuts, at a quarter of the cost of ResNet-18 with the CIFAR stem."""
    images = x = keras.Input((image_size, image_size, 3))
    for number, filters in enumerate((64, 128, 128, 256, 256, 256), 1):
        if number % 2 == 0:
            x = layers.MaxPooling2D(2, name=f"conv{number}_pool")(x)
        x = layers.ReLU(name=f"conv{number}_out")(_conv_bn(x, filters, 3, 1, f"conv{number}"))
    return keras.Model(images, x)


def small_net(image_size: int) -> keras.Model:
    """Three convolutions, for quick runs."""
    images = x = keras.Input((image_size, image_size, 3))
    for index, filters in enumerate((32, 64, 128)):
        x = _conv_bn(x, filters, 3, 2 if index else 1, f"stack{index}")
        x = layers.ReLU(name=f"stack{index}_out")(x)
    return keras.Model(images, x)


def _from_scratch(build: Callable[[int], keras.Model], *taps: str) -> Callable[[int], Backbone]:
    return lambda image_size: Backbone(build(image_size), SCALINGS["cifar"], taps)


_RESNET18_TAPS = "stack1_block1_out", "stack2_block1_out", "stack3_block0_out"
BUILT_IN = {
    "resnet18": _from_scratch(resnet18, *_RESNET18_TAPS),
    "resnet18_cifar": _from_scratch(partial(resnet18, cifar_stem=True), *_RESNET18_TAPS),
    "plain6": _from_scratch(plain6, "conv3_out", "conv5_out"),
    "small": _from_scratch(small_net, "stack0_out", "stack1_out"),
}
