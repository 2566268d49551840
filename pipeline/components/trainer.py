"""The second component: grows the head and trains against the teacher."""

import time
from dataclasses import dataclass
from typing import Any

from ..compute import keras_models  # first, so that Keras starts quietly

# isort: split
import keras
import numpy as np

from ... import GrowheadError
from ...configs import registry
from ...models import backbones, head
from ..artifacts import layout
from ..artifacts.checkpoints import Checkpoint, load_checkpoint, save_checkpoint
from ..artifacts.files import read_arrays
from ..artifacts.stages import Stage
from ..compute.devices import hardware
from ..compute.engine import Engine
from ..compute.epochs import Schedule, train_epoch
from ..compute.network import Weights, pad_classes, read_weights, write_weights
from ..compute.objective import Lesson
from ..console import notice, progress
from ..data.examples import Examples
from .types import OutOfTime, Task, Workspace

# An epoch on a GPU can be shorter than writing its checkpoint.
GPU_SECONDS_PER_CHECKPOINT = 10


@dataclass(frozen=True)
class Trained:
    classifier: keras.Model
    weights: Weights
    lesson: Lesson
    engine: Engine
    record: dict[str, Any]


def _grown(task: Task) -> keras.Model:
    settings = task.settings
    with keras_models.seeded(settings.seed, task.number):
        if task.parent:
            model, known = keras_models.load_student(task.parent), len(task.parent.manifest.classes)
        else:
            backbone, scaling = keras_models.load_backbone(settings)
            model, known = backbones.build_body(backbone, settings.image_size, scaling), 0
    new = len(task.classes) - known
    return head.grow(model, new, (settings.seed, task.number)) if new else model


def _engine(classifier: keras.Model, task: Task) -> Engine:
    if hardware().backend == "jax":
        from ..compute.jax_engine import JaxEngine

        return JaxEngine(classifier, task.settings)
    from ..compute.tf_engine import TensorFlowEngine

    return TensorFlowEngine(classifier, task.settings)


def _lesson(task: Task, start: Weights) -> Lesson:
    """Before training the student is its teacher, apart from the new columns, which are masked."""
    columns = np.arange(len(start.trainable[-1]))
    old = columns < (len(task.parent.manifest.classes) if task.parent else 0)
    fisher = [np.zeros_like(weight) for weight in start.trainable] if "ewc" in task.settings.terms else []
    if fisher and task.parent:
        if not (task.parent.path / layout.FISHER).exists():
            raise GrowheadError("EWC needs the old classes' Fisher, and this model learned them without ewc.")
        stored = list(read_arrays(task.parent.path / layout.FISHER).values())
        fisher = stored[:-2] + pad_classes(stored[-2:], len(columns))
    present = np.isin(columns, task.examples.labels)
    return Lesson(start, fisher, np.float32(old.any()), old.astype(np.float32), present.astype(np.float32))


def _twin(task: Task, conditions: dict[str, Any]) -> Stage | None:
    """A stage of a neighbouring run that was trained just as this one would be."""
    if registry.uses_registered(task.settings.backbone, *task.settings.terms):  # its code may have changed
        return None
    for path in layout.twins(task.destination):
        try:
            manifest = Stage.open(path, check_files=False).manifest
            if manifest.fingerprint == task.fingerprint and conditions.items() <= manifest.training.items():
                return Stage.open(path)
        except (GrowheadError, OSError):
            continue
    return None


def _fit(
    task: Task, examples: Examples, lesson: Lesson, engine: Engine, workspace: Workspace, key: str
) -> tuple[Weights, dict[str, Any]]:
    settings, path = task.settings, layout.checkpoint_for(task.destination)
    schedule = Schedule(settings, task.number, len(examples), engine.replicas)
    steps, images = schedule.steps_per_epoch, schedule.steps_per_epoch * schedule.batch_size
    state, finished, seconds = engine.step.first_state(lesson.teacher), 0, 0.0
    if checkpoint := load_checkpoint(path, key):
        state = keras.tree.pack_sequence_as(state, checkpoint.arrays)
        finished, seconds = checkpoint.epochs, checkpoint.seconds
        notice(f"Resuming task {task.number} after epoch {finished}.")
    engine.load(state, lesson, examples.pixels(settings.image_size), examples.labels.astype(np.int32))
    pause, saved = GPU_SECONDS_PER_CHECKPOINT * hardware().accelerated, time.monotonic()
    with progress(f"Task {task.number}", steps * settings.epochs, " steps", steps * finished, delay=0) as bar:
        for epoch in range(finished, settings.epochs):
            began = time.monotonic()
            scalars = train_epoch(engine, schedule, epoch, bar.update)
            now = time.monotonic()
            seconds += now - began
            bar.set_postfix(epoch=epoch + 1, loss=scalars["loss/total"], refresh=False)
            if workspace.log:
                step = (task.number - 1) * settings.epochs + epoch + 1
                workspace.log(scalars | {"train/images_per_second": images / (now - began)}, step)
            if now - saved >= pause or now > workspace.deadline:
                save_checkpoint(path, key, Checkpoint(epoch + 1, seconds, keras.tree.flatten(engine.state())))
                saved = now
            if now > workspace.deadline and epoch + 1 < settings.epochs:
                raise OutOfTime
    engine.unload()
    weights = engine.state().weights
    if not all(np.isfinite(array).all() for array in keras.tree.flatten(weights)):
        raise GrowheadError(f"The weights became NaN in task {task.number}. Try a lower --learning_rate.")
    return weights, {"seconds": seconds, "images": images * settings.epochs, "hardware": hardware().name}


def train(task: Task, examples: Examples, workspace: Workspace) -> Trained:
    classifier = _grown(task)
    engine = workspace.engine = workspace.engine or _engine(classifier, task)
    capacity = max(workspace.capacity, len(task.classes))
    lesson = _lesson(task, read_weights(classifier, capacity))
    conditions = {"backend": hardware().backend, "precision": engine.precision}
    if workspace.reuse and (twin := _twin(task, conditions)):
        notice(f"Task {task.number} takes the weights already trained in {twin.path}.")
        weights = read_weights(keras_models.load_student(twin), capacity)
        record = twin.manifest.training | {"reused": True}
    else:
        weights, record = _fit(task, examples, lesson, engine, workspace, f"{task.fingerprint} {conditions}")
    write_weights(classifier, weights)
    return Trained(classifier, weights, lesson, engine, record | conditions)
