"""Layers that belong to one task's head: the variations of "Learning without Forgetting", and duplicating."""

import keras
import numpy as np
from keras import layers

from .. import GrowheadError
from .backbones.body import FEATURES, average
from .graph import Tensor, resolution_ends, walk
from .head import body_of, head_blocks, with_head

JOIN = "task_join_"


def _trunk(body: keras.Model) -> keras.Model:
    """The layers that all tasks share."""
    joins = [layer for layer in body.layers if layer.name.startswith(JOIN)]
    first = min(joins, key=lambda layer: int(layer.name.removeprefix(JOIN)), default=None)
    return keras.Model(body.inputs[0], first.input[0] if first else body.get_layer(FEATURES).input)


def _branch(trunk: keras.Model, after: str | None, prefix: str) -> Tensor:
    """A copy of the layers after this one, or of them all."""
    outputs = {layer.name: layer.output for layer in trunk.layers}
    try:
        start = trunk.inputs[0] if after is None else outputs[after]
        top = keras.Model(start, trunk.outputs[0])
    except (KeyError, ValueError):
        top = None
    if top is None or not top.weights:
        raise GrowheadError(
            f"--branch_layer: expected a layer that all later ones read through, with weights after it, such as "
            f"{', '.join(resolution_ends(outputs)[:-1])}; received {after!r}."
        )

    def renamed(layer: keras.Layer) -> keras.Layer:
        return layer.from_config(layer.get_config() | {"name": f"{prefix}_{layer.name}"})

    clone = keras.models.clone_model(top, clone_function=renamed)
    clone.set_weights(top.get_weights())
    return keras.Model(clone.inputs[0], clone.outputs[0], name=prefix)(start)


def _added_nodes(trunk: keras.Model, count: int, prefix: str) -> Tensor:
    """They read the last map before the final resolution."""
    outputs = {layer.name: layer.output for layer in trunk.layers}
    ends = resolution_ends(outputs)
    earlier = outputs[ends[-2:][0]] if ends else trunk.outputs[0]
    return average(layers.Dense(count, "relu", name=f"{prefix}_added")(earlier))


def widen(
    classifier: keras.Model, task: int, *, duplicate: bool = False, branch_layer: str = "", added_nodes: int = 0
) -> tuple[keras.Model, np.ndarray]:
    """Appends a task's own features, which no old head reads. Also returns a mask of those that its head reads."""
    body, prefix = body_of(classifier), f"task{task}"
    trunk = _trunk(body)
    features = body.get_layer(FEATURES).input
    branched = duplicate or bool(branch_layer)
    own = []
    if branched:
        own.append(_branch(trunk, None if duplicate else branch_layer, prefix))
    if added_nodes:
        own.append(_added_nodes(trunk, added_nodes, prefix))
    joined = layers.Concatenate(name=f"{JOIN}{task}")([features, *own])
    wider = keras.Model(body.inputs[0], layers.Identity(name=FEATURES)(joined))
    if duplicate:
        for layer in walk(wider):
            layer.trainable = layer.name.partition("_")[0] == prefix and not layer.name.endswith("pixel_greying")

    old_width, new_width = features.shape[-1], joined.shape[-1]
    padding = [(0, new_width - old_width), (0, 0)]
    blocks = [(np.pad(kernel, padding), bias) for kernel, bias in head_blocks(classifier)]
    readable = np.arange(new_width) >= old_width
    if not branched:
        readable[: trunk.outputs[0].shape[-1]] = True
    return with_head(wider, blocks), readable
