"""The classifier as a pure function of its weights, so one compiled step serves every task."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import keras
import numpy as np
from keras import ops

from ... import GrowheadError
from ...configs.options import suggest
from ...models import head
from ...models.graph import Substitute, Tensor, resolution_ends, rewire, walk


class Weights(NamedTuple):
    trainable: list[Tensor]  # ends with the head's kernel and bias, padded to the network's capacity
    fixed: list[Tensor]  # BatchNorm statistics, frozen weights and random state

    @property
    def body(self) -> list[Tensor]:
        return self.trainable[:-2]

    @property
    def head(self) -> list[Tensor]:
        """The kernel and the bias."""
        return self.trainable[-2:]

    @property
    def capacity(self) -> int:
        """The head's columns."""
        return self.trainable[-1].shape[0]


class Outputs(NamedTuple):
    logits: Tensor
    distilled: Tensor  # the layer that FeatKD compares
    depths: list[Tensor]  # the penultimate features, then ever earlier maps
    batch_norms: list[tuple[Tensor, Tensor, Tensor]]  # if watched: each one's input, moving mean and variance


def for_head(count: int, body: Any, kernel: Any, bias: Any) -> list[Any]:
    """One value for each of `count` trainable weights."""
    return [*[body] * (count - 2), kernel, bias]


def map_head(function: Callable[[np.ndarray], np.ndarray], per_weight: Sequence[np.ndarray]) -> list[np.ndarray]:
    """Of one array for each trainable weight, changes the head's."""
    return [*per_weight[:-2], *map(function, per_weight[-2:])]


def pad_head(per_weight: Sequence[np.ndarray], capacity: int) -> list[np.ndarray]:
    def pad(array: np.ndarray) -> np.ndarray:
        return np.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, capacity - array.shape[-1])])

    return map_head(pad, per_weight)


def read_weights(classifier: keras.Model, capacity: int) -> Weights:
    body = head.body_of(classifier)
    trainable = [*(variable.numpy() for variable in body.trainable_variables), *head.head_matrix(classifier)]
    return Weights(pad_head(trainable, capacity), [variable.numpy() for variable in body.non_trainable_variables])


def write_weights(classifier: keras.Model, weights: Weights) -> None:
    body = head.body_of(classifier)
    variables = body.trainable_variables + body.non_trainable_variables
    for variable, value in zip(variables, weights.body + weights.fixed, strict=True):
        variable.assign(value)
    head.assign_head(classifier, *weights.head)


class Network:
    def __init__(
        self,
        classifier: keras.Model,
        distilled_layer: str,
        precision: str = "float32",
        fast_paths: Sequence[Substitute] = (),
        synchronized: bool = False,
        watch_batch_norm: bool = False,
    ) -> None:
        # A private copy, because precision and synchronisation must not reach the saved classifier.
        self._body = keras.models.clone_model(head.body_of(classifier))
        for layer in walk(self._body):
            if precision != "float32":
                layer.dtype_policy = f"mixed_{precision}"
            if isinstance(layer, keras.layers.BatchNormalization):
                layer.synchronized = synchronized

        watched: dict[keras.Layer, Tensor] = {}

        def substitute(layer: keras.Layer, x: Tensor) -> Tensor | None:
            if watch_batch_norm and isinstance(layer, keras.layers.BatchNormalization):
                watched[layer] = x
            return next((y for path in fast_paths if (y := path(layer, x)) is not None), None)

        images = keras.Input(self._body.inputs[0].shape[1:])
        features, by_layer = rewire(self._body, images, substitute)
        if distilled_layer not in by_layer:
            raise GrowheadError(
                f"--featkd_layer: the backbone has no layer {distilled_layer!r}."
                f"{suggest(distilled_layer, by_layer)} Its stages end at {', '.join(resolution_ends(by_layer))}."
            )
        maps = [by_layer[name] for name in resolution_ends(by_layer)[-4:-1]]
        self._view = keras.Model(images, [by_layer[distilled_layer], features, *reversed(maps), *watched.values()])
        self._watched = list(watched)
        self.distilled_shape = by_layer[distilled_layer].shape[1:]

    def __call__(self, weights: Weights, images: Tensor, training: bool) -> tuple[Outputs, list[Tensor]]:
        """The outputs in float32, and the fixed weights as the call leaves them."""
        fixed = self._body.non_trainable_variables
        mapping = zip(self._body.trainable_variables + fixed, [*weights.body, *weights.fixed], strict=True)
        with keras.StatelessScope(list(mapping)) as scope:
            outputs = self._view(ops.cast(images, "float32"), training=training)
        first_watched = len(outputs) - len(self._watched)
        distilled, *depths = (ops.cast(output, "float32") for output in outputs[:first_watched])
        batch_norms = [
            (x, scope.get_current_value(layer.moving_mean), scope.get_current_value(layer.moving_variance))
            for x, layer in zip(outputs[first_watched:], self._watched)
        ]
        kernel, bias = weights.head
        logits = ops.matmul(depths[0], kernel) + bias
        return Outputs(logits, distilled, depths, batch_norms), [
            scope.get_current_value(variable) for variable in fixed
        ]
