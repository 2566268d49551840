"""The `.keras` export, and the Keras model that the TensorFlow formats wrap."""

from ...networks.keras_files import load_keras  # first, so that Keras starts quietly

# isort: split
import json
import zipfile
from collections.abc import Sequence
from pathlib import Path

import keras
import numpy as np
from keras import layers, ops

from .... import GrowheadError
from ....models.graph import Tensor
from ....models.ops.keras_graph import KERAS
from ...networks.runtimes import load_as_keras
from .blueprint import Blueprint

CLASS_NAMES = "class_names.json"


def serving_model(blueprint: Blueprint) -> keras.Model:
    """Of stock layers. It takes a list of the images at each network's size, and gives a dict."""
    stage, inputs, features = blueprint.stage, [], []
    for network in stage.manifest.networks:
        model = load_as_keras(stage.path, network)
        if model is None:
            raise GrowheadError("This model's network came as ONNX or from PyTorch, so it exports only to .onnx.")
        model.name = network.name
        inputs.append(keras.Input((network.image_size, network.image_size, 3), name=f"{network.name}_images"))
        features.append(ops.concatenate(keras.tree.flatten(model(inputs[-1])), axis=1))
    serving = keras.Model(inputs, blueprint.outputs(features, KERAS), name="growhead")
    serving.trainable = False
    return serving


def resized(images: Tensor, size: int, interpolation: str) -> Tensor:
    smooth = layers.Resizing(size, size, interpolation, antialias=True)(images)
    return ops.round(ops.clip(smooth, 0.0, 255.0))


def append_class_names(path: Path, classes: Sequence[str]) -> None:
    """Keras ignores an archive's other members, and LiteRT ignores an archive at its file's end."""
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr(CLASS_NAMES, json.dumps(list(classes)))


def write(blueprint: Blueprint, path: Path) -> None:
    images = keras.Input((None, None, 3), name="images")
    at_each_size = [resized(images, size, blueprint.interpolation) for size in blueprint.image_sizes]
    outputs = serving_model(blueprint)(at_each_size)
    named = {name: layers.Identity(name=name)(output) for name, output in outputs.items()}
    keras.Model(images, named if len(named) > 1 else named["probabilities"]).save(path)
    append_class_names(path, blueprint.classes)


def run(path: Path, images: list[np.ndarray]) -> np.ndarray:
    outputs = load_keras(path)(np.stack(images).astype("float32"))
    return np.asarray(outputs["probabilities"] if isinstance(outputs, dict) else outputs)
