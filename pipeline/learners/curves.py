"""How accuracy grows with the photos learned, from stand-ins for those photos."""

from typing import NamedTuple

import numpy as np

from ...models.heads.stand_ins import StandIns, stand_ins
from ...models.statistics import Statistics
from ..data.examples import Examples
from ..inference.classifier import Classifier
from ..networks.features import FeatureCache, extract
from ..store.ledger import learned_classes, read_ledger, summaries_by_class
from ..store.stages import Stage
from . import choose_learner
from .analytic import AnalyticLearner, read_statistics

BUDGET, DRAWS, MOST_POINTS = 20_000, 3, 5


class Point(NamedTuple):
    photos: float  # of an average class
    accuracy: float


def learning_curve(stage: Stage, classifier: Classifier, test: Examples, cache: FeatureCache) -> list[Point]:
    """Among the classes that have photos. It is empty if the model has no summaries to make stand-ins from."""
    ledger = read_ledger(stage)
    names = learned_classes(ledger, stage.manifest.classes)
    test = test.relabel(names)
    if not (len(test) and len(names) > 1 and all(each.summaries for each in ledger)):
        return []
    points = stand_ins(summaries_by_class(ledger, names), BUDGET)
    learner, everything = choose_learner(stage.manifest.settings), read_statistics(stage)
    assert isinstance(learner, AnalyticLearner) and everything
    if points is None or len(np.unique(points.labels)) < len(names):
        return []
    solver = learner.stored_solver(stage)
    features = solver.encoder(extract(classifier.networks[0], test, cache).features)

    def accuracy(statistics: Statistics) -> float:
        return float(np.mean(solver.solve(statistics).scores(features).argmax(1) == test.labels))

    curve = [Point(float(everything.counts.mean()), accuracy(everything))]
    random = np.random.default_rng(0)
    share = min(0.5, points.weights.sum() / everything.counts.sum())
    while len(curve) <= MOST_POINTS and share * everything.counts.mean() >= 2:
        draws = [_drawn(points, share * everything.counts, random) for _ in range(DRAWS)]
        fits = [solver.statistics(each.features, each.labels, len(names), each.weights) for each in draws]
        photos = float(fits[0].counts.mean())
        if photos < 0.8 * curve[0].photos:
            curve.insert(0, Point(photos, float(np.mean([accuracy(fit) for fit in fits]))))
        share /= 2
    return curve if len(curve) > 1 else []


def _drawn(points: StandIns, photos: np.ndarray, random: np.random.Generator) -> StandIns:
    """For each class, stand-ins for about this many photos."""
    rows = []
    for label, wanted in enumerate(photos):
        own = random.permutation(np.flatnonzero(points.labels == label))
        rows += own[: max(round(wanted / points.weights[own[0]]), 1)].tolist()
    return StandIns(*(array[rows] for array in points))
