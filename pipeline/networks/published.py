"""Models that are named by `hf://` or given as a folder: which revision, and converting them with PyTorch."""

import subprocess
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import onnx

from ... import GrowheadError
from ...configs.defaults import REVISIONS
from ...models import backbones
from ...models.backbones.hub import CONFIG, Repository, is_published
from ..console import notice
from ..startup import start_keras

IMAGENET_CLASSES = 1000
CONVERT_EXTRA = 'pip install ".[convert]"'


def repository(spec: str) -> Repository:
    return Repository(spec, REVISIONS[spec]) if spec in REVISIONS else Repository.at_newest(spec)


def convert_with_pytorch(source: Repository, role: str, image_size: int) -> onnx.ModelProto:
    """`role` is backbone or classifier. The result takes normalised images."""
    library = "timm" if "pretrained_cfg" in source.json(CONFIG) else "transformers"
    if not all(map(find_spec, ("torch", "onnxscript", library))):
        raise GrowheadError(f"{source.spec} has to be converted once, with PyTorch. Install that with: {CONVERT_EXTRA}")
    notice(f"Converting {source.spec} with PyTorch.")
    script = Path(backbones.__file__).with_name("from_pytorch.py")
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "model.onnx")
        command = [sys.executable, "-P", script, source.name, source.revision, library, role, image_size, out]
        done = subprocess.run(list(map(str, command)), capture_output=True, text=True)
        if done.returncode:
            cause = (done.stderr.strip() or f"it stopped with status {done.returncode}").splitlines()[-1]
            raise GrowheadError(f"Cannot convert {source.spec} at {image_size} px: {cause}")
        return onnx.load(out)


def class_names(spec: str, classes: int) -> list[str]:
    """Its own, or else ImageNet's if it has as many outputs."""
    names = repository(spec).class_names() if is_published(spec) else []
    if names or classes != IMAGENET_CLASSES:
        return names
    start_keras("Naming ImageNet's classes")
    from ...models.backbones.presets import imagenet_names

    return imagenet_names()
