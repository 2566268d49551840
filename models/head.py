"""The growable Dense head.

Each task adds a Dense layer of its own and the outputs are concatenated. Old logits therefore stay
the same to the last bit, and a saved classifier holds only stock Keras layers.
"""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers

Block = tuple[np.ndarray, np.ndarray]  # kernel and bias


def _head_layers(classifier: keras.Model) -> list[layers.Dense]:
    found = [layer for layer in classifier.layers if layer.name.startswith("task_head_")]
    return sorted(found, key=lambda layer: int(layer.name.rpartition("_")[2]))


def head_blocks(classifier: keras.Model) -> list[Block]:
    return [tuple(layer.get_weights()) for layer in _head_layers(classifier)]


def body_of(classifier: keras.Model) -> keras.Model:
    """The network below the head, on the same weights. A model with no head is its own body."""
    heads = _head_layers(classifier)
    features = heads[0].input if heads else classifier.outputs[0]
    return keras.Model(classifier.inputs[0], features, name="body")


def with_head(model: keras.Model, blocks: Sequence[Block]) -> keras.Model:
    """A classifier that shares `model`'s body and has these blocks for a head."""
    body = body_of(model)
    logits = []
    for index, (kernel, bias) in enumerate(blocks):
        dense = layers.Dense(len(bias), kernel_initializer="zeros", name=f"task_head_{index}")
        logits.append(dense(body.outputs[0]))
        dense.set_weights([kernel, bias])
    joined = layers.Concatenate(name="task_logits")(logits) if len(logits) > 1 else logits[0]
    return keras.Model(body.inputs[0], joined, name="classifier")


def grow(model: keras.Model, new_classes: int, seed: int | Sequence[int] = 0) -> keras.Model:
    """Adds outputs, initialised as PyTorch does. `model` gives feature vectors, or came from `grow`."""
    if new_classes < 1:
        raise ValueError(f"Expected at least 1 new class, received {new_classes}.")
    width = body_of(model).outputs[0].shape[-1]
    drawn = np.random.default_rng(seed).uniform(-1, 1, (width + 1, new_classes)) / np.sqrt(width)
    return with_head(model, [*head_blocks(model), (drawn[:-1], drawn[-1])])


def head_matrix(classifier: keras.Model) -> Block:
    """The whole head as one kernel and one bias."""
    kernels, biases = zip(*head_blocks(classifier))
    return np.concatenate(kernels, axis=1), np.concatenate(biases)


def assign_head(classifier: keras.Model, kernel: np.ndarray, bias: np.ndarray) -> None:
    """The reverse of `head_matrix`. Surplus columns are ignored."""
    start = 0
    for layer in _head_layers(classifier):
        layer.set_weights([kernel[:, start : start + layer.units], bias[start : start + layer.units]])
        start += layer.units
