"""The growable Dense head.

Each task adds a Dense layer of its own and the outputs are concatenated. Old logits therefore stay
the same to the last bit, and a saved classifier holds only stock Keras layers.
"""

from collections.abc import Sequence

import keras
import numpy as np
from keras import layers

from .. import GrowheadError
from .graph import Tensor, copy, rewire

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


def add_outputs(model: keras.Model, count: int, seed: int | Sequence[int]) -> keras.Model:
    """`grow` on the same body, not a copy. The new weights are initialised as PyTorch's are."""
    width = body_of(model).outputs[0].shape[-1]
    drawn = np.random.default_rng(seed).uniform(-1, 1, (width + 1, count)) / np.sqrt(width)
    return with_head(model, [*head_blocks(model), (drawn[:-1], drawn[-1])])


def _last_dense(model: keras.Model) -> tuple[layers.Dense, Tensor, bool] | None:
    """The Dense layer that a model ends in, its input, and whether a softmax follows."""
    calls: list[tuple[keras.Layer, Tensor]] = []
    rewire(model, model.inputs[0], lambda layer, x: calls.append((layer, x)))
    activation = getattr(calls[-1][0], "activation", None) if calls else None
    softmax = activation is keras.activations.softmax or (bool(calls) and isinstance(calls[-1][0], layers.Softmax))
    if softmax and not isinstance(calls[-1][0], layers.Dense):
        calls.pop()
    if not calls or not isinstance(calls[-1][0], layers.Dense):
        return None
    dense, features = calls[-1]
    plain = dense.activation in (keras.activations.linear, keras.activations.softmax, keras.activations.sigmoid)
    return (dense, features, softmax) if plain else None


def grow(
    model: keras.Model, new_classes: int, seed: int | Sequence[int] = 0, *, ends_in_classes: bool | None = None
) -> keras.Model:
    """A copy of a model, with more outputs. The model itself is left as it is, and can serve as the teacher.

    Args:
        model: A classifier, a model that gives one feature vector per image, or a result of `grow`.
        new_classes: How many outputs to add.
        seed: Seeds their weights.
        ends_in_classes: Whether a last Dense layer without a softmax gives classes (True) or features (False).

    Returns:
        A model that gives logits: those of the old classes, unchanged, and then those of the new.

    Example:
        >>> teacher = keras.Sequential([keras.Input((4,)), keras.layers.Dense(5, "softmax")])
        >>> grow(teacher, 2).output_shape
        (None, 7)
    """
    if new_classes < 1:
        raise GrowheadError(f"Expected at least 1 new class, received {new_classes}.")
    student = copy(model)
    ending = None if _head_layers(student) or ends_in_classes is False else _last_dense(student)
    if ending is None and ends_in_classes and not _head_layers(student):
        raise GrowheadError("Expected a classifier that ends in a Dense layer, with or without a softmax.")
    if ending:
        dense, features, softmax = ending
        if not softmax and ends_in_classes is None:
            raise GrowheadError(
                f"The model ends in a Dense layer of {dense.units} outputs. Pass ends_in_classes=True if they are "
                "classes to keep, or False if they are features."
            )
        bias = np.asarray(dense.bias) if dense.use_bias else np.zeros(dense.units)
        student = with_head(keras.Model(student.inputs[0], features), [(np.asarray(dense.kernel), bias)])
    return add_outputs(student, new_classes, seed)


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
