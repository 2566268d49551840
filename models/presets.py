"""Pretrained KerasHub backbones, and the pixel scaling that each was trained with."""

import json
from pathlib import Path
from typing import Any

import huggingface_hub
import keras
import keras_hub
import numpy as np

from .. import GrowheadError


def _published(preset: str, name: str) -> dict[str, Any]:
    if preset.startswith("hf://"):
        return json.loads(Path(huggingface_hub.hf_hub_download(preset[5:], name)).read_bytes())
    return json.loads((Path(preset) / name).read_bytes())


def _scaling(preset: str, config: dict[str, Any]) -> tuple[Any, Any]:
    if "pretrained_cfg" in config:
        return config["pretrained_cfg"]["mean"], config["pretrained_cfg"]["std"]
    if "model_type" in config:
        processor = _published(preset, "preprocessor_config.json")
        return processor["image_mean"], processor["image_std"]
    converter = keras_hub.layers.ImageConverter.from_preset(preset)
    scale, offset = np.asarray(converter.scale or 1.0), np.asarray(converter.offset or 0.0)
    return -offset / scale / 255, 1 / scale / 255


def load_preset(preset: str, image_size: int) -> tuple[keras.Model, tuple[Any, Any]]:
    """The backbone, and the mean and deviation to apply to pixels in 0..1."""
    if not (preset.startswith(("hf://", "kaggle://")) or Path(preset).is_dir()):
        known = keras_hub.models.Backbone.presets
        if preset not in known:
            raise GrowheadError(
                "--backbone: expected resnet18, resnet18_cifar, small, a .keras file or a KerasHub "
                f"preset such as hf://timm/resnet18.tv_in1k; received {preset!r}."
            )
    try:
        has_files = preset.startswith("hf://") or Path(preset).is_dir()
        config = _published(preset, "config.json") if has_files else {}
        backbone = keras_hub.models.Backbone.from_preset(preset, image_shape=(image_size, image_size, 3))
        return backbone, _scaling(preset, config)
    except Exception as error:  # the hubs and converters share no error type
        raise GrowheadError(
            f"Could not load the backbone {preset} at {image_size} px: {str(error).strip().splitlines()[0]}\n"
            "Check the name, the network and --image_size, or pass a folder that holds the preset."
        ) from error
