"""Feature distillation ("A Closer Look", equation 3)."""

from ... import losses
from ...configs.registry import register_term
from . import Batch, Tensor


@register_term("featkd", weight=5.0)
def featkd(batch: Batch) -> Tensor:
    return losses.feature_distillation(batch.features, batch.teacher_features)
