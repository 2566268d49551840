"""The temperature and the cut for unknowns, by cross-validation on stand-ins for all the photos learned so far."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...metrics.calibration import overconfidence_curve
from ...models.heads.linear import ClosedFormHead
from ...models.heads.stand_ins import StandIns, stand_ins
from ...models.statistics import Statistics
from ..store.ledger import Ledger, summaries_by_class
from .solvers import Solver

FOLDS = 5
LEAST_FREEDOM = 3  # with less, the statistics say nothing of how far a class reaches


class Calibrated(NamedTuple):
    head: ClosedFormHead  # with its detector, if it can have one
    overconfidence: np.ndarray | None  # by temperature, summed over all the evidence


class _HeldOut(NamedTuple):
    labels: np.ndarray
    scores: np.ndarray
    distances: np.ndarray  # to the nearest class


def _cross_validate(solver: Solver, statistics: Statistics, points: StandIns, with_distances: bool) -> _HeldOut:
    """A stand-in's fold is its place in its class, so that the order of the classes does not matter."""
    places = np.arange(len(points.labels)) - np.searchsorted(points.labels, points.labels)
    folds = places % FOLDS
    parts = []
    for fold in [0] if solver.is_costly(statistics.width) else np.unique(folds):
        features, labels, weights = (array[folds == fold] for array in points)
        rest = statistics - solver.statistics(features, labels, len(statistics.counts), weights)
        # However many photos a stand-in counts as, it takes only one direction out of the scatter.
        rest = rest.with_freedom(statistics.freedom - len(labels))
        solved = solver.solve(rest)
        distances = np.zeros(len(labels))
        if with_distances:
            distances = solver.detector(solved, rest).class_distances(features.astype(np.float32)).min(1)
        parts.append((labels, solved.scores(features), distances))
    return _HeldOut(*(np.concatenate(column) for column in zip(*parts)))


def calibrate(solver: Solver, statistics: Statistics, ledger: Ledger, classes: Sequence[str]) -> Calibrated:
    """`classes` name the rows of the statistics. An update with no summaries brings its own held-out evidence."""
    head = solver.solve(statistics)
    curves = [np.array(each.update.overconfidence) for each in ledger if each.update.overconfidence]
    points = stand_ins(summaries_by_class(ledger, classes))
    detects = solver.detects_unknowns and statistics.freedom >= LEAST_FREEDOM and statistics.scatter.any()
    covers_all = points is not None and all(each.summaries for each in ledger)
    if points is not None:
        held = _cross_validate(solver, statistics, points, with_distances=bool(detects and covers_all))
        curves.append(overconfidence_curve(held.scores, held.labels))
    if detects and covers_all:
        head = replace(head, detector=solver.detector(head, statistics).calibrated(held.distances, held.labels))
    elif detects:
        head = replace(head, detector=solver.plain_detector(statistics))
    return Calibrated(head, np.sum(curves, axis=0) if curves else None)
