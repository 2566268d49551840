"""The LiteRT export. It takes one image of the model's own size, as mobile runtimes expect."""

from .keras_file import append_class_names, serving_model  # first, so that Keras starts quietly

# isort: split
import warnings
import zipfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf
from tensorflow.lite.python import schema_py_generated as schema
from tensorflow.lite.tools import flatbuffer_utils

from ....models.graph import Tensor
from .blueprint import Blueprint
from .litert_metadata import label_file, metadata


def _converted(blueprint: Blueprint, scratch: Path) -> bytes:
    model, side = serving_model(blueprint), max(blueprint.image_sizes)

    def at_size(images: Tensor, size: int) -> Tensor:
        """LiteRT has no antialiased resize, so it is two fixed matrices."""
        if size == side:
            return images
        identity = np.eye(side, dtype="float32")[..., None]
        weights = tf.image.resize(identity, (size, side), blueprint.interpolation, antialias=True)[..., 0]
        smooth = tf.einsum("ar,nrcd,bc->nabd", weights, images, weights)
        return tf.round(tf.clip_by_value(smooth, 0, 255))

    def answer(images: Tensor) -> dict[str, Tensor]:
        outputs = model([at_size(images, size) for size in blueprint.image_sizes])
        # MediaPipe reads every output as a row of scores.
        return {name: tf.reshape(tf.cast(output, "float32"), (1, -1)) for name, output in outputs.items()}

    archive = keras.export.ExportArchive()
    archive.track(model)
    archive.add_endpoint("serving_default", answer, [tf.TensorSpec((1, side, side, 3), "float32", "images")])
    archive.write_out(str(scratch), verbose=False)
    converter = tf.lite.TFLiteConverter.from_saved_model(str(scratch))
    if blueprint.precision == "int8":
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    return converter.convert()


def write(blueprint: Blueprint, path: Path) -> None:
    model = flatbuffer_utils.convert_bytearray_to_object(_converted(blueprint, path.with_name("saved_model")))
    tensors = {output.name.decode(): output.tensorIndex for output in model.signatureDefs[0].outputs}
    outputs = sorted(tensors)
    model.subgraphs[0].outputs = [tensors[name] for name in outputs]
    buffer, entry = schema.BufferT(), schema.MetadataT()
    buffer.data = np.frombuffer(metadata(outputs), np.uint8)
    entry.name, entry.buffer = "TFLITE_METADATA", len(model.buffers)
    model.buffers.append(buffer)
    model.metadata = [*(model.metadata or ()), entry]
    path.write_bytes(flatbuffer_utils.convert_object_to_bytearray(model))
    append_class_names(path, blueprint.classes)
    with zipfile.ZipFile(path, "a") as archive:
        for name in outputs:
            archive.writestr(label_file(name), "\n".join(blueprint.classes if name == "probabilities" else [name]))


def run(path: Path, images: list[np.ndarray]) -> np.ndarray:
    with warnings.catch_warnings(action="ignore"):  # it points to the separate LiteRT package
        runner = tf.lite.Interpreter(str(path)).get_signature_runner()
    return np.vstack([runner(images=image[None].astype("float32"))["probabilities"] for image in images])
