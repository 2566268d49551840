"""Learning one task. Every command that learns goes through `learn_task`."""

import time
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path
from typing import Any

from ..configs.settings import Settings
from .artifacts.stages import Manifest, Stage
from .components import consolidator, evaluator, examples, pusher
from .components.types import Candidate, Task, Workspace
from .data.examples import Examples

HELD_OUT_SHARE = 0.2


def _trained(task: Task, folder: Path, workspace: Workspace) -> Candidate:
    from .components import teacher, trainer  # these start Keras, which the analytic method can do without

    taught, held = task.examples.split(HELD_OUT_SHARE) if workspace.hold_out else (task.examples, None)
    trained = trainer.train(task, taught, workspace)
    return teacher.consolidate(trained, task, taught, held, folder, workspace.saved_model)


def _manifest(task: Task, candidate: Candidate, evaluation: dict[str, Any], seconds: float) -> Manifest:
    before = task.parent.manifest if task.parent else Manifest(task.settings, [], [], [], "")
    counts = task.examples.counts().tolist()
    if task.settings.method != "joint":  # which is given the old images again
        counts = [old + new for old, new in zip_longest(before.counts, counts, fillvalue=0)]
    digests = examples.batch_digests(task.examples)
    batches = [
        sorted({*(old or ()), *([digests[name]] if name in digests else [])})
        for name, old in zip_longest(task.classes, before.batches)
    ]
    # Training rescales the logits, which leaves earlier evidence out of date.
    temperature, curve = evaluator.calibrate(candidate.held_out, before.calibration if task.settings.analytic else [])
    if held := candidate.held_out:
        evaluation = evaluation | {"held_out": evaluator.accuracy_by_name(held.scores, held.labels, task.classes)}
    training = candidate.training | {"stage_seconds": seconds}
    return Manifest(
        task.settings, task.classes, counts, batches, task.fingerprint, temperature, curve,
        candidate.frozen_layers, training, evaluation,
    )  # fmt: skip


def learn_task(
    settings: Settings,
    data: Examples,
    parent: Stage | None,
    destination: Path,
    workspace: Workspace,
    evaluate: Callable[[Candidate], dict[str, Any]],
) -> Stage:
    """Adds `data` to what `parent` knows. If anything raises, `evaluate` included, no stage appears."""
    began = time.monotonic()
    task = examples.prepare(settings, data, parent, destination, workspace.hold_out)
    with pusher.drafting(destination) as folder:
        candidate = (consolidator.consolidate if settings.analytic else _trained)(task, folder, workspace)
        evaluation = evaluate(candidate)
        pusher.write_manifest(folder, _manifest(task, candidate, evaluation, time.monotonic() - began))
    return Stage.open(destination, check_files=False)
