"""The analytic method: a frozen backbone, running class statistics, and a head solved from them."""

import time
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...configs.settings import Settings
from ...configs.taps import fits_patches
from ...models.heads.arrays import to_arrays
from ...models.heads.linear import ClosedFormHead, Head
from ...models.statistics import Statistics
from ..inference.classifier import Classifier, read_head
from ..machine import cpu_name
from ..networks.features import FeatureCache
from ..networks.runtimes import Runtime, open_runtime, tap_widths
from ..store import layout
from ..store.files import write_arrays
from ..store.ledger import (
    Ledger,
    learned_classes,
    read_digests,
    read_ledger,
    summaries_by_class,
    total_statistics,
    write_ledger,
)
from ..store.manifest import Calibration, Manifest, Network
from ..store.stages import Stage
from ..task import Plan, Task
from . import records
from .calibrating import calibrate
from .consolidating import Consolidator
from .estimating import announce_duration
from .protocol import Candidate
from .review import repeating_classes, review_of
from .sampling import NOT_HELD, in_sample, take_sample
from .solvers import Solver, head_type


class Start(NamedTuple):
    """What a task's statistics are added to."""

    networks: list[Runtime]
    solver: Solver
    statistics: Statistics | None
    # If the backbone was trained on this task: the photos that were kept from that, or all False.
    untrained: np.ndarray | None = None


def read_statistics(stage: Stage | None) -> Statistics | None:
    """None for a model that has learned no photo yet."""
    has_some = stage is not None and stage.has(layout.STATISTICS)
    return Statistics.from_arrays(stage.arrays(layout.STATISTICS)) if stage and has_some else None


def write_head(folder: Path, head: Head, statistics: Statistics | None, ledger: Ledger) -> None:
    write_arrays(folder / layout.HEAD, to_arrays(head))
    if statistics:
        write_arrays(folder / layout.STATISTICS, statistics.arrays())
    write_ledger(folder, ledger)


