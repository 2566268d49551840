"""Always Be Dreaming (Smith et al., 2021): weighted feature distillation, and a balanced loss for the head alone."""

from keras import ops

from ...configs.registry import register_term
from ...losses import dreaming
from . import Batch, Tensor


@register_term("abd", weight=1.0)
def abd(batch: Batch) -> Tensor:
    *_, kernel, bias = batch.weights
    *_, teacher_kernel, _ = batch.teacher_weights
    distillation = dreaming.weighted_feature_distillation(
        batch.features, batch.teacher_features, teacher_kernel, batch.old
    )
    head_logits = ops.matmul(ops.stop_gradient(batch.features), kernel) + bias
    return distillation + dreaming.task_balanced_cross_entropy(head_logits, batch.labels, batch.absent, batch.present)
