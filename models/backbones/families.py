"""The published transformers that need neither PyTorch nor Keras: SigLIP, DINOv2 and timm's plain ViTs."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ... import GrowheadError
from .hub import CONFIG, Repository
from .scaling import Scaling
from .transformer import POOLED, Architecture, VisionTransformer

_TIMM_VIT = re.compile(r"vit_(tiny|small|base|large)_patch(8|16|32)_(224|384)")
_TIMM_SHAPES = {"tiny": (192, 12, 3), "small": (384, 12, 6), "base": (768, 12, 12), "large": (1024, 24, 16)}


class Dense(NamedTuple):
    kernel: np.ndarray  # (inputs, outputs)
    bias: np.ndarray

    def after(self, first: "Dense") -> "Dense":
        """This layer on the output of a LayerNorm's gain and bias, as one."""
        return Dense(first.kernel[:, None] * self.kernel, first.bias @ self.kernel.astype(np.float64) + self.bias)

    def times(self, gain: np.ndarray | float) -> "Dense":
        return Dense(self.kernel * gain, self.bias * gain)

    def thirds(self) -> list["Dense"]:
        return [Dense(*parts) for parts in zip(np.split(self.kernel, 3, axis=1), np.split(self.bias, 3))]


@dataclass(frozen=True)
class Checkpoint:
    tensors: dict[str, np.ndarray]

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.tensors:
            raise GrowheadError(f"The backbone's weights lack {name!r}, which its config.json calls for.")
        return self.tensors[name]

    def layer(self, name: str) -> Dense:
        """A Linear layer, or a LayerNorm's gain and bias."""
        return Dense(self[f"{name}.weight"].T, self[f"{name}.bias"])


class Block(NamedTuple):
    attention_norm: Dense
    projections: list[Dense]  # query, key and value
    output: Dense
    perceptron_norm: Dense
    expand: Dense
    contract: Dense


class Parts(NamedTuple):
    """A checkpoint's weights under common names."""

    patches: str  # the convolution's name
    positions: np.ndarray  # (tokens, width)
    class_token: np.ndarray | None
    blocks: list[Block]
    final_norm: Dense


def _siglip_parts(weights: Checkpoint, depth: int) -> Parts:
    def block(name: str) -> Block:
        return Block(
            attention_norm=weights.layer(f"{name}.layer_norm1"),
            projections=[weights.layer(f"{name}.self_attn.{letter}_proj") for letter in "qkv"],
            output=weights.layer(f"{name}.self_attn.out_proj"),
            perceptron_norm=weights.layer(f"{name}.layer_norm2"),
            expand=weights.layer(f"{name}.mlp.fc1"),
            contract=weights.layer(f"{name}.mlp.fc2"),
        )

    blocks = [block(f"encoder.layers.{index}") for index in range(depth)]
    positions = weights["embeddings.position_embedding.weight"]
    return Parts("embeddings.patch_embedding", positions, None, blocks, weights.layer("post_layernorm"))


def _dinov2_parts(weights: Checkpoint, depth: int) -> Parts:
    def block(name: str) -> Block:
        return Block(
            attention_norm=weights.layer(f"{name}.norm1"),
            projections=[weights.layer(f"{name}.attention.attention.{role}") for role in ("query", "key", "value")],
            output=weights.layer(f"{name}.attention.output.dense").times(weights[f"{name}.layer_scale1.lambda1"]),
            perceptron_norm=weights.layer(f"{name}.norm2"),
            expand=weights.layer(f"{name}.mlp.fc1"),
            contract=weights.layer(f"{name}.mlp.fc2").times(weights[f"{name}.layer_scale2.lambda1"]),
        )

    blocks = [block(f"encoder.layer.{index}") for index in range(depth)]
    positions, class_token = weights["embeddings.position_embeddings"][0], weights["embeddings.cls_token"][0]
    return Parts("embeddings.patch_embeddings.projection", positions, class_token, blocks, weights.layer("layernorm"))


def _timm_parts(weights: Checkpoint, depth: int) -> Parts:
    def block(name: str) -> Block:
        return Block(
            attention_norm=weights.layer(f"{name}.norm1"),
            projections=weights.layer(f"{name}.attn.qkv").thirds(),
            output=weights.layer(f"{name}.attn.proj"),
            perceptron_norm=weights.layer(f"{name}.norm2"),
            expand=weights.layer(f"{name}.mlp.fc1"),
            contract=weights.layer(f"{name}.mlp.fc2"),
        )

    blocks = [block(f"blocks.{index}") for index in range(depth)]
    return Parts("patch_embed.proj", weights["pos_embed"][0], weights["cls_token"][0], blocks, weights.layer("norm"))


@dataclass(frozen=True)
class Family:
    architecture: Architecture
    read_parts: Callable[[Checkpoint, int], Parts]
    prefix: str = ""  # of the image tower's weights


def _default_taps(depth: int, pooling: str) -> tuple[str, ...]:
    """Chosen on training photos, for SigLIP 2 and DINOv2."""
    middle = f"block{max(depth // 2, 1)}"
    if pooling == "attention":
        return f"{middle}_spread", POOLED
    return f"{middle}_mean", f"{middle}_spread", f"block{depth}_max", POOLED


def _architecture(size: int, patch: int, shape: tuple[int, ...], epsilon: float, pooling: str) -> Architecture:
    width, depth, heads = shape
    taps = _default_taps(depth, pooling)
    return Architecture(size, patch, width, depth, heads, epsilon, pooling == "attention", pooling, taps)


