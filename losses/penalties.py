"""Penalties on moving the weights ("A Closer Look", equation 1)."""

from collections.abc import Sequence

from keras import ops

from .cross_entropy import Tensor


def ewc_penalty(weights: Sequence[Tensor], anchors: Sequence[Tensor], fisher: Sequence[Tensor]) -> Tensor:
    """Σ F (θ - θ*)², with no factor ½. Each argument lists one array for each weight, and F broadcasts.

    >>> float(ewc_penalty([np.float32([1, 3])], [np.float32([0, 0])], [np.float32([2, 1])]))  # 2 * 1² + 1 * 3²
    11.0
    """
    return sum(
        ops.sum(ops.multiply(importance, ops.square(ops.subtract(weight, anchor))))
        for weight, anchor, importance in zip(weights, anchors, fisher, strict=True)
    )


def l2_penalty(weights: Sequence[Tensor], anchors: Sequence[Tensor]) -> Tensor:
    """Σ (θ - θ*)²: EWC with the identity for F."""
    return ewc_penalty(weights, anchors, [1.0] * len(weights))
