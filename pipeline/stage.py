"""Learning one task. Every command that learns goes through `learn_task`."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..configs.commands import Learning
from ..configs.compatibility import takes_effect
from ..configs.settings import Settings
from . import evaluator, guard, intake
from .data.examples import Examples
from .evaluator import Evaluation, TestSet
from .learners.protocol import Candidate, Learner
from .learners.records import plugin_digest
from .networks.features import FeatureCache
from .store import pusher
from .store.manifest import Manifest
from .store.stages import Stage
from .task import Task

_MEMORY_SIGNS = "MemoryError", "ResourceExhausted", "RESOURCE_EXHAUSTED", "Failed to allocate memory", "bad_alloc"


class Outcome(NamedTuple):
    candidate: Candidate
    evaluation: Evaluation


def learn_task(
    learner: Learner, task: Task, test: TestSet | None, limits: Learning | None, cache: FeatureCache
) -> Outcome:
    """Adds the task to what its parent knows. If any step raises, no stage appears."""
    began = time.monotonic()
    task = intake.checked(task, learner.fewest_photos)
    with (
        _memory_advice(task.settings),
        pusher.drafting(task.destination, keep=not (limits and limits.dry_run)) as folder,
    ):
        candidate = learner.update(task, folder)
        evaluation = evaluator.evaluate(candidate, task.parent, test, cache)
        guard.refuse_harm(evaluation, task.parent, limits)
        pusher.push(folder, _finished(candidate.manifest, evaluation, began))
    return Outcome(candidate, evaluation)


def import_base(
    learner: Learner, class_names: Sequence[str], destination: Path, test: Examples | None = None, digest: str = ""
) -> Stage:
    """The stage that `learn_task` starts from when there is a --base_model. A benchmark gives it `test` photos."""
    began = time.monotonic()
    with pusher.drafting(destination) as folder:
        candidate = learner.import_base(class_names, folder)
        manifest = candidate.manifest
        test_set = TestSet(intake.test_photos(test, manifest), [len(manifest.classes)], None, digest) if test else None
        evaluation = evaluator.evaluate(candidate, None, test_set, FeatureCache())
        pusher.push(folder, _finished(manifest, evaluation, began))
    return Stage.open(destination, check_files=False)


def _finished(manifest: Manifest, evaluation: Evaluation, began: float) -> Manifest:
    training = manifest.training | {
        "stage_seconds": time.monotonic() - began,
        "plugins": plugin_digest(manifest.settings),
    }
    return replace(manifest, training=training, evaluation=evaluation.benchmark)


@contextmanager
def _memory_advice(settings: Settings) -> Iterator[None]:
    """TensorFlow, JAX and ONNX Runtime each report a full device in their own way, at great length."""
    try:
        yield
    except Exception as error:
        if not any(sign in f"{type(error).__name__} {error}" for sign in _MEMORY_SIGNS):
            raise
        batch_size = f"--batch_size (now {settings.training.batch_size})"
        raise MemoryError(
            f"Try a smaller {batch_size if takes_effect('batch_size', settings) else 'set of --features'} or "
            f"--image_size (now {settings.network.image_size}), with a new folder for a run, "
            "or stop other programs that use the device."
        ) from error
