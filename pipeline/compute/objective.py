"""What training minimises: a classification loss plus the method's weighted terms."""

from collections.abc import Callable
from typing import NamedTuple

from keras import ops

from ... import losses
from ...configs import registry
from ...configs.settings import Settings
from ...models.graph import Tensor
from .network import Network, Weights


class Lesson(NamedTuple):
    """All that differs between tasks. Masks hold 0 or 1 for each column of the padded head."""

    teacher: Weights
    fisher: list[Tensor]  # empty without EWC
    has_teacher: Tensor  # 0 in a first task, else 1
    old: Tensor  # classes that the teacher knows
    present: Tensor  # classes in this task's images


class Batch(NamedTuple):
    """What a loss term may read."""

    labels: Tensor
    logits: Tensor
    teacher_logits: Tensor
    features: Tensor  # at --featkd_layer
    teacher_features: Tensor
    absent: Tensor  # mask of the classes that only the teacher can speak for
    present: Tensor


def _predkd(batch: Batch, settings: Settings) -> Tensor:
    if settings.loss == "softmax":
        return losses.softmax_distillation(batch.logits, batch.teacher_logits, batch.absent, settings.temperature)
    return losses.sigmoid_distillation(batch.logits, batch.teacher_logits, batch.absent)


def _featkd(batch: Batch, settings: Settings) -> Tensor:
    return losses.feature_distillation(batch.features, batch.teacher_features)


def _l2(trainable: list[Tensor], lesson: Lesson) -> Tensor:
    anchors = lesson.teacher.trainable
    new_columns_free = losses.ewc_penalty(trainable[-2:], anchors[-2:], [lesson.old] * 2)
    return losses.l2_penalty(trainable[:-2], anchors[:-2]) + new_columns_free


def _ewc(trainable: list[Tensor], lesson: Lesson) -> Tensor:
    return losses.ewc_penalty(trainable, lesson.teacher.trainable, lesson.fisher)


_ON_IMAGES: dict[str, Callable[[Batch, Settings], Tensor]] = {"predkd": _predkd, "featkd": _featkd}
_ON_WEIGHTS: dict[str, Callable[[list[Tensor], Lesson], Tensor]] = {"l2": _l2, "ewc": _ewc}


class Objective:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.settings = network, settings
        self._image_terms = [term for term in settings.terms if term not in _ON_WEIGHTS]
        self._weight_terms = [term for term in settings.terms if term in _ON_WEIGHTS]
        self.names = ["classification", *self._image_terms, *self._weight_terms]

    def _weight(self, term: str, lesson: Lesson) -> Tensor:
        return lesson.has_teacher * getattr(self.settings, f"{term}_weight", 1.0)

    def classification(self, logits: Tensor, labels: Tensor, lesson: Lesson) -> Tensor:
        seen = ops.maximum(lesson.old, lesson.present)
        if self.settings.loss == "softmax":
            return losses.softmax_cross_entropy(logits, labels, seen)
        # Under PredKD the teacher, not a target of 0, speaks for the absent classes.
        mask = lesson.present if "predkd" in self._image_terms else seen
        if self.settings.loss == "balanced_bce":
            return losses.balanced_bce(logits, labels, mask, lesson.present)
        return losses.sigmoid_bce(logits, labels, mask)

    def teacher_outputs(self, lesson: Lesson, images: Tensor) -> tuple[Tensor, Tensor]:
        def silent() -> tuple[Tensor, Tensor]:
            shapes = lesson.old.shape, self.network.distilled_shape
            return tuple(ops.zeros((images.shape[0], *shape)) for shape in shapes)

        def asked() -> tuple[Tensor, Tensor]:
            return self.network(lesson.teacher, images, training=False)[0][:2]

        return ops.cond(lesson.has_teacher > 0, asked, silent) if self._image_terms else silent()

    def on_images(
        self, weights: Weights, lesson: Lesson, images: Tensor, labels: Tensor, teacher: tuple[Tensor, Tensor]
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The weighted terms that are means over images, and the updated fixed weights."""
        outputs, fixed = self.network(weights, images, training=True)
        absent = lesson.old * (1 - lesson.present)
        batch = Batch(labels, outputs.logits, teacher[0], outputs.distilled, teacher[1], absent, lesson.present)
        values = [self.classification(outputs.logits, labels, lesson)]
        for term in self._image_terms:
            value = _ON_IMAGES[term](batch, self.settings) if term in _ON_IMAGES else registry.TERMS[term](batch)
            values.append(self._weight(term, lesson) * value)
        return values, fixed

    def on_weights(self, trainable: list[Tensor], lesson: Lesson) -> list[Tensor]:
        return [self._weight(term, lesson) * _ON_WEIGHTS[term](trainable, lesson) for term in self._weight_terms]
