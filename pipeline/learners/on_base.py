"""The analytic method beside a base model, whose own classes have no statistics."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ... import GrowheadError
from ...configs.defaults import QUALITIES
from ...models.heads.extension import ExtendedHead
from ...models.heads.gate import EARLY_TAP_EMPHASIS, GatedHead
from ...models.heads.linear import Head
from ..inference.classifier import Classifier, read_head
from ..networks import frozen
from ..networks.runtimes import tap_widths
from ..networks.sizes import usual_size
from ..store import layout
from ..store.ledger import Ledger
from ..store.manifest import Calibration, Manifest, Network
from ..store.stages import Stage
from . import records
from .analytic import AnalyticLearner, write_head
from .protocol import Candidate
from .review import Review
from .solvers import WHOLE_FEATURES, ExtensionSolver, GateSolver, head_type


class _OnBase(AnalyticLearner, ABC):
    @abstractmethod
    def stored_solver(self, stage: Stage, base_labels: np.ndarray | None = None) -> GateSolver | ExtensionSolver: ...

    def imported(self, head: Head, manifest: Manifest, folder: Path) -> Candidate:
        write_head(folder, head, None, [])
        return Candidate(Classifier(self.open(folder, manifest.networks), head, manifest), Review())

    def calibration(self, overconfidence: np.ndarray | None, classes: int) -> Calibration:
        temperatures = records.calibration_of(overconfidence, classes).temperatures
        return Calibration(temperatures, caveat="only the choice among the added classes could be measured")

    def rebuild(self, source: Stage, manifest: Manifest, ledger: Ledger, folder: Path) -> Manifest:
        if not manifest.base_classes:
            raise GrowheadError("Leave at least one of the base model's classes.")
        if ledger:
            return super().rebuild(source, manifest, ledger, folder)
        source.carry_networks(folder)
        write_head(folder, self.stored_solver(source, records.kept_labels(source.manifest, manifest)).base, None, [])
        return replace(manifest, calibration=Calibration(caveat="they are the base model's own"))


class GatingLearner(_OnBase):
    """A second, strong backbone decides whether a photo is of a new class."""

    def import_base(self, class_names: Sequence[str], folder: Path) -> Candidate:
        base, outputs, published = frozen.write_base(self.settings, folder)
        manifest = records.base_manifest(self.settings, class_names or published, outputs, [base])
        spec = self.settings.network.backbone
        size = dict(QUALITIES.values()).get(spec) or usual_size(spec)
        backbone = frozen.write_extractor(
            self.settings.changed(base_model="", image_size=size, normalization="auto"), folder
        )
        *early, last = tap_widths(self.open(folder, [backbone])[0])
        emphasis = np.repeat(np.array([EARLY_TAP_EMPHASIS, 1], np.float32), [sum(early), last])
        head = GatedHead(np.arange(outputs), emphasis, np.zeros(0, int))
        return self.imported(head, replace(manifest, networks=[backbone, base]), folder)

    def stored_solver(self, stage: Stage, base_labels: np.ndarray | None = None) -> GateSolver:
        head = read_head(stage)
        assert isinstance(head, GatedHead)
        outputs = head.base_outputs if base_labels is None else head.base_outputs[base_labels]
        base = GatedHead(outputs, head.emphasis, np.zeros(0, int))
        return GateSolver(head_type(self.settings.head), WHOLE_FEATURES, base=base)


class ExtendingLearner(_OnBase):
    """The base model's own features serve the new classes too."""

    teaches_base_classes = False

    def import_base(self, class_names: Sequence[str], folder: Path) -> Candidate:
        from ..networks import keras_extractors, origins

        # isort: split
        from ...models.head import body_of, head_matrix

        base, published = origins.load_base(self.settings)
        kernel, bias = head_matrix(base.model)
        body = body_of(base.model)
        identity = keras_extractors.write_body_extractor(self.settings, folder, body, base.taps, None, raw_last=True)
        network = Network(layout.EXTRACTOR, self.settings.network.image_size, identity)
        manifest = records.base_manifest(self.settings, class_names or published, len(bias), [network])
        return self.imported(ExtendedHead(kernel, bias), manifest, folder)

    def stored_solver(self, stage: Stage, base_labels: np.ndarray | None = None) -> ExtensionSolver:
        head = read_head(stage)
        assert isinstance(head, ExtendedHead)
        base = head.keeping(np.arange(len(head.base_bias)) if base_labels is None else base_labels)
        shrinkage = self.settings.head.shrinkage
        return ExtensionSolver(head_type(self.settings.head), WHOLE_FEATURES, False, base=base, shrinkage=shrinkage)
