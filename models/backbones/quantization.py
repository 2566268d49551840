"""A transformer's blocks in int8, with no calibration images.

A few channels of the residual stream are far larger than the rest, which rounding would wipe out. Rotating the stream
spreads them over all channels and changes no output (Ashkboos et al., 2024, "QuaRot").
"""

from dataclasses import replace

import numpy as np
from scipy import fft

from ..ops.int8 import Int8Kernel
from .transformer import VisionTransformer

RECIPE = "int8, rotated, 1"  # part of a backbone's identity: change it with anything that changes the features
_READ_STREAM = ("query", "key", "value", "expand")
_WRITE_STREAM = ("output", "contract")


def reflection(width: int) -> np.ndarray:
    """A random orthogonal matrix that is its own inverse. It keeps constant vectors, so it commutes with LayerNorm."""
    signs = np.random.RandomState(0).choice([-1.0, 1.0], width)  # its stream is frozen across NumPy releases
    signs[0] = 1
    basis = fft.dct(np.eye(width), axis=0, norm="ortho")
    return basis.T @ (signs[:, None] * basis)


def _rotations(network: VisionTransformer) -> dict[str, tuple[np.ndarray | None, np.ndarray | None]]:
    """For each layer that changes: the rotation of its inputs, and of its outputs."""
    architecture = network.architecture
    stream = reflection(architecture.width)
    heads = architecture.attention_heads
    within_heads = np.kron(np.eye(heads), reflection(architecture.width // heads))
    rotations: dict[str, tuple[np.ndarray | None, np.ndarray | None]] = {"embedding": (None, stream)}
    for number in range(1, architecture.depth + 1):
        rotations |= {f"block{number}.{name}": (stream, None) for name in _READ_STREAM}
        rotations |= {f"block{number}.{name}": (None, stream) for name in _WRITE_STREAM}
        rotations |= {f"block{number}.value": (stream, within_heads), f"block{number}.output": (within_heads, stream)}
    if architecture.pooling == "class_token":
        return rotations | {"pool.output": (stream, None)}
    rotations |= dict.fromkeys(["pool.scores", "pool.value"], (stream, None))
    return rotations | dict.fromkeys(["pool.expand", "pool.contract"], (None, None))


def quantize(network: VisionTransformer) -> VisionTransformer:
    weights = dict(network.weights)
    for name, (of_inputs, of_outputs) in _rotations(network).items():
        # In float64, so that every machine rounds to the same integers.
        kernel = weights[f"{name}.kernel"].astype(np.float64)
        if of_inputs is not None:
            kernel = of_inputs @ kernel
        if of_outputs is not None:
            kernel = kernel @ of_outputs
            weights[f"{name}.bias"] = (weights[f"{name}.bias"] @ of_outputs).astype(np.float32)
        if name.startswith("block") or name.endswith(("expand", "contract")):
            weights[f"{name}.kernel"], weights[f"{name}.scales"] = Int8Kernel.of(kernel)
        else:
            weights[f"{name}.kernel"] = kernel.astype(np.float32)
    width = network.architecture.width
    weights["unrotate.kernel"] = reflection(width).astype(np.float32)
    weights["unrotate.bias"] = np.zeros(width, np.float32)
    return replace(network, weights=weights)
