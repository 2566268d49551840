"""The small networks that make images, and training them on either backend."""

from collections.abc import Callable
from typing import Any

import keras
import numpy as np
from keras import layers, ops

from .... import GrowheadError
from ....models.graph import Tensor
from ...console import progress
from ...networks.keras_files import seeded
from ..feed import Replay
from ..optimizer import adam
from .context import Context

LATENT, RATE = 128, 1e-3


def _batch_standardised(x: Tensor) -> Tensor:
    """BatchNorm without moving statistics: a generator is always run on a whole batch."""
    mean, variance = ops.moments(x, list(range(len(x.shape) - 1)), keepdims=True)
    return (x - mean) * ops.rsqrt(variance + 1e-5)


def decoder(size: int) -> keras.Model:
    """Noise to pixels in 0..255."""
    side = min(-(-size // 4), 8)
    noise = keras.Input((LATENT,))
    x = layers.Reshape((side, side, 64))(layers.Dense(side * side * 64)(noise))
    for filters in (128, 64):  # a 3x3 convolution whose channels become a map of twice the side
        x = layers.Conv2D(filters, 3, padding="same")(ops.leaky_relu(layers.Lambda(_batch_standardised)(x), 0.2))
        side *= 2
        x = layers.Reshape((side // 2, side // 2, 2, 2, filters // 4))(x)
        x = layers.Reshape((side, side, filters // 4))(layers.Permute((1, 3, 2, 4, 5))(x))
    x = layers.Conv2D(3, 3, padding="same", activation="sigmoid")(ops.leaky_relu(x, 0.2))
    return keras.Model(noise, 255 * (x if side == size else layers.Resizing(size, size)(x)))


def encoder(size: int) -> keras.Model:
    """Pixels to the mean and log variance of their code."""
    images = keras.Input((size, size, 3))
    x = layers.Rescaling(2 / 255, -1)(images)
    for filters in (32, 64)[: 1 + (size > 8)]:
        x = layers.Conv2D(filters, 4, 2, "same", activation="leaky_relu")(x)
    x = layers.Flatten()(layers.AveragePooling2D(max(x.shape[1] // 8, 1))(x))
    return keras.Model(images, layers.Dense(2 * LATENT, kernel_initializer="zeros")(x))


def build(context: Context, network: Callable[[int], keras.Model]) -> keras.Model:
    with seeded(context.settings.seed, context.task.number):
        return network(context.settings.network.image_size)


def apply(model: keras.Model, weights: list[Tensor], x: Tensor) -> Tensor:
    return model.stateless_call(weights, [], x)[0]


def noise(random: np.random.Generator, count: int) -> np.ndarray:
    return random.standard_normal((count, LATENT), np.float32)


def minimise(
    context: Context,
    loss: Callable[..., Tensor],
    start: list[np.ndarray],
    inputs: Callable[[np.random.Generator], tuple],
) -> list[np.ndarray]:
    """Adam on `loss(weights, *inputs(random))` for --generator_steps. Every worker does the same."""

    def step(state: Any, count: Tensor, *batch: Tensor) -> Any:
        weights = [weight for weight, _, _ in state]
        gradients, _ = context.engine.differentiate(lambda weights: (loss(weights, *batch), ()), weights)
        return [adam(weight, mean, square, g, count, RATE, 0.0) for (weight, mean, square), g in zip(state, gradients)]

    compiled, steps = context.engine.compile(step), context.settings.retention.generator_steps
    state = [tuple(map(ops.convert_to_tensor, (weight, 0 * weight, 0 * weight))) for weight in start]
    random = np.random.default_rng([context.settings.seed, context.task.number])
    with progress("Generator", steps, " steps") as bar:
        for count in range(1, steps + 1):
            state = compiled(state, np.array(count, np.float32), *inputs(random))
            bar.update()
    weights = [np.asarray(own[0]) for own in state]
    if not all(np.isfinite(weight).all() for weight in weights):
        raise GrowheadError(
            f"The generator's weights became NaN in task {context.task.number}. Finished stages are kept."
        )
    return weights


def labelled_by_teacher(context: Context, generator: keras.Model, weights: list[np.ndarray]) -> Replay:
    network = context.engine.step.objective.network
    held = keras.tree.map_structure(ops.convert_to_tensor, (weights, context.inputs.teacher, context.inputs.old))

    def sample(weights: list[Tensor], teacher: Any, old: Tensor, codes: Tensor) -> tuple[Tensor, Tensor]:
        images = ops.round(apply(generator, weights, codes))
        logits = network(teacher, images, training=False)[0].logits
        return ops.cast(images, "uint8"), ops.argmax(ops.where(old > 0, logits, -np.inf), axis=1)

    compiled = context.engine.compile(sample)

    def draw(random: np.random.Generator, count: int) -> tuple[np.ndarray, np.ndarray]:
        images, labels = compiled(*held, noise(random, count))
        return np.asarray(images), np.asarray(labels)

    return draw
