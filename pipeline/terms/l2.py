"""Σ (θ - θ*)² over the weights that the teacher has ("A Closer Look", section 4.1)."""

from ... import losses
from ...configs.registry import register_term
from . import Batch, Tensor


@register_term("l2", weight=0.5, penalty=True)
def l2(batch: Batch) -> Tensor:
    return losses.ewc_penalty(batch.weights, batch.teacher_weights, batch.anchored)
