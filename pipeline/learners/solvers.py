"""From statistics to a model's whole head, which may stand beside a base model's."""

from dataclasses import dataclass, replace

import numpy as np

from ... import GrowheadError
from ...configs import registry
from ...configs.settings import HeadSettings
from ...models.heads.extension import ExtendedHead
from ...models.heads.gate import GatedHead
from ...models.heads.linear import ClosedFormHead, Encoder, Head
from ...models.heads.novelty import MOST_FEATURES, Detector
from ...models.heads.solver import HEAD_TYPES, HeadType, gaussian_type
from ...models.statistics import Statistics

WHOLE_FEATURES = Encoder(0, np.zeros((0, 0), np.float32))


def head_type(settings: HeadSettings) -> HeadType:
    if settings.head == "gaussian":
        return gaussian_type(settings.shrinkage)
    if settings.head in registry.HEADS:
        return HeadType(registry.HEADS[settings.head])
    if settings.head not in HEAD_TYPES:
        raise GrowheadError(f"This model's head is {settings.head!r}. Pass the file that registers it as --plugin.")
    return HEAD_TYPES[settings.head]


@dataclass(frozen=True)
class Solver:
    """What stays the same from a model's first stage on. The statistics have a row for each class that has photos."""

    type: HeadType
    encoder: Encoder
    detects_unknowns: bool = True

    @property
    def emphasis(self) -> np.ndarray | float:
        return 1.0

    def is_costly(self, width: int) -> bool:
        return self.type.is_costly(width)

    def statistics(
        self, encoded: np.ndarray, rows: np.ndarray, classes: int, weights: np.ndarray | None = None
    ) -> Statistics:
        return Statistics.of(encoded, rows, classes, self.type.per_class, weights)

    def solve(self, statistics: Statistics) -> ClosedFormHead:
        """The head among the classes that have photos."""
        return self.type.head(self.encoder, statistics)

    def detector(self, solved: ClosedFormHead, statistics: Statistics) -> Detector:
        return self.type.detector(solved, statistics, self.emphasis)

    def plain_detector(self, statistics: Statistics) -> Detector:
        """One that needs no held-out photos."""
        narrow = statistics.last_columns(MOST_FEATURES)
        return Detector.fit(narrow, None, np.broadcast_to(self.emphasis, statistics.width)[-narrow.width :])

    def with_detector_like(
        self, final: ClosedFormHead, solved: ClosedFormHead, statistics: Statistics
    ) -> ClosedFormHead:
        """A fold's head needs a detector only if its forced choice depends on one."""
        return solved

    def whole_head(self, solved: ClosedFormHead, statistics: Statistics, labels: np.ndarray) -> Head:
        """`labels` are the model's, for the rows of the statistics."""
        return solved


@dataclass(frozen=True, kw_only=True)
class GateSolver(Solver):
    base: GatedHead

    @property
    def emphasis(self) -> np.ndarray:
        return self.base.emphasis

    def with_detector_like(
        self, final: ClosedFormHead, solved: ClosedFormHead, statistics: Statistics
    ) -> ClosedFormHead:
        if not final.detector:
            return solved
        if not final.detector.directions.size:
            return replace(solved, detector=self.plain_detector(statistics))
        return replace(solved, detector=replace(self.detector(solved, statistics), typical=final.detector.typical))

    def whole_head(self, solved: ClosedFormHead, statistics: Statistics, labels: np.ndarray) -> Head:
        if not solved.detector:
            raise GrowheadError("Beside a base model, the new classes need at least four different photos in all.")
        return replace(self.base, new_labels=labels, new=solved)


@dataclass(frozen=True, kw_only=True)
class ExtensionSolver(Solver):
    base: ExtendedHead
    shrinkage: float

    def is_costly(self, width: int) -> bool:
        return True

    def whole_head(self, solved: ClosedFormHead, statistics: Statistics, labels: np.ndarray) -> Head:
        return self.base.fitted(statistics, self.shrinkage)
