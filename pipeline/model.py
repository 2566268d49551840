"""A stored model, opened for use."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, TypedDict

import numpy as np

from .. import GrowheadError
from ..configs.commands import Exporting, Predicting, Rejecting
from ..models.heads.linear import Head
from .data.decoding import UnreadableError
from .data.inputs import Images, LabelledPhotos, Location, as_examples, as_sources
from .data.sources import name_of
from .inference import evaluation, explaining
from .inference.classifier import Classifier, read_head
from .inference.explaining import Explanation
from .inference.predictor import Prediction, Predictor
from .networks.runtimes import Runtime, open_runtime
from .store import layout
from .store.manifest import Manifest
from .store.stages import Stage, current_stage


class HistoryEntry(TypedDict):
    """One update that a model holds."""

    id: str
    date: str
    note: str
    photos: dict[str, int]  # by class
    can_undo: bool


def history_of(manifest: Manifest) -> list[HistoryEntry]:
    is_all = len(manifest.updates) == 1 and not manifest.base_classes
    return [
        HistoryEntry(
            id=each.id, date=each.date, note=each.note, photos=each.photos, can_undo=not (each.in_weights or is_all)
        )
        for each in manifest.updates
    ]


def _why_no_unknowns(manifest: Manifest) -> str:
    if manifest.base_classes:
        return "the base model's classes have no statistics"
    if any(update.in_weights for update in manifest.updates):
        return "that needs a frozen backbone, and this one is trained"
    return "its statistics are too few, or are readable only by their owner"


class Model:
    """Made by `growhead.load`. It keeps answering as the version that it opened, and is safe to share among threads."""

    def __init__(self, path: Path, runtimes: Sequence[Runtime] = ()) -> None:
        """`runtimes` are open already, and serve if this version has the same networks."""
        self.stage: Stage = current_stage(path)
        self._known_runtimes = {runtime.network: runtime for runtime in runtimes}
        self._stored_bytes = self.stage.stored_bytes
        self._can_roll_back = len(layout.versions(path)) > 1 and not self.stage.manifest.erases

    @property
    def classes(self) -> list[str]:
        """The class names, in the order of the columns of `probabilities`."""
        return list(self.stage.manifest.classes)

    @property
    def version(self) -> str:
        """The number of the version that it opened."""
        return self.stage.path.name

    @cached_property
    def _head(self) -> Head:
        return read_head(self.stage)

    @cached_property
    def classifier(self) -> Classifier:
        known, self._known_runtimes = self._known_runtimes, {}
        networks = [known.get(each) or open_runtime(self.stage.path, each) for each in self.stage.manifest.networks]
        return Classifier(networks, self._head, self.stage.manifest)

    def probabilities(self, images: Images) -> np.ndarray:
        """The calibrated probability of each class, as a forced choice.

        Args:
            images: What `predict` takes.

        Returns:
            A row for each image, and a column for each of `classes`. A broken file's row is NaN. Each task head is
            normalised alone.

        Example:
            >>> growhead.load("pets").probabilities("new_photos/").shape
            (4, 2)
        """
        scored = Predictor(self.classifier).scores(as_sources(images), Rejecting(unknown=False))
        return np.array([each.probabilities for each in scored]).reshape(-1, len(self.classes))

    def predictions(
        self, images: Images, top_k: int = 1, threshold: float = 0.0, *, unknown: bool = True, unknown_rate: float = 0.0
    ) -> Iterator[Prediction]:
        """`predict`, one answer at a time, in constant memory."""
        asked, rejecting = Predicting(top_k=top_k, threshold=threshold), Rejecting(unknown, unknown_rate)
        return Predictor(self.classifier).predictions(as_sources(images), asked, rejecting)

    def predict(
        self, images: Images, top_k: int = 1, threshold: float = 0.0, *, unknown: bool = True, unknown_rate: float = 0.0
    ) -> list[Prediction]:
        """Labels images.

        Args:
            images: A file, folder, bytes, open file, array or Pillow image; a list of those; or a `tf.data.Dataset`.
            top_k: How many classes to list in each answer's `top`.
            threshold: Answer "unknown" when the best confidence is below this.
            unknown: Answer "unknown" for a photo that is like no class. False forces a choice.
            unknown_rate: A stricter cut: the share of the classes' own photos that may be called unknown.

        Returns:
            One answer for each image or, with task heads, for each image and head. A broken file's has an `error`.

        Example:
            >>> [answer.label for answer in growhead.load("pets").predict("new_photos/")]
            ['cat', 'cat', 'dog', 'dog']
        """
        return list(self.predictions(images, top_k, threshold, unknown=unknown, unknown_rate=unknown_rate))

    def evaluate(
        self,
        photos: LabelledPhotos,
        class_names: Sequence[str] | None = None,
        task: str = "",
        *,
        unknown_rate: float = 0.0,
        photo_dir: Location = "",
    ) -> dict[str, Any]:
        """Measures the model on labelled photos.

        Args:
            photos: What `learn` takes. A class that the model lacks counts as photos that should be unknown.
            class_names: Names for integer labels.
            task: The head to measure; by default the one that has the photos' classes.
            unknown_rate: As for `predict`.
            photo_dir: The folder that holds a CSV file's photos, if it is not the file's own.

        Returns:
            What `growhead evaluate --json` prints: `accuracy`, `per_class`, `confusion`, `rejected` and more.

        Example:
            >>> growhead.load("pets").evaluate("test/")["confusion"]
            {'cat': {'cat': 5}, 'dog': {'dog': 5}}
        """
        examples = as_examples(photos, class_names, "test", str(photo_dir))
        measured = evaluation.measure(
            self.classifier, examples, task, Rejecting(unknown_rate=unknown_rate).unknown_rate
        )
        return evaluation.figures(measured, with_task=bool(self.stage.manifest.task_heads))

    def explain(self, images: Images) -> list[Explanation]:
        """Shows where in each photo the answer comes from.

        Args:
            images: What `predict` takes.

        Returns:
            A heat map for each, as an array and as a picture.

        Example:
            >>> [explanation] = growhead.load("pets").explain("new_photos/cat_0.png")
            >>> explanation.picture.save("why.png")
        """
        explanations = []
        for source in as_sources(images):
            try:
                explanations.append(explaining.explain(self.classifier, source))
            except UnreadableError as error:
                raise GrowheadError(f"Cannot explain {name_of(source) or 'an image'}: {error}.") from None
        return explanations

    def history(self) -> list[HistoryEntry]:
        """What `growhead.history` gives, for this version."""
        return history_of(self.stage.manifest)

    def info(self) -> dict[str, Any]:
        """What `growhead info --json` prints: the classes, their photos, the settings, and what the model can tell."""
        manifest = self.stage.manifest
        tasks = manifest.heads if manifest.task_heads else []
        return {
            "classes": self.classes,
            "photos": manifest.counts,
            "version": self.version,
            "can_roll_back": self._can_roll_back,
            "created": manifest.created,
            "calibrated": not manifest.calibration.caveat,
            "calibration_caveat": manifest.calibration.caveat,
            "detects_unknowns": self._head.detector is not None,
            "unknowns_caveat": "" if self._head.detector else _why_no_unknowns(manifest),
            "tasks": {
                head.name: {"classes": manifest.classes[columns], "multi_label": head.multi_label}
                for head, columns in tasks
            },
            "base_classes": manifest.base_classes,
            "old_images": manifest.settings.method.old_images,
            "networks": [vars(network) for network in manifest.networks],
            "white_level": manifest.pixel_format.white_level or None,
            "stored_bytes": self._stored_bytes,
            "settings": manifest.settings.flags(),
        }

    def export(
        self,
        out: Location,
        format: Literal["auto", "saved_model", "keras", "litert", "onnx"] = "auto",
        overwrite: bool = False,
        *,
        precision: Literal["auto", "float32", "int8"] = "auto",
        unknown: bool = True,
        unknown_rate: float = 0.0,
    ) -> Path:
        """Writes a self-contained model, after checking that it answers as this one does.

        Args:
            out: The file or, for a SavedModel, the folder.
            format: By default it follows from the extension of `out`.
            overwrite: Replace an earlier export.
            precision: int8 makes an ONNX or LiteRT file a quarter of the size of float32.
            unknown: Add the output `unknown`, if the model can tell.
            unknown_rate: As for `predict`.

        Returns:
            The path written.

        Example:
            >>> growhead.load("pets").export("pets.onnx").name
            'pets.onnx'
        """
        from .inference.exports.export import export

        options = Exporting(format=format, precision=precision, overwrite=overwrite)
        return export(self.stage, Path(out).expanduser(), options, Rejecting(unknown, unknown_rate))


def open_model(path: Path, runtimes: Sequence[Runtime] = ()) -> Model:
    """With its networks read, since later updates may prune this version's files."""
    model = Model(path, runtimes)
    try:
        _ = model.classifier
    except FileNotFoundError:
        if model.stage.path.exists():
            raise
        return open_model(path, runtimes)  # a writer has just replaced it
    return model


def load(model: Location) -> Model:
    """Opens a model, and checks that its files are whole.

    Args:
        model: A model's folder, a run's folder or one stage.

    Returns:
        Its current version.

    Example:
        >>> growhead.load("pets").classes
        ['cat', 'dog']
    """
    return open_model(Path(model).expanduser())
