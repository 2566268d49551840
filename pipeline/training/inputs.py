"""What the compiled step is given: all that differs between tasks, and all that differs between images."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...models.graph import Tensor
from .network import Weights


class TaskInputs(NamedTuple):
    """Masks hold 0 or 1 for each column of the padded head."""

    teacher: Weights
    term_state: dict[str, Any]  # that which stays the same during a task
    has_teacher: Tensor  # 0 in a first task, else 1
    old: Tensor  # classes that the teacher knows
    present: Tensor  # classes in this task's own images
    rates: Sequence[Tensor] = ()  # a factor on each weight's learning rate; empty for all ones
    heads: Tensor = ()  # with task heads, a mask for each one that is single-label


class Rows(NamedTuple):
    images: Tensor
    labels: Tensor  # class indices, or for multi-label images a row of 0 and 1
    responses: Tensor  # the teacher's recorded logits; no columns if it is asked at each step
