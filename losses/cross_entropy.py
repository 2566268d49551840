"""The two cross-entropies that classification and distillation share, and checks on their inputs."""

from typing import Any

from keras import ops

Tensor = Any


def require_same_shape(**tensors: Tensor) -> None:
    """Broadcasting would otherwise give a wrong loss in silence."""
    shapes = {name: tuple(ops.convert_to_tensor(tensor).shape) for name, tensor in tensors.items()}
    first, second = shapes.values()
    sizes_clash = any(None not in (a, b) and a != b for a, b in zip(first, second))
    if len(first) != len(second) or sizes_clash:
        raise ValueError(f"Expected the same shape for both, received {shapes}.")


def one_hot(labels: Tensor, logits: Tensor) -> Tensor:
    """Labels may be shaped (images,) or (images, 1), as Keras's data sets give them."""
    labels = ops.convert_to_tensor(labels)
    if len(labels.shape) == 2 and labels.shape[1] == 1:
        labels = labels[:, 0]
    if len(labels.shape) != 1:
        raise ValueError(f"Expected one class index for each image, received labels shaped {tuple(labels.shape)}.")
    return ops.one_hot(ops.cast(labels, "int32"), logits.shape[-1])


def binary(logits: Tensor, targets: Tensor, weights: Tensor | None) -> Tensor:
    """-[t log σ(z) + (1 - t) log(1 - σ(z))], weighted, summed over classes, averaged over the batch."""
    require_same_shape(logits=logits, targets=targets)
    each = ops.softplus(logits) - ops.multiply(targets, logits)
    if weights is not None:
        each = ops.multiply(each, weights)
    return ops.mean(ops.sum(each, axis=-1))


def categorical(logits: Tensor, targets: Tensor, mask: Tensor | None) -> Tensor:
    """-Σ t log softmax(z) over the unmasked classes, averaged over the batch."""
    log_probabilities = ops.log_softmax(hide(logits, mask))
    require_same_shape(logits=log_probabilities, targets=targets)
    return -ops.mean(ops.sum(targets * log_probabilities, axis=-1))


def hide(logits: Tensor, mask: Tensor | None) -> Tensor:
    """Gives masked classes no share of a softmax. The filler is finite because 0 * inf is NaN."""
    return logits if mask is None else ops.where(ops.greater(mask, 0), logits, -1e9)
