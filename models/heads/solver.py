"""From class statistics to a closed-form head."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ..statistics import Statistics
from . import closed_form
from .closed_form import Solution
from .linear import ClosedFormHead, Encoder
from .novelty import MOST_FEATURES, Detector

WIDEST_CHEAP_SOLVE = 2500  # features; a solve costs their cube


@dataclass(frozen=True)
class HeadType:
    solve: Callable[[Statistics], Solution]
    per_class: bool = False  # a matrix for each class; to bound their size, of the deepest features only
    projected: bool = False

    def encoder(self, tap_widths: Sequence[int], projection_width: int, seed: int) -> Encoder:
        width = sum(tap_widths)
        shape = (width, projection_width) if self.projected else (0, 0)
        projection = np.random.default_rng(seed).standard_normal(shape, np.float32) / np.float32(width**0.5)
        return Encoder(width - tap_widths[-1] if self.per_class else 0, projection)

    def is_costly(self, width: int) -> bool:
        return self.per_class or self.projected or width > WIDEST_CHEAP_SOLVE

    def head(self, encoder: Encoder, statistics: Statistics) -> ClosedFormHead:
        kernel, bias = (np.asarray(array, np.float32) for array in self.solve(statistics))
        return ClosedFormHead(encoder, kernel, bias, len(statistics.counts))

    def detector(self, head: ClosedFormHead, statistics: Statistics, emphasis: np.ndarray | float = 1.0) -> Detector:
        """One that has yet to be calibrated."""
        narrow = statistics.last_columns(MOST_FEATURES)
        already_solved = self.solve is closed_form.gaussian and narrow.width == statistics.width
        kernel = head.kernel if already_solved else closed_form.gaussian(narrow)[0]
        return Detector.fit(narrow, kernel, np.broadcast_to(emphasis, statistics.width)[-narrow.width :])


HEAD_TYPES = {
    "nearest_mean": HeadType(closed_form.nearest_mean),
    "gaussian": HeadType(closed_form.gaussian),
    "fecam": HeadType(closed_form.fecam, per_class=True),
    "ranpac": HeadType(closed_form.ridge, projected=True),  # McDonnell et al., 2023
}


def gaussian_type(shrinkage: float) -> HeadType:
    return HeadType(partial(closed_form.gaussian, shrinkage=shrinkage)) if shrinkage else HEAD_TYPES["gaussian"]
