"""What the photos of an update say about it, while they still exist."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ... import metrics
from ...models.heads.repeats import repeated_share
from ...models.heads.summaries import ClassSummary
from ..data.examples import Examples
from ..data.sources import Source

CONFUSED_SHARE, FEWEST_CONFUSED = 0.15, 3
MOST_REPEATS = 0.15


@dataclass(frozen=True)
class Doubt:
    """A photo that a head which has not seen it takes for another class."""

    source: Source
    label: str
    likely: str
    margin: float


@dataclass(frozen=True)
class Confusion:
    """Two classes that the model does not keep apart."""

    label: str
    taken_for: str
    share: float  # of the label's held-out photos


@dataclass(frozen=True)
class Review:
    held_out: dict[str, float | None] = field(default_factory=dict)  # None where there are too few independent photos
    doubts: list[Doubt] = field(default_factory=list)
    confusions: list[Confusion] = field(default_factory=list)


def doubts_of(examples: Examples, scores: np.ndarray, column_labels: np.ndarray) -> list[Doubt]:
    """`scores` has a column for each of `column_labels`, which are in order and include every example's."""
    rows = np.arange(len(examples))
    best = scores.argmax(1)
    margins = scores[rows, best] - scores[rows, np.searchsorted(column_labels, examples.labels)]
    names = examples.class_names
    return [
        Doubt(examples.sources[row], names[examples.labels[row]], names[column_labels[best[row]]], float(margins[row]))
        for row in np.flatnonzero(margins > 0).tolist()
    ]


def _confusions(examples: Examples, answers: np.ndarray) -> list[Confusion]:
    names, totals = examples.class_names, examples.counts()
    pairs, counts = np.unique(np.column_stack([examples.labels, answers]), axis=0, return_counts=True)
    found = [
        Confusion(names[label], names[answer], float(count / totals[label]))
        for (label, answer), count in zip(pairs, counts)
        if label != answer and count >= max(FEWEST_CONFUSED, CONFUSED_SHARE * totals[label])
    ]
    return sorted(found, key=lambda confusion: -confusion.share)


def repeating_classes(new: Mapping[int, ClassSummary], earlier: Sequence[Sequence[ClassSummary]]) -> set[int]:
    """The labels whose new photos are near-copies of photos that were learned before, which no fold can hold out."""
    known = [label for label in new if earlier[label]]
    repeating = {label for label in known if repeated_share(earlier[label], [new[label]]) > MOST_REPEATS}
    # One class's estimate is rough, and photos that come together were mostly taken alike.
    return set(known) if len(repeating) > len(known) / 3 else repeating


def review_of(
    learned: Examples, held: Examples, answers: np.ndarray, doubts: list[Doubt], too_alike: Collection[int] = ()
) -> Review:
    """`answers` are the labels that `held` were given by a model that had not seen them."""
    accuracies = metrics.per_class_accuracy(answers, held.labels)
    held_out = {
        learned.class_names[label]: None if label in too_alike else accuracies.get(label)
        for label in np.flatnonzero(learned.counts()).tolist()
    }
    return Review(held_out, sorted(doubts, key=lambda doubt: -doubt.margin), _confusions(held, answers))
