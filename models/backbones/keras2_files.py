"""`.h5` files as Keras 2 and Teachable Machine wrote them."""

from pathlib import Path
from typing import Any

import keras


class _DepthwiseConv2D:
    """Keras 2 wrote an argument that it never used, and that Keras 3 refuses."""

    @staticmethod
    def from_config(config: dict[str, Any]) -> keras.Layer:
        return keras.layers.DepthwiseConv2D.from_config({key: config[key] for key in config if key != "groups"})


def load_h5(path: Path) -> keras.Model:
    return keras.saving.load_model(path, {"DepthwiseConv2D": _DepthwiseConv2D}, compile=False, safe_mode=True)
