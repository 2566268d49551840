"""The two cross-entropies that classification and distillation share."""

from typing import Any

from keras import ops

Tensor = Any


def binary(logits: Tensor, targets: Tensor, weights: Tensor | None) -> Tensor:
    """-[t log σ(z) + (1 - t) log(1 - σ(z))], weighted, summed over classes, averaged over the batch."""
    each = ops.softplus(logits) - ops.multiply(targets, logits)
    return ops.mean(ops.sum(each if weights is None else ops.multiply(each, weights), axis=-1))


def categorical(logits: Tensor, targets: Tensor, mask: Tensor | None) -> Tensor:
    """-Σ t log softmax(z) over the unmasked classes, averaged over the batch."""
    return -ops.mean(ops.sum(targets * ops.log_softmax(hide(logits, mask)), axis=-1))


def hide(logits: Tensor, mask: Tensor | None) -> Tensor:
    """Gives masked classes no share of a softmax. The filler is finite because 0 * inf is NaN."""
    return logits if mask is None else ops.where(ops.greater(mask, 0), logits, -1e9)
