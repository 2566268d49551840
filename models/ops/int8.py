"""Dense layers in 8-bit integers. No scale depends on another image, so neither does any result."""

from typing import NamedTuple, Self

import numpy as np


class Int8Kernel(NamedTuple):
    values: np.ndarray  # (inputs, outputs) of int8
    scales: np.ndarray  # (outputs,)

    @classmethod
    def of(cls, kernel: np.ndarray) -> Self:
        """x86 CPUs without VNNI add neighbouring products in 16 bits, so no pair of weights may sum past 128."""
        padded = np.pad(kernel, [(0, len(kernel) % 2), (0, 0)])
        pair_sums = padded[0::2] + padded[1::2]
        largest = np.maximum(np.abs(pair_sums).max(0), np.abs(kernel).max(0))
        scales = np.maximum(largest, 1e-30) / 127
        return cls(np.round(kernel / scales).astype(np.int8), scales.astype(np.float32))

    def to_float(self) -> np.ndarray:
        return self.values * self.scales


class InputRange(NamedTuple):
    """How a layer's input is rounded to 0..255."""

    zero_point: int
    step: float  # the value of one level; with `per_token`, the least
    per_token: bool  # whether each token's step grows to fit its largest value


# A standardised token, once rotated, is close to a standard normal sample.
STANDARDISED = InputRange(zero_point=128, step=4.2 / 127, per_token=False)
SIGNED = InputRange(zero_point=128, step=1e-9, per_token=True)
# GELU is never below -0.17, but a few tokens reach thousands.
AFTER_GELU = InputRange(zero_point=20, step=0.17 / 20, per_token=True)
