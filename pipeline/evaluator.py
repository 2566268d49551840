"""Measuring a candidate on test photos: beside its parent, or task by task for a benchmark."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from .. import metrics
from .data.examples import Examples
from .inference.classifier import Classifier
from .inference.measuring import answer
from .learners.protocol import Candidate
from .networks.features import FeatureCache
from .store.stages import Stage

CKA_LAYERS = ("linear", "penultimate", "L-2", "L-3", "L-4")
CKA_IMAGES = 1000


@dataclass(frozen=True)
class TestSet:
    examples: Examples  # read, and labelled as the candidate does
    # Only in a benchmark:
    task_sizes: Sequence[int] = ()
    first_stage: Stage | None = None
    digest: str = ""


@dataclass(frozen=True)
class Evaluation:
    before: dict[str, float] = field(default_factory=dict)  # the parent's accuracy, by class
    after: dict[str, float] = field(default_factory=dict)
    photos: dict[str, int] = field(default_factory=dict)
    benchmark: dict[str, Any] = field(default_factory=dict)  # one row of its matrices, and the paper's analyses


def _cka(candidate: Candidate, test: TestSet) -> dict[str, float]:
    """Against the first model, on the first task's test images. `linear` is that task's logits."""
    if candidate.activations is None:
        return {}
    first_classes = test.task_sizes[0]
    sample = test.examples.where(test.examples.labels < first_classes).sample(CKA_IMAGES)
    now = candidate.activations(sample, None)
    first = candidate.activations(sample, test.first_stage) if test.first_stage else now
    pairs = [(first[0][:, :first_classes], now[0][:, :first_classes]), *zip(first[1:], now[1:])]
    return {name: metrics.linear_cka(*pair) for name, pair in zip(CKA_LAYERS, pairs)}


def _benchmark_row(candidate: Candidate, test: TestSet, cache: FeatureCache) -> dict[str, Any]:
    classifier, sizes = candidate.classifier, test.task_sizes
    is_newest = test.examples.labels >= sum(sizes[:-1])
    newest = test.examples.where(is_newest)
    classifier.on_examples(newest.select([0]))  # so that compiling is not timed
    parts = [answer(classifier, test.examples.where(~is_newest), cache, sizes)]
    began = time.monotonic()
    parts.append(answer(classifier, newest, cache, sizes))  # whose features no earlier task has left in the cache
    seconds = time.monotonic() - began
    labels = np.concatenate([part.examples.labels for part in parts])
    best = np.concatenate([part.best for part in parts])
    best_in_task = np.concatenate([part.best_in_task for part in parts])
    return {
        "accuracy": float(np.mean(best == labels)),
        "global_accuracy": metrics.global_accuracy(best, labels, sizes),
        "local_accuracy": metrics.global_accuracy(best_in_task, labels, sizes),
        "task_confusion": metrics.task_confusion(best, labels, sizes).tolist(),
        "predict_seconds_per_image": seconds / len(newest),
        "cka": _cka(candidate, test),
        "dataset_digest": test.digest,
    }


def evaluate(candidate: Candidate, parent: Stage | None, test: TestSet | None, cache: FeatureCache) -> Evaluation:
    if test is None:
        return Evaluation()
    if test.task_sizes:
        return Evaluation(benchmark=_benchmark_row(candidate, test, cache))
    after = answer(candidate.classifier, test.examples, cache).by_class()
    before = {}
    if parent and (old := test.examples.relabel(parent.manifest.classes)).counts().any():
        before = answer(Classifier.open(parent), old, cache).by_class()
    return Evaluation(before, after, dict(zip(test.examples.class_names, test.examples.counts().tolist())))
