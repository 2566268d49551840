"""DeepInversion's distillation, on real images and on those inverted from the teacher (Yin et al., 2020)."""

from ...configs.registry import register_term
from ...losses import dreaming
from . import Batch, Tensor


@register_term("deepinversion", weight=1.0)
def deepinversion(batch: Batch) -> Tensor:
    temperature = batch.settings.retention.temperature
    return dreaming.padded_distillation(batch.logits, batch.teacher_logits, batch.old, batch.seen, temperature)
