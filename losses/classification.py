"""Classification losses ("A Closer Look", sections 4.3 and 5.3).

`logits` is (images, classes), `labels` is (images,) or (images, 1) of class indices, and a `mask` is (classes,).
Each loss is a scalar.
"""

from keras import ops

from .cross_entropy import Tensor, binary, categorical, one_hot


def sigmoid_bce(logits: Tensor, labels: Tensor, mask: Tensor | None = None) -> Tensor:
    """Binary cross-entropy against one-hot targets, summed over classes, averaged over the batch.

    >>> round(float(sigmoid_bce(np.zeros((1, 2), "float32"), [0])), 3)  # 2 log 2
    1.386
    """
    return binary(logits, one_hot(labels, logits), mask)


def multi_label_bce(logits: Tensor, targets: Tensor, mask: Tensor | None = None) -> Tensor:
    """`sigmoid_bce` for images with any number of labels. `targets` is (images, classes) of 0 and 1."""
    return binary(logits, ops.cast(targets, "float32"), mask)


def balanced_bce(logits: Tensor, labels: Tensor, mask: Tensor | None = None, present: Tensor | None = None) -> Tensor:
    """`sigmoid_bce` in which each class's positive and negative targets weigh the same in total.

    The ratio counts the C classes in the mask `present`, by default those of `mask`. Their positives weigh C / 2 and
    their negatives C / (2 (C - 1)), which keeps the total weight. Any other class, and a lone one, weighs 1.

    >>> round(float(balanced_bce(np.zeros((1, 4), "float32"), [0])), 3)  # (2 + 3 * 2 / 3) log 2
    2.773
    """
    targets = one_hot(labels, logits)
    mask = ops.ones(logits.shape[-1:]) if mask is None else mask
    present = mask if present is None else present
    count = ops.sum(present)
    balanced = count / 2 * (targets + (1 - targets) / ops.maximum(count - 1, 1))
    weights = ops.where(ops.logical_and(ops.greater(present, 0), count > 1), balanced, 1.0)
    return binary(logits, targets, ops.multiply(weights, mask))


def softmax_cross_entropy(logits: Tensor, labels: Tensor, mask: Tensor | None = None) -> Tensor:
    """-log softmax(z)[label], averaged over the batch.

    >>> round(float(softmax_cross_entropy(np.zeros((1, 2), "float32"), [0])), 3)  # log 2
    0.693
    """
    return categorical(logits, one_hot(labels, logits), mask)
