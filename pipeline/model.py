"""A stored model, opened for use."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from .. import GrowheadError, metrics
from ..configs.commands import Exporting, Predicting
from .artifacts import layout
from .artifacts.stages import Stage, current_stage
from .components.evaluator import accuracy_by_name, known_photos
from .components.scoring import open_scorer
from .components.types import Scorer, Workspace
from .console import progress
from .data.examples import Examples, Source, read_files
from .data.inputs import as_examples, as_sources

UNKNOWN = "unknown"
CHUNK = 64


@dataclass(frozen=True)
class Prediction:
    path: str | None  # None for an array
    label: str  # "unknown" when the confidence is below the threshold
    confidence: float
    top: list[tuple[str, float]]  # the best classes and their confidences


class Model:
    """Made by `growhead.load`. It keeps answering as the version that it opened."""

    def __init__(self, stage: Stage, versions: int) -> None:
        self._stage, self._manifest, self._versions = stage, stage.manifest, versions

    @property
    def classes(self) -> list[str]:
        return list(self._manifest.classes)

    @cached_property
    def _scores(self) -> Scorer:
        return open_scorer(self._stage, Workspace())

    def _probabilities(self, examples: Examples) -> np.ndarray:
        return metrics.softmax(self._scores(examples).astype(np.float64) / self._manifest.temperature)

    def _stream(self, sources: Sequence[Source]) -> Iterator[tuple[Source, np.ndarray]]:
        paths = [source for source in sources if isinstance(source, Path)]
        decoded = (pixels for chunk in read_files(paths, self._manifest.settings.image_size) for pixels in chunk)
        with progress("Predicting", len(sources), " images") as bar:
            for start in range(0, len(sources), CHUNK):
                chunk = [(s, next(decoded) if isinstance(s, Path) else s) for s in sources[start : start + CHUNK]]
                if readable := {index: pixels for index, (_, pixels) in enumerate(chunk) if pixels is not None}:
                    examples = Examples(list(readable.values()), np.zeros(len(readable), int), [""])
                    yield from zip((chunk[index][0] for index in readable), self._probabilities(examples))
                bar.update(len(chunk))

    def probabilities(self, images: Any) -> np.ndarray:
        """A row for each readable image, with a column for each of `classes`."""
        return np.array([row for _, row in self._stream(as_sources(images))]).reshape(-1, len(self.classes))

    def predictions(self, images: Any, top_k: int = 1, threshold: float = 0.0) -> Iterator[Prediction]:
        """`predict`, one answer at a time, in constant memory."""
        Predicting(top_k=top_k, threshold=threshold)
        classes = self.classes
        if threshold and UNKNOWN in classes:
            raise GrowheadError(f"A threshold answers {UNKNOWN!r}, which is also a class here. Rename the class.")
        for source, row in self._stream(as_sources(images)):
            top = [(classes[index], float(row[index])) for index in np.argsort(-row, kind="stable")[:top_k]]
            label, confidence = top[0]
            path = str(source) if isinstance(source, Path) else None
            yield Prediction(path, label if confidence >= threshold else UNKNOWN, confidence, top)

    def predict(self, images: Any, top_k: int = 1, threshold: float = 0.0) -> list[Prediction]:
        """Takes files, folders, arrays or a `tf.data.Dataset`. Broken files are named and skipped."""
        return list(self.predictions(images, top_k, threshold))

    def evaluate(self, photos: Any, class_names: Sequence[str] | None = None) -> dict[str, Any]:
        """Takes what `learn` does. Classes that the model lacks are named and left out."""
        data = as_examples(photos, class_names)
        known = known_photos(data, self.classes, self._manifest.settings.image_size)
        probabilities = self._probabilities(known)
        correct = probabilities.argmax(1) == known.labels
        return {
            "accuracy": float(correct.mean()),
            "per_class": accuracy_by_name(probabilities, known.labels, self.classes),
            "expected_calibration_error": metrics.expected_calibration_error(probabilities.max(1), correct),
            "images": len(known),
            "left_out": len(data) - len(known),
        }

    def info(self) -> dict[str, Any]:
        manifest = self._manifest
        return {
            "classes": self.classes,
            "photos": dict(zip(manifest.classes, manifest.counts)),
            "version": self._stage.path.name,
            "can_roll_back": self._versions > 1,
            "created": manifest.created,
            "calibrated": bool(manifest.calibration),
            "stored_bytes": self._stage.stored_bytes,
            "settings": asdict(manifest.settings),
        }

    def export(self, out: str | os.PathLike[str], format: str = "auto", overwrite: bool = False) -> Path:
        """Writes a self-contained model, after checking that it answers as this one does."""
        from .exports.export import export

        return export(self._stage, self.probabilities, Path(out).expanduser(), Exporting(format, overwrite))


def open_lazily(model: str | os.PathLike[str]) -> Model:
    """For a command that may not need the network at all."""
    path = Path(model).expanduser()
    return Model(current_stage(path), len(layout.history(path)))


def load(model: str | os.PathLike[str]) -> Model:
    """Opens a model's folder, a run's folder or one stage."""
    opened = open_lazily(model)
    opened._scores  # noqa: B018  (read now, since later updates may prune this version's files)
    return opened
