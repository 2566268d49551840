"""Pretrained models that KerasHub has, or can convert."""

from collections.abc import Iterator
from contextlib import contextmanager

import keras
import keras_hub
import numpy as np

from ... import GrowheadError
from .body import Backbone
from .hub import CONFIG, NoConverterError, Repository, downloading, is_published
from .scaling import Scaling

_CLASS_TOKEN = {"ViTBackbone": True, "DeiTBackbone": True, "DINOV2Backbone": True, "SwinTransformerBackbone": False}


def converter_scaling(converter: keras.Layer) -> Scaling:
    scale, offset = np.asarray(converter.scale or 1.0), np.asarray(converter.offset or 0.0)
    return Scaling(-offset / scale / 255, 1 / scale / 255)


def _foreign(preset: str) -> Repository | None:
    """A timm or Transformers model, as opposed to one that KerasHub saved."""
    if not is_published(preset):
        return None
    repository = Repository.at_newest(preset)
    return None if "class_name" in repository.json(CONFIG) else repository


def _scaling(preset: str) -> Scaling:
    if repository := _foreign(preset):
        return repository.scaling()
    return converter_scaling(keras_hub.layers.ImageConverter.from_preset(preset))


def _resnet_taps(backbone: keras.Model) -> tuple[str, ...]:
    """The ends of the two stages before the last, and the last block but one."""
    blocks = list(enumerate(backbone.stackwise_num_blocks))
    names = [f"stack{stack}_block{count - 1}_out" for stack, count in blocks[-3:-1]]
    names.append(f"stack{blocks[-1][0]}_block{blocks[-1][1] - 2}_out")
    present = {layer.name for layer in backbone.layers}
    return tuple(name for name in names if name in present)


def _declared(model: keras.Model, backbone: keras.Model, scaling: Scaling) -> Backbone:
    family = type(backbone).__name__
    class_token = _CLASS_TOKEN.get(family)
    if family == "ResNetBackbone":
        return Backbone(model, scaling, _resnet_taps(backbone))
    return Backbone(model, scaling, () if class_token is False else None, class_token)


@contextmanager
def _converting(preset: str, flag: str) -> Iterator[None]:
    if not (is_published(preset) or preset.startswith("kaggle://") or preset in keras_hub.models.Backbone.presets):
        built_in = "resnet18, resnet18_cifar, plain6, small, " if flag == "backbone" else ""
        raise GrowheadError(
            f"--{flag}: expected {built_in}a .keras or .onnx file, or a name such as hf://timm/resnet18.tv_in1k; "
            f"received {preset!r}."
        )
    try:
        with downloading(preset):
            yield
    except GrowheadError:
        raise
    except (ValueError, FileNotFoundError, NotImplementedError) as error:
        cause = (str(error).strip() or repr(error)).splitlines()[0]
        raise NoConverterError(
            f"--{flag}: KerasHub cannot build this model, so it can only be used frozen and whole, as learn does by "
            f"default. KerasHub says: {cause}"
        ) from error


def load_preset(preset: str, image_size: int) -> Backbone:
    with _converting(preset, "backbone"):
        model = keras_hub.models.Backbone.from_preset(preset, image_shape=(image_size, image_size, 3))
        return _declared(model, model, _scaling(preset))


def load_classifier(preset: str) -> Backbone:
    """With its trained head."""
    with _converting(preset, "base_model"):
        model = keras_hub.models.ImageClassifier.from_preset(preset, preprocessor=None)
        return _declared(model, model.backbone, _scaling(preset))


def imagenet_names() -> list[str]:
    return [keras_hub.utils.imagenet_id_to_name(index) for index in range(1000)]
