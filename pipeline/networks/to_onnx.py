"""Keras networks as ONNX models, through TensorFlow."""

import logging
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import onnxruntime
import tensorflow as tf
import tf2onnx
from tf2onnx.handler import tf_op

from ...models.ops.onnx_graph import OPSET
from ..startup import silenced


@tf_op("Erfc")
class _Erfc:
    """GELU needs it and tf2onnx lacks it: erfc(x) = 1 + erf(-x)."""

    @classmethod
    def version_9(cls, graph: Any, node: Any, **_: Any) -> None:
        one = graph.make_node("Constant", [], attr={"value_float": 1.0})
        negated = graph.make_node("Neg", [node.input[0]])
        erf = graph.make_node("Erf", negated.output)
        node.type = "Add"
        graph.replace_inputs(node, [one.output[0], erf.output[0]])


def _translated(function: Callable[[Any], dict[str, Any]], images: tf.TensorSpec) -> onnx.ModelProto:
    traced = tf.function(function, autograph=False).get_concrete_function(images)
    inputs = [traced.inputs[0].name]
    outputs = [tensor.name for tensor in traced.outputs]
    names = dict(zip([*inputs, *outputs], [images.name, *sorted(traced.structured_outputs)], strict=True))
    frozen = tf2onnx.tf_loader.from_function(traced, inputs, outputs)
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(frozen, name="")
        converted = tf2onnx.tfonnx.process_tf_graph(
            graph, opset=OPSET, input_names=inputs, output_names=outputs, tensors_to_rename=names
        )
        return converted.make_model("growhead")


def _tidied(function: Callable[[Any], dict[str, Any]], images: tf.TensorSpec) -> onnx.ModelProto:
    """ONNX Runtime tidies the graph, many times quicker than tf2onnx's own optimiser does."""
    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    with silenced(), tempfile.TemporaryDirectory() as scratch:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC  # standard ops only
        options.optimized_model_filepath = str(Path(scratch, "model.onnx"))
        onnxruntime.InferenceSession(_translated(function, images).SerializeToString(), options)
        model = onnx.load(options.optimized_model_filepath)
    model.ClearField("opset_import")  # the runtime lists its own extensions, unused as they are
    model.opset_import.add(version=OPSET)
    return model


def checked_onnx(network: keras.Model) -> onnx.ModelProto:
    """A copy that takes bytes. It raises if that does not answer as the network does."""

    def outputs(images: tf.Tensor) -> dict[str, tf.Tensor]:
        flat = keras.tree.flatten(network(tf.cast(images, "float32")))
        return {f"depth_{index:02d}": output for index, output in enumerate(flat)}

    shape = network.inputs[0].shape
    model = _tidied(outputs, tf.TensorSpec(shape, "uint8", "images"))
    probe = np.random.default_rng(0).integers(0, 256, (2, *shape[1:]), np.uint8)
    received = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"images": probe})
    np.testing.assert_allclose(np.hstack(received), np.hstack(list(outputs(probe).values())), rtol=1e-3, atol=2e-2)
    return model