def labels_of(names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    position = {name: label for label, name in enumerate(classes)}
    return np.array([position[name] for name in names], int)


class AnalyticLearner:
    teaches_base_classes = True

    def __init__(self, settings: Settings, plan: Plan, cache: FeatureCache) -> None:
        self.settings, self.plan, self.cache = settings, plan, cache
        self.fewest_photos = settings.head.min_photos
        self._opened: dict[str, Runtime] = {}  # by name, so that a run opens a frozen network once

    def open(self, folder: Path, networks: Sequence[Network]) -> list[Runtime]:
        for network in networks:
            if network.name not in self._opened or self._opened[network.name].network != network:
                self._opened[network.name] = open_runtime(folder, network)
        return [self._opened[network.name] for network in networks]

    def new_solver(self, backbone: Runtime) -> Solver:
        kind = head_type(self.settings.head)
        return Solver(kind, kind.encoder(tap_widths(backbone), self.settings.head.projection_width, self.settings.seed))

    def stored_solver(self, stage: Stage, base_labels: np.ndarray | None = None) -> Solver:
        """`base_labels` are the base classes to keep, if not all."""
        head = read_head(stage)
        assert isinstance(head, ClosedFormHead)
        return Solver(head_type(self.settings.head), head.encoder)

    def import_base(self, class_names: Sequence[str], folder: Path) -> Candidate:
        raise AssertionError("a learner on a base model was not chosen")

    def start(self, task: Task, folder: Path) -> Start:
        if not task.parent:
            from ..networks import frozen  # late: it takes most of a second, and only a new model needs it

            networks = self.open(folder, [frozen.write_extractor(self.settings, folder, task.examples)])
            return Start(networks, self.new_solver(networks[0]), None)
        task.parent.carry_networks(folder)
        networks = self.open(task.parent.path, task.before.networks)
        return Start(networks, self.stored_solver(task.parent), read_statistics(task.parent))

    def update(self, task: Task, folder: Path) -> Candidate:
        return self.consolidate(task, self.start(task, folder), folder)

    def earlier_ledger(self, task: Task) -> Ledger:
        if not task.parent:
            return []
        return read_ledger(task.parent) if self.plan.for_users else read_digests(task.parent)

    def consolidate(self, task: Task, start: Start, folder: Path) -> Candidate:
        began = time.monotonic()
        examples, solver, backbone = task.examples, start.solver, start.networks[0]
        trained = start.untrained is not None
        splittable = self.plan.for_users and not trained
        earlier = self.earlier_ledger(task)
        *kept, added = records.ledger_after(task, self.plan, earlier, trained or self._fits_filters(task))
        names = learned_classes([*kept, added], task.classes)
        work = Consolidator(solver, labels_of(names, task.classes))

        if self.plan.for_users:
            announce_duration(task, backbone, self.cache)
        chosen = in_sample(examples, task.settings.seed, self.fewest_photos)
        sample = take_sample(
            start.networks, examples.where(chosen), task.settings.seed, self.cache if splittable else None
        )
        if start.untrained is not None and start.untrained.any():
            sample = replace(sample, folds=np.where(start.untrained[chosen], 0, NOT_HELD))
        summaries = work.summaries(sample) if splittable else {}
        own = work.of_summaries(summaries) if splittable else work.of_features(sample.features[0], sample.examples)
        sampled = own
        if start.statistics:
            rows = labels_of(learned_classes(earlier, task.before.classes), names)
            sampled = own + start.statistics.placed(rows, len(names))
        judge = solver.solve(sampled) if splittable and not chosen.all() else None
        pools, doubts = work.pools(backbone, examples.where(~chosen), judge)
        statistics = work.with_pools(sampled, pools)

        ledger = [*kept, replace(added, summaries=summaries, pools=pools if splittable else [])]
        calibrated = calibrate(solver, statistics, ledger, names)
        overconfidence = calibrated.overconfidence
        temperature = records.calibration_of(overconfidence, len(names)).temperatures[0]
        validated = work.cross_validate(sampled, sample, calibrated.head, temperature)
        if not splittable and validated.overconfidence is not None:
            # A moved backbone rescales the scores, which leaves earlier evidence out of date.
            so_far = [
                np.array(each.update.overconfidence) for each in earlier if each.update.overconfidence and not trained
            ]
            overconfidence = np.sum([validated.overconfidence, *so_far], axis=0)
            ledger[-1] = replace(added, update=replace(added.update, overconfidence=overconfidence.tolist()))

        head = solver.whole_head(calibrated.head, statistics, work.labels)
        write_head(folder, head, statistics, ledger)
        manifest = records.manifest_after(
            task,
            self.plan,
            ledger,
            networks=[runtime.network for runtime in start.networks],
            calibration=self.calibration(overconfidence, len(names)),
            training={"seconds": time.monotonic() - began, "images": len(examples), "hardware": cpu_name()},
        )
        too_alike = sample.too_alike | repeating_classes(summaries, summaries_by_class(earlier, task.classes))
        review = review_of(examples, validated.held, validated.answers, validated.doubts + doubts, too_alike)
        return Candidate(Classifier(start.networks, head, manifest), review)

    def _fits_filters(self, task: Task) -> bool:
        return not task.parent and fits_patches(self.settings.head.features)

    def calibration(self, overconfidence: np.ndarray | None, classes: int) -> Calibration:
        return records.calibration_of(overconfidence, classes)

    def rebuild(self, source: Stage, manifest: Manifest, ledger: Ledger, folder: Path) -> Manifest:
        source.carry_networks(folder)
        base_labels = records.kept_labels(source.manifest, manifest)[: manifest.base_classes]
        solver = self.stored_solver(source, base_labels)
        names = learned_classes(ledger, manifest.classes)
        statistics = total_statistics(ledger, names, solver.type.per_class)
        calibrated = calibrate(solver, statistics, ledger, names)
        head = solver.whole_head(calibrated.head, statistics, labels_of(names, manifest.classes))
        write_head(folder, head, statistics, ledger)
        return replace(manifest, calibration=self.calibration(calibrated.overconfidence, len(names)))
