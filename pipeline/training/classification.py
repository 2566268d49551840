"""The loss on a task's own labels, to which a method's terms are added."""

from keras import ops

from ... import losses
from ...losses import dreaming
from ...models.graph import Tensor
from ..terms import Batch


def _beside_inverted_images(batch: Batch) -> Tensor:
    """From the second task on, half of the batch is inverted, and is for the term of the method's name."""
    real_share_inverse = 1 + ops.max(batch.old)
    if "deepinversion" in batch.settings.method:
        return real_share_inverse * dreaming.cross_entropy_on_new(batch.logits, batch.labels, batch.present, batch.seen)
    new_share = ops.sum(batch.present) / ops.sum(batch.seen)
    local_loss = dreaming.cross_entropy_on_new(batch.logits, batch.labels, batch.present, batch.present)
    return new_share * real_share_inverse * local_loss


def classification_loss(batch: Batch) -> Tensor:
    settings, logits, labels = batch.settings, batch.logits, batch.labels
    if len(labels.shape) == 2:
        return losses.multi_label_bce(logits, labels, batch.present)
    if settings.task_heads:
        own_head = ops.matmul(ops.take(ops.transpose(batch.heads), labels, axis=0), batch.heads)
        return losses.softmax_cross_entropy(logits, labels, own_head)
    if settings.method.replay in ("deepinversion", "abd"):
        return _beside_inverted_images(batch)
    if settings.training.loss == "softmax":
        return losses.softmax_cross_entropy(logits, labels, batch.seen)
    # Under PredKD the teacher, not a target of 0, speaks for the absent classes.
    mask = batch.present if "predkd" in settings.method.terms else batch.seen
    if settings.training.loss == "balanced_bce":
        counted = batch.seen if settings.training.balance_over == "seen" else batch.present
        return losses.balanced_bce(logits, labels, mask, counted)
    return losses.sigmoid_bce(logits, labels, mask)
