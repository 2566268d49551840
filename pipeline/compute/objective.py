"""What training minimises: a classification loss plus the method's weighted terms."""

from collections.abc import Callable
from typing import NamedTuple

from keras import ops

from ... import losses
from ...configs import registry
from ...configs.settings import Settings
from ...losses import dreaming
from ...models.graph import Tensor
from .lesson import Lesson, Rows
from .network import Network, Weights


class Batch(NamedTuple):
    """What a loss term may read."""

    labels: Tensor
    logits: Tensor
    teacher_logits: Tensor
    features: Tensor  # at --featkd_layer
    teacher_features: Tensor
    absent: Tensor  # mask of the classes that only the teacher can speak for
    present: Tensor


def _predkd(batch: Batch, weights: Weights, lesson: Lesson, settings: Settings) -> Tensor:
    logits = batch.logits, batch.teacher_logits
    if settings.task_heads:
        multi_label = batch.absent - ops.sum(lesson.heads, axis=0) * batch.absent
        kind, temperature = settings.response_loss, settings.temperature
        return losses.response_loss(*logits, lesson.heads * batch.absent, multi_label, kind, temperature)
    if settings.loss == "softmax":
        return losses.softmax_distillation(*logits, batch.absent, settings.temperature)
    return losses.sigmoid_distillation(*logits, batch.absent)


def _featkd(batch: Batch, weights: Weights, lesson: Lesson, settings: Settings) -> Tensor:
    return losses.feature_distillation(batch.features, batch.teacher_features)


def _deepinversion(batch: Batch, weights: Weights, lesson: Lesson, settings: Settings) -> Tensor:
    seen = ops.maximum(lesson.old, lesson.present)
    return dreaming.padded_distillation(batch.logits, batch.teacher_logits, lesson.old, seen, settings.temperature)


def _abd(batch: Batch, weights: Weights, lesson: Lesson, settings: Settings) -> Tensor:
    old_kernel, (kernel, bias) = lesson.teacher.trainable[-2], weights.trainable[-2:]
    held = dreaming.weighted_feature_distillation(batch.features, batch.teacher_features, old_kernel, lesson.old)
    logits = ops.matmul(ops.stop_gradient(batch.features), kernel) + bias  # trains the head alone
    return held + dreaming.task_balanced_cross_entropy(logits, batch.labels, batch.absent, batch.present)


def _l2(trainable: list[Tensor], lesson: Lesson) -> Tensor:
    anchors = lesson.teacher.trainable
    new_columns_free = losses.ewc_penalty(trainable[-2:], anchors[-2:], [lesson.old] * 2)
    return losses.l2_penalty(trainable[:-2], anchors[:-2]) + new_columns_free


def _ewc(trainable: list[Tensor], lesson: Lesson) -> Tensor:
    return losses.ewc_penalty(trainable, lesson.teacher.trainable, lesson.fisher)


_ON_IMAGES = {"predkd": _predkd, "featkd": _featkd, "deepinversion": _deepinversion, "abd": _abd}
_ON_WEIGHTS: dict[str, Callable[[list[Tensor], Lesson], Tensor]] = {"l2": _l2, "ewc": _ewc}


class Objective:
    def __init__(self, network: Network, settings: Settings) -> None:
        self.network, self.settings = network, settings
        self._image_terms = [term for term in settings.terms if term not in _ON_WEIGHTS]
        self._weight_terms = [term for term in settings.terms if term in _ON_WEIGHTS]
        self.names = ["classification", *self._image_terms, *self._weight_terms]
        # LwF asks its teacher once, before training. Other terms need its features of each augmented batch.
        self.records_responses = settings.task_heads and self._image_terms == ["predkd"]

    def _weight(self, term: str, lesson: Lesson) -> Tensor:
        return lesson.has_teacher * getattr(self.settings, f"{term}_weight", 1.0)

    def classification(self, logits: Tensor, labels: Tensor, lesson: Lesson) -> Tensor:
        settings, seen = self.settings, ops.maximum(lesson.old, lesson.present)
        if len(labels.shape) == 2:
            return losses.multi_label_bce(logits, labels, lesson.present)
        if settings.task_heads:
            own_head = ops.matmul(ops.take(ops.transpose(lesson.heads), labels, axis=0), lesson.heads)
            return losses.softmax_cross_entropy(logits, labels, own_head)
        if settings.replay in ("deepinversion", "abd"):  # inverted images are for the term of that name
            among = lesson.present if settings.replay == "abd" else seen
            return (1 + lesson.has_teacher) * dreaming.cross_entropy_on_new(logits, labels, lesson.present, among)
        if settings.loss == "softmax":
            return losses.softmax_cross_entropy(logits, labels, seen)
        # Under PredKD the teacher, not a target of 0, speaks for the absent classes.
        mask = lesson.present if "predkd" in self._image_terms else seen
        if settings.loss == "balanced_bce":
            counted = seen if settings.balance_over == "seen" else lesson.present
            return losses.balanced_bce(logits, labels, mask, counted)
        return losses.sigmoid_bce(logits, labels, mask)

    def teacher_outputs(self, lesson: Lesson, rows: Rows) -> tuple[Tensor, Tensor]:
        def silent() -> tuple[Tensor, Tensor]:
            shapes = lesson.old.shape, self.network.distilled_shape
            return tuple(ops.zeros((rows.images.shape[0], *shape)) for shape in shapes)

        def asked() -> tuple[Tensor, Tensor]:
            return self.network(lesson.teacher, rows.images, training=False)[0][:2]

        if self.records_responses:
            return rows.responses, silent()[1]
        return ops.cond(lesson.has_teacher > 0, asked, silent) if self._image_terms else silent()

    def on_images(
        self, weights: Weights, lesson: Lesson, rows: Rows, teacher: tuple[Tensor, Tensor]
    ) -> tuple[list[Tensor], list[Tensor]]:
        """The weighted terms that are means over images, and the updated fixed weights."""
        outputs, fixed = self.network(weights, rows.images, training=not self.settings.freeze_batch_norm)
        absent = lesson.old * (1 - lesson.present)
        batch = Batch(rows.labels, outputs.logits, teacher[0], outputs.distilled, teacher[1], absent, lesson.present)
        values = [self.classification(outputs.logits, rows.labels, lesson)]
        for term in self._image_terms:
            own = _ON_IMAGES.get(term)
            value = own(batch, weights, lesson, self.settings) if own else registry.TERMS[term](batch)
            values.append(self._weight(term, lesson) * value)
        return values, fixed

    def on_weights(self, trainable: list[Tensor], lesson: Lesson) -> list[Tensor]:
        return [self._weight(term, lesson) * _ON_WEIGHTS[term](trainable, lesson) for term in self._weight_terms]
