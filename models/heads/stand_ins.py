"""Stand-ins for a class's photos, to cross-validate on once the photos are gone.

They are points that a class's statistics could just as well have come from. So one can be held out exactly, by
subtraction, and then lies as far from the rest as a held-out photo does. They follow from the statistics alone,
which keeps confidence and the cut for unknowns the same for any order of updates, and after any undo or merge.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .repeats import independent_photos
from .summaries import ClassSummary, joined, principal_rows

BUDGET, FEWEST_PER_CLASS, MOST_PER_CLASS = 2000, 2, 200
MOST_CLASSES = 250


class StandIns(NamedTuple):
    features: np.ndarray
    labels: np.ndarray
    weights: np.ndarray  # photos that each stands for: a whole group of near-copies is held out at once


def _simplex_corners(corners: int, count: int) -> np.ndarray:
    """(count, corners - 1): some corners of a centred simplex whose scatter is the identity, turned at random."""
    draws = np.random.RandomState(corners).standard_normal((corners - 1, count))
    frame = np.linalg.qr(draws)[0]
    return np.linalg.cholesky(np.eye(count) - 1 / corners) @ frame.T


def _of_class(summaries: Sequence[ClassSummary], most: int) -> tuple[np.ndarray, float]:
    photos = sum(summary.count for summary in summaries)
    groups = independent_photos(summaries)
    mean, factor = joined(summaries)
    if groups < 2:
        return np.zeros((0, len(mean))), 1.0
    # The longest directions are those between the groups. Their signs are arbitrary, so they are fixed here.
    directions = principal_rows(factor, groups - 1)
    directions *= np.sign(directions @ np.cos(np.arange(len(mean))))[:, None]
    corners = _simplex_corners(groups, min(most, groups - 1))[:, : len(directions)]
    weight = photos / groups
    return mean + corners @ directions / np.sqrt(weight), weight


def _some_classes(by_class: Sequence[Sequence[ClassSummary]], present: list[int]) -> list[int]:
    """Chosen by their means, so that the order of the classes does not matter."""
    sums = np.array([sum(summary.count * summary.mean for summary in by_class[label]) for label in present])
    in_order = np.array(present)[np.argsort(sums @ np.cos(np.arange(sums.shape[1])))]
    places = np.linspace(0, len(present) - 1, min(len(present), MOST_CLASSES))
    return sorted(in_order[places.round().astype(int)].tolist())


def stand_ins(by_class: Sequence[Sequence[ClassSummary]], budget: int = BUDGET) -> StandIns | None:
    """About `budget` in all. None if no class has two photos, so as to spare one."""
    present = [label for label, summaries in enumerate(by_class) if summaries]
    if not present:
        return None
    most = int(np.clip(budget // len(present), FEWEST_PER_CLASS, MOST_PER_CLASS))
    chosen = _some_classes(by_class, present)
    points, weights = zip(*(_of_class(by_class[label], most) for label in chosen))
    counts = [len(own) for own in points]
    if not any(counts):
        return None
    return StandIns(np.vstack(points), np.repeat(chosen, counts), np.repeat(weights, counts))
