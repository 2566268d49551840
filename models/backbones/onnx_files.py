"""Someone else's ONNX model, wrapped so that it takes growhead's pixels and gives features or logits."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import onnxruntime
from google.protobuf.message import DecodeError

from ... import GrowheadError
from ..ops.onnx_graph import OnnxGraph, Value, graph_inputs, opset_of
from .scaling import LUMA, Scaling, has_class_token

OLDEST_OPSET = 13
_AFTER_LAST_LAYER = {"Add", "Softmax", "LogSoftmax", "Sigmoid", "Identity"}


@dataclass(frozen=True)
class ImageInput:
    dtype: str
    channels_first: bool
    channels: int
    height: int  # 0 for any
    width: int
    single: bool  # whether it takes one image at a time


def read_model(path: Path) -> onnx.ModelProto:
    try:
        return onnx.inliner.inline_local_functions(onnx.load(path))
    except (DecodeError, onnx.checker.ValidationError) as error:
        raise GrowheadError(f"{path} is not a whole ONNX model: {error}") from None


def image_input(model: onnx.ModelProto) -> ImageInput:
    inputs = graph_inputs(model.graph)
    shapes = [[dimension.dim_value for dimension in each.type.tensor_type.shape.dim] for each in inputs]
    if len(inputs) != 1 or len(shapes[0]) != 4 or not {shapes[0][1], shapes[0][3]} & {1, 3}:
        raise GrowheadError(
            "Expected an ONNX model with one input, shaped (images, 3, height, width) or (images, height, width, 3); "
            f"this one takes {[[size or '?' for size in shape] for shape in shapes]}."
        )
    [[batch, *sizes]] = shapes
    if batch > 1:
        raise GrowheadError(f"This ONNX model takes exactly {batch} images. Export it for one, or for any number.")
    channels_first = sizes[0] in (1, 3)
    channels, height, width = sizes if channels_first else [sizes[2], *sizes[:2]]
    dtype = onnx.helper.tensor_dtype_to_np_dtype(inputs[0].type.tensor_type.elem_type).name
    return ImageInput(dtype, channels_first, channels, max(height, 0), max(width, 0), batch == 1)


def expose_features(model: onnx.ModelProto) -> None:
    """Makes a classifier give what its last Dense layer reads. Any other model keeps its first output."""
    makers = {output: node for node in model.graph.node for output in node.output}
    weights = {initializer.name for initializer in model.graph.initializer}
    node = makers.get(model.graph.output[0].name)
    while node and node.op_type in _AFTER_LAST_LAYER:
        node = next((makers[name] for name in node.input if name in makers), None)
    del model.graph.output[1:]
    if node and node.op_type in ("Gemm", "MatMul") and node.input[1] in weights:
        model.graph.output[0].CopyFrom(onnx.helper.make_empty_tensor_value_info(node.input[0]))


def _call(model: onnx.ModelProto, size: int, scaling: Scaling) -> tuple[OnnxGraph, list[Value]]:
    wanted = image_input(model)
    graph = OnnxGraph(max(opset_of(model), OLDEST_OPSET))
    x = graph.cast(graph.input("images", "uint8", [1 if wanted.single else "images", size, size, 3]), "float32")
    if scaling.bgr:
        x = x[:, :, :, ::-1]
    x = x * scaling.gain.astype(np.float32) + scaling.offset.astype(np.float32)
    if wanted.channels == 1:
        x = graph.matmul(x, LUMA[:, None])
    if wanted.height != wanted.width:
        factors = np.array([1, (wanted.height + 0.01) / size, (wanted.width + 0.01) / size, 1], np.float32)
        x = graph.node("Resize", x, np.zeros(0, np.float32), factors, mode="linear")
    if wanted.channels_first:
        x = graph.transpose(x, (0, 3, 1, 2))
    outputs = graph.call(model, graph.cast(x, wanted.dtype))
    return graph, [graph.cast(output, "float32") for output in outputs]


def _probe(graph: OnnxGraph, outputs: list[Value], size: int) -> list[np.ndarray]:
    """The outputs for a made-up image, which show their shapes."""
    described = {f"probe_{index}": (output, "float32", None) for index, output in enumerate(outputs)}
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    image = np.random.default_rng(0).integers(0, 256, (1, size, size, 3), np.uint8)
    try:
        return onnxruntime.InferenceSession(graph.model(described).SerializeToString(), options).run(
            None, {"images": image}
        )
    except Exception as error:  # ONNX Runtime's errors share no type
        raise GrowheadError(f"ONNX Runtime cannot run this model on {size}x{size} images: {error}") from None


def _pooled(graph: OnnxGraph, x: Value, shape: tuple[int, ...], channels_first: bool) -> tuple[Value, int]:
    if len(shape) == 4:
        axis = 2 if channels_first else 1
        return graph.mean(graph.mean(x, axis), axis), shape[1 if channels_first else 3]
    if len(shape) == 3:
        return graph.mean(x[:, :1] if has_class_token(shape[1]) else x, 1), shape[2]
    if len(shape) != 2:
        raise GrowheadError(f"Expected a backbone with a vector, token or map output; this one's is shaped {shape}.")
    return x, shape[1]


def as_extractor(model: onnx.ModelProto, size: int, scaling: Scaling) -> onnx.ModelProto:
    """Each output becomes a tap: pooled, and standardised within the image."""
    graph, outputs = _call(model, size, scaling)
    taps: dict[str, Any] = {}
    for index, (output, example) in enumerate(zip(outputs, _probe(graph, outputs, size))):
        pooled, width = _pooled(graph, output, example.shape, image_input(model).channels_first)
        centred = pooled - graph.mean(pooled, 1, keepdims=True)
        deviation = graph.sqrt(graph.mean(graph.square(centred), 1, keepdims=True) + 1e-12)
        taps[f"depth_{index:02d}"] = centred / deviation, "float32", ["images", width]
    return graph.model(taps)


def as_classifier(model: onnx.ModelProto, size: int, scaling: Scaling) -> tuple[onnx.ModelProto, int]:
    """The first output as logits, whether it holds those or probabilities; and the number of classes."""
    graph, outputs = _call(model, size, scaling)
    [example] = _probe(graph, outputs[:1], size)
    classes = example.size
    if max(example.shape) != classes:
        raise GrowheadError(f"--base_model: expected one score for each class; its output is shaped {example.shape}.")
    scores = graph.reshape(outputs[0], (-1, classes))
    ends_in_sigmoid = any(node.op_type == "Sigmoid" for node in model.graph.node[-2:])
    if ends_in_sigmoid:
        scores = graph.log(graph.maximum(scores, 1e-30) / graph.maximum(1.0 - scores, 1e-30))
    elif classes > 1 and example.min() >= 0 and np.isclose(example.sum(), 1, atol=1e-2):
        scores = graph.log(graph.maximum(scores, 1e-30))
    if classes == 1:  # σ(z) is the second of softmax(0, z)
        scores, classes = graph.concatenate([scores * 0.0, scores], axis=1), 2
    return graph.model({"logits": (scores, "float32", ["images", classes])}), classes
