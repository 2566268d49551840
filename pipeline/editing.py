"""Changing a model without photos: renaming and removing classes, and stepping back."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np

from .. import GrowheadError
from ..configs.options import suggest
from .artifacts import layout
from .artifacts.files import digest_of, discard, locked, read_arrays, write_arrays
from .artifacts.stages import Stage, current_stage
from .components import consolidator, pusher
from .data.names import tidy

Location = str | os.PathLike[str]


@contextmanager
def _editing(model: Location) -> Iterator[Path]:
    path = Path(model).expanduser()
    if not layout.history(path):
        current_stage(path)  # says why there is no model
    pusher.require_updatable(path)
    with locked(path):
        yield path
        pusher.prune(path)


def _index(stage: Stage, name: str) -> int:
    classes = stage.manifest.classes
    if tidy(name) not in classes:
        raise GrowheadError(f"The model has no class {name!r}.{suggest(name, classes)}")
    return classes.index(tidy(name))


def rename(model: Location, old: str, new: str) -> list[str]:
    """Makes a version in which a class has another name. Returns its classes."""
    with _editing(model) as path:
        stage = current_stage(path)
        classes = list(stage.manifest.classes)
        if tidy(new) in classes:
            raise GrowheadError(f"The model already has a class {new!r}.")
        classes[_index(stage, old)] = tidy(new)
        with pusher.drafting(layout.next_version(path)) as folder:
            shutil.copytree(stage.path, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns(layout.MANIFEST))
            pusher.write_manifest(folder, replace(stage.manifest, classes=classes, evaluation={}))
    return classes


def _keep_analytic(stage: Stage, kept: np.ndarray, folder: Path) -> None:
    stage.carry(folder, layout.EXTRACTOR, layout.FAST_EXTRACTOR)
    encoder, statistics = consolidator.read_head(stage)
    consolidator.write_head(folder, consolidator.head_for(stage.manifest.settings), encoder, statistics.keeping(kept))


def _keep_trained(stage: Stage, kept: np.ndarray, folder: Path) -> None:
    from .compute import keras_models

    # isort: split
    from ..models import head

    classifier = keras_models.load_keras(stage.path / layout.CLASSIFIER)
    kernel, bias = head.head_matrix(classifier)
    keras_models.save_frozen(head.with_head(classifier, [(kernel[:, kept], bias[kept])]), folder / layout.CLASSIFIER)
    if (stage.path / layout.FISHER).exists():
        fisher = read_arrays(stage.path / layout.FISHER)
        write_arrays(folder / layout.FISHER, fisher | {key: fisher[key][..., kept] for key in list(fisher)[-2:]})


def remove(model: Location, *names: str) -> list[str]:
    """Makes a version without these classes. Returns its classes."""
    with _editing(model) as path:
        stage = current_stage(path)
        before = stage.manifest
        kept = np.setdiff1d(np.arange(len(before.classes)), [_index(stage, name) for name in names]).astype(int)
        if not 0 < len(kept) < len(before.classes):
            raise GrowheadError("Name at least one class to remove, and leave at least one.")
        lists = {name: [getattr(before, name)[i] for i in kept] for name in ("classes", "counts", "batches")}
        after = replace(before, fingerprint=digest_of([before.fingerprint, kept.tolist()]), evaluation={}, **lists)  # type: ignore[arg-type]
        with pusher.drafting(layout.next_version(path)) as folder:
            (_keep_analytic if before.settings.analytic else _keep_trained)(stage, kept, folder)
            pusher.write_manifest(folder, after)
    return after.classes


def rollback(model: Location) -> list[str]:
    """Deletes the current version, once the one before has proved whole. Returns that one's classes."""
    with _editing(model) as path:
        history = layout.history(path)
        if len(history) < 2:
            raise GrowheadError(f"{path} has no earlier version. A model keeps one step back.")
        previous = Stage.open(history[-2])
        discard(history[-1])
    return previous.manifest.classes
