"""Each export on real photos, fed as the manual says. Prints the table of docs/exports.md.

python benchmarks/exports.py PHOTOS [--classes=12] [--photos=60] [--mediapipe=PYTHON] [LEARN'S FLAGS]

PHOTOS holds train/<class>/ and test/<class>/. PYTHON is one that has MediaPipe.
"""

import argparse
import json
import tempfile
from collections.abc import Callable
from pathlib import Path

import growhead
import numpy as np
import onnxruntime
from ai_edge_litert.interpreter import Interpreter
from fields import pair, percent
from growhead.configs import flags
from growhead.configs.commands import LEARN_GROUPS
from growhead.pipeline.data.inputs import as_examples
from growhead.pipeline.learning import learn_photos
from growhead.pipeline.startup import start_keras
from PIL import Image, ImageOps
from processes import WORKERS, heading, measure, show

Runner = Callable[[Path], np.ndarray]
EXPORTS = {
    "ONNX": ("model.onnx", "auto"),
    "ONNX, float32": ("float.onnx", "float32"),
    "ONNX, int8": ("int8.onnx", "int8"),
    "LiteRT": ("float.tflite", "auto"),
    "LiteRT, int8": ("int8.tflite", "int8"),
    "SavedModel": ("served", "auto"),
    "Keras": ("model.keras", "auto"),
}


def pixels(path: Path, size: int = 0) -> np.ndarray:
    photo = ImageOps.exif_transpose(Image.open(path)).convert("RGB")
    return np.asarray(photo.resize((size, size), Image.Resampling.BILINEAR) if size else photo, "float32")[None]


def runner_of(export: Path, size: int) -> Runner:
    if export.suffix == ".onnx":
        session = onnxruntime.InferenceSession(export)
        return lambda path: session.run(["probabilities"], {"images": pixels(path)})[0]
    if export.suffix == ".tflite":
        signature = Interpreter(str(export)).get_signature_runner()
        return lambda path: signature(images=pixels(path, size))["probabilities"]
    start_keras()
    import keras
    import tensorflow as tf

    if export.suffix == ".keras":
        model = keras.saving.load_model(export)
        return lambda path: model.predict_on_batch(pixels(path, size))["probabilities"]
    served = tf.saved_model.load(export)
    return lambda path: served.serve_bytes([path.read_bytes()])["probabilities"]


def main(options: argparse.Namespace, scratch: Path) -> None:
    train, test = (as_examples(options.source / split) for split in ("train", "test"))
    names = train.class_names[:: max(len(train.class_names) // options.classes, 1)][: options.classes]
    train, test = train.relabel(names), test.relabel(names)
    test = test.where(test.ranks(0) < options.photos // len(names))
    learn_photos(scratch / "model", pair(train.where(train.ranks(0) < 10)), flags.parse(options.flags, LEARN_GROUPS)[0])
    model = growhead.load(scratch / "model")
    expected, size = model.probabilities(test.sources), max(model.classifier.image_sizes)

    def row(label: str, export: Path, received: np.ndarray) -> None:
        megabytes = sum(path.stat().st_size for path in [export, *export.rglob("*")] if path.is_file()) / 1e6
        gaps, unlike = np.abs(received - expected).max(1), np.sum(received.argmax(1) != expected.argmax(1))
        accuracy = percent(np.mean(received.argmax(1) == test.labels))
        show(label, f"{megabytes:.0f}", accuracy, unlike, f"{gaps.mean():.4f}, {gaps.max():.3f}")

    heading(f"{len(test)} photos", "MB", "Accuracy", "Labels unlike `predict`'s", "Gap in probability: mean, most")
    show("`predict`", "", percent(np.mean(expected.argmax(1) == test.labels)), "", "")
    for label in options.rows:
        name, precision = EXPORTS[label]
        export = model.export(scratch / name, precision=precision)
        run = runner_of(export, size)
        row(label, export, np.vstack([run(path) for path in test.sources]))
        if options.mediapipe and name == "int8.tflite":
            printed = measure(
                options.mediapipe, WORKERS / "mediapipe_classifier.py", export, size, *test.sources
            ).output
            row(
                "The same in MediaPipe",
                export,
                np.array([[scores[n] for n in names] for scores in json.loads(printed)]),
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("source", type=Path)
    parser.add_argument("--classes", type=int, default=12)
    parser.add_argument("--photos", type=int, default=60)
    parser.add_argument("--rows", nargs="+", choices=EXPORTS, default=list(EXPORTS))
    parser.add_argument("--mediapipe")
    options, options.flags = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as folder:
        main(options, Path(folder))
