"""Synaptic Intelligence (Zenke, Poole and Ganguli, 2017): Σ Ω (θ - θ*)².

Each step credits a weight with its share of the fall in the loss, -gradient * change. A task adds to Ω that path
integral, where it is positive, over the square of the weight's whole change plus a damping term.
"""

from typing import Any

import numpy as np

from ... import losses
from ...configs.registry import register_term
from . import Batch, FinishedTask, Tensor, TrainingStep

DAMPING = 0.1


def extend_path(step: TrainingStep) -> dict[str, Any]:
    columns = zip(step.state["si_path"], step.gradients, step.weights, step.weights_before)
    return {"si_path": [path - gradient * (after - before) for path, gradient, after, before in columns]}


def consolidate(task: FinishedTask) -> dict[str, Any]:
    columns = zip(task.state["si_importance"], task.state["si_path"], task.weights, task.weights_before)
    importance = [old + np.maximum(path, 0) / (np.square(end - start) + DAMPING) for old, path, end, start in columns]
    return {"si_importance": importance, "si_path": [np.zeros_like(weight) for weight in task.weights]}


@register_term(
    "si", weight=1.0, penalty=True, state=["si_importance", "si_path"], after_step=extend_path, after_task=consolidate
)
def si(batch: Batch) -> Tensor:
    return losses.ewc_penalty(batch.weights, batch.teacher_weights, batch.state["si_importance"])