def _described(config: dict[str, Any], size: int, patch: int, pooling: str) -> Architecture:
    """A Transformers config leaves out what is at its default."""
    defaults = {"hidden_size": 768, "num_hidden_layers": 12, "num_attention_heads": 12}
    shape = tuple(config.get(name, default) for name, default in defaults.items())
    return _architecture(size, config.get("patch_size", patch), shape, config.get("layer_norm_eps", 1e-6), pooling)


def find_family(repository: Repository, image_size: int) -> Family | None:
    config = repository.json(CONFIG)
    kind, classes = config.get("model_type"), config.get("architectures", [])
    if kind == "siglip" and "SiglipForImageClassification" not in classes:
        vision = config.get("vision_config", {})
        return Family(_described(vision, image_size, 16, "attention"), _siglip_parts, "vision_model.")
    if kind == "dinov2" and not config.get("use_swiglu_ffn"):
        prefix = "dinov2." if "Dinov2ForImageClassification" in classes else ""
        return Family(_described(config, image_size, 14, "class_token"), _dinov2_parts, prefix)
    plain = config.get("global_pool", "token") == "token" and not config.get("model_args")
    if plain and (named := _TIMM_VIT.fullmatch(config.get("architecture", ""))):
        return Family(
            _architecture(image_size, int(named[2]), _TIMM_SHAPES[named[1]], 1e-6, "class_token"), _timm_parts
        )
    return None


def _bicubic(before: int, after: int) -> np.ndarray:
    """(after, before): PyTorch's bicubic interpolation, with which these models resize their positions."""
    centres = (np.arange(after) + 0.5) * before / after - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)
    distance = np.abs(taps - centres[:, None])
    near = (1.25 * distance - 2.25) * distance**2 + 1
    far = -0.75 * (((distance - 5) * distance + 8) * distance - 4)
    sources = np.eye(before)[np.clip(taps, 0, before - 1).astype(int)]
    return np.einsum("at,atb->ab", np.where(distance <= 1, near, far), sources)


def _embedding(weights: Checkpoint, parts: Parts, architecture: Architecture, scaling: Scaling) -> Dense:
    mean, deviation = (np.broadcast_to(values, 3) for values in (scaling.mean, scaling.deviation))
    filters = weights[f"{parts.patches}.weight"].transpose(2, 3, 1, 0) / deviation[:, None]
    bias = weights[f"{parts.patches}.bias"] - np.einsum("c,rsce->e", mean, filters)
    leading = 0 if parts.class_token is None else 1
    side = round((len(parts.positions) - leading) ** 0.5)
    grid = parts.positions[leading:].reshape(side, side, -1)
    resize = _bicubic(side, architecture.image_size // architecture.patch_size)
    biases = np.einsum("ar,rse,bs->abe", resize, grid, resize, optimize=True).reshape(-1, len(bias)) + bias
    if parts.class_token is not None:
        biases = np.vstack([parts.class_token + parts.positions[:1], biases])
    in_rgb_order = filters[:, :, ::-1] if scaling.bgr else filters
    return Dense(in_rgb_order.reshape(-1, len(bias)) / 255, biases)


def _attention_pool(weights: Checkpoint, final_norm: Dense, heads: int) -> dict[str, Dense]:
    packed = Dense(weights["head.attention.in_proj_weight"].T, weights["head.attention.in_proj_bias"])
    query, key, value = packed.thirds()
    probe = weights["head.probe"][0, 0] @ query.kernel + query.bias
    head_width = len(probe) // heads
    scores = (key.kernel * probe).reshape(-1, heads, head_width).sum(2) / head_width**0.5
    return {
        "pool.scores": Dense(scores, np.zeros(heads)).after(final_norm),
        "pool.value": value.after(final_norm),
        "pool.output": weights.layer("head.attention.out_proj"),
        "pool.expand": weights.layer("head.mlp.fc1").after(weights.layer("head.layernorm")),
        "pool.contract": weights.layer("head.mlp.fc2"),
    }


def load_transformer(tensors: dict[str, np.ndarray], family: Family, scaling: Scaling) -> VisionTransformer:
    """In float32."""
    architecture = family.architecture
    if architecture.image_size < architecture.patch_size:
        raise GrowheadError(f"--image_size: this backbone needs at least {architecture.patch_size}.")
    weights = Checkpoint(tensors)
    parts = family.read_parts(weights, architecture.depth)
    layers = {"embedding": _embedding(weights, parts, architecture, scaling)}
    for number, block in enumerate(parts.blocks, 1):
        query, key, value = (projection.after(block.attention_norm) for projection in block.projections)
        layers |= {
            f"block{number}.query": query.times((architecture.width // architecture.attention_heads) ** -0.5),
            f"block{number}.key": key,
            f"block{number}.value": value,
            f"block{number}.output": block.output,
            f"block{number}.expand": block.expand.after(block.perceptron_norm),
            f"block{number}.contract": block.contract,
        }
    if architecture.pooling == "attention":
        layers |= _attention_pool(weights, parts.final_norm, architecture.attention_heads)
    else:
        layers["pool.output"] = Dense(np.diag(parts.final_norm.kernel), parts.final_norm.bias)
    arrays = {f"{name}.{role}": array for name, layer in layers.items() for role, array in layer._asdict().items()}
    return VisionTransformer(architecture, {name: np.ascontiguousarray(a, np.float32) for name, a in arrays.items()})
