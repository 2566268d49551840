"""The SavedModel export, for TensorFlow Serving."""

from .keras_file import serving_model  # first, so that Keras starts quietly

# isort: split
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from ....models.graph import Tensor
from ...data.names import unqualified
from ..predictor import UNKNOWN
from .blueprint import Blueprint
from .tf_preprocessing import decode, resize


def write(blueprint: Blueprint, path: Path) -> None:
    model, manifest = serving_model(blueprint), blueprint.stage.manifest

    def answer(at_each_size: list[Tensor]) -> dict[str, Tensor]:
        outputs = dict(model(at_each_size))
        probabilities, unknown = outputs["probabilities"], outputs.get("unknown", False)
        for index, (head, columns) in enumerate(manifest.heads):
            own = probabilities[:, columns]
            names = [unqualified(name, head.name) for name in manifest.classes[columns]]
            suffix = f"_{index}" if manifest.task_heads else ""  # a task's name may not be a valid tensor name
            outputs[f"probabilities{suffix}"] = own
            outputs[f"label{suffix}"] = tf.where(unknown, UNKNOWN, tf.gather(names, tf.argmax(own, axis=1)))
            outputs[f"confidence{suffix}"] = tf.where(unknown, 0.0, tf.reduce_max(own, axis=1))
        return outputs

    def from_pixels(images: Tensor) -> dict[str, Tensor]:
        return answer([resize(images, size, blueprint.interpolation) for size in blueprint.image_sizes])

    def decoded(contents: Tensor, size: int) -> Tensor:
        each = tf.TensorSpec((size, size, 3))
        return tf.map_fn(
            lambda content: decode(content, size, manifest.pixel_format), contents, fn_output_signature=each
        )

    def from_files(image_bytes: Tensor) -> dict[str, Tensor]:
        return answer([decoded(image_bytes, size) for size in blueprint.image_sizes])

    def class_names() -> dict[str, Tensor]:
        return {"class_names": tf.constant(manifest.classes)}

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serve", from_pixels, [tf.TensorSpec((None, None, None, 3), "float32", "images")])
    archive.add_endpoint("serve_bytes", from_files, [tf.TensorSpec((None,), "string", "image_bytes")])
    archive.add_endpoint("class_names", class_names, [])
    # The REST API cannot call a signature that has no input.
    archive.add_endpoint("class_names_rest", lambda ignored: class_names(), [tf.TensorSpec(None, "string", "ignored")])
    archive.write_out(str(path), verbose=False)


def run(path: Path, images: list[np.ndarray]) -> np.ndarray:
    """Every other image goes through `serve_bytes`, so that both signatures are checked."""
    loaded = tf.saved_model.load(str(path))
    probabilities = loaded.serve(np.stack(images).astype("float32"))["probabilities"].numpy()
    probabilities[1::2] = loaded.serve_bytes([tf.io.encode_png(image) for image in images[1::2]])["probabilities"]
    return probabilities
