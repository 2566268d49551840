"""A task's student, and the inputs of its training step."""

from typing import Any, NamedTuple

import keras
import numpy as np

from ...models import branches, graph, head
from ...models.backbones.body import build_body
from ...models.heads import logistic
from ..data.examples import Examples
from ..networks import keras_files, origins
from ..store import layout
from ..store.stages import Stage
from ..task import Task
from .inputs import TaskInputs
from .network import Weights, for_head

WARM_UP_DECAY = 0.1  # for each image, on features of unit length


class Student(NamedTuple):
    classifier: keras.Model
    taps: tuple[str, ...] | None  # that a new backbone declares


def frozen_layers(classifier: keras.Model) -> list[int]:
    return [index for index, layer in enumerate(graph.walk(head.body_of(classifier))) if not layer.trainable]


def load_trainable(stage: Stage) -> keras.Model:
    """A stage's teacher, trainable again wherever its backbone first was."""
    classifier = keras_files.load_keras(stage.path / layout.CLASSIFIER)
    classifier.trainable = True
    for index, layer in enumerate(graph.walk(head.body_of(classifier))):
        layer.trainable = index not in stage.manifest.frozen_layers
    return classifier


def grows_body(task: Task) -> bool:
    retention = task.settings.retention
    return bool(
        task.parent and ("duplicate" in task.settings.method or retention.branch_layer or retention.added_nodes)
    )


def build_student(task: Task) -> Student:
    """The parent's network with outputs for the new classes. A new task head has zeros for features not its own."""
    settings, known = task.settings, len(task.before.classes)
    taps = readable = None
    with keras_files.seeded(settings.seed, task.number):
        if task.parent:
            model = load_trainable(task.parent)
            model = head.with_head(model, [head.head_matrix(model)])  # or a stage would cost more with every task
        else:
            backbone = origins.load_backbone(settings)
            model, taps = build_body(backbone, settings.network.image_size), backbone.taps
        if grows_body(task):
            model, readable = branches.widen(
                model,
                task.number,
                duplicate="duplicate" in settings.method,
                branch_layer=settings.retention.branch_layer,
                added_nodes=settings.retention.added_nodes,
            )
    if len(task.classes) > known:
        model = head.add_outputs(model, len(task.classes) - known, (settings.seed, task.number))
    if readable is not None:
        kernel, bias = head.head_matrix(model)
        kernel[~readable, known:] = 0
        head.assign_head(model, kernel, bias)
    return Student(model, taps)


def warmed_up(start: Weights, features: np.ndarray, examples: Examples, size: int) -> Weights:
    """LwF's warm-up: the new head, the last `size` classes, fitted to convergence with all else frozen."""
    kernel, bias = (array.copy() for array in start.head)
    columns = np.arange(len(examples.class_names))[-size:]
    readable = np.flatnonzero(kernel[:, columns[0]])
    if examples.targets is None:
        own = examples.labels >= columns[0]
        x, targets = features[own][:, readable], examples.labels[own, None] == columns
    else:
        x, targets = features[:, readable], examples.targets[:, columns]
    mean = x.mean(0)
    scale = np.sqrt(np.square(x - mean).sum(1).mean()) + 1e-12
    standardised = np.column_stack([(x - mean) / scale, np.ones(len(x))])
    fitted = logistic.fit(standardised, targets, np.ones(len(x)), WARM_UP_DECAY, multi_label=examples.multi_label)
    kernel[np.ix_(readable, columns)] = fitted[:-1] / scale
    bias[columns] = fitted[-1] - mean @ fitted[:-1] / scale
    return start._replace(trainable=[*start.body, kernel, bias])


def _rates(task: Task, start: Weights, old: np.ndarray) -> list[np.ndarray]:
    """An old task head that no loss speaks for stays still, and no head comes to read features that are not its own."""
    method, shared_rate = task.settings.method, task.settings.retention.shared_rate
    if shared_rate == 1 and not task.heads:
        return []
    old_heads_rest = task.heads and "predkd" not in method.terms and not method.rereads_old_images
    moving = ~old if old_heads_rest else np.ones_like(old)
    kernel, _ = start.head
    rates = for_head(len(start.trainable), shared_rate if task.parent else 1, (kernel != 0) * moving, moving)
    return [np.asarray(rate, np.float32) for rate in rates]


def _head_masks(task: Task, capacity: int, head_capacity: int) -> Any:
    if not task.heads:
        return ()  # not an empty array, which would crash TensorFlow's broadcast to other workers
    masks = np.zeros((max(head_capacity, len(task.heads)), capacity), np.float32)
    ends = np.cumsum([own.size for own in task.heads])
    for mask, own, end in zip(masks, task.heads, ends):
        mask[end - own.size : end] = not own.multi_label
    return masks


def task_inputs(task: Task, start: Weights, term_state: dict[str, Any], head_capacity: int) -> TaskInputs:
    """Before training the student is its teacher, apart from the new columns, which are masked."""
    columns = np.arange(start.capacity)
    old = columns < len(task.before.classes)
    present = np.isin(columns, np.flatnonzero(task.examples.counts()))
    return TaskInputs(
        teacher=start,
        term_state=term_state,
        has_teacher=np.float32(old.any()),
        old=old.astype(np.float32),
        present=present.astype(np.float32),
        rates=_rates(task, start, old),
        heads=_head_masks(task, start.capacity, head_capacity),
    )
