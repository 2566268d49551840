"""What every learner does, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from ..data.examples import Examples
from ..inference.classifier import Classifier
from ..store.ledger import Ledger
from ..store.manifest import Manifest
from ..store.stages import Stage
from ..task import Task
from .review import Review


@dataclass(frozen=True)
class Candidate:
    """A model whose files are written, but which is not a stage yet."""

    classifier: Classifier
    review: Review
    # Outputs by depth on some images: of this model, or of the given earlier stage.
    activations: Callable[[Examples, Stage | None], list[np.ndarray]] | None = None

    @property
    def manifest(self) -> Manifest:
        return self.classifier.manifest


class Learner(Protocol):
    """Each call writes a stage's files, all but the manifest, into `folder`."""

    @property
    def fewest_photos(self) -> int:
        """Of a class in one update."""

    @property
    def teaches_base_classes(self) -> bool:
        """Whether a class of --base_model can take photos."""

    def import_base(self, class_names: Sequence[str], folder: Path) -> Candidate:
        """--base_model as a first stage."""

    def update(self, task: Task, folder: Path) -> Candidate: ...

    def rebuild(self, source: Stage, manifest: Manifest, ledger: Ledger, folder: Path) -> Manifest:
        """The model of just this ledger, with `source`'s networks and `manifest`'s classes."""
