"""A frozen vision transformer as plain arrays, which runs on ONNX Runtime or on Keras.

Pixel scaling, the gains of LayerNorm and of the residual branches, and attention's 1 / √d are all folded into the
Dense layers. Each layer NAME has `NAME.kernel` and `NAME.bias`, and in int8 also `NAME.scales`.
"""

import json
import re
from dataclasses import asdict, dataclass, replace
from typing import Self

import numpy as np
import onnx
from onnx import numpy_helper

from ..ops import Ops, Tensor, int8
from ..ops.onnx_graph import GELU_OPSET, OnnxGraph

POOLED = "pooled"  # the tap that the network's own classifier reads
BLOCK_TAP = re.compile(r"block(\d+)_(mean|spread|max)")  # a block's standardised tokens, pooled over the image
_METADATA_KEY = "growhead_transformer"


@dataclass(frozen=True)
class Architecture:
    image_size: int
    patch_size: int
    width: int
    depth: int
    attention_heads: int
    epsilon: float
    tanh_gelu: bool
    pooling: str  # class_token or attention
    taps: tuple[str, ...]
    flips: bool = False

    @property
    def tokens(self) -> int:
        return (self.image_size // self.patch_size) ** 2 + (self.pooling == "class_token")

    def has_tap(self, name: str) -> bool:
        match = BLOCK_TAP.fullmatch(name)
        return name == POOLED or bool(match and 1 <= int(match[1]) <= self.depth)


@dataclass(frozen=True)
class VisionTransformer:
    architecture: Architecture
    weights: dict[str, np.ndarray]

    def __call__(self, images: Tensor, ops: Ops) -> list[Tensor]:
        """Each tap's features, standardised within the image. Pixels are floats in 0..255."""
        taps = self._taps(images, ops)
        if self.architecture.flips:
            mirrored = self._taps(images[:, :, ::-1], ops)
            taps = [tap + mirror for tap, mirror in zip(taps, mirrored)]
        return [ops.layer_norm(tap, self.architecture.width, 1e-12) for tap in taps]

    def _taps(self, images: Tensor, ops: Ops) -> list[Tensor]:
        tokens = self._embed(images, ops)
        found: dict[str, Tensor] = {}
        for number in range(1, self.architecture.depth + 1):
            block = f"block{number}"
            tokens = tokens + self._attend(block, self._norm(tokens, ops), ops)
            tokens = tokens + self._perceptron(block, self._norm(tokens, ops), ops, int8.STANDARDISED)
            if any(tap.startswith(f"{block}_") for tap in self.architecture.taps):
                found |= self._pool_block(block, tokens, ops)
        found[POOLED] = self._pool(self._norm(tokens, ops), ops)
        return [found[tap] for tap in self.architecture.taps]

    def _norm(self, x: Tensor, ops: Ops) -> Tensor:
        return ops.layer_norm(x, self.architecture.width, self.architecture.epsilon)

    def _dense(self, name: str, x: Tensor, ops: Ops, inputs: int8.InputRange = int8.STANDARDISED) -> Tensor:
        kernel, bias = self.weights[f"{name}.kernel"], self.weights[f"{name}.bias"]
        if kernel.dtype == np.int8:
            return ops.int8_dense(x, int8.Int8Kernel(kernel, self.weights[f"{name}.scales"]), bias, inputs)
        return ops.dense(x, kernel, bias)

    def _embed(self, images: Tensor, ops: Ops) -> Tensor:
        """The bias has a row for each token, which holds its position and, for a blank patch, the class token."""
        patch = self.architecture.patch_size
        side = self.architecture.image_size // patch
        whole_patches = images[:, : side * patch, : side * patch]
        rows = ops.reshape(whole_patches, (-1, side, patch, side, 3 * patch))
        patches = ops.reshape(ops.transpose(rows, (0, 1, 3, 2, 4)), (-1, side * side, 3 * patch * patch))
        if self.architecture.pooling == "class_token":
            patches = ops.concatenate([patches[:, :1] * 0.0, patches], axis=1)
        return self._dense("embedding", patches, ops)

    def _attend(self, block: str, x: Tensor, ops: Ops) -> Tensor:
        tokens, heads, width = self.architecture.tokens, self.architecture.attention_heads, self.architecture.width

        def by_head(name: str, order: tuple[int, ...]) -> Tensor:
            projected = self._dense(f"{block}.{name}", x, ops)
            return ops.transpose(ops.reshape(projected, (-1, tokens, heads, width // heads)), order)

        scores = ops.matmul(by_head("query", (0, 2, 1, 3)), by_head("key", (0, 2, 3, 1)))
        mixed = ops.matmul(ops.softmax(scores, axis=-1), by_head("value", (0, 2, 1, 3)))
        joined = ops.reshape(ops.transpose(mixed, (0, 2, 1, 3)), (-1, tokens, width))
        return self._dense(f"{block}.output", joined, ops, int8.SIGNED)

    def _perceptron(self, block: str, x: Tensor, ops: Ops, inputs: int8.InputRange) -> Tensor:
        hidden = ops.gelu(self._dense(f"{block}.expand", x, ops, inputs), approximate=self.architecture.tanh_gelu)
        return self._dense(f"{block}.contract", hidden, ops, int8.AFTER_GELU)

    def _pool_block(self, block: str, tokens: Tensor, ops: Ops) -> dict[str, Tensor]:
        """A small defect hardly moves the tokens' mean, but shows in their spread and their largest values."""
        x = self._norm(tokens, ops)
        if "unrotate.kernel" in self.weights:
            x = self._dense("unrotate", x, ops)
        deviations = x - ops.mean(x, axis=1, keepdims=True)
        return {
            f"{block}_mean": ops.mean(x, axis=1),
            f"{block}_spread": ops.sqrt(ops.mean(ops.square(deviations), axis=1)),
            f"{block}_max": ops.max(x, axis=1),
        }

    def _pool(self, x: Tensor, ops: Ops) -> Tensor:
        heads, width = self.architecture.attention_heads, self.architecture.width
        if self.architecture.pooling == "class_token":
            return self._dense("pool.output", ops.reshape(x[:, :1], (-1, width)), ops)
        # The query is a constant, so it is folded into the keys, and the values are projected after pooling.
        scores = ops.transpose(self._dense("pool.scores", x, ops), (0, 2, 1))
        values = self._dense("pool.value", ops.matmul(ops.softmax(scores, axis=-1), x), ops)
        own_columns = np.kron(np.eye(heads), np.ones(width // heads)).astype(np.float32)
        pooled = self._dense("pool.output", ops.sum(values * own_columns[None], axis=1), ops)
        return pooled + self._perceptron("pool", self._norm(pooled, ops), ops, int8.SIGNED)

    def in_float(self) -> Self:
        """The same weights, with no rounding of the layers' inputs."""
        weights = dict(self.weights)
        for name in [name for name in weights if name.endswith(".scales")]:
            kernel = name.replace(".scales", ".kernel")
            weights[kernel] = int8.Int8Kernel(weights[kernel], weights.pop(name)).to_float()
        return replace(self, weights=weights)

    def to_onnx(self) -> onnx.ModelProto:
        graph = OnnxGraph(GELU_OPSET)
        graph.name_constants(self.weights)
        size, width = self.architecture.image_size, self.architecture.width
        images = graph.input("images", "uint8", ["images", size, size, 3])
        taps = self(graph.cast(images, "float32"), graph)
        model = graph.model({f"depth_{n:02d}": (tap, "float32", ["images", width]) for n, tap in enumerate(taps)})
        onnx.helper.set_model_props(model, {_METADATA_KEY: json.dumps(asdict(self.architecture))})
        return model

    @classmethod
    def from_onnx(cls, model: onnx.ModelProto) -> Self | None:
        """None for any model that `to_onnx` did not make."""
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        if _METADATA_KEY not in metadata:
            return None
        stored = json.loads(metadata[_METADATA_KEY])
        architecture = Architecture(**stored | {"taps": tuple(stored["taps"])})
        named = [tensor for tensor in model.graph.initializer if "." in tensor.name]
        return cls(architecture, {tensor.name: numpy_helper.to_array(tensor) for tensor in named})
