"""Answers for images. It is safe in threads, gives a result for every input, and prints nothing."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ... import GrowheadError
from ...configs.commands import Predicting, Rejecting
from ..data.decoding import UnreadableError
from ..data.names import unqualified
from ..data.pixel_range import RangeError
from ..data.sources import Source, ahead, name_of, pixels_of
from ..store.manifest import TaskHead
from .classifier import Classifier

UNKNOWN, UNREADABLE = "unknown", "unreadable"


@dataclass(frozen=True)
class Prediction:
    """One head's answer for one image."""

    path: str | None  # None for an array or bytes
    label: str  # "unknown" for a photo like no class, or below the threshold; "unreadable" with `error`
    confidence: float  # 0 for a photo like no class
    top: list[tuple[str, float]]  # the best classes and their confidences; of a multi-label head, all that pass
    task: str | None = None  # the head that answers, if the model has one for each task
    unknown: bool = False  # tells the answer "unknown" from a class of that name
    error: str | None = None  # why the image cannot be read

    def as_json(self) -> dict[str, object]:
        given = {name: value for name, value in vars(self).items() if value is not None}
        return given | {"top": [{"label": label, "confidence": confidence} for label, confidence in self.top]}


class Scored(NamedTuple):
    name: str | None
    probabilities: np.ndarray  # NaN with an error
    like_no_class: bool = False
    error: str | None = None


@dataclass(frozen=True)
class Predictor:
    classifier: Classifier

    def _read(self, source: Source) -> tuple[Source, list[np.ndarray] | UnreadableError]:
        try:
            pixel_format = self.classifier.manifest.pixel_format
            return source, [pixels_of(source, size, pixel_format) for size in self.classifier.image_sizes]
        except UnreadableError as error:
            return source, error

    def _score(
        self, chunk: list[tuple[Source, list[np.ndarray] | UnreadableError]], rejecting: Rejecting
    ) -> Iterator[Scored]:
        readable = [pixels for _, pixels in chunk if isinstance(pixels, list)]
        if readable:
            outputs = self.classifier.on_pixels([np.stack(at_size) for at_size in zip(*readable)])
            unknown = self.classifier.is_unknown(outputs, rejecting.unknown_rate) & rejecting.unknown
            rows = zip(outputs.probabilities.astype(np.float64), unknown.tolist())
        for source, pixels in chunk:
            if isinstance(pixels, RangeError) and isinstance(source, np.ndarray):  # a mistake in the program
                raise GrowheadError(f"Cannot use an image: {pixels}.")
            if isinstance(pixels, list):
                yield Scored(name_of(source), *next(rows))
            else:
                yield Scored(name_of(source), np.full(len(self.classifier.manifest.classes), np.nan), error=str(pixels))

    def scores(self, sources: Iterable[Source], rejecting: Rejecting) -> Iterator[Scored]:
        if rejecting.unknown_rate and self.classifier.head.detector is None:
            raise GrowheadError(
                "--unknown_rate has no effect: this model cannot tell unknown photos. See `growhead info`."
            )
        if isinstance(sources, list) and len(sources) == 1:  # spares a server's request the threads
            yield from self._score([self._read(sources[0])], rejecting)
            return
        for chunk in ahead(self._read, sources, self.classifier.batch_size):
            yield from self._score(chunk, rejecting)

    def _answer(self, scored: Scored, head: TaskHead, columns: slice, asked: Predicting) -> Prediction:
        manifest = self.classifier.manifest
        task = head.name if manifest.task_heads else None
        if scored.error:
            return Prediction(scored.name, UNREADABLE, 0.0, [], task, error=scored.error)
        probabilities, names = scored.probabilities[columns], manifest.classes[columns]
        threshold, count = asked.threshold, asked.top_k
        if head.multi_label:
            threshold = threshold or 0.5
            count = max(count, int(np.sum(probabilities >= threshold)))
        best = np.argsort(-probabilities, kind="stable")[:count]
        top = [(unqualified(names[index], head.name), float(probabilities[index])) for index in best]
        label, confidence = top[0]
        if scored.like_no_class:
            return Prediction(scored.name, UNKNOWN, 0.0, top, task, unknown=True)
        if confidence < threshold:
            return Prediction(scored.name, UNKNOWN, confidence, top, task, unknown=True)
        return Prediction(scored.name, label, confidence, top, task)

    def predictions(self, sources: Iterable[Source], asked: Predicting, rejecting: Rejecting) -> Iterator[Prediction]:
        """One for each image and task head."""
        heads = self.classifier.manifest.heads
        for scored in self.scores(sources, rejecting):
            for head, columns in heads:
                yield self._answer(scored, head, columns, asked)
