"""The size of image that a network is used at, unless --image_size says otherwise."""

from pathlib import Path

from ...configs import registry
from ...configs.defaults import PRETRAINED_RESNET, RESNET_SIZE, SCRATCH_SIZE

USUAL_SIZE = 224


def native_size(spec: str) -> int:
    """The one that it was built or trained for."""
    if spec.endswith(".onnx"):
        from ...models.backbones import onnx_files

        wanted = onnx_files.image_input(onnx_files.read_model(Path(spec)))
        return max(wanted.height, wanted.width) or USUAL_SIZE
    if spec.startswith("hf://") or Path(spec).is_dir():
        from . import published

        return published.repository(spec).image_size()
    from .origins import own_image_size

    return own_image_size(spec)


def usual_size(backbone: str) -> int:
    if backbone in registry.BUILT_IN_BACKBONES:
        return SCRATCH_SIZE
    return RESNET_SIZE if backbone == PRETRAINED_RESNET else native_size(backbone)
