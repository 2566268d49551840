"""Writing the networks that never train: a feature extractor, or a base model. A downloaded one is converted once."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ... import GrowheadError, __version__
from ...configs.settings import Settings
from ...configs.taps import fits_patches, parse_taps
from ...models.backbones import families, hub, onnx_files, quantization
from ...models.backbones.scaling import CHOICES, SCALINGS, Scaling
from ..cluster import chief_only
from ..console import notice
from ..data.examples import Examples
from ..store import layout
from ..store.files import (
    DamagedError,
    copy_file,
    digest_of,
    discard,
    file_digest,
    locked,
    read_sealed,
    seal,
    written_whole,
)
from ..store.manifest import Network
from . import published

Description = dict[str, Any]  # what is known of a written network: its identity and, for a base model, its classes
_NOTE = ".network.json"  # by which the chief tells the other workers


def _write_onnx(model: Any, folder: Path, name: str) -> str:
    """Returns its digest."""
    content = model.SerializeToString()
    (folder / layout.network_files(name)[0]).write_bytes(content)
    return hashlib.sha256(content).hexdigest()


def _read_onnx_file(spec: str, normalization: str, flag: str) -> tuple[Any, Scaling]:
    model = onnx_files.read_model(Path(spec))
    if normalization == "auto" and onnx_files.image_input(model).dtype != "uint8":
        raise GrowheadError(f"--{flag}: an ONNX file does not say how its pixels are scaled. Pass {CHOICES}.")
    return model, SCALINGS.get(normalization, SCALINGS["none"])


def _published_scaling(source: hub.Repository, settings: Settings) -> Scaling:
    return SCALINGS.get(settings.network.normalization) or source.scaling()


def _transformer_family(source: hub.Repository, settings: Settings) -> families.Family | None:
    """None also if --features names layers of the Keras model, and not the transformer's own taps."""
    family = families.find_family(source, settings.network.image_size)
    taps = parse_taps(settings.head.features)
    if not family or not all(family.architecture.has_tap(tap.layer) and tap[1:] == (0, 1) for tap in taps):
        return None
    names = tuple(tap.layer for tap in taps) or family.architecture.taps
    return replace(family, architecture=replace(family.architecture, taps=names, flips=settings.head.flips))


def _write_transformer(source: hub.Repository, family: families.Family, settings: Settings, folder: Path) -> str:
    scaling = _published_scaling(source, settings)
    tensors = source.tensors(family.prefix)
    # Of the published weights, since the last bit of a folded one may differ between machines.
    weights = hashlib.sha256()
    for name in sorted(tensors):
        weights.update(tensors[name].tobytes())
    network = families.load_transformer(tensors, family, scaling)
    recipe = "float32"
    if settings.network.quantization == "auto":
        network, recipe = quantization.quantize(network), quantization.RECIPE
    _write_onnx(network.to_onnx(), folder, layout.EXTRACTOR)
    return digest_of([weights.hexdigest(), asdict(family.architecture), repr(scaling), recipe])


def _refuse_own_taps(settings: Settings) -> None:
    if settings.head.features or settings.head.flips:
        raise GrowheadError("--features and --flips have no effect on a backbone that runs only as ONNX.")


def _write_extractor(settings: Settings, folder: Path, examples: Examples | None) -> Description:
    spec, size = settings.network.backbone, settings.network.image_size
    if spec.endswith(".onnx"):
        _refuse_own_taps(settings)
        model, scaling = _read_onnx_file(spec, settings.network.normalization, "backbone")
        onnx_files.expose_features(model)
        _write_onnx(onnx_files.as_extractor(model, size, scaling), folder, layout.EXTRACTOR)
        return {"identity": digest_of([file_digest(Path(spec)), size, repr(scaling)])}
    source = published.repository(spec) if hub.is_published(spec) else None
    if source and (family := _transformer_family(source, settings)):
        return {"identity": _write_transformer(source, family, settings, folder)}
    try:
        from .keras_extractors import write_backbone_extractor

        return {"identity": write_backbone_extractor(settings, folder, examples)}
    except hub.NoConverterError:
        if not source:
            raise
    _refuse_own_taps(settings)
    model, scaling = published.convert_with_pytorch(source, "backbone", size), _published_scaling(source, settings)
    content = _write_onnx(onnx_files.as_extractor(model, size, scaling), folder, layout.EXTRACTOR)
    return {"identity": digest_of([spec, source.revision, size, repr(scaling)]) if source.revision else content}


