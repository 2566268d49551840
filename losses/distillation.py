"""PredKD and FeatKD ("A Closer Look", equations 2 and 3). No gradient reaches the teacher."""

from keras import ops

from .cross_entropy import Tensor, binary, categorical, hide


def sigmoid_distillation(logits: Tensor, teacher_logits: Tensor, mask: Tensor | None = None) -> Tensor:
    """Binary cross-entropy against the teacher's sigmoids, summed over classes (LwF.MC)."""
    return binary(logits, ops.stop_gradient(ops.sigmoid(teacher_logits)), mask)


def softmax_distillation(
    logits: Tensor, teacher_logits: Tensor, mask: Tensor | None = None, temperature: float = 2.0
) -> Tensor:
    """-Σ softmax(t / T) log softmax(z / T), with no T² factor (Li and Hoiem, LwF)."""
    targets = ops.softmax(hide(ops.divide(teacher_logits, temperature), mask))
    return categorical(ops.divide(logits, temperature), ops.stop_gradient(targets), mask)


def feature_distillation(features: Tensor, teacher_features: Tensor) -> Tensor:
    """‖f - f_teacher‖², summed over each example's features, averaged over the batch."""
    squares = ops.square(ops.subtract(features, ops.stop_gradient(ops.convert_to_tensor(teacher_features))))
    return ops.mean(ops.sum(squares, axis=tuple(range(1, len(squares.shape)))))
