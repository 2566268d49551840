"""Adding a task to the class statistics, and checking it, while its images still exist."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from ...metrics.calibration import overconfidence_curve
from ...models.heads.linear import ClosedFormHead
from ...models.heads.summaries import ClassSummary, statistics_of
from ...models.statistics import Statistics
from ..console import progress
from ..data.examples import Examples
from ..networks.features import extract
from ..networks.runtimes import Runtime
from ..store.ledger import Pool
from .review import Doubt, doubts_of
from .sampling import NOT_HELD, Sample
from .solvers import Solver

MOST_POOLS = 4  # removing a class takes the scatter of its pool with it


class Validated(NamedTuple):
    held: Examples
    answers: np.ndarray
    doubts: list[Doubt]
    overconfidence: np.ndarray | None


@dataclass(frozen=True)
class Consolidator:
    solver: Solver
    labels: np.ndarray  # the model's label for each row of the statistics, in order

    def rows(self, examples: Examples) -> np.ndarray:
        return np.searchsorted(self.labels, examples.labels)

    def summaries(self, sample: Sample) -> dict[int, ClassSummary]:
        """By label."""
        features, labels = sample.features[0], sample.examples.labels
        return {
            label: ClassSummary.of(self.solver.encoder(features[labels == label]), independent)
            for label, independent in sample.independent.items()
        }

    def of_summaries(self, summaries: dict[int, ClassSummary]) -> Statistics:
        by_row = [[summaries[label]] if label in summaries else [] for label in self.labels.tolist()]
        width = len(next(iter(summaries.values())).mean)
        return statistics_of(by_row, width, self.solver.type.per_class)

    def of_features(self, features: np.ndarray, examples: Examples) -> Statistics:
        return self.solver.statistics(self.solver.encoder(features), self.rows(examples), len(self.labels))

    def _pool(
        self, backbone: Runtime, examples: Examples, judge: ClosedFormHead | None, bar: tqdm
    ) -> tuple[Pool, list[Doubt]]:
        labels = np.unique(examples.labels)
        total, doubts = None, []
        # In pieces whose features take less room than their scatter.
        for chunk in examples.chunks(max(512, self.solver.encoder.projection.shape[1] // 2)):
            encoded = self.solver.encoder(extract(backbone, chunk).features)
            part = self.solver.statistics(encoded, np.searchsorted(labels, chunk.labels), len(labels))
            total = total + part if total else part
            if judge:
                doubts += doubts_of(chunk, judge.scores(encoded), self.labels)
            bar.update(len(chunk))
        assert total
        return Pool(labels.tolist(), total.arrays(compact=judge is not None)), doubts

    def pools(
        self, backbone: Runtime, examples: Examples, judge: ClosedFormHead | None
    ) -> tuple[list[Pool], list[Doubt]]:
        """Of the photos outside the sample. With a `judge`, they are checked, and kept in a few groups of classes."""
        labels = np.unique(examples.labels)
        pools, doubts = [], []
        with progress("Features", len(examples), " images") as bar:
            for group in np.array_split(labels, MOST_POOLS if judge else 1):
                if len(group):
                    pool, found = self._pool(backbone, examples.where(np.isin(examples.labels, group)), judge, bar)
                    pools.append(pool)
                    doubts += found
        return pools, doubts

    def with_pools(self, statistics: Statistics, pools: Sequence[Pool]) -> Statistics:
        for pool in pools:
            statistics += pool.statistics.placed(np.searchsorted(self.labels, pool.slots), len(self.labels))
        return statistics

    def cross_validate(
        self, statistics: Statistics, sample: Sample, final: ClosedFormHead, temperature: float
    ) -> Validated:
        """Scores each fold by a head that has not seen it. `statistics` include the sample, and none of the rest."""
        folds = np.unique(sample.folds[sample.folds != NOT_HELD])
        scored = folds[:1] if self.solver.is_costly(statistics.width) else folds
        held = np.isin(sample.folds, scored)
        if not held.any():
            return Validated(sample.examples.where(held), np.zeros(0, int), [], None)
        scores = np.zeros((len(held), len(self.labels)), np.float32)
        answers = np.zeros(len(held), int)
        for fold in scored:
            own = sample.folds == fold
            features = [of_network[own] for of_network in sample.features]
            rest = statistics - self.of_features(features[0], sample.examples.where(own))
            solved = self.solver.solve(rest)
            scores[own] = solved.scores(self.solver.encoder(features[0]))
            whole = self.solver.whole_head(self.solver.with_detector_like(final, solved, rest), rest, self.labels)
            answers[own] = whole(features, temperature).logits.argmax(1)
        examples = sample.examples.where(held)
        overconfidence = overconfidence_curve(scores[held], self.rows(examples))
        return Validated(examples, answers[held], doubts_of(examples, scores[held], self.labels), overconfidence)
