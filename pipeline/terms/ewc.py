"""Elastic Weight Consolidation (Kirkpatrick et al., 2017): Σ F (θ - θ*)², with F the diagonal of the Fisher."""

from typing import Any

from keras import ops

from ... import losses
from ...configs.registry import register_term
from . import Batch, FinishedTask, Tensor


def add_fisher(task: FinishedTask) -> dict[str, Any]:
    """Added to the earlier tasks', so that the first stays protected after the second."""
    fisher = task.mean_gradients(task.classification_loss, ops.square)
    return {"fisher": [new + old for new, old in zip(fisher, task.state["fisher"])]}


@register_term("ewc", weight=10.0, penalty=True, state=["fisher"], after_task=add_fisher)
def ewc(batch: Batch) -> Tensor:
    return losses.ewc_penalty(batch.weights, batch.teacher_weights, batch.state["fisher"])
