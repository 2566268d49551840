"""The importance of each weight, for EWC (Kirkpatrick et al., 2017)."""

from collections.abc import Sequence

from keras import ops

from .cross_entropy import Tensor


def diagonal_fisher(example_gradients: Sequence[Tensor]) -> list[Tensor]:
    """F = mean over examples of (∂ loss / ∂θ)², the empirical Fisher's diagonal.

    Takes one gradient per weight, with examples along the first axis. Squaring a whole batch's
    gradient would make F, and so EWC's weight, depend on the batch size.
    """
    return [ops.mean(ops.square(gradient), axis=0) for gradient in example_gradients]
