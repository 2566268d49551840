"""The built-in loss terms, one to a file, and what any term may read. `docs/extending.md` shows how to write one.

Lists of arrays have one for each trainable weight, with the head's kernel and bias last. The head has a column for
every class of a run, those still to come included. Masks hold 0 or 1 for each column.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol

import numpy as np

from ...configs.settings import Settings

Tensor = Any


class Batch(NamedTuple):
    """What a term's loss reads. For a `penalty`, all that comes from images is None."""

    settings: Settings
    old: Tensor  # mask of the classes that the teacher knows
    present: Tensor  # mask of the classes in this task's own images
    absent: Tensor  # mask of the old classes that are not present
    heads: Tensor  # with task heads, a mask for each one that is single-label
    weights: list[Tensor]
    teacher_weights: list[Tensor]
    anchored: list[Tensor]  # 1 for the weights that the teacher has, and 0 for new classes' columns
    state: dict[str, Any]  # of all the method's terms, by name
    images: Tensor = None  # as augmented, in 0..255
    labels: Tensor = None
    logits: Tensor = None
    features: Tensor = None  # at --featkd_layer
    teacher_logits: Tensor = None
    teacher_features: Tensor = None

    @property
    def seen(self) -> Tensor:
        """Mask of the old and the present classes."""
        return self.absent + self.present


class TrainingStep(NamedTuple):
    """What `after_step` reads."""

    state: dict[str, Any]
    gradients: list[Tensor]  # of the losses on images, without penalties and weight decay
    weights_before: list[Tensor]
    weights: list[Tensor]


class FinishedTask(Protocol):
    """What `after_task` reads. Its arrays are NumPy's."""

    @property
    def state(self) -> dict[str, Any]: ...

    @property
    def weights(self) -> list[np.ndarray]: ...

    @property
    def weights_before(self) -> list[np.ndarray]:
        """As the task began."""

    def classification_loss(self, batch: Batch) -> Tensor: ...

    def mean_gradients(
        self, function: Callable[[Batch], Tensor], transform: Callable[[Tensor], Tensor]
    ) -> list[np.ndarray]:
        """The mean of transform(∂ function / ∂θ) over --fisher_examples images, each alone and in inference mode."""

    def batches(self) -> Iterator[Batch]:
        """The task's images, unaugmented, with their labels, logits and features."""
