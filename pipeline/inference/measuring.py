"""A classifier's answers on labelled photos, and the figures that follow from them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ... import metrics
from ..console import progress
from ..data import reading
from ..data.examples import Examples
from ..networks.features import FeatureCache
from .classifier import Classifier

CHUNK = 256  # images whose pixels and scores are in memory at once


@dataclass(frozen=True)
class Answers:
    """One for each photo that could be read. They are a forced choice."""

    examples: Examples
    best: np.ndarray  # among all classes or, with task heads, within the photo's own
    best_in_task: np.ndarray
    confidence: np.ndarray
    unknown: np.ndarray
    logits: np.ndarray  # kept only for multi-label photos

    @property
    def correct(self) -> np.ndarray:
        return self.best == self.examples.labels

    def by_class(self) -> dict[str, float]:
        """Accuracy; for multi-label photos, average precision."""
        names, targets = self.examples.class_names, self.examples.targets
        if targets is None:
            accuracies = metrics.per_class_accuracy(self.best, self.examples.labels)
            return {names[label]: accuracy for label, accuracy in accuracies.items()}
        labels = np.flatnonzero(targets.any(0)).tolist()
        return {names[label]: metrics.average_precision(self.logits[:, label], targets[:, label]) for label in labels}

    def confusion(self) -> dict[str, dict[str, int]]:
        """Counts by true class and then by answer. Pairs that never occur are left out."""
        names = self.examples.class_names
        pairs, counts = np.unique(np.column_stack([self.examples.labels, self.best]), axis=0, return_counts=True)
        matrix: dict[str, dict[str, int]] = {}
        for (label, answer), count in zip(pairs.tolist(), counts.tolist()):
            matrix.setdefault(names[label], {})[names[answer]] = count
        return matrix


def answer(
    classifier: Classifier,
    examples: Examples,
    cache: FeatureCache | None = None,
    task_sizes: Sequence[int] = (),
    unknown_rate: float = 0.0,
) -> Answers:
    """`examples` are labelled as the classifier does. `task_sizes` divide its classes, by default into its heads."""
    manifest = classifier.manifest
    sizes = task_sizes or [head.size for head, _ in manifest.heads]
    kept: list[np.ndarray] = [np.zeros(0, int)]
    parts = [[np.zeros(0, int), np.zeros(0, int), np.zeros(0), np.zeros(0, bool), np.zeros((0, 0))]]
    with progress("Evaluating", len(examples), " images") as bar:
        for start, listed in zip(range(0, len(examples), CHUNK), examples.chunks(CHUNK)):
            chunk, readable = reading.read_with_mask(listed, classifier.image_sizes[0], manifest.pixel_format)
            if len(chunk):
                outputs = classifier.on_examples(chunk, cache)
                best_in_task = metrics.within_task(outputs.logits, chunk.labels, sizes).argmax(1)
                best = best_in_task if manifest.task_heads else outputs.logits.argmax(1)
                confidence = outputs.probabilities[np.arange(len(chunk)), best]
                logits = outputs.logits if chunk.multi_label else np.zeros((len(chunk), 0))
                parts.append([best, best_in_task, confidence, classifier.is_unknown(outputs, unknown_rate), logits])
                kept.append(start + np.flatnonzero(readable))
            bar.update(len(listed))
    columns = [np.concatenate(column) for column in zip(*(parts[1:] or parts))]
    return Answers(replace(examples.select(np.concatenate(kept)), pixel_format=manifest.pixel_format), *columns)