def _write_base(settings: Settings, folder: Path) -> Description:
    spec, size = settings.network.base_model, settings.network.image_size
    if spec.endswith(".onnx"):
        model, scaling = _read_onnx_file(spec, settings.network.normalization, "base_model")
        metadata = {entry.key: entry.value for entry in model.metadata_props}
        wrapped, classes = onnx_files.as_classifier(model, size, scaling)
        names = json.loads(metadata.get("class_names", "[]"))  # as growhead's own exports have
        return {"identity": _write_onnx(wrapped, folder, layout.BASE), "classes": classes, "names": names}
    try:
        from .keras_extractors import write_base_classifier

        return write_base_classifier(settings, folder)
    except hub.NoConverterError:
        if not hub.is_published(spec):
            raise
    source = published.repository(spec)
    model, scaling = published.convert_with_pytorch(source, "classifier", size), _published_scaling(source, settings)
    wrapped, classes = onnx_files.as_classifier(model, size, scaling)
    content = _write_onnx(wrapped, folder, layout.BASE)
    identity = digest_of([spec, source.revision, size, repr(scaling)]) if source.revision else content
    return {"identity": identity, "classes": classes, "names": published.class_names(spec, classes)}


def _through_cache(spec: str, key: list[Any], name: str, folder: Path, write: Callable[[], Description]) -> Description:
    revision = published.repository(spec).revision if spec.startswith(hub.PREFIX) else ""
    cache = layout.cached_network(digest_of([__version__, quantization.RECIPE, name, spec, revision, key]))
    with suppress(DamagedError, OSError):
        record = read_sealed(cache)
        for file in record["files"]:
            copy_file(cache / file, folder / file)
        return record["description"]
    notice(f"Preparing {spec} for its first use.")
    description = write() | {"revision": revision}
    files = [file for file in layout.network_files(name) if (folder / file).exists()]
    if layout.network_files(name)[0] in files:  # without it, a later process with TensorFlow can do better
        with suppress(OSError), locked(cache.parent):  # a home that cannot be written only costs time
            discard(cache)
            with written_whole(cache) as scratch:
                scratch.mkdir()
                for file in files:
                    copy_file(folder / file, scratch / file)
                seal(scratch, {"description": description})
    return description


def on_chief(write: Callable[[], Description], folder: Path) -> Description:
    """Every worker receives what the chief's call returns."""
    note = folder / _NOTE
    chief_only(lambda: note.write_text(json.dumps(write())))()
    description = json.loads(note.read_text())
    chief_only(note.unlink)()
    return description


def _written(
    spec: str, key: list[Any] | None, name: str, folder: Path, write: Callable[[], Description]
) -> Description:
    if "://" in spec and key is not None:
        return on_chief(lambda: _through_cache(spec, key, name, folder, write), folder)
    return on_chief(write, folder)


def write_extractor(settings: Settings, folder: Path, examples: Examples | None = None) -> Network:
    """From --backbone as it comes. Patch filters are fitted to `examples`, so those are never cached."""
    network, head = settings.network, settings.head
    seed = settings.seed if any(tap.width for tap in parse_taps(head.features)) else 0
    key = [network.image_size, network.normalization, network.quantization, head.features, head.flips, seed]
    description = _written(
        network.backbone,
        None if fits_patches(head.features) else key,
        layout.EXTRACTOR,
        folder,
        lambda: _write_extractor(settings, folder, examples),
    )
    return Network(layout.EXTRACTOR, network.image_size, description["identity"], description.get("revision", ""))


def write_base(settings: Settings, folder: Path) -> tuple[Network, int, list[str]]:
    """--base_model as a black box that gives logits. Also returns its number of classes, and any names it has."""
    network = settings.network
    key = [network.image_size, network.normalization]
    description = _written(network.base_model, key, layout.BASE, folder, lambda: _write_base(settings, folder))
    record = Network(layout.BASE, network.image_size, description["identity"], description.get("revision", ""))
    return record, description["classes"], description["names"]
