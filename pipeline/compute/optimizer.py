"""Adam and its schedule as the paper ran them. Keras's Adam places decay and epsilon differently."""

from keras import ops

from ...models.graph import Tensor

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
MILESTONES = (0.4, 0.6, 0.8)  # epochs 100, 150 and 200 of 250


def learning_rate(first: float, step: int, total_steps: int) -> float:
    """Counted in steps, so that a run of few epochs keeps the schedule's shape."""
    return first * 0.1 ** sum(step >= round(share * total_steps, 6) for share in MILESTONES)


def adam(
    weight: Tensor, mean: Tensor, square: Tensor, gradient: Tensor, step: Tensor, rate: Tensor, decay: float
) -> tuple[Tensor, Tensor, Tensor]:
    """One update of `torch.optim.Adam`; `step` counts from 1."""
    gradient = gradient + decay * weight
    mean = BETA_1 * mean + (1 - BETA_1) * gradient
    square = BETA_2 * square + (1 - BETA_2) * ops.square(gradient)
    deviation = ops.sqrt(square) * ops.rsqrt(1 - ops.power(BETA_2, step)) + EPSILON
    return weight - rate / (1 - ops.power(BETA_1, step)) * mean / deviation, mean, square
