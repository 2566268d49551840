"""Prediction distillation ("A Closer Look", equation 2), which with softmax is Learning without Forgetting."""

from keras import ops

from ... import losses
from ...configs.compatibility import takes_effect
from ...configs.registry import register_term
from . import Batch, Tensor


@register_term("predkd", weight=1.0)
def predkd(batch: Batch) -> Tensor:
    retention = batch.settings.retention
    if takes_effect("response_loss", batch.settings):
        old_heads = batch.heads * batch.absent
        multi_label = batch.absent - ops.sum(old_heads, axis=0)
        return losses.response_loss(
            batch.logits, batch.teacher_logits, old_heads, multi_label, retention.response_loss, retention.temperature
        )
    if batch.settings.training.loss == "softmax":
        return losses.softmax_distillation(batch.logits, batch.teacher_logits, batch.absent, retention.temperature)
    return losses.sigmoid_distillation(batch.logits, batch.teacher_logits, batch.absent)
