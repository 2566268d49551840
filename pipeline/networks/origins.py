"""Where a Keras network comes from: a built-in name, a published model, or the user's own."""

from .keras_files import load_keras, seeded  # first, so that Keras starts quietly

# isort: split
from dataclasses import replace
from pathlib import Path

import keras
from huggingface_hub.errors import EntryNotFoundError

from ... import GrowheadError
from ...configs import registry
from ...configs.settings import Settings
from ...models import graph
from ...models.backbones import hub, own_models
from ...models.backbones.body import Backbone, input_shape
from ...models.backbones.importing import import_classifier
from ...models.backbones.resnet import BUILT_IN
from ...models.backbones.scaling import SCALINGS
from . import published
from .sizes import USUAL_SIZE


def _own_model(spec: str, image_size: int) -> keras.Model | None:
    if spec.endswith(".onnx"):
        raise GrowheadError(f"{spec} is an ONNX model, which cannot be trained or opened up. Use it with the defaults.")
    if spec in registry.BACKBONES:
        return graph.copy(registry.BACKBONES[spec](image_size))
    return load_keras(Path(spec)) if spec.endswith((".keras", ".h5")) else None


def own_image_size(spec: str) -> int:
    model = _own_model(spec, USUAL_SIZE)
    sides = input_shape(model)[:2] if model else ()
    return max(filter(None, sides), default=USUAL_SIZE)


def _preset(spec: str) -> str:
    """A timm or Transformers model is handed to KerasHub as a folder, so that it is of the revision on record."""
    if not spec.startswith(hub.PREFIX):
        return spec
    source = published.repository(spec)
    if "class_name" in source.json(hub.CONFIG):
        return spec
    source.scaling()  # fetches the file that holds it
    try:
        return str(source.file(hub.WEIGHTS).parent)
    except hub.DownloadError as error:
        if isinstance(error.__cause__, EntryNotFoundError):
            raise hub.NoConverterError(f"{spec} has no {hub.WEIGHTS}") from error
        raise


def _with_normalization(backbone: Backbone, normalization: str) -> Backbone:
    return replace(backbone, scaling=SCALINGS.get(normalization, backbone.scaling))


def _own_backbone(model: keras.Model, normalization: str, flag: str) -> Backbone:
    if converter := getattr(getattr(model, "preprocessor", None), "image_converter", None):  # a saved KerasHub task
        from ...models.backbones.presets import converter_scaling

        return _with_normalization(Backbone(model, converter_scaling(converter)), normalization)
    return Backbone(model, own_models.scaling_for(model, normalization, flag))


def load_backbone(settings: Settings) -> Backbone:
    spec, size, normalization = settings.network.backbone, settings.network.image_size, settings.network.normalization
    with seeded(settings.seed):
        if spec in BUILT_IN:
            return _with_normalization(BUILT_IN[spec](size), normalization)
        model = _own_model(spec, size)
        if model is not None and spec in registry.BACKBONES and not registry.is_given_model(spec):
            return Backbone(model, SCALINGS.get(normalization, SCALINGS["none"]))  # written for growhead's pixels
        if model is not None:
            return _own_backbone(model, normalization, "backbone")
        from ...models.backbones.presets import load_preset  # KerasHub takes a second to import

        return _with_normalization(load_preset(_preset(spec), size), normalization)


def load_base(settings: Settings) -> tuple[Backbone, list[str]]:
    """--base_model as one of growhead's classifiers, and the class names that came with it."""
    spec, size, normalization = settings.network.base_model, settings.network.image_size, settings.network.normalization
    names = []
    if (model := _own_model(spec, size)) is not None:
        base = _own_backbone(model, normalization, "base_model")
    else:
        from ...models.backbones.presets import load_classifier

        base = _with_normalization(load_classifier(_preset(spec)), normalization)
        names = published.class_names(spec, base.model.num_classes)
    return replace(base, model=import_classifier(base.model, size, base.scaling)), names
