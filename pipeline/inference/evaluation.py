"""`evaluate`: a model's figures on labelled photos, some of which may be of no class."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ... import GrowheadError, metrics
from ...configs.options import suggest
from ..console import listing, notice
from ..data import matching
from ..data.examples import Examples
from ..networks.features import FeatureCache
from ..store.manifest import Manifest, TaskHead
from .classifier import Classifier
from .measuring import Answers, answer


@dataclass(frozen=True)
class Measured:
    head: TaskHead
    known: Answers
    foreign: Answers  # for the folders that are no class
    listed: int  # photos, readable or not
    detects_unknowns: bool


def _head_to_measure(manifest: Manifest, known: Examples, task: str) -> tuple[TaskHead, slice]:
    heads = {head.name: (head, columns) for head, columns in manifest.heads}
    matches = {name: np.count_nonzero(known.counts()[columns]) for name, (_, columns) in heads.items()}
    if task and task not in heads:
        raise GrowheadError(f"--task: the model's heads are {listing(heads)}.{suggest(task, heads)}")
    if task and not matches[task]:
        raise GrowheadError(f"The photos have none of the classes of {task!r}.")
    return heads[task or max(matches, key=matches.__getitem__)]


def measure(
    classifier: Classifier,
    photos: Examples,
    task: str = "",
    unknown_rate: float = 0.0,
    cache: FeatureCache | None = None,
) -> Measured:
    manifest, detects_unknowns = classifier.manifest, classifier.head.detector is not None
    if unknown_rate and not detects_unknowns:
        raise GrowheadError("--unknown_rate has no effect: this model cannot tell unknown photos. See `growhead info`.")
    known, strangers = matching.split_by_model(photos, manifest, task)
    head, columns = _head_to_measure(manifest, known, task)
    known = known.relabel(manifest.classes[columns]).relabel(manifest.classes)
    if head.multi_label and not known.multi_label:
        known = replace(known, targets=known.labels[:, None] == np.arange(len(manifest.classes)))
    if len(strangers):
        role = "counted as photos that should be unknown" if detects_unknowns else "left out"
        notice(f"Not among the model's classes, and {role}: {listing(strangers.class_names)}.")
    foreign = replace(strangers, labels=np.zeros(len(strangers), int), class_names=manifest.classes)
    measured = Measured(
        head=head,
        known=answer(classifier, known, cache, unknown_rate=unknown_rate),
        foreign=answer(classifier, foreign if detects_unknowns else foreign.select([]), unknown_rate=unknown_rate),
        listed=len(photos),
        detects_unknowns=detects_unknowns,
    )
    if not measured.known.examples.counts().any() and not len(measured.foreign.examples):
        raise matching.no_test_photos(manifest)
    return measured


def _share(mask: np.ndarray) -> float | None:
    return float(mask.mean()) if len(mask) else None


def figures(measured: Measured, with_task: bool) -> dict[str, Any]:
    known, images = measured.known, len(measured.known.examples)
    common = {"per_class": known.by_class(), "images": images, "left_out": measured.listed - images}
    if with_task:
        common["task"] = measured.head.name
    if measured.head.multi_label:
        return {"mean_average_precision": float(np.mean(list(known.by_class().values()))), **common}
    error = metrics.expected_calibration_error(known.confidence, known.correct) if images else None
    return {
        "accuracy": _share(known.correct),
        "expected_calibration_error": error,
        **common,
        "confusion": known.confusion(),
        "rejected": _share(known.unknown) if measured.detects_unknowns else None,
        "foreign_images": len(measured.foreign.examples),
        "foreign_rejected": _share(measured.foreign.unknown),
    }
