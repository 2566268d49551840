"""New classes beside a base model that is a black box.

A strong frozen backbone says how likely a photo is to be of a new class. What is left goes to the base model.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..ops import NUMPY, Ops, Tensor
from .linear import ClosedFormHead, Scores

# The gate is half open at CUT times a typical new photo's distance, if the base model is sure. It opens wider for a
# base of many classes, few of whose photos are near any one new class; and for several new classes, whose
# differences sharpen the distance.
CUT, WIDEST_CUT = 0.9, 3.0
BASE_CLASSES_POWER, NEW_CLASSES_POWER = 0.2, 0.065
SOFTNESS = 0.15  # in log distance
EARLY_TAP_EMPHASIS = 0.5  # early layers tell the camera more than the class, and the old photos share the camera
_SMALLEST = 1e-30


@dataclass(frozen=True)
class GatedHead:
    base_outputs: np.ndarray  # those of the base model that are still classes; they are the model's first
    emphasis: np.ndarray  # on each feature, in the distance
    new_labels: np.ndarray  # the model's label for each class of `new`; a base class may have photos too
    new: ClosedFormHead | None = None
    detector: None = None  # the base model's classes have no statistics

    @property
    def cut(self) -> float:
        for_base = max(len(self.base_outputs) / 10, 1) ** BASE_CLASSES_POWER
        for_new = min(len(self.new_labels), 10) ** NEW_CLASSES_POWER
        return min(CUT * for_base * for_new, WIDEST_CUT)

    def __call__(self, features: Sequence[Tensor], temperature: np.ndarray | float, ops: Ops = NUMPY) -> Scores:
        """`features` holds the backbone's features, and then the base model's logits."""
        base_logits = ops.take(features[1], self.base_outputs, axis=1)
        if self.new is None:
            return Scores(base_logits)
        new_logits, distance = self.new(features[:1], temperature, ops)
        base_probabilities = ops.softmax(base_logits, axis=1)
        nearness = (ops.log(distance) - float(np.log(self.cut))) * (-1 / SOFTNESS)
        odds = nearness - ops.log(ops.max(base_probabilities, axis=1, keepdims=True))  # an unsure base loses little
        of_new = ops.sigmoid(odds) * ops.softmax(new_logits, axis=1)
        of_base = ops.sigmoid(odds * -1.0) * base_probabilities
        classes = max(len(self.base_outputs), self.new_labels.max() + 1)
        probabilities = _placed(of_base, np.arange(len(self.base_outputs)), classes, ops)
        probabilities = probabilities + _placed(of_new, self.new_labels, classes, ops)
        return Scores(ops.log(ops.maximum(probabilities, _SMALLEST)))


def _placed(values: Tensor, labels: np.ndarray, classes: int, ops: Ops) -> Tensor:
    """Moves each column to its label. The other classes get 0."""
    sources = np.full(classes, len(labels))
    sources[labels] = np.arange(len(labels))
    return ops.take(ops.concatenate([values, values[:, :1] * 0.0], axis=1), sources, axis=1)
