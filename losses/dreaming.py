"""The losses of DeepInversion and Always Be Dreaming for class-incremental learning (Smith et al., 2021).

Half of their batch is real, with labels among the `new` classes. The other half is inverted from the teacher.
"""

from keras import ops

from .cross_entropy import Tensor, categorical, hide, one_hot

FEATURE_WEIGHT = 0.1


def cross_entropy_on_new(logits: Tensor, labels: Tensor, new: Tensor, among: Tensor) -> Tensor:
    """-log softmax(z)[label] among the given classes, with 0 for inverted images, averaged over the batch."""
    return categorical(logits, ops.multiply(one_hot(labels, logits), new), among)


def padded_distillation(
    logits: Tensor, teacher_logits: Tensor, old: Tensor, seen: Tensor, temperature: float
) -> Tensor:
    """-T² Σ p log softmax(z / T) over all classes seen, where p is the teacher's softmax padded with zeros."""
    targets = ops.softmax(hide(ops.divide(teacher_logits, temperature), old)) * old
    return temperature**2 * categorical(ops.divide(logits, temperature), ops.stop_gradient(targets), seen)


def weighted_feature_distillation(features: Tensor, teacher_features: Tensor, kernel: Tensor, old: Tensor) -> Tensor:
    """0.1 times the mean of ((f - f_teacher) W)² over the old classes, with W the teacher's head."""
    moved = ops.matmul(ops.subtract(features, ops.stop_gradient(ops.convert_to_tensor(teacher_features))), kernel)
    return FEATURE_WEIGHT * ops.mean(ops.sum(ops.square(moved) * old, axis=-1)) / ops.maximum(ops.sum(old), 1)


def task_balanced_cross_entropy(logits: Tensor, labels: Tensor, old: Tensor, new: Tensor) -> Tensor:
    """Softmax cross-entropy in which each image weighs as its half's share of the classes."""
    weights = (old * ops.sum(old) + new * ops.sum(new)) / ops.sum(old + new)
    return categorical(logits, one_hot(labels, logits) * weights, old + new)
