"""Saving, loading and calling the Keras models that stages hold. Importing this starts Keras, which takes seconds."""

from ..startup import start_keras

start_keras("A Keras network")

import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np

from ... import GrowheadError
from ..cluster import chief_only
from ..console import notice
from ..store import layout

_H5_ADVICE = (
    "Keras 3 cannot read every .h5 file. Where this one loads, convert it with tf2onnx.convert.from_keras(model, "
    'output_path="model.onnx"), and pass that file.'
)
_CUSTOM_ADVICE = "A model with custom layers needs them registered first: pass their file as --plugin."


@contextmanager
def seeded(*key: int) -> Iterator[None]:
    """Keras seeds new layers from `random`. Its own `set_random_seed` would also drop compiled steps."""
    state = random.getstate()
    random.seed(repr(key))
    try:
        yield
    finally:
        random.setstate(state)


def load_keras(path: Path) -> keras.Model:
    try:
        if path.suffix == ".h5":
            from ...models.backbones.keras2_files import load_h5

            return load_h5(path)
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except Exception as error:  # Keras, h5py, json and zipfile share no error type
        cause = (str(error).strip() or repr(error)).splitlines()[0][:300]
        raise GrowheadError(
            f"Cannot load {path}: {cause}\n{_H5_ADVICE if path.suffix == '.h5' else _CUSTOM_ADVICE}"
        ) from error


def save_frozen(model: keras.Model, path: Path) -> None:
    model.trainable = False  # a Keras teacher would otherwise train, even with training=False
    chief_only(model.save)(path)


@chief_only
def save_network(model: keras.Model, folder: Path, name: str) -> None:
    """As Keras and, so that a CPU need not start Keras to run it, as ONNX."""
    onnx_file, keras_file = layout.network_files(name)
    save_frozen(model, folder / keras_file)
    if keras.backend.backend() != "tensorflow":
        return
    from .to_onnx import checked_onnx

    try:
        content = checked_onnx(model).SerializeToString()
    except Exception:  # a user's backbone may hold any operation
        notice("This network does not convert to ONNX, so commands will start Keras, which takes longer.")
    else:
        (folder / onnx_file).write_bytes(content)


def padded_call(function: Callable[[np.ndarray], Any], batch: np.ndarray, size: int) -> Any:
    """Calls with `size` images however few there are, because every new shape would be compiled anew."""
    outputs = function(np.pad(batch, [(0, size - len(batch)), (0, 0), (0, 0), (0, 0)]))
    return keras.tree.map_structure(lambda output: np.asarray(output)[: len(batch)], outputs)
