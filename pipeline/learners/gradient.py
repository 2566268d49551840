"""Methods that train the network on every task, and answer with its own head."""

from ..training import probes, student, term_state  # first, so that Keras starts quietly
from ..training.trainer import Trained, Trainer, write_teacher

# isort: split
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ... import metrics
from ...configs.settings import Settings
from ...metrics.calibration import overconfidence_curve
from ...models import head
from ...models.heads.linear import LogitsHead
from ..data.examples import Examples
from ..inference.classifier import Classifier
from ..networks import keras_files, origins
from ..networks.features import FeatureCache, extract
from ..networks.keras_extractors import identity_of
from ..networks.runtimes import open_runtime
from ..store import layout
from ..store.files import write_arrays
from ..store.ledger import Ledger, read_digests, write_ledger
from ..store.manifest import Calibration, Manifest, Network
from ..store.stages import Stage
from ..task import Plan, Task
from . import records
from .protocol import Candidate
from .review import Review, doubts_of, review_of

HELD_OUT_SHARE, MOST_HELD_OUT = 0.2, 2000
NOT_ALL_CLASSES = "the last update had no photos of some classes to measure them on"


def held_out_of(task: Task, plan: Plan) -> np.ndarray:
    """A mask of the photos that are kept from training, to measure and calibrate on."""
    share = min(HELD_OUT_SHARE, MOST_HELD_OUT / len(task.examples)) if plan.for_users else 0
    return task.examples.held_out(share)


def _calibration(task: Task, held: Examples, logits: np.ndarray) -> Calibration:
    """Photos of new classes alone would set the temperature by how far the model leans toward them."""
    before = task.before.calibration
    first = len(task.classes) - (task.heads[-1].size if task.heads else len(task.classes))
    earlier = before.temperatures if task.heads and task.parent else []
    if len(task.classes) == 1:
        return Calibration(caveat=records.ONE_CLASS)
    if not len(held) or held.multi_label:
        return Calibration([*earlier, 1.0])
    if not task.examples.counts()[first:].all():
        return Calibration(caveat=NOT_ALL_CLASSES)
    own = held.labels >= first
    calibration = records.calibration_of(overconfidence_curve(logits[own, first:], held.labels[own] - first), 2)
    return replace(calibration, temperatures=[*earlier, *calibration.temperatures])


def _review(task: Task, held: Examples, logits: np.ndarray) -> Review:
    if held.targets is not None:
        labels = np.flatnonzero(held.targets.any(0)).tolist()
        return Review(
            {
                task.classes[label]: metrics.average_precision(logits[:, label], held.targets[:, label])
                for label in labels
            }
        )
    own_head = metrics.within_task(logits, held.labels, [each.size for each in task.heads] or [len(task.classes)])
    return review_of(task.examples, held, own_head.argmax(1), doubts_of(held, own_head, np.arange(len(task.classes))))


def write_kept_classes(source: Stage, kept: np.ndarray, folder: Path) -> str:
    """The trained network and its method's files, with only these outputs. Returns the network's identity."""
    classifier = keras_files.load_keras(source.path / layout.CLASSIFIER)
    kernel, bias = head.head_matrix(classifier)
    smaller = head.with_head(classifier, [(kernel[:, kept], bias[kept])])
    keras_files.save_network(smaller, folder, layout.TRAINED)
    term_state.write_kept_state(source, kept, folder)
    source.carry(folder, layout.GENERATOR)
    if source.has(layout.CORESET):
        coreset = source.arrays(layout.CORESET)
        rows = np.isin(coreset["labels"], kept)
        labels = np.searchsorted(kept, coreset["labels"][rows])
        write_arrays(folder / layout.CORESET, {"images": coreset["images"][rows], "labels": labels})
    return identity_of(smaller)


def probe_of(trained: Trained, fingerprint: str) -> probes.Probe:
    return probes.Probe(trained, Network(layout.TRAINED, trained.engine.image_size, fingerprint))


class GradientLearner:
    fewest_photos = 1
    teaches_base_classes = True

    def __init__(self, settings: Settings, plan: Plan, cache: FeatureCache) -> None:
        self.settings, self.plan = settings, plan
        self._trainer = Trainer(plan)

    def import_base(self, class_names: Sequence[str], folder: Path) -> Candidate:
        base, published = origins.load_base(self.settings)
        network = Network(layout.TRAINED, self.settings.network.image_size, identity_of(base.model))
        manifest = records.base_manifest(
            self.settings, class_names or published, base.model.outputs[0].shape[-1], [network]
        )
        task_heads = [head for head, _ in manifest.heads] if self.settings.task_heads else []
        manifest = replace(manifest, task_heads=task_heads, frozen_layers=student.frozen_layers(base.model))
        keras_files.save_frozen(base.model, folder / layout.CLASSIFIER)
        return Candidate(Classifier([open_runtime(folder, network)], LogitsHead(), manifest), Review())

    def update(self, task: Task, folder: Path) -> Candidate:
        is_held = held_out_of(task, self.plan)
        trained = self._trainer.train(
            replace(task, examples=task.examples.where(~is_held)), records.training_fingerprint(task, self.plan)
        )
        extra_seconds = write_teacher(trained, folder, onnx_copy=self.plan.for_users, saved_model=self.plan.saved_model)
        ledger = records.ledger_after(
            task, self.plan, read_digests(task.parent) if task.parent else [], in_weights=True
        )
        write_ledger(folder, ledger)

        probe = probe_of(trained, records.fingerprint(task, self.plan))
        held = task.examples.where(is_held)
        logits = extract(probe, held).features if len(held) else np.zeros((0, len(task.classes)))
        manifest = records.manifest_after(
            task,
            self.plan,
            ledger,
            networks=[probe.network],
            calibration=_calibration(task, held, logits),
            frozen_layers=trained.frozen_layers,
            training=trained.record | {"extra_seconds": extra_seconds},
        )
        comparable = not task.heads and not task.settings.network.base_model  # a body with task heads may grow
        return Candidate(
            Classifier([probe], LogitsHead(), manifest),
            _review(task, held, logits),
            probe.activations if comparable else None,
        )

    def rebuild(self, source: Stage, manifest: Manifest, ledger: Ledger, folder: Path) -> Manifest:
        identity = write_kept_classes(source, records.kept_labels(source.manifest, manifest), folder)
        write_ledger(folder, ledger)
        return replace(manifest, networks=[replace(manifest.networks[0], identity=identity)])
