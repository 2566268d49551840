"""Memory Aware Synapses (Aljundi et al., 2018): Σ Ω (θ - θ*)², with Ω the mean of |∂‖logits‖² / ∂θ|."""

from typing import Any

from keras import ops

from ... import losses
from ...configs.registry import register_term
from . import Batch, FinishedTask, Tensor


def squared_length(batch: Batch) -> Tensor:
    return ops.sum(ops.square(batch.logits) * batch.seen)


def add_sensitivity(task: FinishedTask) -> dict[str, Any]:
    sensitivity = task.mean_gradients(squared_length, ops.abs)
    return {"mas_importance": [new + old for new, old in zip(sensitivity, task.state["mas_importance"])]}


@register_term("mas", weight=0.01, penalty=True, state=["mas_importance"], after_task=add_sensitivity)
def mas(batch: Batch) -> Tensor:
    return losses.ewc_penalty(batch.weights, batch.teacher_weights, batch.state["mas_importance"])
