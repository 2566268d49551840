"""Training a task's student against its teacher, and writing what the next task needs."""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import keras
import numpy as np

from ... import GrowheadError
from ...configs import registry
from .. import cluster
from ..console import notice
from ..networks import keras_files
from ..networks.devices import hardware
from ..startup import silenced
from ..store import layout
from ..store.stages import Stage
from ..task import Plan, Task
from . import replay, student, term_state
from .engine import Engine
from .feed import Feed
from .fitting import fit
from .inputs import TaskInputs
from .network import Weights, read_weights, write_weights
from .replay.context import Context


@dataclass(frozen=True)
class Trained:
    task: Task
    classifier: keras.Model
    taps: tuple[str, ...] | None  # that a new backbone declares
    frozen_layers: list[int]
    weights: Weights
    inputs: TaskInputs
    term_state: dict[str, Any]
    engine: Engine
    record: dict[str, Any]  # seconds, images, hardware, and the conditions under which another run may take it


def _new_engine(classifier: keras.Model, task: Task) -> Engine:
    if hardware().backend == "jax":
        from .jax_engine import JaxEngine

        return JaxEngine(classifier, task.settings)
    from .tf_engine import TensorFlowEngine

    return TensorFlowEngine(classifier, task.settings)


def _neighbour(task: Task, conditions: dict[str, Any]) -> Stage | None:
    """A stage of a run beside this one that was trained just as this one would be."""
    for path in layout.neighbours(task.destination):
        try:
            if conditions.items() <= Stage.open(path, check_files=False).manifest.training.items():
                return Stage.open(path)
        except (GrowheadError, OSError):
            continue
    return None


def _shaped_by_plugin(task: Task) -> bool:
    """Its digest cannot cover all that a user's code reads."""
    terms = task.settings.method.terms if task.parent else ()
    return bool(registry.plugin_digest(terms, "", task.settings.network.backbone))


def _warms_up(task: Task) -> bool:
    """A new task head is fitted first, if there are features worth fitting it to."""
    return bool(task.heads and (task.parent or task.settings.network.backbone not in registry.BUILT_IN_BACKBONES))


class Trainer:
    """It keeps its compiled step from one task to the next, and nothing that was learned."""

    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self._engine: Engine | None = None

    def train(self, task: Task, fingerprint: str) -> Trained:
        """`fingerprint` stands for the settings, code and data that decide the weights."""
        classifier, taps = student.build_student(task)
        if self._engine is None or student.grows_body(task):
            self._engine = _new_engine(classifier, task)
        engine = self._engine
        start = read_weights(classifier, max(self._plan.classes, len(task.classes)))
        constant_state, running_state = term_state.read_state(engine.step.objective.terms, task.parent, start)
        inputs = student.task_inputs(task, start, constant_state, self._plan.task_heads)
        conditions = {"backend": hardware().backend, "precision": engine.precision, "inputs": fingerprint}
        # State that changes at every step is not stored as the last step left it.
        may_reuse = self._plan.reuse and not running_state and not _shaped_by_plugin(task)
        neighbour = _neighbour(task, conditions) if may_reuse else None
        if not cluster.anyone(neighbour is None) and neighbour:
            notice(f"Task {task.number} takes the weights already trained in {neighbour.path}.")
            weights = read_weights(student.load_trainable(neighbour), start.capacity)
            record = {name: neighbour.manifest.training[name] for name in ("seconds", "images", "hardware")}
            record["reused"] = True
        else:
            context = Context(task, classifier, engine, inputs)
            weights, running_state, record = self._teach(context, running_state, str(conditions))
        write_weights(classifier, weights)
        return Trained(
            task=task,
            classifier=classifier,
            taps=taps,
            frozen_layers=student.frozen_layers(classifier),
            weights=weights,
            inputs=inputs,
            term_state=constant_state | running_state,
            engine=engine,
            record=record | conditions,
        )

    def _teach(self, context: Context, running_state: dict[str, Any], key: str) -> tuple[Weights, dict, dict]:
        """Returns the weights, the running state and the record."""
        began = time.monotonic()
        task, engine, start = context.task, context.engine, context.inputs.teacher
        method, examples = task.settings.method, task.examples
        workers = cluster.place().workers
        record = {"hardware": hardware().name + (f", {workers} workers" if workers > 1 else "")}
        recording = engine.step.objective.records_responses
        responses = np.broadcast_to(np.float32(0), (len(examples), start.capacity if recording else 0))
        if _warms_up(task):
            logits, features = engine.infer(start, examples, lambda outputs: [outputs.logits, outputs.depths[0]])
            start = student.warmed_up(start, features, examples, task.heads[-1].size)
            if recording:
                responses = logits
            if "feature_extraction" in method:
                return start, running_state, record | {"seconds": time.monotonic() - began, "images": len(examples)}
        source = replay.SOURCES[method.replay].open_source(context) if method.replay and task.parent else None
        feed = Feed(engine, task, responses, start.capacity, source)
        preparing = time.monotonic() - began
        first_state = engine.step.first_state(start, running_state)
        state, seconds = fit(task, self._plan, feed, engine, context.inputs, first_state, key)
        images = feed.steps_per_epoch * feed.batch_size * task.settings.training.epochs
        return state.weights, state.term_state, record | {"seconds": preparing + seconds, "images": images}


def write_teacher(trained: Trained, folder: Path, onnx_copy: bool, saved_model: bool) -> float:
    """Writes the frozen network, and what its method keeps beside it. Returns the seconds that the method took."""
    began = time.monotonic()
    task, settings = trained.task, trained.task.settings
    order = np.random.default_rng([settings.seed, task.number]).permutation(len(task.examples))
    sample = task.examples.select(order[: settings.retention.fisher_examples])
    finished = term_state.Finished(
        trained.term_state, trained.weights, trained.inputs, trained.engine, task.examples, sample
    )
    term_state.write_state(trained.engine.step.objective.terms, finished, len(task.classes), folder)
    if settings.method.replay:
        context = Context(task, trained.classifier, trained.engine, trained.inputs)
        replay.SOURCES[settings.method.replay].keep(context, folder)
    seconds = time.monotonic() - began
    if onnx_copy:
        keras_files.save_network(trained.classifier, folder, layout.TRAINED)
    else:
        keras_files.save_frozen(trained.classifier, folder / layout.CLASSIFIER)
    if saved_model and hardware().backend == "tensorflow":
        with silenced():
            cluster.chief_only(trained.classifier.export)(str(folder / layout.TEACHER), verbose=False)
    return seconds
