"""Turns a trained network into a stage's files: the frozen teacher and, for EWC, its Fisher."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..artifacts import layout
from ..artifacts.files import write_arrays
from ..artifacts.stages import Stage
from ..compute import keras_models
from ..compute.devices import hardware
from ..compute.network import Outputs, Weights, read_weights
from ..compute.startup import silenced
from ..data.examples import Examples
from .trainer import Trained
from .types import Candidate, HeldOut, Task


def _write_fisher(trained: Trained, task: Task, examples: Examples, folder: Path) -> None:
    """Added to the parent's, so that the first task stays protected after the second."""
    settings = task.settings
    order = np.random.default_rng([settings.seed, task.number]).permutation(len(examples))
    sample = examples.select(order[: settings.fisher_examples])
    images, labels = sample.pixels(settings.image_size), sample.labels.astype(np.int32)
    fisher = trained.engine.fisher(trained.weights, trained.lesson, images, labels)
    total = [new + old for new, old in zip(fisher, trained.lesson.fisher)]
    total[-2:] = [array[..., : len(task.classes)] for array in total[-2:]]
    write_arrays(folder / layout.FISHER, {str(index): array for index, array in enumerate(total)})


def consolidate(
    trained: Trained, task: Task, examples: Examples, held: Examples | None, folder: Path, saved_model: bool
) -> Candidate:
    if "ewc" in task.settings.terms:
        _write_fisher(trained, task, examples, folder)
    frozen = keras_models.frozen_layers(trained.classifier)
    keras_models.save_frozen(trained.classifier, folder / layout.CLASSIFIER)
    if saved_model and hardware().backend == "tensorflow":
        with silenced():
            trained.classifier.export(str(folder / layout.TEACHER), verbose=False)
    size, classes = task.settings.image_size, len(task.classes)
    batch_size = int(np.clip(2**18 // size**2, 8, 256))

    def infer(images: Examples, weights: Weights) -> Iterator[Outputs]:
        return trained.engine.infer(weights, images.batches(size, batch_size), batch_size)

    def scores(images: Examples) -> np.ndarray:
        return np.concatenate([outputs.logits[:, :classes] for outputs in infer(images, trained.weights)])

    def activations(images: Examples, stage: Stage | None) -> list[np.ndarray]:
        capacity = len(trained.lesson.old)
        weights = read_weights(keras_models.load_student(stage), capacity) if stage else trained.weights
        batches = [[outputs.logits, *outputs.depths] for outputs in infer(images, weights)]
        return [np.concatenate(depth) for depth in zip(*batches)]

    held_out = HeldOut(scores(held), held.labels) if held else None
    return Candidate(scores, held_out, trained.record, frozen, activations)
