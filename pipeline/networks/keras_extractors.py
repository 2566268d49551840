"""Writing frozen networks that are built in Keras. Each function returns an identity, or a description with one."""

from . import keras_files, origins  # first, so that Keras starts quietly

# isort: split
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import keras

from ...configs.settings import Settings
from ...configs.taps import fits_patches, parse_taps
from ...models.backbones.body import build_body
from ...models.backbones.extractor import build_extractor, follow_body
from ...models.graph import walk
from ...models.head import body_of
from ..data.examples import Examples
from ..store import layout
from ..store.stages import Stage

PATCH_PIXELS = 1 << 21  # that patch filters are fitted to


def identity_of(network: keras.Model) -> str:
    """Of its weights, shapes and pixel scaling. Layers' names differ between processes, so they do not count."""
    digest = hashlib.sha256(repr(network.inputs[0].shape).encode())
    for operation in network.operations:
        digest.update(type(operation).__name__.encode())
    for layer in walk(network):
        if isinstance(layer, keras.layers.Rescaling):
            digest.update(repr([layer.scale, layer.offset]).encode())
    for weight in network.get_weights():
        digest.update(weight.tobytes())
    return digest.hexdigest()


def _save(network: keras.Model, folder: Path, name: str) -> str:
    keras_files.save_network(network, folder, name)
    return identity_of(network)


def write_body_extractor(
    settings: Settings,
    folder: Path,
    body: keras.Model,
    taps: Sequence[str] | None,
    examples: Examples | None,
    raw_last: bool = False,
) -> str:
    """`taps` are those that the backbone declares. `raw_last` keeps the last as a base model's own head reads it."""
    size, patch_images = settings.network.image_size, None
    if examples and fits_patches(settings.head.features):
        patch_images = examples.sample(max(PATCH_PIXELS // size**2, 16)).pixels(size)
    extractor = build_extractor(
        body,
        taps,
        parse_taps(settings.head.features),
        flips=settings.head.flips,
        seed=settings.seed,
        patch_images=patch_images,
        raw_last=raw_last,
    )
    return _save(extractor, folder, layout.EXTRACTOR)


def write_backbone_extractor(settings: Settings, folder: Path, examples: Examples | None) -> str:
    backbone = origins.load_backbone(settings)
    body = build_body(backbone, settings.network.image_size)
    return write_body_extractor(settings, folder, body, backbone.taps, examples)


def write_moved_extractor(parent: Stage, folder: Path, classifier: keras.Model) -> str:
    """The parent's extractor, with the weights that this task's training left."""
    extractor = keras_files.load_keras(parent.path / layout.network_files(layout.EXTRACTOR)[1])
    follow_body(extractor, body_of(classifier))
    return _save(extractor, folder, layout.EXTRACTOR)


def write_base_classifier(settings: Settings, folder: Path) -> dict[str, Any]:
    base, names = origins.load_base(settings)
    identity = _save(base.model, folder, layout.BASE)
    return {"identity": identity, "classes": base.model.outputs[0].shape[-1], "names": names}
