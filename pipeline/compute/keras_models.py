"""Making, saving and loading the Keras models that stages hold."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np

from ... import GrowheadError
from ...configs import registry
from ...configs.settings import Settings
from ...models import backbones, graph
from ...models.head import body_of
from ..artifacts import layout
from ..artifacts.stages import Stage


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
        return keras.saving.load_model(path, compile=False, safe_mode=True)
    except (ValueError, TypeError, OSError) as error:
        raise GrowheadError(
            f"Cannot load {path}: {str(error).strip().splitlines()[0][:300]}\n"
            "A model with custom layers needs them registered first: pass their file as --plugin."
        ) from error


def save_frozen(model: keras.Model, path: Path) -> None:
    model.trainable = False  # a Keras teacher would otherwise train, even with training=False
    model.save(path)


def users_backbone(spec: str, image_size: int) -> keras.Model | None:
    if spec in registry.BACKBONES:
        return graph.copy(registry.BACKBONES[spec](image_size))
    return load_keras(Path(spec)) if spec.endswith((".keras", ".h5")) else None


def native_size(spec: str) -> int:
    model = users_backbone(spec, 224)
    return (model.inputs[0].shape[1] if getattr(model, "inputs", None) else None) or 224  # type: ignore[union-attr]


def load_backbone(settings: Settings) -> tuple[keras.Model, backbones.Scaling]:
    spec, size = settings.backbone, settings.image_size
    with seeded(settings.seed):
        if spec in backbones.FROM_SCRATCH:
            model, scaling = backbones.FROM_SCRATCH[spec](size), backbones.SCALINGS["cifar"]
        elif (model := users_backbone(spec, size)) is not None:
            scaling = backbones.SCALINGS["none"]
        else:
            from ...models.presets import load_preset  # KerasHub takes a second to import

            model, scaling = load_preset(spec, size)
    return model, backbones.SCALINGS.get(settings.normalization, scaling)


def frozen_layers(classifier: keras.Model) -> list[int]:
    return [index for index, layer in enumerate(graph.walk(body_of(classifier))) if not layer.trainable]


def load_student(stage: Stage) -> keras.Model:
    """A stage's teacher, trainable again wherever its backbone first was."""
    classifier = load_keras(stage.path / layout.CLASSIFIER)
    classifier.trainable = True
    for index, layer in enumerate(graph.walk(body_of(classifier))):
        layer.trainable = index not in stage.manifest.frozen_layers
    return classifier


def predict(model: keras.Model, batch: np.ndarray, batch_size: int) -> list[np.ndarray]:
    """Each output. A short batch is padded, because every new shape would be compiled anew."""
    padded = np.pad(batch, [(0, batch_size - len(batch)), (0, 0), (0, 0), (0, 0)])
    return [output[: len(batch)] for output in keras.tree.flatten(model.predict_on_batch(padded.astype("float32")))]
