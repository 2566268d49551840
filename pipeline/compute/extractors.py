"""Writing a frozen feature extractor: as Keras and, for quick starts on a CPU, as ONNX."""

from pathlib import Path

import keras
import numpy as np
import onnxruntime

from ...configs.settings import Settings
from ...models.backbones import build_extractor
from ..artifacts import layout
from ..console import notice
from .keras_models import load_backbone, save_frozen


def _checked_onnx(extractor: keras.Model) -> bytes:
    import tensorflow as tf

    from .to_onnx import to_onnx

    def depths(images: tf.Tensor) -> dict[str, tf.Tensor]:
        return {f"depth_{n}": x for n, x in enumerate(keras.tree.flatten(extractor(tf.cast(images, "float32"))))}

    shape = extractor.inputs[0].shape
    content = to_onnx(depths, tf.TensorSpec(shape, "uint8", "images")).SerializeToString()
    probe = np.random.default_rng(0).integers(0, 256, (2, *shape[1:]), np.uint8)
    received = onnxruntime.InferenceSession(content).run(None, {"images": probe})
    np.testing.assert_allclose(np.hstack(received), np.hstack(list(depths(probe).values())), atol=2e-2)
    return content


def write_extractor(settings: Settings, folder: Path) -> None:
    backbone, scaling = load_backbone(settings)
    extractor = build_extractor(backbone, settings.image_size, scaling)
    save_frozen(extractor, folder / layout.EXTRACTOR)
    if keras.backend.backend() != "tensorflow":
        return
    try:
        content = _checked_onnx(extractor)
    except Exception:  # a user's backbone may hold any operation
        notice("This backbone does not convert to ONNX, so commands will start Keras, which takes longer.")
    else:
        (folder / layout.FAST_EXTRACTOR).write_bytes(content)
