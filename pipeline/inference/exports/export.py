"""Writes an export beside its place, checks it against the model, and only then moves it in."""

import tempfile
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from .... import GrowheadError
from ....configs.commands import Exporting, Rejecting
from ...data.sources import pixels_of
from ...networks.runtimes import OnnxRuntime
from ...startup import require_packages, silenced, start_keras
from ...store import layout
from ...store.files import discard, full_disk_as_os_error
from ...store.stages import Stage
from ..classifier import Classifier, read_head
from .blueprint import Blueprint
from .onnx_file import network_graph


class Format(NamedTuple):
    module: str  # which has `write` and `run`
    extension: str
    has_int8: bool
    resizes_exactly: bool


FORMATS = {
    "saved_model": Format("saved_model", "", has_int8=False, resizes_exactly=True),
    "keras": Format("keras_file", ".keras", has_int8=False, resizes_exactly=False),
    "litert": Format("litert", ".tflite", has_int8=True, resizes_exactly=False),
    "onnx": Format("onnx_file", ".onnx", has_int8=True, resizes_exactly=True),
}
TOLERANCE = 0.01  # in any probability
INT8_TOLERANCE = 0.25  # on average. Made-up images lie between the classes, where rounding moves the answer most.


def _probe_images(height: int, width: int) -> list[np.ndarray]:
    """Random colour fields, from smooth to as fine as single pixels."""
    random = np.random.default_rng(0)
    fields = [Image.fromarray(random.integers(0, 256, (side, side, 3), np.uint8)) for side in (2, 3, 5, 13, 55, width)]
    return [np.asarray(field.resize((width, height), Image.Resampling.BICUBIC)) for field in fields]


def _check_request(stage: Stage, out: Path, format: str, options: Exporting) -> None:
    if not (stage.path / layout.MANIFEST).exists():
        raise GrowheadError(
            f"Later updates have replaced version {stage.path.name}. Load the model again to export it."
        )
    if options.precision == "int8" and not FORMATS[format].has_int8:
        raise GrowheadError("--precision=int8 has no effect in this format. Export to .onnx or .tflite.")
    if format == "keras" and out.suffix != ".keras":
        raise GrowheadError(f"Keras opens only files that end in .keras; received {out}.")
    if format in ("saved_model", "litert"):
        require_packages(f"The {format} format", "tensorflow")
        if start_keras() != "tensorflow":
            raise GrowheadError(f"The {format} format needs TensorFlow. Export where KERAS_BACKEND=tensorflow works.")
    if out.is_dir() and not any(out.iterdir()):
        return
    if out.is_dir() and not (out / "saved_model.pb").exists():
        raise GrowheadError(f"{out} is a folder that holds other files. Choose another OUT.")
    if out.exists() and not options.overwrite:
        raise GrowheadError(f"{out} exists. Pass --overwrite to replace it.")


def _reference(stage: Stage, format: str, precision: str) -> Classifier:
    """The model in the arithmetic that the export is meant to have: its own for ONNX, and otherwise float."""
    classifier = Classifier.open(stage)
    in_float = format != "onnx" or precision == "float32"
    networks = list(classifier.networks)
    for index, network in enumerate(stage.manifest.networks):
        if not stage.has(layout.network_files(network.name)[1]):
            networks[index] = OnnxRuntime(network, network_graph(stage.path, network, in_float).SerializeToString(), 1)
    return replace(classifier, networks=networks)


def _check_answers(
    received: np.ndarray, reference: Classifier, images: list[np.ndarray], format: str, precision: str
) -> None:
    pixel_format = reference.manifest.pixel_format
    batches = [np.stack([pixels_of(image, size, pixel_format) for image in images]) for size in reference.image_sizes]
    gaps = np.abs(received - reference.on_pixels(batches).probabilities).max(1)
    gap, tolerance = (gaps.mean(), INT8_TOLERANCE) if precision == "int8" else (gaps.max(), TOLERANCE)
    if not gap <= tolerance:
        raise GrowheadError(f"The {format} export differs from the model by {gap:.3f}, so it was not kept.")


def export(stage: Stage, out: Path, options: Exporting, rejecting: Rejecting) -> Path:
    by_extension = {each.extension: name for name, each in FORMATS.items()}
    format = by_extension.get(out.suffix.lower(), "saved_model") if options.format == "auto" else options.format
    _check_request(stage, out, format, options)
    head = read_head(stage)
    if rejecting.unknown_rate and head.detector is None:
        raise GrowheadError("--unknown_rate has no effect: this model cannot tell unknown photos. See `growhead info`.")
    cut = head.detector.cut(rejecting.unknown_rate) if head.detector and rejecting.unknown else None
    blueprint = Blueprint(stage, head, cut, options.precision)
    writer = import_module(f".{FORMATS[format].module}", __package__)
    side = max(blueprint.image_sizes)
    images = (
        _probe_images(side * 4 // 3, side * 7 // 4) if FORMATS[format].resizes_exactly else _probe_images(side, side)
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".export.", dir=out.parent) as scratch:
        written = Path(scratch) / f"export{FORMATS[format].extension}"
        with silenced(), full_disk_as_os_error(out):
            writer.write(blueprint, written)
            received = writer.run(written, images)
        _check_answers(received, _reference(stage, format, options.precision), images, format, options.precision)
        if out.is_dir() or written.is_dir():
            discard(out)
        return written.replace(out)
