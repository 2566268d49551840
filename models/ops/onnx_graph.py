"""Formulas as an ONNX graph of standard operators."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partialmethod
from typing import Any

import numpy as np
import onnx
import onnx.version_converter
from onnx import helper, numpy_helper

from .int8 import InputRange, Int8Kernel

OPSET = 17
GELU_OPSET = 20
_STANDARD = ("", "ai.onnx")
_END = np.iinfo(np.int64).max


def _element_type(dtype: str) -> int:
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


@dataclass(frozen=True)
class Value:
    """A tensor in a graph. Its operators add nodes."""

    graph: "OnnxGraph"
    name: str
    __array_ufunc__ = None  # so that `array * value` reaches __rmul__

    def _apply(self, operator: str, other: Any) -> "Value":
        return self.graph.node(operator, self, other)

    def _apply_reversed(self, operator: str, other: Any) -> "Value":
        return self.graph.node(operator, other, self)

    __add__ = __radd__ = partialmethod(_apply, "Add")
    __mul__ = __rmul__ = partialmethod(_apply, "Mul")
    __sub__ = partialmethod(_apply, "Sub")
    __rsub__ = partialmethod(_apply_reversed, "Sub")
    __truediv__ = partialmethod(_apply, "Div")

    def __getitem__(self, slices: tuple[slice, ...]) -> "Value":
        steps = [each.step or 1 for each in slices]
        starts = [each.start or (0 if step > 0 else -1) for each, step in zip(slices, steps)]
        stops = [_END * step if each.stop is None else each.stop for each, step in zip(slices, steps)]
        return self.graph.node("Slice", self, *map(np.array, (starts, stops, range(len(slices)), steps)))


class OnnxGraph:
    """The `ops` of a formula. Python numbers count as float32."""

    def __init__(self, opset: int = OPSET) -> None:
        self.opset = opset
        self._nodes: list[onnx.NodeProto] = []
        self._inputs: list[onnx.ValueInfoProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._named: dict[int, tuple[np.ndarray, str]] = {}
        self._other_opsets: dict[str, int] = {}

    def input(self, name: str, dtype: str, shape: Sequence[int | str]) -> Value:
        self._inputs.append(helper.make_tensor_value_info(name, _element_type(dtype), shape))
        return Value(self, name)

    def name_constants(self, arrays: Mapping[str, np.ndarray]) -> None:
        """These are stored once and under these names, so that they can be read back from the file."""
        for name, array in arrays.items():
            self._named[id(array)] = array, name
            self._constants.append(numpy_helper.from_array(array, name))

    def _name_of(self, operand: Any) -> str:
        if isinstance(operand, Value):
            return operand.name
        if id(operand) in self._named:
            return self._named[id(operand)][1]
        array = operand if isinstance(operand, np.ndarray | np.integer) else np.float32(operand)
        self._constants.append(numpy_helper.from_array(np.asarray(array), f"constant_{len(self._constants)}"))
        return self._constants[-1].name

    def node(self, operator: str, *operands: Any, **attributes: Any) -> Value:
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, list(map(self._name_of, operands)), [output], **attributes))
        return Value(self, output)

    def call(self, model: onnx.ModelProto, x: Value) -> list[Value]:
        """Lays another model, of one input, into this graph. Returns its outputs."""
        if opset_of(model) != self.opset:
            model = onnx.version_converter.convert_version(model, self.opset)
        self._other_opsets |= {each.domain: each.version for each in model.opset_import if each.domain not in _STANDARD}
        inner = onnx.compose.add_prefix(model, f"model_{len(self._nodes)}/").graph
        self._nodes.append(helper.make_node("Identity", [x.name], [graph_inputs(inner)[0].name]))
        self._nodes += inner.node
        self._constants += inner.initializer
        return [Value(self, output.name) for output in inner.output]

    def model(self, outputs: Mapping[str, tuple[Value, str, Sequence[int | str] | None]]) -> onnx.ModelProto:
        """Each output is given as its value, dtype and shape."""
        ends = [helper.make_node("Identity", [value.name], [name]) for name, (value, _, _) in outputs.items()]
        described = [
            helper.make_tensor_value_info(name, _element_type(dtype), shape)
            for name, (_, dtype, shape) in outputs.items()
        ]
        graph = helper.make_graph([*self._nodes, *ends], "growhead", self._inputs, described, self._constants)
        opsets = [helper.make_opsetid(*each) for each in ({"": self.opset} | self._other_opsets).items()]
        return helper.make_model(graph, opset_imports=opsets, ir_version=helper.find_min_ir_version_for(opsets[:1]))

    abs = partialmethod(node, "Abs")
    exp = partialmethod(node, "Exp")
    floor = partialmethod(node, "Floor")
    greater = partialmethod(node, "Greater")
    log = partialmethod(node, "Log")
    matmul = partialmethod(node, "MatMul")
    maximum = partialmethod(node, "Max")
    minimum = partialmethod(node, "Min")
    sigmoid = partialmethod(node, "Sigmoid")
    sqrt = partialmethod(node, "Sqrt")

    def _reduce(self, operator: str, x: Value, axis: int, keepdims: bool = False) -> Value:
        if operator == "ReduceSum" or self.opset >= 18:
            return self.node(operator, x, np.array([axis]), keepdims=int(keepdims))
        return self.node(operator, x, axes=[axis], keepdims=int(keepdims))

    max = partialmethod(_reduce, "ReduceMax")
    mean = partialmethod(_reduce, "ReduceMean")
    min = partialmethod(_reduce, "ReduceMin")
    sum = partialmethod(_reduce, "ReduceSum")

    def cast(self, x: Value, dtype: str) -> Value:
        return self.node("Cast", x, to=_element_type(dtype))

    def arange(self, stop: Value) -> Value:
        return self.node("Range", np.array(0.0), stop, np.array(1.0))

    def length(self, x: Value, axis: int) -> Value:
        """In float64, as the graph runs."""
        return self.cast(self.take(self.node("Shape", x), np.array(axis), axis=0), "float64")

    def concatenate(self, parts: Sequence[Value], axis: int) -> Value:
        return self.node("Concat", *parts, axis=axis)

    def reshape(self, x: Value, shape: Sequence[int]) -> Value:
        return self.node("Reshape", x, np.array(shape))

    def softmax(self, x: Value, axis: int) -> Value:
        return self.node("Softmax", x, axis=axis)

    def square(self, x: Value) -> Value:
        return self.node("Mul", x, x)

    def take(self, x: Value, indices: np.ndarray, axis: int) -> Value:
        return self.node("Gather", x, np.asarray(indices, np.int64), axis=axis)

    def transpose(self, x: Value, axes: Sequence[int]) -> Value:
        return self.node("Transpose", x, perm=list(axes))

    def gelu(self, x: Value, approximate: bool) -> Value:
        return self.node("Gelu", x, approximate="tanh" if approximate else "none")

    def layer_norm(self, x: Value, width: int, epsilon: float) -> Value:
        return self.node("LayerNormalization", x, np.ones(width, np.float32), epsilon=epsilon)

    def dense(self, x: Value, kernel: np.ndarray, bias: np.ndarray | float = 0.0) -> Value:
        product = self.node("MatMul", x, np.asarray(kernel, np.float32))
        return self.node("Add", product, np.asarray(bias, np.float32))

    def int8_dense(self, x: Value, kernel: Int8Kernel, bias: np.ndarray, inputs: InputRange) -> Value:
        zero_point = np.uint8(inputs.zero_point)
        if inputs.per_token:
            magnitudes = self.abs(x) if inputs.zero_point == 128 else x
            fitting = self.max(magnitudes, axis=-1, keepdims=True) * (1 / (255 - inputs.zero_point))
            token_steps = self.maximum(fitting, inputs.step)
            levels = self.node("QuantizeLinear", x / token_steps, 1.0, zero_point)
        else:
            levels = self.node("QuantizeLinear", x, inputs.step, zero_point)
        product = self.cast(self.node("MatMulInteger", levels, kernel.values, zero_point), "float32")
        # ONNX Runtime fuses the product with its scaling only if the scale is a Mul that it cannot work out beforehand.
        one = self.minimum(self.cast(self.length(x, 0), "float32"), 1.0)
        if inputs.per_token:
            return product * (one * kernel.scales) * token_steps + bias
        return product * (one * inputs.step * kernel.scales) + bias


def graph_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    """Old files list their weights among the inputs."""
    weights = {initializer.name for initializer in graph.initializer}
    return [each for each in graph.input if each.name not in weights]


def opset_of(model: onnx.ModelProto) -> int:
    return max(each.version for each in model.opset_import if each.domain in _STANDARD)
