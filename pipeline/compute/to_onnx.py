"""TensorFlow functions as ONNX models."""

import logging
from collections.abc import Callable
from typing import Any

import onnx
import tensorflow as tf
import tf2onnx
from tf2onnx.handler import tf_op

from .startup import silenced

OPSET = 17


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


def to_onnx(function: Callable[..., Any], images: tf.TensorSpec) -> onnx.ModelProto:
    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    traced = tf.function(function, input_signature=[images], autograph=False)
    with silenced():
        return tf2onnx.convert.from_function(traced, [images], opset=OPSET)[0]
