"""PyTorch's Adam and SGD, and their schedules. Keras's own place decay and epsilon differently."""

import math

import numpy as np
from keras import ops
from keras.optimizers import schedules

from ...models.graph import Tensor

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-8
MOMENTUM = 0.9
MILESTONES = (0.4, 0.6, 0.8)  # epochs 100, 150 and 200 of 250
RISING_SHARE = 0.1


def learning_rates(peak: float, steps: np.ndarray, total_steps: int, schedule: str = "steps") -> np.ndarray:
    """Counted in steps, so that a run of few epochs keeps the schedule's shape."""
    if schedule == "cosine":
        middles = steps + 0.5
        warm_up = np.minimum(middles / total_steps / RISING_SHARE, 1)
        rates = warm_up * np.asarray(schedules.CosineDecay(np.float64(peak), total_steps)(middles))
    else:
        last_steps = [math.ceil(round(share * total_steps, 6)) - 1 for share in MILESTONES]
        levels = [peak * 0.1**cuts for cuts in range(len(MILESTONES) + 1)]
        rates = schedules.PiecewiseConstantDecay(last_steps, levels)(steps)
    return np.asarray(rates, np.float32)


def clipped(gradients: list[Tensor], longest: float) -> list[Tensor]:
    """As `torch.nn.utils.clip_grad_norm_` leaves them."""
    length = ops.sqrt(sum(ops.sum(ops.square(gradient)) for gradient in gradients))
    factor = ops.minimum(longest / (length + 1e-6), 1.0)
    return [gradient * factor for gradient in gradients]


def sgd(
    weight: Tensor, velocity: Tensor, unused: Tensor, gradient: Tensor, step: Tensor, rate: Tensor, decay: float
) -> tuple[Tensor, Tensor, Tensor]:
    """One update of `torch.optim.SGD` with Nesterov momentum, under `adam`'s signature."""
    gradient = gradient + decay * weight
    velocity = MOMENTUM * velocity + gradient
    return weight - rate * (gradient + MOMENTUM * velocity), velocity, unused


def adam(
    weight: Tensor, mean: Tensor, square: Tensor, gradient: Tensor, step: Tensor, rate: Tensor, decay: float
) -> tuple[Tensor, Tensor, Tensor]:
    """One update of `torch.optim.Adam`; `step` counts from 1."""
    gradient = gradient + decay * weight
    mean = BETA_1 * mean + (1 - BETA_1) * gradient
    square = BETA_2 * square + (1 - BETA_2) * ops.square(gradient)
    deviation = ops.sqrt(square) * ops.rsqrt(1 - ops.power(BETA_2, step)) + EPSILON
    return weight - rate / (1 - ops.power(BETA_1, step)) * mean / deviation, mean, square
