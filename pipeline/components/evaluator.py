"""The fourth component: measures a candidate, on a benchmark's tasks or on a user's test photos."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ... import GrowheadError, metrics
from ...metrics.calibration import best_temperature, overconfidence_curve
from ..artifacts.stages import Stage
from ..console import listing, notice
from ..data.datasets import Dataset
from ..data.examples import Examples
from ..data.names import look_alikes
from .types import Candidate, HeldOut

CKA_LAYERS = ("linear", "penultimate", "L-2", "L-3", "L-4")
CKA_IMAGES = 1000


def calibrate(held_out: HeldOut | None, earlier: Sequence[float]) -> tuple[float, list[float]]:
    """The temperature, and the evidence for it: that of earlier updates plus this one's."""
    if held_out is None:
        return 1.0, []
    curve = overconfidence_curve(held_out.scores, held_out.labels) + (np.array(earlier) if earlier else 0)
    return best_temperature(curve), curve.tolist()


def accuracy_by_name(scores: np.ndarray, labels: np.ndarray, classes: Sequence[str]) -> dict[str, float]:
    return {classes[label]: value for label, value in metrics.per_class_accuracy(scores, labels).items()}


def known_photos(data: Examples, classes: Sequence[str], image_size: int) -> Examples:
    """The readable photos of the model's classes, labelled as the model does."""
    aliases = look_alikes(data.class_names, classes)
    if strangers := [name for name in data.present_classes() if aliases.get(name, name) not in classes]:
        notice(f"Left out {listing(strangers)}: not among the model's classes.")
    known = data.relabel(classes, aliases).readable(image_size)
    if not len(known):
        raise GrowheadError(f"The test photos hold no readable image of the model's classes ({listing(classes)}).")
    return known


class TaskEvaluator:
    """One row of a benchmark's matrices per stage, and the paper's analyses."""

    def __init__(self, dataset: Dataset, tasks: Sequence[Sequence[str]], image_size: int) -> None:
        self._tasks, self._image_size, self._digest = tasks, image_size, dataset.digest
        self._test = dataset.test.relabel([name for task in tasks for name in task])
        self._by_task: list[Examples] = []
        self._first_activations: list[np.ndarray] = []

    def _tests(self, count: int) -> list[Examples]:
        for index in range(len(self._by_task), count):
            own = self._test.relabel(self._tasks[index]).relabel(self._test.class_names)
            self._by_task.append(own.readable(self._image_size))
            if not len(self._by_task[-1]):
                raise GrowheadError(f"Task {index + 1} has no readable test image.")
        return self._by_task[:count]

    def _cka(self, candidate: Candidate, first: Stage | None) -> dict[str, float]:
        """Against the first model, on the first task's test images. `linear` is that task's logits."""
        if candidate.activations is None:
            return {}
        test = self._tests(1)[0]
        sample = test.select(np.argsort(test.ranks(0), kind="stable")[:CKA_IMAGES])
        now = candidate.activations(sample, None)
        if not self._first_activations:
            self._first_activations = candidate.activations(sample, first) if first else now
        classes = len(self._tasks[0])
        pairs = zip(CKA_LAYERS, self._first_activations, now)
        return {
            name: metrics.linear_cka(*(a[:, :classes] if name == "linear" else a for a in pair))
            for name, *pair in pairs
        }

    def __call__(self, candidate: Candidate, number: int, first: Stage | None) -> dict[str, Any]:
        tests, sizes = self._tests(number), [len(task) for task in self._tasks[:number]]
        scores = np.concatenate([candidate.scores(test) for test in tests])
        labels = np.concatenate([test.labels for test in tests])
        return {
            "accuracy": float(np.mean(scores.argmax(1) == labels)),
            "global_accuracy": metrics.global_accuracy(scores, labels, sizes),
            "local_accuracy": metrics.local_accuracy(scores, labels, sizes),
            "task_confusion": metrics.task_confusion(scores, labels, sizes).tolist(),
            "cka": self._cka(candidate, first),
            "dataset_digest": self._digest,
        }
