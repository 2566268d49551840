"""Small made-up data, and ways to run growhead in another process."""

import io
import os
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

ROOT = Path(__file__).resolve().parents[1]
GROWHEAD = [sys.executable, str(ROOT / "pipeline" / "run.py")]
COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 200, 30),
    "blue": (30, 30, 220),
    "yellow": (230, 230, 30),
    "cyan": (30, 220, 220),
}
TINY = {"backbone": "small", "image_size": 16}
DIGITS = {"dataset": "digits", "tasks": "3x2", "backbone": "small", "image_size": 8, "epochs": 2, "batch_size": 32}
QUICK = DIGITS | {"saved_model": False, "reuse": False}


def shared_data(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip(f"the optional data set {name} is not beside the checkout")
    return path


def pictures(colour, count, seed=0, size=24):
    random = np.random.default_rng([seed, *COLOURS[colour]])
    noise = random.normal(0, 25, (count, size, size, 3)) + random.normal(0, 10, (count, 1, 1, 3))
    return np.clip(COLOURS[colour] + noise, 0, 255).astype(np.uint8)


def write_photos(root, classes, count=10, seed=0):
    """`classes` lists colours, or maps folder names to colours."""
    for name, colour in (classes if isinstance(classes, dict) else {c: c for c in classes}).items():
        (root / name).mkdir(parents=True, exist_ok=True)
        for index, picture in enumerate(pictures(colour, count, seed)):
            Image.fromarray(picture).save(root / name / f"holiday_{seed}_{index}.png")
    return root


def batch(classes, count=10, seed=0):
    """`(images, labels)`. `classes` is as for `write_photos`."""
    colours = classes if isinstance(classes, dict) else {colour: colour for colour in classes}
    images = np.concatenate([pictures(colour, count, seed) for colour in colours.values()])
    return images, np.repeat(list(colours), count)


def encoded(image, format="png", **options):
    content = io.BytesIO()
    (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(content, format, **options)
    return content.getvalue()


def decode(image, size, **pixel_format):
    """The pixels that a network sees of one image, in any form."""
    from growhead.pipeline.data import inputs, sources
    from growhead.pipeline.store.manifest import PixelFormat

    [source] = inputs.as_sources(image)
    return sources.pixels_of(source, size, PixelFormat(**pixel_format))


def as_flags(options):
    return [f"--{name}={value}" for name, value in options.items()]


def call(*command, check=True, cwd=None, **environment):
    ours = {"KERAS_BACKEND", "TF_CPP_MIN_LOG_LEVEL"}  # set by growhead when it started in this process
    clean = {name: value for name, value in os.environ.items() if name not in ours} | environment
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, cwd=cwd, env=clean, timeout=600)
    assert not check or done.returncode == 0, done.stderr[-3000:]
    return done


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file() and path.name != ".lock"}


def weights_of(stage):
    from growhead.pipeline.networks.keras_files import load_keras

    return load_keras(stage / "model.keras").get_weights()


def assert_close(received, expected, tolerance):
    assert len(received) == len(expected)
    for a, b in zip(received, expected):
        np.testing.assert_allclose(a, b, atol=tolerance, rtol=tolerance)


def assert_same_answers(first, second, calibration=True):
    """Two opened models agree on scores and on the cut for unknowns, whatever the order of their classes.

    Near-copies are sought within an update, so calibration can differ where a class's photos came in other batches.
    """
    plain = np.concatenate([pictures(colour, 2, seed=9) for colour in COLOURS]).astype(int)
    images = [*np.uint8(plain), *np.uint8((plain + plain[::-1]) // 2)]
    assert sorted(first.classes) == sorted(second.classes)
    found = []
    for model in (first, second):
        pixels = [np.stack([decode(image, size) for image in images]) for size in model.classifier.image_sizes]
        logits, _, distance = model.classifier.on_pixels(pixels)
        scores = (logits - logits.mean(1, keepdims=True))[:, np.argsort(model.classes)]
        if not calibration:
            found.append([scores * model.stage.manifest.calibration.temperatures[0]])
        else:
            found.append([scores, 0 if distance is None else np.log(distance / model.classifier.head.detector.cut())])
    for ours, theirs in zip(*found):
        np.testing.assert_allclose(ours, theirs, atol=0.01 * np.abs(theirs).max() + 1e-6)


def linked_environment(home, wanted):
    """A virtual environment of links to this one's packages, which takes no download."""
    venv.create(home, symlinks=True)
    ours = Path(sysconfig.get_path("purelib"))
    theirs = home / ours.relative_to(sys.prefix)
    for package in ours.iterdir():
        if wanted(package.name):
            (theirs / package.name).symlink_to(package)
    return home / "bin" / "python"
