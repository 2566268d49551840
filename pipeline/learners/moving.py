"""A closed-form head on a backbone that is trained: on the first task only, or on every one."""

from ..training.trainer import Trained, Trainer, write_teacher  # first, so that Keras starts quietly

# isort: split
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...configs.settings import Settings
from ...models.head import body_of
from ...models.heads import drift
from ...models.statistics import Statistics
from ..console import progress
from ..data.examples import Examples
from ..networks import keras_extractors
from ..networks.features import FeatureCache, extract
from ..networks.runtimes import Runtime
from ..store import layout
from ..store.ledger import Ledger, read_digests
from ..store.manifest import Manifest, Network
from ..store.stages import Stage
from ..task import Plan, Task
from . import records
from .analytic import AnalyticLearner, Start, read_statistics, write_head
from .gradient import held_out_of, probe_of, write_kept_classes
from .protocol import Candidate
from .solvers import Solver


class _Training(AnalyticLearner):
    def __init__(self, settings: Settings, plan: Plan, cache: FeatureCache) -> None:
        super().__init__(settings, plan, cache)
        self.trainer = Trainer(plan)

    def open_extractor(self, folder: Path, identity: str) -> list[Runtime]:
        return self.open(folder, [Network(layout.EXTRACTOR, self.settings.network.image_size, identity)])

    def first_start(self, task: Task, trained: Trained, is_held: np.ndarray, folder: Path) -> Start:
        body = body_of(trained.classifier)
        identity = keras_extractors.write_body_extractor(self.settings, folder, body, trained.taps, task.examples)
        networks = self.open_extractor(folder, identity)
        return Start(networks, self.new_solver(networks[0]), None, is_held)


def _with_training(candidate: Candidate, trained: Trained, extra_seconds: float) -> Candidate:
    training = trained.record | {"extra_seconds": extra_seconds + candidate.manifest.training["seconds"]}
    manifest = replace(candidate.manifest, training=training, frozen_layers=trained.frozen_layers)
    return replace(candidate, classifier=replace(candidate.classifier, manifest=manifest))


class AdaptingLearner(_Training):
    """Trains the backbone on the first task, and then freezes it."""

    def update(self, task: Task, folder: Path) -> Candidate:
        if task.parent:
            return super().update(task, folder)
        is_held = held_out_of(task, self.plan)
        examples = task.examples.where(~is_held)
        if self.settings.head.rotations:
            examples = examples.with_rotations()
        course = replace(task, settings=self.settings.changed(epochs=self.settings.head.adapt_epochs))
        fingerprint = records.training_fingerprint(course, self.plan)
        trained = self.trainer.train(replace(course, examples=examples), fingerprint)
        extra_seconds = write_teacher(trained, folder, onnx_copy=False, saved_model=False)
        candidate = self.consolidate(task, self.first_start(task, trained, is_held, folder), folder)
        return _with_training(candidate, trained, extra_seconds)


def _carried(statistics: Statistics, solver: Solver, old: Runtime, new: Runtime, examples: Examples) -> Statistics:
    sums = np.zeros((2 * statistics.width + 1,) * 2)
    with progress("Drift", len(examples), " images") as bar:
        for chunk in examples.chunks(max(512, statistics.width // 2)):
            sums += drift.products(*(solver.encoder(extract(runtime, chunk).features) for runtime in (old, new)))
            bar.update(len(chunk))
    return drift.carry(statistics, sums)


class CarryingLearner(_Training):
    """Trains on every task, and carries the statistics along. That leaves them too rough to find unknowns by."""

    def new_solver(self, backbone: Runtime) -> Solver:
        return replace(super().new_solver(backbone), detects_unknowns=False)

    def stored_solver(self, stage: Stage, base_labels: np.ndarray | None = None) -> Solver:
        return replace(super().stored_solver(stage), detects_unknowns=False)

    def earlier_ledger(self, task: Task) -> Ledger:
        return read_digests(task.parent) if task.parent else []

    def _later_start(self, task: Task, parent: Stage, trained: Trained, is_held: np.ndarray, folder: Path) -> Start:
        [old] = self.open(parent.path, parent.manifest.networks)
        [new] = self.open_extractor(folder, keras_extractors.write_moved_extractor(parent, folder, trained.classifier))
        solver, statistics = self.stored_solver(parent), read_statistics(parent)
        assert statistics
        return Start([new], solver, _carried(statistics, solver, old, new, task.examples), is_held)

    def update(self, task: Task, folder: Path) -> Candidate:
        is_held = held_out_of(task, self.plan)
        fingerprint = records.training_fingerprint(task, self.plan)
        trained = self.trainer.train(replace(task, examples=task.examples.where(~is_held)), fingerprint)
        extra_seconds = write_teacher(trained, folder, onnx_copy=False, saved_model=self.plan.saved_model)
        if task.parent:
            start = self._later_start(task, task.parent, trained, is_held, folder)
        else:
            start = self.first_start(task, trained, is_held, folder)
        candidate = _with_training(self.consolidate(task, start, folder), trained, extra_seconds)
        return replace(candidate, activations=probe_of(trained, fingerprint).activations)

    def rebuild(self, source: Stage, manifest: Manifest, ledger: Ledger, folder: Path) -> Manifest:
        kept = records.kept_labels(source.manifest, manifest)
        write_kept_classes(source, kept, folder)
        source.carry_networks(folder)
        statistics = read_statistics(source)
        assert statistics
        statistics = statistics.keeping(kept)
        write_head(folder, self.stored_solver(source).solve(statistics), statistics, ledger)
        return manifest
