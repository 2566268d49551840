"""The ONNX export. It is the model's own graph, so it needs no TensorFlow unless the model has only a Keras one."""

import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper

from ....models.backbones.onnx_files import image_input
from ....models.backbones.transformer import VisionTransformer
from ....models.ops.onnx_graph import OnnxGraph, opset_of
from ...networks.runtimes import load_as_keras
from ...startup import require_packages
from ...store import layout
from ...store.manifest import Network
from .blueprint import Blueprint, resize_as_pillow

SMALLEST_QUANTISED = 4096  # values; smaller weights save nothing
_OUTPUT_AXIS = {"Conv": 0, "MatMul": 1}


def network_graph(folder: Path, network: Network, in_float: bool) -> onnx.ModelProto:
    path = folder / layout.network_files(network.name)[0]
    if not path.exists():
        require_packages("Converting a Keras network to ONNX", "tensorflow", "tf2onnx")
        model = load_as_keras(folder, network)
        from ...networks.to_onnx import checked_onnx

        return checked_onnx(model)
    graph = onnx.load(path)
    transformer = VisionTransformer.from_onnx(graph) if in_float else None
    return transformer.in_float().to_onnx() if transformer else graph


def _quantise_weights(model: onnx.ModelProto) -> None:
    """Each large kernel becomes int8, with a scale for each output. The arithmetic stays in float."""
    axes = {node.input[1]: _OUTPUT_AXIS[node.op_type] for node in model.graph.node if node.op_type in _OUTPUT_AXIS}
    for node in [node for node in model.graph.node if node.op_type == "Gemm"]:
        transposed = any(attribute.name == "transB" and attribute.i for attribute in node.attribute)
        axes[node.input[1]] = 0 if transposed else 1
    for tensor in list(model.graph.initializer):
        name, kernel = tensor.name, numpy_helper.to_array(tensor)
        if name not in axes or kernel.dtype != np.float32 or kernel.size < SMALLEST_QUANTISED or kernel.ndim < 2:
            continue
        others = tuple(axis for axis in range(kernel.ndim) if axis != axes[name])
        scales = np.abs(kernel).max(others, keepdims=True, initial=1e-30) / 127
        tensor.CopyFrom(numpy_helper.from_array(np.round(kernel / scales).astype(np.int8), f"{name}/int8"))
        model.graph.initializer.append(numpy_helper.from_array(scales, f"{name}/scales"))
        # Not DequantizeLinear, which a runtime may fuse with the layer and then round its inputs too.
        model.graph.node.insert(0, onnx.helper.make_node("Mul", [f"{name}/float", f"{name}/scales"], [name]))
        model.graph.node.insert(
            0, onnx.helper.make_node("Cast", [f"{name}/int8"], [f"{name}/float"], to=onnx.TensorProto.FLOAT)
        )


def write(blueprint: Blueprint, path: Path) -> None:
    stage = blueprint.stage
    networks = [network_graph(stage.path, each, blueprint.precision == "float32") for each in stage.manifest.networks]
    if blueprint.precision == "int8":
        for network in networks:
            _quantise_weights(network)
    graph = OnnxGraph(max(map(opset_of, networks)))
    batch: int | str = 1 if any(image_input(network).single for network in networks) else "images"
    images = graph.input("images", "float32", [batch, "height", "width", 3])
    features = []
    for network, size in zip(networks, blueprint.image_sizes):
        pixels = graph.cast(resize_as_pillow(images, size, blueprint.interpolation, graph), "uint8")
        features.append(graph.concatenate(graph.call(network, pixels), axis=1))
    outputs = blueprint.outputs(features, graph)
    kinds = {"probabilities": ("float32", [batch, len(blueprint.classes)]), "unknown": ("bool", [batch])}
    model = graph.model({name: (output, *kinds[name]) for name, output in outputs.items()})
    metadata = {"class_names": json.dumps(blueprint.classes), "image_size": str(max(blueprint.image_sizes))}
    onnx.helper.set_model_props(model, metadata)
    path.write_bytes(model.SerializeToString())


def run(path: Path, images: list[np.ndarray]) -> np.ndarray:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    return np.vstack([session.run(["probabilities"], {"images": image[None].astype("float32")})[0] for image in images])
